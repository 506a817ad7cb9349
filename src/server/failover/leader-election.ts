// Leader election among the trackers that share a database. A leader that loses its lease becomes a standby again.

import { setTimeout as sleep } from "node:timers/promises";
import { hasErrorCode, errorMessage, type HowdahError } from "../../model/errors.ts";
import { unlessAborted } from "../../util/deferred.ts";
import { sleepUnlessAborted } from "../../util/sleep-unless-aborted.ts";
import { LocalRestoreDetector } from "../backup/restore-detection.ts";
import type { TrackerContext } from "../context.ts";
import { leadershipLostError } from "../db/errors.ts";
import { LeaderLease, LEASE_DURATION_MS, secretKeyFingerprint } from "../db/leader-lease.ts";
import { openPostgres } from "../db/postgres.ts";
import { TrackerDatabase } from "../db/tracker-database.ts";
import type { TrackerEndpoint } from "../endpoint.ts";
import { serveAsLeader, type LeaderTerm } from "../leader-term.ts";
import { openSharedBlobStore } from "../staging/shared-blob-store.ts";
import { LEASE_POLL_INTERVAL_MS, StandbyServer } from "./standby.ts";

const LEASE_RENEW_INTERVAL_MS = 1000;

/** Stands by and leads in turn, until the signal fires. Rejects on any error that waiting cannot cure. */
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
        const hasLease = await standby.waitForLease(lease, signal).finally(stopWatching);
        if (hasLease) await serveTerm(context, { database, lease, standby }, onReady, signal);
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
  const db = openPostgres(database, { name: lease.holder });
  const termEnded = new AbortController();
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
    for (;;) {
      trackerDatabase = await unlessAborted(
        Promise.race([opening, sleep(LEASE_POLL_INTERVAL_MS, undefined)]),
        stopSignal,
      );
      if (trackerDatabase) break;
      await lease.terminateOtherWriters(); // A paused former leader may hold the locks that opening waits for.
    }
    const blobStore = openSharedBlobStore(context.options.staging, context.folder, db);
    // The standby keeps the port until the leader is ready to listen, since a liveness probe fails on a closed port.
    const listen = (endpoint: TrackerEndpoint) => {
      standby.close();
      return endpoint.listen(standby.port);
    };
    await serveAsLeader(context, { database: trackerDatabase, blobStore, listen }, onReady, stopSignal);
    termEnded.signal.throwIfAborted();
  } finally {
    await (trackerDatabase?.close() ?? db.destroy());
    termEnded.abort();
    await renewing;
  }
}

/** Rejects once another tracker has the lease or may have it, so that the workers are free to find the next leader. */
async function renewLeaseUntilLost(lease: LeaderLease, signal: AbortSignal): Promise<void> {
  let heldAtMs = performance.now();
  while (await sleepUnlessAborted(LEASE_RENEW_INTERVAL_MS, signal)) {
    const askedAtMs = performance.now();
    let isHeld: boolean;
    try {
      isHeld = await lease.renew();
    } catch (error) {
      const mayHaveExpired = performance.now() - heldAtMs >= LEASE_DURATION_MS;
      if (mayHaveExpired) throw error;
      continue;
    }
    if (!isHeld) throw leadershipLostError();
    heldAtMs = askedAtMs;
  }
}
