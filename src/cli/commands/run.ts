import { existsSync } from "node:fs";
import { typescriptJob } from "../../job-loader/typescript-job.ts";
import { badOptionError, HowdahError } from "../../model/errors.ts";
import { MAX_REDUCES } from "../../model/limits.ts";
import { checkOptionPattern, parseDurationOrZeroOption } from "../../terminal/option-values.ts";
import { quoteExcerpt } from "../../util/text.ts";
import { findGlobWarnings } from "../options/glob-warnings.ts";
import { JOB_OPTIONS, RETRIES_OPTION, toJobOptions } from "../options/job-options.ts";
import { integer, size } from "../options/value-parsers.ts";
import { defineCommand } from "../parser/command.ts";
import { runAttached } from "../run-attached.ts";

const FORCED_EXIT_DELAY_MS = 100;

export const run = defineCommand({
  summary: "Runs the job or the pipeline that a TypeScript or JavaScript file exports.",
  description: "The file needs no build.",
  details: "See [TypeScript jobs](../guides/typescript-jobs.md) and [Pipelines](../guides/pipelines.md).",
  usage: "JOB.ts --input PATH… [--output DIR] [OPTIONS]",
  example: "howdah run count.ts --input logs --limit 1000",
  operands: {
    file: { value: "JOB.ts", description: "The file that exports the job or the pipeline.", required: true },
  },
  operandCountError: ([, extra]) =>
    badOptionError(
      extra === undefined ? "There is no job to run." : `${quoteExcerpt(extra)} is not an option.`,
      "Write the job's file first: howdah run job.ts --input PATH… --output DIR",
    ),
  options: {
    input: {
      value: "PATH",
      description: "Reads these files, folders or globs. A job with several inputs takes `NAME=PATH`.",
      details: "See [Input files](../guides/input-files.md).",
      repeatable: true,
      takesFollowingWords: true,
    },
    output: {
      value: "DIR",
      description: "Writes the result to this folder, which must not exist yet.",
      default: "stdout",
    },
    limit: { value: "N", description: "Reads only the first N records, to try the job out.", parse: integer(1) },
    param: {
      value: "NAME=VALUE",
      description: "Sets one of the job's parameters.",
      repeatable: true,
      parse: (option: string, text: string) => parseAssignment(option, text, "NAME=VALUE"),
    },
    env: {
      value: "NAME[=VALUE]",
      description: "Sets an environment variable for the tasks. Without a value, it passes your own value on.",
      repeatable: true,
      parse: parseVariable,
    },
    reducers: {
      value: "N",
      description: "Runs this many reduce tasks.",
      default: "chosen from the size of the input",
      details:
        "By default there is one for each 256 MiB of input, up to 1,000, and only one with `--limit` or without `--output`. A job that defines none of `combine`, `reduce`, `flushReduce`, `partition`, `order` and `groupBy` has no reduce tasks by default.",
      parse: integer(0, MAX_REDUCES),
    },
    splitSize: {
      value: "SIZE",
      description: "Gives each map task about this much input, such as `64M`.",
      default: "chosen from the size of the input",
      details:
        "By default there are about 32 map tasks, or 8 with a combiner, of 4 to 128 MiB each. Small files share a task.",
      parse: size,
    },
    maxBadRecords: {
      value: "N",
      description:
        "Skips up to this many records that cannot be parsed or that `map` rejects. One more fails the job.",
      default: "0",
      parse: integer(0),
    },
    retries: { ...RETRIES_OPTION, default: "3" },
    timeout: {
      value: "DURATION",
      description: "Fails an attempt that makes no progress for this long. `0` turns the check off.",
      default: "`10m`",
      parse: parseDurationOrZeroOption,
    },
    ...JOB_OPTIONS,
  },

  async run(values, { terminal }) {
    const warnings = findGlobWarnings(values.input);
    const spec = await withStdoutRedirected(() =>
      typescriptJob(values.file, {
        ...toJobOptions(values),
        input: values.input ?? [],
        output: values.output,
        limit: values.limit,
        params: Object.fromEntries(values.param ?? []),
        environment: Object.fromEntries(values.env ?? []),
        reducers: values.reducers,
        splitBytes: values.splitSize,
        maxBadRecords: values.maxBadRecords,
        retries: values.retries,
        timeoutMs: values.timeout,
        onWarning: (text) => warnings.push(text),
      }),
    );
    // A pipeline's last step would find the folder only after all the other steps had run.
    const needsNewOutput = !values.overwrite && values.key === undefined;
    if (spec.kind === "pipeline" && spec.result !== null && needsNewOutput && existsSync(spec.result)) {
      throw new HowdahError("OUTPUT_EXISTS", `The output ${spec.result} already exists.`, {
        remedy: "Choose another folder, or add --overwrite to replace an earlier job's output.",
      });
    }
    return runAttached(spec, values, terminal, warnings).finally(forceExitSoon);
  },
});

function parseAssignment(option: string, text: string, expected: string): [name: string, value: string] {
  checkOptionPattern(option, text, /^[^=]+=/, expected);
  const equalsAt = text.indexOf("=");
  return [text.slice(0, equalsAt), text.slice(equalsAt + 1)];
}

function parseVariable(option: string, text: string): [name: string, value: string] {
  const ownValue = text.includes("=") ? undefined : process.env[text];
  const assignment = ownValue === undefined ? text : `${text}=${ownValue}`;
  return parseAssignment(option, assignment, "NAME=VALUE, or the name of a variable that is set");
}

/** Sends stdout to stderr during the work, because what a job prints while it loads is not part of its result. */
async function withStdoutRedirected<T>(work: () => Promise<T>): Promise<T> {
  const { stdout, stderr } = process;
  stdout.write = stderr.write.bind(stderr);
  return work().finally(() => delete (stdout as Partial<typeof stdout>).write);
}

/** The job's modules were loaded in this process too, and may have left a timer or a socket open. */
function forceExitSoon(): void {
  const exitAfterFlush = () => process.stderr.write("", () => process.exit());
  setTimeout(exitAfterFlush, FORCED_EXIT_DELAY_MS).unref();
}
