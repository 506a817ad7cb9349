import { errorMessage } from "../model/errors.ts";
import type { Parts } from "./parts.ts";
import { nextAuditDeletion } from "./db/audit-queries.ts";
import { nextJobDeletion } from "./db/job-queries.ts";
import { sleepUnlessAborted } from "../util/sleep-unless-aborted.ts";

const TICK_MS = 1000;
const MAX_SWEEP_INTERVAL_MS = 60_000;
const HOUR_MS = 3_600_000;
const DAY_MS = 86_400_000;

/** Forgets what has been kept for long enough, and renews the tracker's certificate, until the signal fires. */
export async function runHousekeeping(parts: Parts, signal: AbortSignal): Promise<void> {
  const { settings, endpoint, authority, log } = parts;
  let certified = { atMs: Date.now(), for: settings.current };
  let sweptAtMs = performance.now();
  let clockStoredAtMs = performance.now();
  while (await sleepUnlessAborted(TICK_MS, signal)) {
    try {
      // A certificate that was made while the clock was ahead is not valid yet.
      if (certified.for !== settings.current || Math.abs(Date.now() - certified.atMs) > DAY_MS) {
        certified = { atMs: Date.now(), for: settings.current };
        await endpoint.renewCertificate(authority, settings.current);
      }
      if (performance.now() - sweptAtMs < Math.min(MAX_SWEEP_INTERVAL_MS, ...Object.values(settings.current.keep)))
        continue;
      sweptAtMs = performance.now();
      await deleteExpiredData(parts, signal);
      if (performance.now() - clockStoredAtMs < HOUR_MS) continue;
      clockStoredAtMs = performance.now();
      await parts.store.confirmLeadership(); // Stores the retention clock of a tracker that is idle.
    } catch (error) {
      log.warn({ reason: errorMessage(error) }, "housekeeping failed, and will be tried again");
    }
  }
}

async function deleteExpiredData(
  { settings, staging, workers, directory, store, logs }: Parts,
  signal: AbortSignal,
): Promise<void> {
  const { history, audit } = settings.current.keep;
  staging.removeExpired();
  store.checkWritable();
  workers.removeLostBefore(store.clock.cutoffMs(DAY_MS));
  directory.deleteTokensExpiredBefore(store.clock.cutoffMs(30 * DAY_MS));
  for (const [nextDeletion, keepMs] of [
    [nextJobDeletion, history],
    [nextAuditDeletion, audit],
  ] as const) {
    for (let write; !signal.aborted && (write = await nextDeletion(store.db, store.clock.cutoffMs(keepMs)));)
      await store.tryWrite({ writes: [write] });
  }
  await logs.expire(store.clock.cutoffMs(settings.current.keep.logs), signal);
}
