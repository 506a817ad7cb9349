import type { SetupPhase } from "../model/attempts/phases.ts";
import type { Counters } from "../model/counters.ts";

/** Where the shuffle reports on the attempt that it works for. */
export interface ShuffleReporter {
  readonly counters: Counters;
  /** The size of the attempt's run files on disk. */
  scratchBytes: number;
  /** Shows that the attempt is alive. Cheap enough to call for every block. */
  reportProgress(): void;
  /** `undefined` ends the set-up phases. */
  enterPhase(phase: SetupPhase | undefined): void;
}
