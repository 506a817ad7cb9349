import { existsSync } from "node:fs";
import { parseSizeOption } from "../../client/specs/common-options.ts";
import { badOptionError, HowdahError } from "../../model/errors.ts";
import { MAX_REDUCES } from "../../model/limits.ts";
import { quoteExcerpt } from "../../util/text.ts";
import { typescriptJob } from "../../client/specs/typescript-job.ts";
import { runAttached } from "../attach.ts";
import { findGlobWarnings } from "../options/glob-warnings.ts";
import { RUN_HELP } from "../help.ts";
import {
  parseIfGiven,
  JOB_OPTIONS,
  toJobOptions,
  LIST_OPTION,
  parseOptions,
  toRunJobFlags,
  STRING_OPTION,
} from "../options/job-options.ts";
import type { Terminal } from "../output/terminal.ts";
import { parseDurationOrZeroOption, checkOptionPattern, parseIntegerOption } from "../options/value-parsers.ts";

const OPTIONS = {
  ...JOB_OPTIONS,
  input: LIST_OPTION,
  reducers: STRING_OPTION,
  limit: STRING_OPTION,
  param: LIST_OPTION,
  env: LIST_OPTION,
  "max-bad-records": STRING_OPTION,
  "split-size": STRING_OPTION,
  timeout: STRING_OPTION,
};

export async function runRunCommand(argv: string[], terminal: Terminal): Promise<number> {
  const { values: flags, tokens } = parseOptions("run", argv, OPTIONS);
  if (flags.help) {
    process.stdout.write(RUN_HELP);
    return 0;
  }
  // Words that follow --input are inputs too, as the shell makes them of a glob.
  const [input, positionals]: [string[], string[]] = [[], []];
  let list = positionals;
  for (const token of tokens) {
    if (token.kind !== "positional") list = token.kind === "option" && token.name === "input" ? input : positionals;
    if (token.kind === "positional" || (token.kind === "option" && list === input)) list.push(token.value!);
  }
  if (positionals.length !== 1) {
    const problem =
      positionals.length === 0 ? "There is no job to run." : `${quoteExcerpt(positionals[1]!)} is not an option.`;
    throw badOptionError(problem, "Write the job's file first: howdah run job.ts --input PATH… --output DIR");
  }

  const warnings = findGlobWarnings(input);
  const options = {
    ...toJobOptions(flags),
    input,
    reducers: parseIfGiven(flags.reducers, (text) => parseIntegerOption("--reducers", text, 0, MAX_REDUCES)),
    limit: parseIfGiven(flags.limit, (text) => parseIntegerOption("--limit", text, 1)),
    maxBadRecords: parseIfGiven(flags["max-bad-records"], (text) =>
      parseIntegerOption("--max-bad-records", text, 0),
    ),
    splitBytes: parseIfGiven(flags["split-size"], (text) => parseSizeOption(text, "--split-size")),
    timeoutMs: parseIfGiven(flags.timeout, (text) => parseDurationOrZeroOption("--timeout", text)),
    params: Object.fromEntries((flags.param ?? []).map((text) => parseNameValue("--param", text))),
    environment: Object.fromEntries(
      (flags.env ?? []).map((text) =>
        parseNameValue(
          "--env",
          text.includes("=") || process.env[text] === undefined ? text : `${text}=${process.env[text]}`,
        ),
      ),
    ),
    onWarning: (text: string) => warnings.push(text),
  };
  const spec = await withStdoutRedirected(() => typescriptJob(positionals[0]!, options));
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
  return runAttached(spec, toRunJobFlags(flags), terminal, warnings).finally(() =>
    setTimeout(() => process.stderr.write("", () => process.exit()), 100).unref(),
  );
}

function parseNameValue(option: string, text: string): [string, string] {
  const at = checkOptionPattern(
    option,
    text,
    /^[^=]+=/,
    option === "--env" ? "NAME=VALUE, or the name of a variable that is set" : "NAME=VALUE",
  ).indexOf("=");
  return [text.slice(0, at), text.slice(at + 1)];
}

/** What a job prints as it loads is no part of its result. */
async function withStdoutRedirected<T>(work: () => Promise<T>): Promise<T> {
  const { stdout, stderr } = process;
  stdout.write = stderr.write.bind(stderr);
  return work().finally(() => delete (stdout as Partial<typeof stdout>).write);
}
