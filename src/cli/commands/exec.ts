import { commandJob } from "../../client/specs/command-job.ts";
import { badOptionError } from "../../model/errors.ts";
import { MAX_GRACE_MS, MAX_MAPS } from "../../model/limits.ts";
import { parseDurationOption, parseDurationOrZeroOption } from "../../terminal/option-values.ts";
import { findGlobWarnings } from "../options/glob-warnings.ts";
import { JOB_OPTIONS, RETRIES_OPTION, toJobOptions } from "../options/job-options.ts";
import { integer } from "../options/value-parsers.ts";
import { defineCommand } from "../parser/command.ts";
import { runAttached } from "../run-attached.ts";

export const exec = defineCommand({
  summary: "Runs a command, once or for each index of an array.",
  description:
    "The command runs in the current folder with the current environment, unless `--files`, `--archives` or `--sandbox` gives it a scratch folder. Its stdout is passed on whole, in index order.",
  details: "See [Command jobs](../guides/command-jobs.md).",
  usage: "[OPTIONS] -- COMMAND…",
  example: `howdah exec --array 1-100 -- sh -c './simulate --seed "$HOWDAH_TASK_INDEX"'`,
  stopsAtFirstOperand: true,
  operands: { command: { value: "COMMAND", description: "The program and its arguments.", repeatable: true } },
  options: {
    array: {
      value: "INDEXES",
      description:
        "Runs a task for each index in a list such as `1-100`, `0-90:10` or `1,4,7-9`. A task finds its index in `HOWDAH_TASK_INDEX`.",
      details: "The indexes must be in ascending order.",
    },
    eachLine: {
      value: "FILE",
      description:
        "Runs a task for each line that is not blank. The line replaces `{}`, or is the last argument. `-` is stdin.",
    },
    eachFile: {
      value: "'GLOB'",
      description: "Runs a task for each file, in order of name. The path replaces `{}`, or is the last argument.",
      details: "Folders and `**` are read to any depth.",
      repeatable: true,
    },
    parallel: { value: "N", description: "Runs at most this many tasks at a time.", parse: integer(1, MAX_MAPS) },
    timeLimit: {
      value: "DURATION",
      description: "Stops an attempt that takes longer than this, such as `2h`.",
      parse: parseDurationOption,
    },
    retries: { ...RETRIES_OPTION, default: "0" },
    grace: {
      value: "DURATION",
      description: "Waits this long between SIGTERM and SIGKILL when it stops a task.",
      default: "`10s`, and `1s` for a local job",
      parse: (option: string, text: string) => Math.min(parseDurationOrZeroOption(option, text), MAX_GRACE_MS),
    },
    output: {
      value: "DIR",
      description: "Commits what the tasks write in `$HOWDAH_OUTPUT_DIR` to this folder, which must not exist yet.",
    },
    sandbox: { description: "Runs each task in an empty scratch folder." },
    ...JOB_OPTIONS,
  },

  async run(values, { words, terminal }) {
    const { command = [] } = values;
    checkGlobIsQuoted(words, command);
    const warnings = findGlobWarnings(values.eachFile);
    const spec = await commandJob({
      ...toJobOptions(values),
      command,
      array: values.array,
      eachLine: values.eachLine,
      eachFile: values.eachFile,
      parallel: values.parallel,
      timeLimitMs: values.timeLimit,
      retries: values.retries,
      graceMs: values.grace,
      output: values.output,
      sandbox: values.sandbox,
      onWarning: (text) => warnings.push(text),
    });
    return runAttached(spec, values, terminal, warnings);
  },
});

/** The shell turns `--each-file *.txt -- wc` into `--each-file a.txt b.txt -- wc`, whose command would be `b.txt`. */
function checkGlobIsQuoted(words: string[], command: string[]): void {
  const lastOption = words[words.length - command.length - 2];
  if (lastOption !== "--each-file" || !command.includes("--")) return;
  throw badOptionError(
    "--each-file has several words after it.",
    "Put the glob in quotes, so that the shell leaves it alone.",
  );
}
