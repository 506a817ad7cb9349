import type { FleetWorker } from "./fleet.ts";
import type { ScheduledAttempt } from "./protocol.ts";

/** An attempt that is out. */
export interface RunningAttempt {
  readonly attempt: ScheduledAttempt;
  readonly worker: FleetWorker;
  /** Among its job's runningAttempts. */
  position: number;
  isKillRequested: boolean;
  startedAt: number;
  fraction: number;
  progressedAt: number;
}
