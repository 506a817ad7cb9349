// Chooses where a worker's server listens, and the address that the worker advertises to the cluster.

import { badOptionError } from "../../model/errors.ts";
import { formatBaseUrl, hostOf, isLoopback, listLocalAddresses, type HostPort } from "../../net/addresses.ts";

export interface ServerAddressOptions {
  trackerUrl: string;
  isSecure: boolean;
  /** The address from which this machine reaches the tracker. */
  localAddress: string;
  advertise: HostPort | null;
  /** 0 for any free port. */
  shufflePort: number;
}

export interface ServerAddress {
  listenHost: string;
  /** 0 for any free port. */
  listenPort: number;
  advertisedUrl(boundPort: number): string;
}

export function chooseServerAddress(options: ServerAddressOptions): ServerAddress {
  const { trackerUrl, isSecure, localAddress, advertise, shufflePort } = options;
  const trackerHost = hostOf(trackerUrl);
  // Debian resolves a machine's own name to loopback. If the tracker's name leads there, the tracker is on this
  // machine, and other workers can reach this worker by that name.
  const ownHost = isSecure && isLoopback(localAddress) && !isLoopback(trackerHost) ? trackerHost : localAddress;
  const host = advertise?.host ?? ownHost;
  if (!isSecure && !isLoopback(host) && isLoopback(trackerHost)) {
    throw badOptionError(
      `Map output would be served at ${host} without TLS, since the tracker has none.`,
      "Leave --advertise out, or start the tracker with --tls.",
    );
  }
  // A name, or the outside of a NAT, may lead to any of this machine's addresses.
  const isOwnAddress = isLoopback(host) || listLocalAddresses().includes(host);
  const anyAddress = localAddress.includes(":") ? "::" : "0.0.0.0";
  return {
    listenHost: isOwnAddress ? host : anyAddress,
    listenPort: shufflePort || (advertise?.port ?? 0),
    advertisedUrl: (boundPort) => formatBaseUrl(isSecure, host, advertise?.port || boundPort),
  };
}
