import { setImmediate } from "node:timers/promises";

let nextTurn = Promise.resolve();

/**
 * Lets callers start one process for each turn of the event loop. A spawn blocks this process, for tens of milliseconds
 * on a busy machine, so heartbeats must get a chance to go out between spawns.
 */
export function waitForSpawnTurn(): Promise<void> {
  const turn = nextTurn;
  nextTurn = turn.then(() => setImmediate());
  return turn;
}
