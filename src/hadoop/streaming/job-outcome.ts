// A job's hints, exit code and counters, in the forms that Hadoop's users and their scripts expect.

import type { CounterList } from "../../model/counters.ts";
import type { ErrorCode } from "../../model/errors.ts";

/** Errors come from code that knows no Hadoop properties, so these hints are printed after an error's own remedy. */
export const PROPERTY_HINTS: Partial<Record<ErrorCode, string>> = {
  INPUT_NESTED: "To read folders recursively: -D mapreduce.input.fileinputformat.input.dir.recursive=true",
  INPUT_UNREAD: "To allow it to stop early: -D stream.minRecWrittenToEnableSkip_=0",
  LINE_TOO_LONG: "To skip input lines of N bytes or more: -D mapreduce.input.linerecordreader.line.maxlength=N",
  OUT_OF_MEMORY: "To ask for more: -D mapreduce.map.memory.mb=N, or -D mapreduce.reduce.memory.mb=N",
  REDUCE_INPUT_LIMIT: "To raise the limit: -D mapreduce.reduce.input.limit=BYTES",
  TIMED_OUT: "To set it, with 0 for none: -D mapreduce.task.timeout=MILLISECONDS",
  TOO_MANY_COUNTERS: "To raise the limit: -D mapreduce.job.counters.max=N",
  TOO_MANY_TASKS: "To set the least size of a split: -D mapreduce.input.fileinputformat.split.minsize=BYTES",
};

/** Hadoop exits with 5 for a job that could not be launched. */
export function streamingExitCodeFor(code: ErrorCode | undefined): number {
  return ["OUTPUT_EXISTS", "INPUT_MISSING", "INPUT_NESTED", "INPUT_UNFINISHED"].includes(code ?? "") ? 5 : 1;
}

/** `sanitize` makes a user's text safe to print on one line. */
export function formatHadoopCounters(counters: CounterList, sanitize: (text: string) => string): string {
  const lines = counters.map(([group, name, value], index) => {
    const heading = group === counters[index - 1]?.[0] ? "" : `\t${sanitize(group)}\n`;
    return `${heading}\t\t${sanitize(name)}=${value}\n`;
  });
  return `Counters: ${counters.length}\n${lines.join("")}`;
}

const COUNTER_GROUPS_BY_CLASS: Record<string, string> = {
  TaskCounter: "Map-Reduce Framework",
  Task$Counter: "Map-Reduce Framework",
  JobCounter: "Job Counters",
  JobInProgress$Counter: "Job Counters",
  FileInputFormatCounter: "File Input Format Counters",
  FileOutputFormatCounter: "File Output Format Counters",
};

/**
 * Finds a counter by its displayed names or by Hadoop's Java names, such as TaskCounter and MAP_INPUT_RECORDS.
 * A missing counter has the value 0.
 */
export function findHadoopCounterValue(counters: CounterList, group: string, name: string): string {
  const exact = counters.find((counter) => counter[0] === group && counter[1] === name);
  if (exact) return exact[2];
  const ownGroup = COUNTER_GROUPS_BY_CLASS[group.replace(/^org\.apache\.hadoop\..*\./, "")] ?? group;
  if (!Object.values(COUNTER_GROUPS_BY_CLASS).includes(ownGroup)) return "0";
  const toJavaName = (displayName: string) =>
    displayName
      .toUpperCase()
      .replace(/ TASKS$/, "S")
      .replace(/\W/g, "_");
  const byJavaName = counters.find(
    (counter) => counter[0] === ownGroup && toJavaName(counter[1]) === name.replace(/^(TOTAL|NUM)_/, ""),
  );
  return byJavaName?.[2] ?? "0";
}
