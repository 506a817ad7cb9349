// What a request must pass before its body is read.

import type { IncomingHttpHeaders } from "node:http";
import { isIP } from "node:net";
import type { FastifyRequest } from "fastify";
import { HowdahError, howdahError } from "../../model/errors.ts";
import { quoteExcerpt, formatCount } from "../../util/text.ts";
import { hostOf, unmapIpv4Address } from "../../net/addresses.ts";
import { parseBearerToken } from "../../net/secrets.ts";
import { accessDeniedError } from "../auth/acls.ts";
import { sessionKindOf, type BrowserSessionStore } from "../auth/browser-sessions.ts";
import { peerOrigins } from "./page/handler.ts";
import type { Parts } from "../parts.ts";
import type { RouteAccess } from "./route-helpers.ts";
import { RateLimiter } from "./rate-limiter.ts";

/** For each address, of requests that prove nobody. It never holds up a good token from the same address. */
const UNAUTHENTICATED_REQUESTS_PER_SECOND = 50;
/** Of all strangers' refusals together, the audit log takes this many at once, and then one a second. */
const UNAUTHENTICATED_AUDIT_BURST = 500;

/** A browser may read all but a job's secrets, and do what the page offers. It can make no token, and no job of its own. */
const READS_DENIED_TO_SESSIONS = /^(job\.recipe|file\.fetch)$/;
const WRITES_ALLOWED_TO_SESSIONS =
  /^(job\.(kill|priority|rerun)|attempt\.kill|worker\.(drain|resume)|queue\.(stop|start)|cache\.prune|session\.end)$/;

/** One that the audit log has just been told of. */
export class RepeatedRateLimitError extends HowdahError {}

export class RequestGuard {
  readonly #parts: Parts;
  readonly #sessions: BrowserSessionStore;
  readonly #rateLimiter = new RateLimiter();

  constructor(parts: Parts, sessions: BrowserSessionStore) {
    this.#sessions = sessions;
    this.#parts = parts;
  }

  /** Sets the request's actor, even if it then throws. */
  check(request: FastifyRequest): void {
    const access = request.routeOptions.config?.access ?? "user";
    const address = unmapIpv4Address(request.socket.remoteAddress ?? "");
    request.actor = { user: null, address };
    try {
      this.#checkHostAndOrigin(request.headers);
      this.#authenticate(request, access);
    } catch (error) {
      this.#checkRateLimit(`address ${address}`, UNAUTHENTICATED_REQUESTS_PER_SECOND);
      throw error;
    }
    const { user } = request.actor;
    if (!user) return;
    this.#checkRateLimit(`user ${user.name}`, this.#parts.settings.current.limits.requestsPerSecond);
    if (access === "worker")
      throw accessDeniedError(
        user,
        "join as a worker",
        "Start the worker with the token in the tracker's worker.env.",
      );
    if (access === "administrator" && !user.isAdministrator)
      throw accessDeniedError(user, "do this: it is for administrators");
  }

  /** Whoever has no token must not be able to fill the disk. */
  canAuditUnauthenticated(): boolean {
    return (
      this.#rateLimiter.consume("strangers' records", 1, UNAUTHENTICATED_AUDIT_BURST) === "allowed" &&
      this.#parts.disk.hasRoom()
    );
  }

  #authenticate(request: FastifyRequest, access: RouteAccess): void {
    const token = parseBearerToken(request.headers);
    if (access === "anyone") return;
    if (access === "workerSession") return void this.#parts.workers.attemptsOfSession(token);
    if (sessionKindOf(token)) return this.#authenticateBrowser(request, token);
    request.actor.user = this.#parts.directory.authenticate(token).user;
    if (request.actor.user || access === "worker") return;
    throw howdahError(
      "ACCESS_DENIED",
      "This is a worker's token, which can only join the cluster.",
      "Use a user's token, such as the one in admin.env.",
    );
  }

  #authenticateBrowser(request: FastifyRequest, secret: string): void {
    const { action = "" } = request.routeOptions.config ?? {};
    const isLink = sessionKindOf(secret) === "link";
    if (isLink && action !== "session.begin")
      throw howdahError(
        "UNAUTHENTICATED",
        "This is part of a sign-in link, and not a token.",
        "Open the link in a browser.",
      );
    request.actor.user = this.#sessions.authenticate(secret).user;
    if (
      isLink ||
      (request.method === "GET" ? !READS_DENIED_TO_SESSIONS.test(action) : WRITES_ALLOWED_TO_SESSIONS.test(action))
    )
      return;
    throw howdahError("ACCESS_DENIED", "A browser's session may not do this.", "Use a token.");
  }

  /** A page that has its own name resolve to the tracker still sends that name, and browsers say where a page is from. */
  #checkHostAndOrigin({
    host = "",
    origin,
    "sec-fetch-site": site = "none",
    "sec-fetch-mode": mode,
  }: IncomingHttpHeaders): void {
    const name = URL.canParse(`http://${host}`) ? hostOf(`http://${host}`) : "";
    if (
      !isIP(name) &&
      !this.#parts.endpoint.allowedHostNames(this.#parts.settings.current).includes(name.replace(/\.$/, ""))
    ) {
      throw howdahError(
        "CROSS_SITE",
        `The tracker does not answer to the name ${quoteExcerpt(name)}.`,
        "Call it by its address, or have an administrator add the name to hostNames.",
      );
    }
    const isCrossSite =
      origin === undefined
        ? site.endsWith("site") && mode !== "navigate"
        : origin.replace(/^https?:\/\//, "") !== host && !peerOrigins(this.#parts.endpoint).includes(origin);
    if (isCrossSite)
      throw howdahError(
        "CROSS_SITE",
        "The tracker does not answer pages of other sites.",
        "Call it from a program, or from its own page.",
      );
  }

  #checkRateLimit(caller: string, perSecond: number): void {
    const verdict = this.#rateLimiter.consume(caller, perSecond);
    if (verdict === "allowed") return;
    const Refusal = verdict === "refused" ? HowdahError : RepeatedRateLimitError;
    throw new Refusal(
      "RATE_LIMITED",
      `The ${caller} has passed the limit of ${formatCount(perSecond)} requests a second.`,
      {
        remedy: "Wait a second and try again.",
      },
    );
  }
}
