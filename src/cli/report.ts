// The last lines about a job, and its exit code.

import type { RunEnd } from "../client/running/context.ts";
import { exitCodeFor, formatCounters, PROPERTY_HINTS } from "../hadoop/streaming/outcomes.ts";
import type { JobDetails } from "../protocol/api.ts";
import { COUNTER, Counters, countIn, OWN_COUNTERS } from "../model/counters.ts";
import { BAD_RECORDS_FOLDER, type JobSpec } from "../model/spec.ts";
import { didNotStart } from "../model/status.ts";
import { formatCount, formatDuration, plural } from "../util/text.ts";
import { printFailures } from "./failures.ts";
import { oneLine, type Terminal } from "./terminal.ts";

const MAX_INDEX_CHARACTERS = 300;

/** `isForcedLocal` goes into the commands that it suggests. */
export function reportEnd(
  spec: JobSpec,
  { job, steps, lacksOutput }: RunEnd,
  terminal: Terminal,
  isForcedLocal: boolean,
): number {
  const flag = isForcedLocal ? " --local" : "";
  for (const each of [...steps.filter((step) => !didNotStart(step)), job]) {
    printFailures(each, terminal, {
      hints: each.kind === "mapreduce" ? PROPERTY_HINTS : {},
      stderrWasShown: each.kind !== "mapreduce",
      flag,
    });
    if (each.state === "SUCCEEDED") warnOfChanges(each, terminal);
    if (each.failedIndexes) reportIndexes(each, terminal, each === job && !job.rerunAs ? flag : null);
  }
  if (job.rerunAs) terminal.print(`${job.id} has been run again: howdah job show${flag} ${job.rerunAs}\n`);
  if (spec.kind === "command") {
    if (job.state === "KILLED") terminal.print("Killed.\n");
    return job.state === "SUCCEEDED" ? Number(lacksOutput) : job.failures[0]?.failure.exitCode || 1;
  }
  const took = formatDuration(performance.now());
  if (job.state !== "SUCCEEDED") {
    terminal.print(`${terminal.paint("red", job.state === "KILLED" ? "Killed" : "Failed")} after ${took}.\n`);
    return spec.kind === "mapreduce" ? exitCodeFor(job.failures[0]?.failure.code) : 1;
  }
  // Below a result on stdout, only the job's own counters are worth the room.
  const counters = new Counters();
  for (const each of [...steps, job])
    counters.addAll(
      job.output === null || spec.kind === "pipeline"
        ? each.counters.filter(([group]) => group === OWN_COUNTERS)
        : each.counters,
    );
  if (counters.toList().length > 0) terminal.print(formatCounters(counters.toSortedList(), oneLine));
  terminal.print(
    `${terminal.paint("green", "Succeeded")} in ${took}.${job.output === null ? "" : ` Output: ${oneLine(job.output)}`}\n`,
  );
  return Number(lacksOutput);
}

/** What a TypeScript job left out or altered must not pass unseen among its counters. */
function warnOfChanges({ counters, output }: JobDetails, terminal: Terminal): void {
  const bad = countIn(counters, COUNTER.badRecords);
  const formulas = countIn(counters, COUNTER.escapedFormulas);
  if (bad)
    terminal.warn(
      `Set ${plural(bad, "bad record")} aside${output === null ? ", as shown above" : `, in ${output}/${BAD_RECORDS_FOLDER}`}.`,
    );
  if (formulas)
    terminal.warn(
      `Put ' before ${plural(formulas, "cell")} that a spreadsheet would run. csv({ escapeFormulas: false }) turns that off.`,
    );
}

function reportIndexes({ id, maps, failedIndexes }: JobDetails, terminal: Terminal, flag: string | null): void {
  const list =
    failedIndexes.length > MAX_INDEX_CHARACTERS
      ? failedIndexes.slice(0, MAX_INDEX_CHARACTERS).replace(/[^,]*$/, "…")
      : failedIndexes;
  terminal.print(`${formatCount(maps.failed)} of ${plural(maps.tasks, "task")} failed: ${list}.\n`);
  if (flag !== null) terminal.print(`To run only those again: howdah job rerun${flag} ${id}\n`);
}
