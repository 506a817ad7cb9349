// Trackers that share a database take turns. One that loses its lease stands by again, as if it had just been started.

import { setTimeout as sleep } from "node:timers/promises";
import { unlessAborted } from "../../util/deferred.ts";
import { hasCode, messageOf, type HowdahError } from "../../model/errors.ts";
import type { Vault } from "../auth/vault.ts";
import { sharedShelf } from "../staging/shared-shelf.ts";
import { takenOver } from "../db/failures.ts";
import { Lease, LEASE_MS } from "../db/lease.ts";
import { openPostgres } from "../db/postgres.ts";
import { Store } from "../db/store.ts";
import { Endpoint } from "../endpoint.ts";
import { pause } from "../pause.ts";
import { MachineEvidence } from "../backup/restore-detection.ts";
import { ASK_MS, Standby } from "./standby.ts";
import { lead, type Site, type Term } from "../term.ts";

const RENEW_MS = 1000;

export const secretMarkOf = (vault: Vault): string => vault.tokenFor("mark", "");

/** Until the signal fires. It rejects if something is wrong that waiting cannot cure. */
export async function takeTurns(
  site: Site,
  database: string,
  onReady: (term: Term) => void,
  signal: AbortSignal,
): Promise<void> {
  const lease = new Lease(database, { secret: secretMarkOf(site.vault), authority: site.authority.pin });
  try {
    while (!signal.aborted) {
      const standby = await Standby.start(site);
      const stopWatching = site.settings.watch(() => reloadWhileIdle(site));
      try {
        if (await standby.awaitLease(lease, signal).finally(stopWatching))
          await serveTerm(site, { database, lease, standby }, onReady, signal);
      } catch (error) {
        if (signal.aborted) return;
        if (!hasCode(error, "UNAVAILABLE")) throw error;
        site.log.warn({ reason: error.message }, "this tracker no longer leads");
      } finally {
        standby.close();
        await lease.giveUp();
      }
      await pause(ASK_MS, signal);
    }
  } finally {
    await lease.close();
  }
}

function reloadWhileIdle({ settings, log }: Site): void {
  try {
    settings.reload([]);
  } catch (error) {
    log.error({ reason: messageOf(error) }, "the settings file was refused, and the old settings stay");
  }
}

async function serveTerm(
  site: Site,
  { database, lease, standby }: { database: string; lease: Lease; standby: Standby },
  onReady: (term: Term) => void,
  signal: AbortSignal,
): Promise<void> {
  const [db, over] = [openPostgres(database, { name: lease.holder }), new AbortController()];
  const ending = AbortSignal.any([signal, over.signal]);
  let store: Store | undefined;
  const keeping = keep(lease, over.signal).catch((error: unknown) => {
    store?.abdicate(error as HowdahError);
    over.abort(error);
    void db.destroy(); // Queries to a database that does not answer would hold the term's end up.
  });
  try {
    const opening = Store.open(db, site.log, lease.isHeld, new MachineEvidence(site.folder, site.options));
    while (!(store = await unlessAborted(Promise.race([opening, sleep(ASK_MS, undefined)]), ending)))
      await lease.endOthersWrites();
    const shelf = sharedShelf(site.options.staging, site.folder, db);
    // The port stays open for as long as it can, since a probe that finds it closed takes the tracker for dead.
    const listen = (endpoint: Endpoint) => (standby.close(), endpoint.listen(standby.port));
    await lead(site, { store, shelf, listen }, onReady, ending);
    over.signal.throwIfAborted();
  } finally {
    await (store?.close() ?? db.destroy());
    over.abort();
    await keeping;
  }
}

/** Rejects once the lease is another's, or may be: its workers must then be free to find the next leader. */
async function keep(lease: Lease, signal: AbortSignal): Promise<void> {
  for (let heldAtMs = performance.now(); await pause(RENEW_MS, signal);) {
    const askedAtMs = performance.now();
    const isHeld = await lease
      .renew()
      .catch((error: unknown) => (performance.now() - heldAtMs < LEASE_MS ? null : Promise.reject(error)));
    if (isHeld === false) throw takenOver();
    if (isHeld) heldAtMs = askedAtMs;
  }
}
