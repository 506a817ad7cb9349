import { once } from "node:events";
import { request as plainRequest, type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import { request as secureRequest } from "node:https";
import { HowdahError } from "../../model/errors.ts";
import { labelOf } from "../../model/sources.ts";
import { formatDuration } from "../../util/text.ts";
import { isTlsMismatch, reasonOf, refusalIn } from "../../net/peer.ts";
import { TRACKER_IDENTITY, trusting } from "../../net/trust.ts";
import type { Route } from "./protocol.ts";
import { Setback } from "./retries.ts";

const MAX_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];

export interface Asking {
  method: "HEAD" | "GET";
  headers?: OutgoingHttpHeaders;
  stallMs: number;
  signal: AbortSignal;
}

/** The caller must read it to its end, or destroy it. Each has a connection of its own, which goes with it. */
export interface Answer {
  response: IncomingMessage;
  /** After any redirects. */
  url: URL;
}

export const stalled = (stallMs: number): Setback => new Setback(`nothing came for ${formatDuration(stallMs)}`);

export async function ask(route: Route, asking: Asking): Promise<Answer> {
  const first = new URL(route.url);
  const refuse = (problem: string, remedy: string) =>
    new HowdahError("DOWNLOAD_FAILED", `${labelOf(route.url)} ${problem}.`, { remedy });
  for (let [url, redirects] = [first, 0]; ; redirects++) {
    // Credentials are for the site that they were given for.
    const response = await askOnce(url, url.origin === first.origin ? route : null, asking).catch(
      (error: unknown) => {
        throw isTlsMismatch(error)
          ? refuse(
              `cannot be trusted (${reasonOf(error)})`,
              "If its authority is your own, name it in the workers' NODE_EXTRA_CA_CERTS.",
            )
          : error;
      },
    );
    const { location = "" } = response.headers;
    if (!REDIRECTS.includes(response.statusCode!) || !URL.canParse(location, url.href)) return { response, url };
    response.destroy();
    const next = new URL(location, url);
    if (redirects === MAX_REDIRECTS)
      throw refuse(`redirects more than ${MAX_REDIRECTS} times`, "Give the address at which it really is.");
    if (next.protocol !== "https:" && next.protocol !== url.protocol)
      throw refuse(`redirects to an ${next.protocol} address`, "Give that address, if you trust it.");
    url = next;
  }
}

async function askOnce(
  url: URL,
  route: Route | null,
  { method, headers, stallMs, signal }: Asking,
): Promise<IncomingMessage> {
  const authority = route?.tracker?.authority;
  const request = (url.protocol === "https:" ? secureRequest : plainRequest)(url, {
    method,
    signal,
    agent: false,
    headers: {
      "user-agent": "howdah",
      "accept-encoding": "identity",
      ...headers,
      ...(route?.authorization && { authorization: route.authorization }),
    },
    ...(authority && trusting(authority, TRACKER_IDENTITY)),
  });
  const timer = setTimeout(() => request.destroy(stalled(stallMs)), stallMs);
  try {
    const [response] = (await once(request.end(), "response")) as [IncomingMessage];
    request.on("error", () => {}); // From here on, the response reports it.
    return response.on("error", () => {});
  } finally {
    clearTimeout(timer);
  }
}

/** For an answer that is not the file. */
export async function errorIn({ response }: Answer, route: Route): Promise<Error> {
  const status = response.statusCode!;
  const answer = `HTTP status ${status}`;
  const isPassing = status >= 500 || status === 408 || status === 429;
  if (route.tracker && status === 404) return refusalIn(response, route.url);
  response.destroy();
  if (isPassing)
    return Object.assign(new Setback(answer), {
      retryAfterMs: 1000 * (Number(response.headers["retry-after"]) || 0),
    });
  const label = labelOf(route.url);
  if (status === 401 || status === 403) {
    return new HowdahError(
      "PERMISSION_DENIED",
      `Access to ${label}, which the job ships, was refused (${answer}).`,
      {
        remedy:
          "Put the name and password for that host in ~/.netrc. A public prefix is always fetched without them.",
      },
    );
  }
  return new HowdahError("FILE_MISSING", `${label}, which the job ships, cannot be had (${answer}).`, {
    remedy: "Check the address.",
  });
}
