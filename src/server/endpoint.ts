import * as http from "node:http";
import * as https from "node:https";
import type { AddressInfo } from "node:net";
import { hostname } from "node:os";
import type { Duplex } from "node:stream";
import { badOptionError } from "../model/errors.ts";
import { isLoopback, isWildcardHost, listLocalAddresses, formatBaseUrl, type HostPort } from "../net/addresses.ts";
import { listen } from "../net/listen.ts";
import type { CertificateAuthority } from "./auth/certificate-authority.ts";
import type { TrackerSettings } from "./config/schema.ts";

const DEFAULT_PORT = 8470;
/** Longer than any request may wait for news. */
const IDLE_TIMEOUT_MS = 75_000;
const HEADERS_TIMEOUT_MS = 10_000;

export interface EndpointOptions {
  listen: HostPort;
  /** Where others reach the tracker, if not where it listens. */
  advertise: HostPort | null;
  /** Null for TLS beyond loopback only. */
  tls: boolean | null;
  /** The addresses of the other trackers on the same database. */
  peers?: string[];
}

/** Where the tracker listens, and what it is called. */
export class TrackerEndpoint {
  readonly server: http.Server;
  readonly isSecure: boolean;
  /** It was told to do without TLS, wherever it listens. */
  readonly isInsecure: boolean;
  /** Known once it listens. */
  url = "";
  readonly #options: EndpointOptions;
  readonly #host: string;
  readonly #upgradedSockets = new Set<Duplex>();

  constructor(options: EndpointOptions) {
    const { listen: address, advertise, tls } = options;
    if (advertise && isWildcardHost(advertise.host))
      throw badOptionError(
        `--advertise is ${advertise.host}, which nobody can call.`,
        "Give a name or an address of this machine.",
      );
    this.#options = options;
    this.#host =
      advertise?.host ?? (isWildcardHost(address.host) ? (listLocalAddresses()[0] ?? "127.0.0.1") : address.host);
    this.isInsecure = tls === false;
    this.isSecure = tls ?? !(isLoopback(address.host) && isLoopback(this.#host));
    // A large upload takes as long as it takes, so a whole request has no time limit, and silence has one.
    const limits = {
      requestTimeout: 0,
      headersTimeout: HEADERS_TIMEOUT_MS,
      keepAliveTimeout: IDLE_TIMEOUT_MS,
      connectionsCheckingInterval: HEADERS_TIMEOUT_MS,
    };
    this.server = this.isSecure
      ? https.createServer({ ...limits, handshakeTimeout: HEADERS_TIMEOUT_MS })
      : http.createServer(limits);
    this.server.setTimeout(IDLE_TIMEOUT_MS);
    // Node lets go of a socket that asks for an upgrade: it neither hears its errors nor closes it.
    this.server.on("upgrade", (_request, socket: Duplex) => {
      this.#upgradedSockets.add(
        socket.on("error", () => socket.destroy()).on("close", () => this.#upgradedSockets.delete(socket)),
      );
    });
  }

  /** What clients and workers are given: its own address and its peers', as a comma list. */
  get urls(): string {
    return [...new Set([this.url, ...(this.#options.peers ?? [])])].toSorted().join();
  }

  /** A name that looks like the network's may lead to loopback, as a machine's own does on Debian. */
  get isOnLoopbackByName(): boolean {
    return !isLoopback(this.#options.listen.host) && isLoopback((this.server.address() as AddressInfo).address);
  }

  /** Those that it answers to, beside any address. */
  allowedHostNames({ hostNames }: TrackerSettings): string[] {
    return ["localhost", hostname(), this.#options.listen.host, this.#host, ...hostNames].map((name) =>
      name.toLowerCase(),
    );
  }

  async renewCertificate(authority: CertificateAuthority, settings: TrackerSettings): Promise<void> {
    if (!(this.server instanceof https.Server)) return;
    const hosts = new Set(
      [...this.allowedHostNames(settings), ...listLocalAddresses()].filter((host) => !isWildcardHost(host)),
    );
    this.server.setSecureContext(await authority.issueTrackerCertificate([...hosts]));
  }

  /** Asked for any port, it tries its last one first, where its workers and clients will look. Returns the port. */
  async listen(lastPort: number): Promise<number> {
    const { listen: address, advertise } = this.#options;
    const at = (port: number) => listen(this.server, address.host, port, "--listen");
    const port = await (address.port === 0 ? at(lastPort).catch(() => at(0)) : at(address.port ?? DEFAULT_PORT));
    this.url = formatBaseUrl(this.isSecure, this.#host, advertise?.port || port);
    return port;
  }

  close(): void {
    this.server.close();
    this.server.closeAllConnections();
    for (const socket of this.#upgradedSockets) socket.destroy();
  }
}
