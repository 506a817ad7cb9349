import { existsSync, readFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { hasErrorCode, errorMessage } from "../../model/errors.ts";
import { STANDBY_HEADER, standbyError } from "../../net/leader-finder.ts";
import { writePrivateFile } from "../../system/private-file.ts";
import { WebPageHandler } from "../http/page/handler.ts";
import type { LeaderLease } from "../db/leader-lease.ts";
import { TrackerEndpoint } from "../endpoint.ts";
import { sleepUnlessAborted } from "../../util/sleep-unless-aborted.ts";
import type { TrackerContext } from "../leader-term.ts";

/** How often it asks whether it may lead. */
export const LEASE_POLL_INTERVAL_MS = 500;
const CERTIFICATE_RENEW_INTERVAL_MS = 86_400_000;

/** It has the tracker's port, and answers that it does not lead. */
export class StandbyServer {
  port = 0;
  readonly #context: TrackerContext;
  readonly #endpoint: TrackerEndpoint;
  #refusal = standbyError();

  static async start(context: TrackerContext): Promise<StandbyServer> {
    const [standby, portFile] = [new StandbyServer(context), context.folder.lastPort];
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
    const [{ log, authority, settings }, { url }] = [this.#context, this.#endpoint];
    let [lastLogged, certifiedAtMs] = ["", Date.now()];
    do {
      const leaseStatus = await lease.tryAcquire(url).then(
        (leader) => leader === null || { leader },
        (error: unknown) =>
          hasErrorCode(error, "UNAVAILABLE") ? { reason: errorMessage(error) } : Promise.reject(error),
      );
      if (leaseStatus === true) return true;
      this.#refusal = standbyError("leader" in leaseStatus ? undefined : "it cannot reach its database");
      if (lastLogged !== (lastLogged = JSON.stringify(leaseStatus)))
        log["leader" in leaseStatus ? "info" : "warn"]({ url, ...leaseStatus }, "standing by");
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
