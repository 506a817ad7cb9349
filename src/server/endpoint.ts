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
/** The time for which a connection may be silent, which must exceed the longest long poll. */
const IDLE_TIMEOUT_MS = 75_000;
const HEADERS_TIMEOUT_MS = 10_000;

export interface EndpointOptions {
  listen: HostPort;
  /** The address at which others reach the tracker, if that is not the one on which it listens. */
  advertise: HostPort | null;
  /** Whether to use TLS. Null means yes, unless the tracker is on loopback. */
  tls: boolean | null;
  /** The addresses of the other trackers on the same database. */
  peers?: string[];
}

/** The tracker's HTTP or HTTPS server, with its address and host names. */
export class TrackerEndpoint {
  readonly server: http.Server;
  readonly isSecure: boolean;
  /** TLS was turned off explicitly, whatever address the tracker listens on. */
  readonly isInsecure: boolean;
  /** The tracker's address, which is empty until `listen` has resolved. */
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
    // A request as a whole has no time limit, because an upload may be large. Only its headers and silence have one.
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
    // Node stops managing a socket that asks for an upgrade, so this class must handle its errors and close it.
    this.server.on("upgrade", (_request, socket: Duplex) => {
      this.#upgradedSockets.add(socket);
      socket.on("error", () => socket.destroy());
      socket.on("close", () => this.#upgradedSockets.delete(socket));
    });
  }

  /** The addresses of this tracker and its peers, as the comma list that clients and workers are given. */
  get urls(): string {
    return [...new Set([this.url, ...(this.#options.peers ?? [])])].toSorted().join();
  }

  /** True if the host name to listen on resolved to loopback, as a machine's own name does on Debian. */
  get isOnLoopbackByName(): boolean {
    return !isLoopback(this.#options.listen.host) && isLoopback((this.server.address() as AddressInfo).address);
  }

  /** The names that a request's Host header may have. Any IP address is allowed too. */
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

  /** Returns the port. If any port will do, `lastPort` is tried first, because workers and clients will look there. */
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
