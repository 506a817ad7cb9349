import { existsSync, readFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { hasErrorCode, errorMessage } from "../../model/errors.ts";
import { STANDBY_HEADER, standbyError } from "../../net/leader-finder.ts";
import { writePrivateFile } from "../../system/private-file.ts";
import { sleepUnlessAborted } from "../../util/sleep-unless-aborted.ts";
import type { TrackerContext } from "../context.ts";
import type { LeaderLease } from "../db/leader-lease.ts";
import { TrackerEndpoint } from "../endpoint.ts";
import { WebPageHandler } from "../http/web-page.ts";

/** How often a standby tries to take the lease. */
export const LEASE_POLL_INTERVAL_MS = 500;
const CERTIFICATE_RENEW_INTERVAL_MS = 86_400_000;

/**
 * Listens on the tracker's port while another tracker leads. Serves the web page, and refuses API requests with
 * 503.
 */
export class StandbyServer {
  port = 0;
  readonly #context: TrackerContext;
  readonly #endpoint: TrackerEndpoint;
  #refusal = standbyError();

  static async start(context: TrackerContext): Promise<StandbyServer> {
    const standby = new StandbyServer(context);
    const portFile = context.folder.lastPort;
    const lastPort = existsSync(portFile) ? Number(readFileSync(portFile, "utf8")) || 0 : 0;
    await standby.#endpoint.renewCertificate(context.authority, context.settings.current);
    standby.port = await standby.#endpoint.listen(lastPort);
    if (standby.port !== lastPort) writePrivateFile(portFile, String(standby.port));
    return standby;
  }

  private constructor(context: TrackerContext) {
    this.#context = context;
    this.#endpoint = new TrackerEndpoint(context.options);
    const body = () => JSON.stringify({ error: this.#refusal.failure });
    const page = new WebPageHandler(this.#endpoint);
    this.#endpoint.server.on("request", (request: IncomingMessage, response: ServerResponse) => {
      if (page.tryHandle(request, response)) return;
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
  async waitForLease(lease: LeaderLease, signal: AbortSignal): Promise<boolean> {
    const { log, authority, settings } = this.#context;
    const { url } = this.#endpoint;
    let lastLogged = "";
    let certifiedAtMs = Date.now();
    do {
      const obstacle = await tryAcquire(lease, url);
      if (!obstacle) return true;
      const hasLeader = "leader" in obstacle;
      this.#refusal = standbyError(hasLeader ? undefined : "it cannot reach its database");
      const description = JSON.stringify(obstacle);
      if (description !== lastLogged) log[hasLeader ? "info" : "warn"]({ url, ...obstacle }, "standing by");
      lastLogged = description;
      if (Math.abs(Date.now() - certifiedAtMs) < CERTIFICATE_RENEW_INTERVAL_MS) continue;
      certifiedAtMs = Date.now();
      await this.#endpoint.renewCertificate(authority, settings.current);
    } while (await sleepUnlessAborted(LEASE_POLL_INTERVAL_MS, signal));
    return false;
  }

  close(): void {
    this.#endpoint.close();
  }
}

/** Resolves to null if this tracker got the lease, and otherwise to the leader's address or the database's outage. */
async function tryAcquire(
  lease: LeaderLease,
  url: string,
): Promise<{ leader: string } | { reason: string } | null> {
  try {
    const leader = await lease.tryAcquire(url);
    return leader === null ? null : { leader };
  } catch (error) {
    if (hasErrorCode(error, "UNAVAILABLE")) return { reason: errorMessage(error) };
    throw error;
  }
}
