// Which certificate a tracker or a worker must present. Certificates name roles and not hosts, so a worker can never
// pose as the tracker or as another worker, and an alias or a NAT in front of either does no harm.

import { createHash, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { checkServerIdentity, connect, type ConnectionOptions } from "node:tls";
import { howdahError } from "../model/errors.ts";
import { hostOf, isLoopback } from "./addresses.ts";

export const TRACKER_TLS_NAME = "tracker.howdah.internal";
const HANDSHAKE_TIMEOUT_MS = 10_000;

export function workerTlsName(name: string): string {
  return `${createHash("sha256").update(name).digest("hex").slice(0, 32)}.worker.howdah.internal`;
}

export function certificatePin(certificate: X509Certificate): string {
  return createHash("sha256").update(certificate.raw).digest("base64url");
}

/**
 * Splits a token, `SECRET.PIN`. The pin identifies the tracker's certificate authority, which the client can then
 * trust.
 */
export function parsePinnedToken(token: string): { secret: string; pin: string | null } {
  const [secret = "", pin = null] = token.split(".");
  return { secret, pin };
}

export const formatPinnedToken = (secret: string, pin: string | null): string =>
  pin === null ? secret : `${secret}.${pin}`;

export type TlsOptions = Pick<ConnectionOptions, "ca" | "checkServerIdentity"> & {
  allowPartialTrustChain?: boolean;
};

export function tlsOptionsForCa(authority: string, identity: string): TlsOptions {
  return {
    ca: authority,
    allowPartialTrustChain: true, // The authority may be a site's intermediate.
    checkServerIdentity: (_host, certificate) => checkServerIdentity(identity, certificate),
  };
}

/** Returns the TLS options for a tracker. If the token has no pin, the tracker is verified as any web site is. */
export async function resolveTrackerTls(url: string, token: string, signal?: AbortSignal): Promise<TlsOptions> {
  const { pin } = parsePinnedToken(token);
  if (pin !== null && url.startsWith("http:") && !isLoopback(hostOf(url))) {
    throw howdahError(
      "UNTRUSTED",
      `This token is for a tracker with TLS, so it is not sent to ${url} in the clear.`,
      "Write https. If the tracker really runs with --insecure, use the part of the token before its dot.",
    );
  }
  if (pin === null || url.startsWith("http:")) return {};
  return tlsOptionsForCa(await fetchPinnedCa(url, pin, signal), TRACKER_TLS_NAME);
}

/**
 * Fetches the pinned certificate, against which later connections are verified. The connection that fetches it is not
 * verified, so no request or token is sent on it.
 */
async function fetchPinnedCa(url: string, pin: string, signal?: AbortSignal): Promise<string> {
  const socket = connect({ host: hostOf(url), port: Number(new URL(url).port || 443), rejectUnauthorized: false });
  socket.setTimeout(HANDSHAKE_TIMEOUT_MS, () => socket.destroy(new Error("it did not answer")));
  try {
    await once(socket, "secureConnect", { signal });
    const seen = new Set();
    for (let link = socket.getPeerCertificate(true); link?.raw && !seen.has(link); link = link.issuerCertificate) {
      const certificate = new X509Certificate(link.raw);
      if (certificatePin(certificate) === pin) return certificate.toString();
      seen.add(link);
    }
  } finally {
    socket.destroy();
  }
  throw howdahError(
    "UNTRUSTED",
    `The server at ${url} is not the tracker that issued this token: it lacks the certificate that the token pins.`,
    "Check the address, and that the token is whole. If the tracker's authority was replaced, get a new token.",
  );
}
