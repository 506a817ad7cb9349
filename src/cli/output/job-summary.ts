// The last lines about a job, and its exit code.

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

/** `isForcedLocal` goes into the commands that it suggests. */
export function printJobSummary(
  spec: JobSpec,
  { job, steps, isStdoutIncomplete }: RunJobResult,
  terminal: Terminal,
  isForcedLocal: boolean,
): number {
  const localFlag = isForcedLocal ? " --local" : "";
  for (const each of [...steps.filter((step) => !hasFailedDependency(step)), job]) {
    printFailures(each, terminal, {
      hints: traitsOf(each).followsHadoopConventions ? PROPERTY_HINTS : {},
      stderrWasShown: traitsOf(each).clientShowsStderr,
      localFlag,
    });
    if (each.state === "SUCCEEDED") warnOfAlteredRecords(each, terminal);
    if (each.failedIndexes) printFailedIndexes(each, terminal, each === job && !job.rerunAs ? localFlag : null);
  }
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
  // Below a result on stdout, only the job's own counters are worth the room.
  const counters = new Counters();
  for (const each of [...steps, job])
    counters.addAll(
      job.output === null || !traits.hasOwnTasks
        ? each.counters.filter(([group]) => group === USER_COUNTER_GROUP)
        : each.counters,
    );
  if (counters.toList().length > 0) terminal.print(formatHadoopCounters(counters.toSortedList(), escapeControls));
  terminal.print(
    `${terminal.colorize("green", "Succeeded")} in ${elapsed}.${job.output === null ? "" : ` Output: ${escapeControls(job.output)}`}\n`,
  );
  return Number(isStdoutIncomplete);
}

/** What a TypeScript job left out or altered must not pass unseen among its counters. */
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

function printFailedIndexes(
  { id, maps, failedIndexes }: JobDetails,
  terminal: Terminal,
  localFlag: string | null,
): void {
  const list =
    failedIndexes.length > MAX_INDEX_CHARACTERS
      ? failedIndexes.slice(0, MAX_INDEX_CHARACTERS).replace(/[^,]*$/, "…")
      : failedIndexes;
  terminal.print(`${formatCount(maps.failed)} of ${formatPlural(maps.tasks, "task")} failed: ${list}.\n`);
  if (localFlag !== null) terminal.print(`To run only those again: howdah job rerun${localFlag} ${id}\n`);
}
