import type { Worker } from "./fleet.ts";
import type { Attempt } from "./protocol.ts";

/** An attempt that is out. */
export interface Flight {
  readonly attempt: Attempt;
  readonly worker: Worker;
  /** Among its job's flights. */
  position: number;
  isDoomed: boolean;
  startedAt: number;
  fraction: number;
  movedAt: number;
}
