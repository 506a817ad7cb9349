import type { AttemptState } from "../../src/protocol/api.ts";
import type { JobSummary } from "../../src/model/job-status.ts";
import {
  createAttemptIdFormatter,
  isMapOrReduce,
  type AttemptId,
  type JobId,
  type TaskKind,
} from "../../src/model/ids.ts";
import type { TimelineRow } from "../../src/protocol/monitoring.ts";
import type { AttemptPhase } from "../../src/model/attempts/phases.ts";
import { taskNounOf } from "../../src/model/job-kinds.ts";

export interface TimelineAttempt {
  number: number;
  task: TaskKind;
  index: number;
  /** For a task of an array, the index that the user gave it. */
  arrayIndex: number | undefined;
  serial: number;
  worker: string;
  state: AttemptState;
  isSpeculative: boolean;
  startMs: number;
  endMs: number | null;
  downloadMs: number;
  waitMs: number;
  shuffleMs: number;
}

export function toTimelineAttempt(row: TimelineRow, indexes: number[]): TimelineAttempt {
  const [number, task, index, serial, worker, state, isSpeculative, startMs, endMs, downloadMs, waitMs, shuffleMs] =
    row;
  return {
    number,
    task,
    index,
    arrayIndex: task === "map" ? indexes[index] : undefined,
    serial,
    worker,
    state,
    isSpeculative,
    startMs,
    endMs,
    downloadMs,
    waitMs,
    shuffleMs,
  };
}

export const timelineAttemptId = (job: JobId, { task, index, serial }: TimelineAttempt): AttemptId =>
  createAttemptIdFormatter(job, task)(index, serial);

export function findAttempt(
  job: JobId,
  attempts: TimelineAttempt[],
  id: string | undefined,
): TimelineAttempt | undefined {
  // An attempt's id is `attempt_TERM_JOB_KIND_INDEX_SERIAL`. Comparing the numbers first avoids formatting every id.
  const [index, serial] = (id ?? "").split("_").slice(4).map(Number);
  return attempts.find(
    (attempt) => attempt.index === index && attempt.serial === serial && timelineAttemptId(job, attempt) === id,
  );
}

export const attemptDurationMs = ({ startMs, endMs }: TimelineAttempt, nowMs: number): number =>
  Math.max((endMs ?? nowMs) - startMs, 0);

/**
 * An attempt's phases in order. The worker's clock timed the first three, so they are clipped to the tracker's total.
 */
export function attemptPhaseDurations(attempt: TimelineAttempt, nowMs: number): [AttemptPhase, number][] {
  let remainingMs = attemptDurationMs(attempt, nowMs);
  const take = (ms: number) => {
    const taken = Math.min(ms, remainingMs);
    remainingMs -= taken;
    return taken;
  };
  return [
    ["download", take(attempt.downloadMs)],
    ["wait", take(attempt.waitMs)],
    ["shuffle", take(attempt.shuffleMs)],
    ["work", remainingMs],
  ];
}

export function formatAttemptName(
  kind: JobSummary["kind"],
  { task, index, arrayIndex, serial }: TimelineAttempt,
): string {
  const noun = (arrayIndex === undefined ? taskNounOf({ kind }, task) : "index").replace(/^./, (first) =>
    first.toUpperCase(),
  );
  return `${noun}${isMapOrReduce(task) ? ` ${arrayIndex ?? index}` : ""}${serial > 0 ? `, attempt ${serial + 1}` : ""}`;
}
