import { parseArgs } from "node:util";
import { commandJob } from "../../client/specs/command-job.ts";
import { badOptionError } from "../../model/errors.ts";
import { MAX_GRACE_MS, MAX_MAPS } from "../../model/limits.ts";
import { runAttached } from "../attach.ts";
import { findGlobWarnings } from "../options/glob-warnings.ts";
import { EXEC_HELP } from "../help.ts";
import {
  BOOLEAN_OPTION,
  parseIfGiven,
  JOB_OPTIONS,
  toJobOptions,
  LIST_OPTION,
  parseOptions,
  toRunJobFlags,
  STRING_OPTION,
} from "../options/job-options.ts";
import type { Terminal } from "../output/terminal.ts";
import { parseDurationOption, parseDurationOrZeroOption, parseIntegerOption } from "../options/value-parsers.ts";

const OPTIONS = {
  ...JOB_OPTIONS,
  array: STRING_OPTION,
  "each-line": STRING_OPTION,
  "each-file": LIST_OPTION,
  sandbox: BOOLEAN_OPTION,
  parallel: STRING_OPTION,
  "time-limit": STRING_OPTION,
  grace: STRING_OPTION,
};

export async function runExecCommand(argv: string[], terminal: Terminal): Promise<number> {
  // The command starts after `--`, or at the first word that is no option.
  const { tokens } = parseArgs({ args: argv, options: OPTIONS, strict: false, tokens: true });
  const start = tokens.find((token) => token.kind !== "option");
  const end = start?.index ?? argv.length;
  const { values: flags } = parseOptions("exec", argv.slice(0, end), OPTIONS);
  if (flags.help) {
    process.stdout.write(EXEC_HELP);
    return 0;
  }
  const command = argv.slice(start?.kind === "option-terminator" ? end + 1 : end);
  if (argv[end - 2] === "--each-file" && start?.kind === "positional" && command.includes("--")) {
    throw badOptionError(
      "--each-file has several words after it.",
      "Put the glob in quotes, so that the shell leaves it alone.",
    );
  }
  const warnings = findGlobWarnings(flags["each-file"]);
  const spec = await commandJob({
    ...toJobOptions(flags),
    command,
    array: flags.array,
    eachLine: flags["each-line"],
    eachFile: flags["each-file"],
    sandbox: flags.sandbox,
    parallel: parseIfGiven(flags.parallel, (text) => parseIntegerOption("--parallel", text, 1, MAX_MAPS)),
    timeLimitMs: parseIfGiven(flags["time-limit"], (text) => parseDurationOption("--time-limit", text)),
    graceMs: parseIfGiven(flags.grace, (text) =>
      Math.min(parseDurationOrZeroOption("--grace", text), MAX_GRACE_MS),
    ),
    onWarning: (text) => warnings.push(text),
  });
  return runAttached(spec, toRunJobFlags(flags), terminal, warnings);
}
