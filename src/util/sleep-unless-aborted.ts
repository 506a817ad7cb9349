import { setTimeout as sleep } from "node:timers/promises";

/** Resolves to false if the signal fires first. */
export const sleepUnlessAborted = (ms: number, signal: AbortSignal): Promise<boolean> =>
  sleep(ms, true, { signal }).catch(() => false);
