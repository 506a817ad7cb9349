// Thousands of workers in one process. Each has the real link, with TLS and a heartbeat a second, and runs nothing.

import { createHash, generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:https";
import { importSource } from "../test/support/source.js";

const { LINK_VERSION } = await importSource("src/protocol/worker-link.ts");

const JOINING_AT_ONCE = 8;
const SILENT = { warn() {} };
const KEYS = generateKeyPairSync("ec", {
  namedCurve: "P-256",
  publicKeyEncoding: { type: "spki", format: "pem" },
  privateKeyEncoding: { type: "pkcs8", format: "pem" },
});

export class IdleWorkers {
  #links = [];

  static async start(env) {
    const { TrackerLink } = await importSource("src/worker/cluster/tracker-link.ts");
    const { CACHE_ENTRY_STATES } = await importSource("src/model/files/cache-stats.ts");
    const zeros = (names) => Object.fromEntries(names.map((name) => [name, 0]));
    const totals = zeros(["hits", "misses", "evictions", "failures", "cancellations", "downloadedBytes"]);
    const cache = {
      ...zeros(["budgetBytes", "reservedBytes", "longestStallMs"]),
      entries: zeros(CACHE_ENTRY_STATES),
      totals,
    };
    const tracker = { url: env.HOWDAH_TRACKER, token: env.HOWDAH_TOKEN };
    return new IdleWorkers(
      (owner) => new TrackerLink(tracker, { ...owner, health: () => ({ unhealthyReason: null, cache }) }, SILENT),
    );
  }

  constructor(makeLink) {
    this.makeLink = makeLink;
  }

  async growTo(count) {
    const joinSome = async () => {
      while (this.#links.length < count) await this.#join();
    };
    await Promise.all(Array.from({ length: JOINING_AT_ONCE }, joinSome));
  }

  close() {
    for (const link of this.#links) link.leave();
  }

  /** Adds one worker. Its server exists only to answer the tracker's check that it can be reached. */
  #join() {
    const name = `w${this.#links.length}`;
    const session = randomUUID();
    const server = createServer((_request, response) =>
      response.end(createHash("sha256").update(session).digest("hex")),
    );
    const listening = once(server.listen(0, "127.0.0.1"), "listening");
    const hello = {
      kind: "hello",
      version: LINK_VERSION,
      name,
      host: name,
      rack: null,
      identity: session,
      session,
      capacity: { cpus: 8 },
      publicKey: KEYS.publicKey,
    };
    return new Promise((resolve, reject) => {
      const link = this.makeLink({
        createHello: () =>
          listening.then(() => ({ ...hello, url: `https://127.0.0.1:${server.address()?.port ?? 1}` })),
        acceptCredentials: ({ tls }) => server.setSecureContext({ key: KEYS.privateKey, cert: tls.certificate }),
        inventory: () => ({ attempts: [], jobs: [], hints: [] }),
        onTrackerHeartbeat: ({ hasJoined }) => {
          if (!hasJoined) return;
          server.close();
          resolve();
        },
      });
      this.#links.push(link);
      link.run().catch(reject);
    });
  }
}
