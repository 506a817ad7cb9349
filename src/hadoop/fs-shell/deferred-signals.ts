// Holding SIGINT, SIGTERM and SIGHUP back until a command has undone its unfinished work.

import { setImmediate as nextTurn } from "node:timers/promises";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
/**
 * Signals within this time count as one, since a terminal and a wrapper may both send it. A later one ends the
 * process.
 */
const REPEATED_SIGNAL_WINDOW_MS = 2000;

/** Runs `work` with signals deferred: a signal aborts `interrupted`, and ends the process once `work` has settled. */
export async function withDeferredSignals(work: (interrupted: AbortSignal) => Promise<void>): Promise<void> {
  const controller = new AbortController();
  let first: { signal: NodeJS.Signals; atMs: number } | undefined;
  const stopDeferring = () => {
    for (const signal of SIGNALS) process.off(signal, onSignal);
    if (first) process.kill(process.pid, first.signal);
  };
  const onSignal = (signal: NodeJS.Signals) => {
    first ??= { signal, atMs: performance.now() };
    controller.abort();
    if (performance.now() - first.atMs > REPEATED_SIGNAL_WINDOW_MS) stopDeferring();
  };
  for (const signal of SIGNALS) process.on(signal, onSignal);
  try {
    await work(controller.signal);
  } finally {
    await nextTurn();
    stopDeferring();
  }
}

/**
 * Throws if a signal has interrupted the command. Local files are copied by synchronous calls, so the event loop
 * must be given a turn to deliver a signal.
 */
export async function throwIfInterrupted(interrupted: AbortSignal): Promise<void> {
  await nextTurn();
  interrupted.throwIfAborted();
}
