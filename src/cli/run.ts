import { existsSync } from "node:fs";
import { sizeOf } from "../client/specs/submit-options.ts";
import { badOption, HowdahError } from "../model/errors.ts";
import { MAX_REDUCES } from "../model/limits.ts";
import { excerpt } from "../util/text.ts";
import { typescriptJob } from "../client/specs/typescript-job.ts";
import { runAttached } from "./attach.ts";
import { globWarnings } from "./glob-warnings.ts";
import { RUN_HELP } from "./help.ts";
import { ifGiven, JOB_OPTIONS, jobOptionsIn, LIST, parseOptions, runFlagsIn, TEXT } from "./job-options.ts";
import type { Terminal } from "./terminal.ts";
import { durationOrZeroMs, matching, wholeNumber } from "./values.ts";

const OPTIONS = {
  ...JOB_OPTIONS,
  input: LIST,
  reducers: TEXT,
  limit: TEXT,
  param: LIST,
  env: LIST,
  "max-bad-records": TEXT,
  "split-size": TEXT,
  timeout: TEXT,
};

export async function run(words: string[], terminal: Terminal): Promise<number> {
  const { values: flags, tokens } = parseOptions("run", words, OPTIONS);
  if (flags.help) {
    process.stdout.write(RUN_HELP);
    return 0;
  }
  // Words that follow --input are inputs too, as the shell makes them of a glob.
  const [input, others]: [string[], string[]] = [[], []];
  let list = others;
  for (const token of tokens) {
    if (token.kind !== "positional") list = token.kind === "option" && token.name === "input" ? input : others;
    if (token.kind === "positional" || (token.kind === "option" && list === input)) list.push(token.value!);
  }
  if (others.length !== 1) {
    const problem = others.length === 0 ? "There is no job to run." : `${excerpt(others[1]!)} is not an option.`;
    throw badOption(problem, "Write the job's file first: howdah run job.ts --input PATH… --output DIR");
  }

  const warnings = globWarnings(input);
  const options = {
    ...jobOptionsIn(flags),
    input,
    reducers: ifGiven(flags.reducers, (text) => wholeNumber("--reducers", text, 0, MAX_REDUCES)),
    limit: ifGiven(flags.limit, (text) => wholeNumber("--limit", text, 1)),
    maxBadRecords: ifGiven(flags["max-bad-records"], (text) => wholeNumber("--max-bad-records", text, 0)),
    splitBytes: ifGiven(flags["split-size"], (text) => sizeOf(text, "--split-size")),
    timeoutMs: ifGiven(flags.timeout, (text) => durationOrZeroMs("--timeout", text)),
    params: Object.fromEntries((flags.param ?? []).map((text) => pairIn("--param", text))),
    environment: Object.fromEntries(
      (flags.env ?? []).map((text) =>
        pairIn(
          "--env",
          text.includes("=") || process.env[text] === undefined ? text : `${text}=${process.env[text]}`,
        ),
      ),
    ),
    onWarning: (text: string) => warnings.push(text),
  };
  const spec = await withoutStdout(() => typescriptJob(others[0]!, options));
  // Its last step would find this out only after all the others had run.
  if (
    spec.kind === "pipeline" &&
    spec.result !== null &&
    !flags.overwrite &&
    flags.key === undefined &&
    existsSync(spec.result)
  ) {
    throw new HowdahError("OUTPUT_EXISTS", `The output ${spec.result} already exists.`, {
      remedy: "Choose another folder, or add --overwrite to replace an earlier job's output.",
    });
  }
  // The job's modules were loaded here too, and may have left a timer or a socket open.
  return runAttached(spec, runFlagsIn(flags), terminal, warnings).finally(() =>
    setTimeout(() => process.stderr.write("", () => process.exit()), 100).unref(),
  );
}

function pairIn(option: string, text: string): [string, string] {
  const at = matching(
    option,
    text,
    /^[^=]+=/,
    option === "--env" ? "NAME=VALUE, or the name of a variable that is set" : "NAME=VALUE",
  ).indexOf("=");
  return [text.slice(0, at), text.slice(at + 1)];
}

/** What a job prints as it loads is no part of its result. */
async function withoutStdout<T>(work: () => Promise<T>): Promise<T> {
  const { stdout, stderr } = process;
  stdout.write = stderr.write.bind(stderr);
  return work().finally(() => delete (stdout as Partial<typeof stdout>).write);
}
