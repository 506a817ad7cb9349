import type { TimelineRow } from "../../protocol/monitoring.ts";
import { SETUP_PHASES, type PhaseTimes } from "../../model/attempts/phases.ts";
import type { AttemptProgress } from "../../model/attempts/task-work.ts";
import { attemptStateOf, type AttemptRecord } from "../attempt-record.ts";

export type AttemptTiming = Pick<
  AttemptRecord,
  "number" | "id" | "kind" | "index" | "worker" | "state" | "isSpeculative" | "startedAt" | "finishedAt" | "phases"
>;

export function toTimelineRow(attempt: AttemptTiming): TimelineRow {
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

/**
 * Builds the row of a running attempt. An attempt sends no reports while it waits, so the time not yet accounted
 * for goes to its last reported phase.
 */
export function toRunningTimelineRow(
  attempt: AttemptTiming,
  progress: AttemptProgress | undefined,
  nowMs: number,
): TimelineRow {
  const phases: PhaseTimes = [...(attempt.phases ?? [0, 0, 0])];
  const phase = progress?.waitsFor ? "download" : progress?.phase;
  const unaccountedMs = Math.max(nowMs - attempt.startedAt - phases[0] - phases[1] - phases[2], 0);
  if (phase) phases[SETUP_PHASES.indexOf(phase)]! += unaccountedMs;
  return toTimelineRow({ ...attempt, phases });
}
