// Trackers that share a database take turns. One that loses its lease stands by again, as if it had just been started.

import { existsSync, readFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { unlessAborted } from "../../model/deferred.ts";
import { hasCode, messageOf, type HowdahError } from "../../model/errors.ts";
import { STANDBY_HEADER, standingBy } from "../../net/leader.ts";
import { writePrivateFile } from "../../system/private-file.ts";
import type { Vault } from "../access/vault.ts";
import { ServedPage } from "../page/serving.ts";
import { sharedShelf } from "../staging/shared-shelf.ts";
import { Lease, LEASE_MS } from "../store/lease.ts";
import { openPostgres } from "../store/postgres.ts";
import { Store, takenOver } from "../store/store.ts";
import { Endpoint } from "./endpoint.ts";
import { lead, type Site, type Term } from "./term.ts";

const RENEW_MS = 1000;
const ASK_MS = 500;
const CERTIFY_MS = 86_400_000;

export const secretMarkOf = (vault: Vault): string => vault.tokenFor("mark", "");

const pause = (ms: number, signal: AbortSignal) => sleep(ms, true, { signal }).catch(() => false);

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
    const opening = Store.open(db, site.log, lease.isHeld);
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

/** It has the tracker's port, and answers that it does not lead. */
class Standby {
  port = 0;
  readonly #site: Site;
  readonly #endpoint: Endpoint;
  #refusal = standingBy();

  static async start(site: Site): Promise<Standby> {
    const [standby, note] = [new Standby(site), site.folder.lastPort];
    const lastPort = existsSync(note) ? Number(readFileSync(note, "utf8")) || 0 : 0;
    await standby.#endpoint.certify(site.authority, site.settings.current);
    standby.port = await standby.#endpoint.listen(lastPort);
    if (standby.port !== lastPort) writePrivateFile(note, String(standby.port));
    return standby;
  }

  private constructor(site: Site) {
    this.#site = site;
    this.#endpoint = new Endpoint(site.options);
    const body = () => JSON.stringify({ error: this.#refusal.failure });
    const page = new ServedPage(this.#endpoint);
    this.#endpoint.server.on("request", (request: IncomingMessage, response: ServerResponse) => {
      if (page.take(request, response)) return;
      const isAlive = request.url === "/healthz";
      response.writeHead(isAlive ? 200 : 503, { "content-type": "application/json", [STANDBY_HEADER]: "1" });
      response.end(isAlive ? '{"status":"ok"}' : body());
    });
    this.#endpoint.server.on("upgrade", (_request, socket: Duplex) =>
      socket.end(
        `HTTP/1.1 503 Service Unavailable\r\ncontent-length: ${Buffer.byteLength(body())}\r\n\r\n${body()}`,
      ),
    );
  }

  /** Resolves to false if the signal fires first. */
  async awaitLease(lease: Lease, signal: AbortSignal): Promise<boolean> {
    const [{ log, authority, settings }, { url }] = [this.#site, this.#endpoint];
    let [told, certifiedAtMs] = ["", Date.now()];
    do {
      const news = await lease.take(url).then(
        (leader) => leader === null || { leader },
        (error: unknown) => (hasCode(error, "UNAVAILABLE") ? { reason: messageOf(error) } : Promise.reject(error)),
      );
      if (news === true) return true;
      this.#refusal = standingBy("leader" in news ? undefined : "it cannot reach its database");
      if (told !== (told = JSON.stringify(news)))
        log["leader" in news ? "info" : "warn"]({ url, ...news }, "standing by");
      if (Date.now() - certifiedAtMs < CERTIFY_MS) continue;
      certifiedAtMs = Date.now();
      await this.#endpoint.certify(authority, settings.current);
    } while (await pause(ASK_MS, signal));
    return false;
  }

  close(): void {
    this.#endpoint.close();
  }
}
