/** Fires on SIGINT or SIGTERM, or when the `howdah up` that started this process has gone. */
export function createShutdownSignal(...extraSignals: NodeJS.Signals[]): AbortSignal {
  const stop = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM", ...extraSignals]) process.on(signal, () => stop.abort());
  process.on("disconnect", () => stop.abort());
  process.channel?.unref();
  return stop.signal;
}

export function waitForAbort(signal: AbortSignal): Promise<void> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => signal.addEventListener("abort", () => resolve()));
}
