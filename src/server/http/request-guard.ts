// What a request must pass before its body is read.

import type { IncomingHttpHeaders } from "node:http";
import { isIP } from "node:net";
import type { FastifyRequest } from "fastify";
import { HowdahError, howdahError } from "../../model/errors.ts";
import { hostOf, unmapIpv4Address } from "../../net/addresses.ts";
import { parseBearerToken } from "../../net/secrets.ts";
import { quoteExcerpt, formatCount } from "../../util/text.ts";
import { accessDeniedError } from "../auth/acls.ts";
import { sessionKindOf, type BrowserSessionStore } from "../auth/browser-sessions.ts";
import type { UserStore } from "../auth/user-store.ts";
import type { SettingsFile } from "../config/settings-file.ts";
import type { DiskSpaceGuard } from "../disk-space-guard.ts";
import type { TrackerEndpoint } from "../endpoint.ts";
import type { WorkerRegistry } from "../workers/registry.ts";
import { RateLimiter } from "./rate-limiter.ts";
import type { RouteAccess } from "./route-helpers.ts";
import { peerOrigins } from "./web-page.ts";

interface RequestGuardDependencies {
  settings: SettingsFile;
  endpoint: TrackerEndpoint;
  disk: DiskSpaceGuard;
  users: UserStore;
  sessions: BrowserSessionStore;
  workers: WorkerRegistry;
}

/** The rate limit for each address on requests that fail to authenticate. A valid token from there is never held up. */
const UNAUTHENTICATED_REQUESTS_PER_SECOND = 50;
/** Refusals of unauthenticated requests are audited up to a burst of this many, and then once a second. */
const UNAUTHENTICATED_AUDIT_BURST = 500;

/**
 * A browser's session may read all that its user may, except a job's rerun spec and files, which hold secrets. It may
 * change only what the page offers, so it can issue no token, and can submit no job but a rerun.
 */
const READS_DENIED_TO_SESSIONS = /^(job\.recipe|file\.fetch)$/;
const WRITES_ALLOWED_TO_SESSIONS =
  /^(job\.(kill|priority|rerun)|attempt\.kill|worker\.(drain|resume)|queue\.(stop|start)|cache\.prune|session\.end)$/;

/** A rate limit refusal that is not audited, because the caller's last one was audited less than a second ago. */
export class RepeatedRateLimitError extends HowdahError {}

/** Checks a request's host and origin, authenticates and rate-limits it, and enforces its route's `access`. */
export class RequestGuard {
  readonly #deps: RequestGuardDependencies;
  readonly #rateLimiter = new RateLimiter();

  constructor(deps: RequestGuardDependencies) {
    this.#deps = deps;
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
    this.#checkRateLimit(`user ${user.name}`, this.#deps.settings.current.limits.requestsPerSecond);
    if (access === "worker")
      throw accessDeniedError(
        user,
        "join as a worker",
        "Start the worker with the token in the tracker's worker.env.",
      );
    if (access === "administrator" && !user.isAdministrator)
      throw accessDeniedError(user, "do this: it is for administrators");
  }

  /** Whether to audit one more unauthenticated refusal. A client without a token must not be able to fill the disk. */
  canAuditUnauthenticated(): boolean {
    return (
      this.#rateLimiter.consume("unauthenticated audit records", 1, UNAUTHENTICATED_AUDIT_BURST) === "allowed" &&
      this.#deps.disk.hasRoom()
    );
  }

  #authenticate(request: FastifyRequest, access: RouteAccess): void {
    const token = parseBearerToken(request.headers);
    if (access === "anyone") return;
    if (access === "workerSession") {
      this.#deps.workers.attemptsOfSession(token); // Throws unless the token is the secret of a joined worker.
      return;
    }
    if (sessionKindOf(token)) return this.#authenticateBrowser(request, token);
    request.actor.user = this.#deps.users.authenticate(token).user;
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
    request.actor.user = this.#deps.sessions.authenticate(secret).user;
    const isAllowed =
      request.method === "GET" ? !READS_DENIED_TO_SESSIONS.test(action) : WRITES_ALLOWED_TO_SESSIONS.test(action);
    if (isLink || isAllowed) return;
    throw howdahError("ACCESS_DENIED", "A browser's session may not do this.", "Use a token.");
  }

  /** The Host header defeats DNS rebinding, and the Origin and Sec-Fetch headers defeat cross-site requests. */
  #checkHostAndOrigin({
    host = "",
    origin,
    "sec-fetch-site": site = "none",
    "sec-fetch-mode": mode,
  }: IncomingHttpHeaders): void {
    const name = URL.canParse(`http://${host}`) ? hostOf(`http://${host}`) : "";
    if (
      !isIP(name) &&
      !this.#deps.endpoint.allowedHostNames(this.#deps.settings.current).includes(name.replace(/\.$/, ""))
    ) {
      throw howdahError(
        "CROSS_SITE",
        `The tracker does not answer to the name ${quoteExcerpt(name)}.`,
        "Call it by its address, or have an administrator add the name to hostNames.",
      );
    }
    // Without an Origin, Sec-Fetch-Site decides: "cross-site" and "same-site" are refused, unless a link was followed.
    const isCrossSite =
      origin === undefined
        ? site.endsWith("site") && mode !== "navigate"
        : origin.replace(/^https?:\/\//, "") !== host && !peerOrigins(this.#deps.endpoint).includes(origin);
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
