import type { FleetWorker } from "./fleet.ts";
import type { ScheduledAttempt } from "./protocol.ts";

/** An attempt that has been launched and has not ended. */
export interface RunningAttempt {
  readonly attempt: ScheduledAttempt;
  readonly worker: FleetWorker;
  /** The attempt's index in its job's `runningAttempts`, so that it can be removed in constant time. */
  position: number;
  isKillRequested: boolean;
  startedAt: number;
  /** The progress that the attempt last reported, from 0 to 1. */
  fraction: number;
  /** When `fraction` last grew. */
  progressedAt: number;
}
