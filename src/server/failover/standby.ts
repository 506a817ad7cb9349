import { existsSync, readFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { hasCode, messageOf } from "../../model/errors.ts";
import { STANDBY_HEADER, standingBy } from "../../net/leader.ts";
import { writePrivateFile } from "../../system/private-file.ts";
import { ServedPage } from "../http/page/serving.ts";
import type { Lease } from "../db/lease.ts";
import { Endpoint } from "../endpoint.ts";
import { pause } from "../pause.ts";
import type { Site } from "../term.ts";

/** How often it asks whether it may lead. */
export const ASK_MS = 500;
const CERTIFY_MS = 86_400_000;

/** It has the tracker's port, and answers that it does not lead. */
export class Standby {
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
      if (Math.abs(Date.now() - certifiedAtMs) < CERTIFY_MS) continue;
      certifiedAtMs = Date.now();
      await this.#endpoint.certify(authority, settings.current);
    } while (await pause(ASK_MS, signal));
    return false;
  }

  close(): void {
    this.#endpoint.close();
  }
}
