import { messageOf } from "../model/errors.ts";
import type { Parts } from "./parts.ts";
import { forgetAudit } from "./db/audit-queries.ts";
import { forgetJobs } from "./db/queries.ts";
import { pause } from "./pause.ts";

const TICK_MS = 1000;
const LONGEST_GAP_MS = 60_000;
const HOUR_MS = 3_600_000;
const DAY_MS = 86_400_000;

/** Forgets what has been kept for long enough, and renews the tracker's certificate, until the signal fires. */
export async function keepHouse(parts: Parts, signal: AbortSignal): Promise<void> {
  const { settings, endpoint, authority, log } = parts;
  let certified = { atMs: Date.now(), for: settings.current };
  let sweptAtMs = performance.now();
  let clockStoredAtMs = performance.now();
  while (await pause(TICK_MS, signal)) {
    try {
      // A certificate that was made while the clock was ahead is not valid yet.
      if (certified.for !== settings.current || Math.abs(Date.now() - certified.atMs) > DAY_MS) {
        certified = { atMs: Date.now(), for: settings.current };
        await endpoint.certify(authority, settings.current);
      }
      if (performance.now() - sweptAtMs < Math.min(LONGEST_GAP_MS, ...Object.values(settings.current.keep)))
        continue;
      sweptAtMs = performance.now();
      await sweep(parts, signal);
      if (performance.now() - clockStoredAtMs < HOUR_MS) continue;
      clockStoredAtMs = performance.now();
      await parts.store.confirm(); // Stores the retention clock of a tracker that is idle.
    } catch (error) {
      log.warn({ reason: messageOf(error) }, "housekeeping failed, and will be tried again");
    }
  }
}

async function sweep(
  { settings, staging, workers, directory, store, logs }: Parts,
  signal: AbortSignal,
): Promise<void> {
  const { history, audit } = settings.current.keep;
  staging.collect();
  store.checkWritable();
  workers.forgetLostBefore(store.clock.cutoff(DAY_MS));
  directory.forgetTokensExpiredBefore(store.clock.cutoff(30 * DAY_MS));
  for (const [forget, keepMs] of [
    [forgetJobs, history],
    [forgetAudit, audit],
  ] as const) {
    for (let write; !signal.aborted && (write = await forget(store.db, store.clock.cutoff(keepMs)));)
      await store.offer({ writes: [write] });
  }
  await logs.expire(store.clock.cutoff(settings.current.keep.logs), signal);
}
