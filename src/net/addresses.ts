import { isIP } from "node:net";
import { networkInterfaces } from "node:os";
import { badOptionError } from "../model/errors.ts";
import { quoteExcerpt } from "../util/text.ts";

export interface HostPort {
  host: string;
  port: number | null;
}

/** Parses `HOST`, `HOST:PORT` or `[IPV6]:PORT`. */
export function parseHostPort(text: string, option: string): HostPort {
  const [, bracketed, plain, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?$/i.exec(text) ?? [];
  const host = bracketed ?? plain;
  if (
    host !== undefined &&
    Number(port ?? 0) <= 65_535 &&
    URL.canParse(formatBaseUrl(false, host, 1)) &&
    !/^\d+$/.test(host)
  ) {
    return { host, port: port === undefined ? null : Number(port) };
  }
  throw badOptionError(`${option} is ${quoteExcerpt(text)}.`, "Write HOST:PORT, as in 0.0.0.0:8470 or [::1]:8470.");
}

export function formatBaseUrl(isSecure: boolean, host: string, port: number): string {
  return `${isSecure ? "https" : "http"}://${isIP(host) === 6 ? `[${host}]` : host}:${port}`;
}

export const hostOf = (url: string): string => new URL(url).hostname.replace(/^\[|\]$/g, "");

/** Turns `::ffff:10.0.0.1`, which is how a listener on `::` sees an IPv4 peer, into `10.0.0.1`. */
export const unmapIpv4Address = (address: string): string => address.replace(/^::ffff:(?=\d+\.)/, "");

export const isLoopback = (host: string): boolean =>
  host === "localhost" || host === "::1" || (isIP(host) === 4 && host.startsWith("127."));

export const isWildcardHost = (host: string): boolean => host === "0.0.0.0" || host === "::";

/** Lists this machine's addresses, starting with those that other machines are likeliest to reach. */
export function listLocalAddresses(): string[] {
  const all = Object.values(networkInterfaces()).flatMap((entries) => entries ?? []);
  // Loopback addresses come last, and IPv4 comes before IPv6.
  const rank = ({ internal, family }: (typeof all)[number]) => (internal ? 2 : 0) + (family === "IPv6" ? 1 : 0);
  const routable = all.filter(({ address }) => !address.startsWith("fe80:")); // fe80: is IPv6's link-local prefix.
  return routable.toSorted((a, b) => rank(a) - rank(b)).map(({ address }) => address);
}
