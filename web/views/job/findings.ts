// What a job's own attempts say of why it is slow. Unlike the tracker's reasons, these outlast the job.

import type { JobDetails } from "../../../src/protocol/api.ts";
import { isTask } from "../../../src/model/ids.ts";
import type { Partitions } from "../../../src/protocol/insight.ts";
import { excerpt, formatBytes, plural } from "../../../src/util/text.ts";
import { durationOf, nameOf, nounOf, type Attempt } from "../../data/attempts.ts";
import { duration, median, percent, sum } from "../../data/format.ts";
import type { Timeline } from "../../data/job.ts";

/** A cause is worth telling if it cost this part of the time, and at least this long. */
const NOTABLE = { part: 0.15, ms: 1000 };
/** How many times the usual makes a task, a worker or a partition stand out. */
const OUTLIER = 2;

export interface Finding {
  text: string;
  isOfSkew?: boolean;
}

export function findingsOf(
  job: JobDetails,
  { attempts, nowMs }: Pick<Timeline, "attempts" | "nowMs">,
  partitions: Partitions | undefined,
): Finding[] {
  const tasks = attempts.filter(({ task }) => isTask(task));
  if (tasks.length === 0) return [];
  const submittedMs = Date.parse(job.submittedAt);
  const wallMs = (job.finishedAt ? Date.parse(job.finishedAt) : nowMs) - submittedMs;
  const taskMs = sum(tasks, (attempt) => durationOf(attempt, nowMs));
  const isNotable = (ms: number, wholeMs: number) => ms >= NOTABLE.ms && ms >= NOTABLE.part * wholeMs;
  const texts: string[] = [];

  const queuedMs = tasks[0]!.startMs - submittedMs;
  if (isNotable(queuedMs, wallMs)) texts.push(`It waited ${duration(queuedMs)} for its first task to start.`);

  for (const side of ["map", "reduce"] as const) {
    const own = tasks.filter(({ task, state }) => task === side && (state === "SUCCEEDED" || state === "RUNNING"));
    const workOf = (attempt: Attempt) => durationOf(attempt, nowMs) - attempt.downloadMs - attempt.waitMs;
    const done = own.filter(({ state }) => state === "SUCCEEDED");
    if (done.length < 2) continue;
    const usualMs = Math.max(median(done.map(workOf)), 1);
    const slowest = own.reduce((a, b) => (workOf(b) > workOf(a) ? b : a));
    if (workOf(slowest) > OUTLIER * usualMs && isNotable(workOf(slowest) - usualMs, wallMs)) {
      const took = `${slowest.state === "RUNNING" ? "has taken" : "took"} ${duration(workOf(slowest))}`;
      texts.push(
        `${nameOf(job.kind, slowest)} ${took} on ${slowest.worker}. The usual ${nounOf(job.kind, side)} took ${duration(usualMs)}.`,
      );
    }
  }

  const races = new Set(
    tasks
      .filter(({ isSpeculative, state }) => isSpeculative && state === "SUCCEEDED")
      .map(({ task, index }) => task + index),
  );
  const [overtaken] = (races.size > 0 ? tasks : [])
    .filter(({ task, index, state }) => state === "KILLED" && races.has(task + index))
    .toSorted((a, b) => durationOf(b, nowMs) - durationOf(a, nowMs));
  if (overtaken && isNotable(durationOf(overtaken, nowMs), wallMs))
    texts.push(
      `${nameOf(job.kind, overtaken)} had run for ${duration(durationOf(overtaken, nowMs))} on ${overtaken.worker} when a speculative attempt overtook it.`,
    );

  const downloadMs = sum(tasks, (attempt) => attempt.downloadMs);
  if (isNotable(downloadMs, taskMs))
    texts.push(`Its tasks spent ${percent(downloadMs / taskMs)} of their time waiting for its files to download.`);
  const shuffleMs = sum(tasks, (attempt) => attempt.shuffleMs);
  if (isNotable(shuffleMs, taskMs))
    texts.push(
      `Fetching the maps’ output took ${percent(shuffleMs / taskMs)} of its tasks’ time. A combiner would leave less to fetch.`,
    );
  const lost = tasks.filter(({ state }) => state !== "SUCCEEDED" && state !== "RUNNING");
  const lostMs = sum(lost, (attempt) => durationOf(attempt, nowMs));
  if (isNotable(lostMs, taskMs) && job.state !== "FAILED" && job.state !== "KILLED")
    texts.push(
      `${plural(lost.length, "attempt")} failed or came to nothing, which cost ${percent(lostMs / taskMs)} of its tasks’ time.`,
    );

  return [...(partitions ? skewIn(partitions) : []), ...texts.map((text) => ({ text }))];
}

function skewIn({ bytes, hotKeys }: Partitions): Finding[] {
  const most = Math.max(...bytes);
  const [partition, all] = [bytes.indexOf(most), sum(bytes, Number)];
  if (bytes.length < 2 || most <= (OUTLIER * (all - most)) / (bytes.length - 1)) return [];
  const hot = hotKeys.find((key) => key.partition === partition);
  // A few kilobytes hold nobody up, however they are spread.
  if (most < 100_000) return [];
  const share = `Reduce ${partition} of ${bytes.length} gets ${percent(most / all)} of the maps’ output (${formatBytes(most)})`;
  const cause = hot
    ? `, and the key ${excerpt(hot.key)} is at least ${percent(Math.min(hot.bytes / most, 1))} of that. Add a combiner, or split that key up.`
    : ". No one key is the cause, so look at how keys are partitioned.";
  return [{ text: share + cause, isOfSkew: true }];
}
