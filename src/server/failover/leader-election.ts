// Trackers that share a database take turns. One that loses its lease stands by again, as if it had just been started.

import { setTimeout as sleep } from "node:timers/promises";
import { unlessAborted } from "../../util/deferred.ts";
import { hasErrorCode, errorMessage, type HowdahError } from "../../model/errors.ts";
import { openSharedBlobStore } from "../staging/shared-blob-store.ts";
import { leadershipLostError } from "../db/errors.ts";
import { LeaderLease, LEASE_DURATION_MS, secretKeyFingerprint } from "../db/leader-lease.ts";
import { openPostgres } from "../db/postgres.ts";
import { TrackerDatabase } from "../db/tracker-database.ts";
import { TrackerEndpoint } from "../endpoint.ts";
import { sleepUnlessAborted } from "../../util/sleep-unless-aborted.ts";
import { LocalRestoreDetector } from "../backup/restore-detection.ts";
import { LEASE_POLL_INTERVAL_MS, StandbyServer } from "./standby.ts";
import { serveAsLeader, type TrackerContext, type LeaderTerm } from "../leader-term.ts";

const LEASE_RENEW_INTERVAL_MS = 1000;

/** Until the signal fires. It rejects if something is wrong that waiting cannot cure. */
export async function serveWithLeaderElection(
  context: TrackerContext,
  database: string,
  onReady: (term: LeaderTerm) => void,
  signal: AbortSignal,
): Promise<void> {
  const lease = new LeaderLease(database, {
    secret: secretKeyFingerprint(context.vault),
    authority: context.authority.pin,
  });
  try {
    while (!signal.aborted) {
      const standby = await StandbyServer.start(context);
      const stopWatching = context.settings.watch(() => reloadSettingsOnStandby(context));
      try {
        if (await standby.waitForLease(lease, signal).finally(stopWatching))
          await serveTerm(context, { database, lease, standby }, onReady, signal);
      } catch (error) {
        if (signal.aborted) return;
        if (!hasErrorCode(error, "UNAVAILABLE")) throw error;
        context.log.warn({ reason: error.message }, "this tracker no longer leads");
      } finally {
        standby.close();
        await lease.release();
      }
      await sleepUnlessAborted(LEASE_POLL_INTERVAL_MS, signal);
    }
  } finally {
    await lease.close();
  }
}

function reloadSettingsOnStandby({ settings, log }: TrackerContext): void {
  try {
    settings.reload([]);
  } catch (error) {
    log.error({ reason: errorMessage(error) }, "the settings file was refused, and the old settings stay");
  }
}

async function serveTerm(
  context: TrackerContext,
  { database, lease, standby }: { database: string; lease: LeaderLease; standby: StandbyServer },
  onReady: (term: LeaderTerm) => void,
  signal: AbortSignal,
): Promise<void> {
  const [db, termEnded] = [openPostgres(database, { name: lease.holder }), new AbortController()];
  const stopSignal = AbortSignal.any([signal, termEnded.signal]);
  let trackerDatabase: TrackerDatabase | undefined;
  const renewing = renewLeaseUntilLost(lease, termEnded.signal).catch((error: unknown) => {
    trackerDatabase?.stepDown(error as HowdahError);
    termEnded.abort(error);
    void db.destroy(); // Queries to a database that does not answer would hold the term's end up.
  });
  try {
    const opening = TrackerDatabase.open(
      db,
      context.log,
      lease.isHeldCondition,
      new LocalRestoreDetector(context.folder, context.options),
    );
    while (
      !(trackerDatabase = await unlessAborted(
        Promise.race([opening, sleep(LEASE_POLL_INTERVAL_MS, undefined)]),
        stopSignal,
      ))
    )
      await lease.terminateOtherWriters();
    const blobStore = openSharedBlobStore(context.options.staging, context.folder, db);
    // The port stays open for as long as it can, since a probe that finds it closed takes the tracker for dead.
    const listen = (endpoint: TrackerEndpoint) => (standby.close(), endpoint.listen(standby.port));
    await serveAsLeader(context, { store: trackerDatabase, blobStore, listen }, onReady, stopSignal);
    termEnded.signal.throwIfAborted();
  } finally {
    await (trackerDatabase?.close() ?? db.destroy());
    termEnded.abort();
    await renewing;
  }
}

/** Rejects once the lease is another's, or may be: its workers must then be free to find the next leader. */
async function renewLeaseUntilLost(lease: LeaderLease, signal: AbortSignal): Promise<void> {
  for (let heldAtMs = performance.now(); await sleepUnlessAborted(LEASE_RENEW_INTERVAL_MS, signal);) {
    const askedAtMs = performance.now();
    const isHeld = await lease
      .renew()
      .catch((error: unknown) => (performance.now() - heldAtMs < LEASE_DURATION_MS ? null : Promise.reject(error)));
    if (isHeld === false) throw leadershipLostError();
    if (isHeld) heldAtMs = askedAtMs;
  }
}
