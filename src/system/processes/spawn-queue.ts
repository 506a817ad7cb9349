import { setImmediate } from "node:timers/promises";

let nextTurn = Promise.resolve();

/** Starting a process blocks this one, for tens of milliseconds on a busy machine. Taking turns lets heartbeats out in between. */
export function waitForSpawnTurn(): Promise<void> {
  const turn = nextTurn;
  nextTurn = turn.then(() => setImmediate());
  return turn;
}
