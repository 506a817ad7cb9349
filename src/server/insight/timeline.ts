import type { TimelineRow } from "../../protocol/insight.ts";
import { PRELUDES, type PhaseTimes } from "../../model/phases.ts";
import type { IndexRange, JobSpec } from "../../model/spec.ts";
import type { Progress } from "../../model/work.ts";
import { attemptStateOf, type AttemptRecord } from "../../tracker/journal.ts";

export type Timed = Pick<
  AttemptRecord,
  | "number"
  | "id"
  | "kind"
  | "index"
  | "worker"
  | "standing"
  | "isSpeculative"
  | "startedAt"
  | "finishedAt"
  | "phases"
>;

export const indexesOf = (spec: JobSpec): IndexRange[] | undefined =>
  (spec.kind === "command" && spec.indexes) || undefined;

export function timelineRowOf(attempt: Timed): TimelineRow {
  const { number, id, kind, index, worker, isSpeculative, startedAt, finishedAt, phases = [0, 0, 0] } = attempt;
  const serial = Number(id.slice(id.lastIndexOf("_") + 1));
  return [
    number,
    kind,
    index,
    serial,
    worker,
    attemptStateOf(attempt),
    isSpeculative,
    startedAt,
    finishedAt,
    ...phases,
  ];
}

/** An attempt is silent while it waits, so the time since it last spoke belongs to the phase that it was in then. */
export function runningRowOf(attempt: Timed, progress: Progress | undefined, nowMs: number): TimelineRow {
  const phases: PhaseTimes = [...(attempt.phases ?? [0, 0, 0])];
  const phase = progress?.waitsFor ? "download" : progress?.phase;
  if (phase)
    phases[PRELUDES.indexOf(phase)]! += Math.max(nowMs - attempt.startedAt - phases[0] - phases[1] - phases[2], 0);
  return timelineRowOf({ ...attempt, phases });
}
