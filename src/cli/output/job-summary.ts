// Prints the summary of a job that has ended, and chooses the command's exit code.

import type { RunJobResult } from "../../client/backend/context.ts";
import { streamingExitCodeFor, formatHadoopCounters, PROPERTY_HINTS } from "../../hadoop/streaming/job-outcome.ts";
import { COUNTER, Counters, getCounterValue, USER_COUNTER_GROUP } from "../../model/counters.ts";
import { BAD_RECORDS_FOLDER, type JobSpec } from "../../model/spec.ts";
import { hasFailedDependency, type JobDetails } from "../../model/job-status.ts";
import { traitsOf } from "../../model/job-kinds.ts";
import { formatCount, formatDuration, formatPlural } from "../../util/text.ts";
import { printFailures } from "../../terminal/failures.ts";
import { escapeControls, type Terminal } from "../../terminal/terminal.ts";

const MAX_INDEX_CHARACTERS = 300;

/** Returns the exit code. If `isForcedLocal` is true, the commands that the summary suggests have `--local` too. */
export function printJobSummary(
  spec: JobSpec,
  { job, steps, isStdoutIncomplete }: RunJobResult,
  terminal: Terminal,
  isForcedLocal: boolean,
): number {
  const localFlag = isForcedLocal ? " --local" : "";
  const startedSteps = steps.filter((step) => !hasFailedDependency(step));
  for (const each of [...startedSteps, job]) {
    printFailures(each, terminal, {
      hints: traitsOf(each).followsHadoopConventions ? PROPERTY_HINTS : {},
      stderrWasShown: traitsOf(each).clientShowsStderr,
      localFlag,
    });
    if (each.state === "SUCCEEDED") warnOfAlteredRecords(each, terminal);
    if (each.failedIndexes) printFailedIndexes(each, terminal);
  }
  // The rerun of a killed array may have to run indexes that did not fail.
  if (job.failedIndexes && !job.rerunAs)
    terminal.print(
      `To run ${job.state === "KILLED" ? "the unfinished tasks" : "only those"} again: howdah job rerun${localFlag} ${job.id}\n`,
    );
  if (job.rerunAs) terminal.print(`${job.id} has been run again: howdah job show${localFlag} ${job.rerunAs}\n`);
  const traits = traitsOf(spec);
  if (traits.clientMirrorsProgram) {
    if (job.state === "KILLED") terminal.print("Killed.\n");
    return job.state === "SUCCEEDED" ? Number(isStdoutIncomplete) : job.failures[0]?.failure.exitCode || 1;
  }
  const elapsed = formatDuration(performance.now());
  if (job.state !== "SUCCEEDED") {
    terminal.print(`${terminal.colorize("red", job.state === "KILLED" ? "Killed" : "Failed")} after ${elapsed}.\n`);
    return traits.followsHadoopConventions ? streamingExitCodeFor(job.failures[0]?.failure.code) : 1;
  }
  // Below a result on stdout, or for a pipeline, only the user's own counters are worth the room.
  printCounters([...steps, job], job.output === null || !traits.hasOwnTasks, terminal);
  const output = job.output === null ? "" : ` Output: ${escapeControls(job.output)}`;
  terminal.print(`${terminal.colorize("green", "Succeeded")} in ${elapsed}.${output}\n`);
  return Number(isStdoutIncomplete);
}

/** Prints the sums of the jobs' counters. */
function printCounters(jobs: JobDetails[], onlyUserCounters: boolean, terminal: Terminal): void {
  const sums = new Counters();
  for (const { counters } of jobs)
    sums.addAll(onlyUserCounters ? counters.filter(([group]) => group === USER_COUNTER_GROUP) : counters);
  const list = sums.toSortedList();
  if (list.length > 0) terminal.print(formatHadoopCounters(list, escapeControls));
}

/** Warns of the records that a TypeScript job left out or altered, which would be easy to miss among its counters. */
function warnOfAlteredRecords({ counters, output }: JobDetails, terminal: Terminal): void {
  const bad = getCounterValue(counters, COUNTER.badRecords);
  const formulas = getCounterValue(counters, COUNTER.escapedFormulas);
  if (bad)
    terminal.warn(
      `Set ${formatPlural(bad, "bad record")} aside${output === null ? ", as shown above" : `, in ${output}/${BAD_RECORDS_FOLDER}`}.`,
    );
  if (formulas)
    terminal.warn(
      `Put ' before ${formatPlural(formulas, "cell")} that a spreadsheet would run. csv({ escapeFormulas: false }) turns that off.`,
    );
}

function printFailedIndexes({ maps, failedIndexes }: JobDetails, terminal: Terminal): void {
  const list =
    failedIndexes.length > MAX_INDEX_CHARACTERS
      ? failedIndexes.slice(0, MAX_INDEX_CHARACTERS).replace(/[^,]*$/, "…")
      : failedIndexes;
  terminal.print(`${formatCount(maps.failed)} of ${formatPlural(maps.tasks, "task")} failed: ${list}.\n`);
}
