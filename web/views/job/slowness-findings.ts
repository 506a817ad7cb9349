// Diagnoses a slow job from its attempts' times. Unlike the reasons from `job why`, this also works after the job ends.

import type { JobDetails } from "../../../src/model/job-status.ts";
import { isMapOrReduce } from "../../../src/model/ids.ts";
import { taskNounOf } from "../../../src/model/job-kinds.ts";
import type { PartitionStats } from "../../../src/protocol/schemas/monitoring.ts";
import { quoteExcerpt, formatBytes, formatPlural } from "../../../src/util/text.ts";
import { attemptDurationMs, formatAttemptName, type TimelineAttempt } from "../../data/attempts.ts";
import { formatElapsedMs, median, formatPercent, sum } from "../../data/format.ts";
import type { JobTimeline } from "../../data/job-queries.ts";

/** A cause is reported if it cost at least this fraction of the time, and at least this many milliseconds. */
const SIGNIFICANCE_THRESHOLD = { part: 0.15, ms: 1000 };
/** A task or a partition is an outlier when it is this many times the typical one. */
const OUTLIER_FACTOR = 2;

export interface SlownessFinding {
  text: string;
  isSkew?: boolean;
}

export function diagnoseSlowness(
  job: JobDetails,
  { attempts, nowMs }: Pick<JobTimeline, "attempts" | "nowMs">,
  partitions: PartitionStats | undefined,
): SlownessFinding[] {
  const tasks = attempts.filter(({ task }) => isMapOrReduce(task));
  if (tasks.length === 0) return [];
  const submittedMs = Date.parse(job.submittedAt);
  const wallMs = (job.finishedAt ? Date.parse(job.finishedAt) : nowMs) - submittedMs;
  const taskMs = sum(tasks, (attempt) => attemptDurationMs(attempt, nowMs));
  const isSignificant = (ms: number, wholeMs: number) =>
    ms >= SIGNIFICANCE_THRESHOLD.ms && ms >= SIGNIFICANCE_THRESHOLD.part * wholeMs;
  const texts: string[] = [];

  const queuedMs = tasks[0]!.startMs - submittedMs;
  if (isSignificant(queuedMs, wallMs))
    texts.push(`It waited ${formatElapsedMs(queuedMs)} for its first task to start.`);

  for (const taskKind of ["map", "reduce"] as const) {
    const own = tasks.filter(
      ({ task, state }) => task === taskKind && (state === "SUCCEEDED" || state === "RUNNING"),
    );
    const workMsOf = (attempt: TimelineAttempt) =>
      attemptDurationMs(attempt, nowMs) - attempt.downloadMs - attempt.waitMs;
    const done = own.filter(({ state }) => state === "SUCCEEDED");
    if (done.length < 2) continue;
    const medianMs = Math.max(median(done.map(workMsOf)), 1);
    const slowest = own.reduce((a, b) => (workMsOf(b) > workMsOf(a) ? b : a));
    if (workMsOf(slowest) > OUTLIER_FACTOR * medianMs && isSignificant(workMsOf(slowest) - medianMs, wallMs)) {
      const took = `${slowest.state === "RUNNING" ? "has taken" : "took"} ${formatElapsedMs(workMsOf(slowest))}`;
      texts.push(
        `${formatAttemptName(job.kind, slowest)} ${took} on ${slowest.worker}. The usual ${taskNounOf(job, taskKind)} took ${formatElapsedMs(medianMs)}.`,
      );
    }
  }

  const speculativeWins = new Set(
    tasks
      .filter(({ isSpeculative, state }) => isSpeculative && state === "SUCCEEDED")
      .map(({ task, index }) => task + index),
  );
  const [overtaken] = (speculativeWins.size > 0 ? tasks : [])
    .filter(({ task, index, state }) => state === "KILLED" && speculativeWins.has(task + index))
    .toSorted((a, b) => attemptDurationMs(b, nowMs) - attemptDurationMs(a, nowMs));
  if (overtaken && isSignificant(attemptDurationMs(overtaken, nowMs), wallMs))
    texts.push(
      `${formatAttemptName(job.kind, overtaken)} had run for ${formatElapsedMs(attemptDurationMs(overtaken, nowMs))} on ${overtaken.worker} when a speculative attempt overtook it.`,
    );

  const downloadMs = sum(tasks, (attempt) => attempt.downloadMs);
  if (isSignificant(downloadMs, taskMs))
    texts.push(
      `Its tasks spent ${formatPercent(downloadMs / taskMs)} of their time waiting for its files to download.`,
    );
  const shuffleMs = sum(tasks, (attempt) => attempt.shuffleMs);
  if (isSignificant(shuffleMs, taskMs))
    texts.push(
      `Fetching the maps’ output took ${formatPercent(shuffleMs / taskMs)} of its tasks’ time. A combiner would leave less to fetch.`,
    );
  const wastedAttempts = tasks.filter(({ state }) => state !== "SUCCEEDED" && state !== "RUNNING");
  const wastedMs = sum(wastedAttempts, (attempt) => attemptDurationMs(attempt, nowMs));
  if (isSignificant(wastedMs, taskMs) && job.state !== "FAILED" && job.state !== "KILLED")
    texts.push(
      `${formatPlural(wastedAttempts.length, "attempt")} failed or came to nothing, which cost ${formatPercent(wastedMs / taskMs)} of its tasks’ time.`,
    );

  return [...(partitions ? diagnoseSkew(partitions) : []), ...texts.map((text) => ({ text }))];
}

function diagnoseSkew({ bytes, hotKeys }: PartitionStats): SlownessFinding[] {
  const most = Math.max(...bytes);
  const partition = bytes.indexOf(most);
  const all = sum(bytes, Number);
  if (bytes.length < 2 || most <= (OUTLIER_FACTOR * (all - most)) / (bytes.length - 1)) return [];
  const hot = hotKeys.find((key) => key.partition === partition);
  // Skew in a few kilobytes slows nothing down.
  if (most < 100_000) return [];
  const share = `Reduce ${partition} of ${bytes.length} gets ${formatPercent(most / all)} of the maps’ output (${formatBytes(most)})`;
  const cause = hot
    ? `, and the key ${quoteExcerpt(hot.key)} is at least ${formatPercent(Math.min(hot.bytes / most, 1))} of that. Add a combiner, or split that key up.`
    : ". No one key is the cause, so look at how keys are partitioned.";
  return [{ text: share + cause, isSkew: true }];
}
