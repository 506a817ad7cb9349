import type { AttemptState, JobSummary } from "../../src/protocol/api.ts";
import { attemptIds, isTask, type AttemptId, type JobId, type TaskKind } from "../../src/model/ids.ts";
import type { TimelineRow } from "../../src/protocol/insight.ts";
import type { Phase } from "../../src/model/phases.ts";

export interface Attempt {
  number: number;
  task: TaskKind;
  index: number;
  /** What its user calls a task of an array. */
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

export function attemptIn(row: TimelineRow, indexes: number[]): Attempt {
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

export const idOf = (job: JobId, { task, index, serial }: Attempt): AttemptId =>
  attemptIds(job, task)(index, serial);

export function findAttempt(job: JobId, attempts: Attempt[], id: string | undefined): Attempt | undefined {
  const [index, serial] = (id ?? "").split("_").slice(4).map(Number);
  return attempts.find(
    (attempt) => attempt.index === index && attempt.serial === serial && idOf(job, attempt) === id,
  );
}

export const durationOf = ({ startMs, endMs }: Attempt, nowMs: number): number =>
  Math.max((endMs ?? nowMs) - startMs, 0);

/** In order. The worker's clock timed the first three, so they are cut to fit the tracker's. */
export function phasesOf(attempt: Attempt, nowMs: number): [Phase, number][] {
  let left = durationOf(attempt, nowMs);
  const take = (ms: number) => {
    const taken = Math.min(ms, left);
    left -= taken;
    return taken;
  };
  return [
    ["download", take(attempt.downloadMs)],
    ["wait", take(attempt.waitMs)],
    ["shuffle", take(attempt.shuffleMs)],
    ["work", left],
  ];
}

/** The tasks of a command job are maps only to the tracker. */
export const nounOf = (kind: JobSummary["kind"], task: TaskKind): string =>
  kind === "command" && task === "map" ? "task" : task;

export function nameOf(kind: JobSummary["kind"], { task, index, arrayIndex, serial }: Attempt): string {
  const noun = (arrayIndex === undefined ? nounOf(kind, task) : "index").replace(/^./, (first) =>
    first.toUpperCase(),
  );
  return `${noun}${isTask(task) ? ` ${arrayIndex ?? index}` : ""}${serial > 0 ? `, attempt ${serial + 1}` : ""}`;
}
