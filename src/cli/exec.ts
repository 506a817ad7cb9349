import { parseArgs } from "node:util";
import { commandJob } from "../client/specs/command-job.ts";
import { badOption } from "../model/errors.ts";
import { MAX_GRACE_MS, MAX_MAPS } from "../model/limits.ts";
import { runAttached } from "./attach.ts";
import { globWarnings } from "./glob-warnings.ts";
import { EXEC_HELP } from "./help.ts";
import { FLAG, ifGiven, JOB_OPTIONS, jobOptionsIn, LIST, parseOptions, runFlagsIn, TEXT } from "./job-options.ts";
import type { Terminal } from "./terminal.ts";
import { durationMs, durationOrZeroMs, wholeNumber } from "./values.ts";

const OPTIONS = {
  ...JOB_OPTIONS,
  array: TEXT,
  "each-line": TEXT,
  "each-file": LIST,
  sandbox: FLAG,
  parallel: TEXT,
  "time-limit": TEXT,
  grace: TEXT,
};

export async function exec(words: string[], terminal: Terminal): Promise<number> {
  // The command starts after `--`, or at the first word that is no option.
  const { tokens } = parseArgs({ args: words, options: OPTIONS, strict: false, tokens: true });
  const start = tokens.find((token) => token.kind !== "option");
  const end = start?.index ?? words.length;
  const { values: flags } = parseOptions("exec", words.slice(0, end), OPTIONS);
  if (flags.help) {
    process.stdout.write(EXEC_HELP);
    return 0;
  }
  const command = words.slice(start?.kind === "option-terminator" ? end + 1 : end);
  if (words[end - 2] === "--each-file" && start?.kind === "positional" && command.includes("--")) {
    throw badOption(
      "--each-file has several words after it.",
      "Put the glob in quotes, so that the shell leaves it alone.",
    );
  }
  const warnings = globWarnings(flags["each-file"]);
  const spec = await commandJob({
    ...jobOptionsIn(flags),
    command,
    array: flags.array,
    eachLine: flags["each-line"],
    eachFile: flags["each-file"],
    sandbox: flags.sandbox,
    parallel: ifGiven(flags.parallel, (text) => wholeNumber("--parallel", text, 1, MAX_MAPS)),
    timeLimitMs: ifGiven(flags["time-limit"], (text) => durationMs("--time-limit", text)),
    graceMs: ifGiven(flags.grace, (text) => Math.min(durationOrZeroMs("--grace", text), MAX_GRACE_MS)),
    onWarning: (text) => warnings.push(text),
  });
  return runAttached(spec, runFlagsIn(flags), terminal, warnings);
}
