// What a request must pass before its body is read.

import type { IncomingHttpHeaders } from "node:http";
import { isIP } from "node:net";
import type { FastifyRequest } from "fastify";
import { HowdahError, refusal } from "../../model/errors.ts";
import { excerpt, formatCount } from "../../util/text.ts";
import { hostOf, plainAddress } from "../../net/addresses.ts";
import { bearerIn } from "../../net/secrets.ts";
import { denied } from "../auth/acls.ts";
import { sessionKindOf, type Sessions } from "../auth/sessions.ts";
import { peerOrigins } from "./page/serving.ts";
import type { Parts } from "../parts.ts";
import type { Access } from "./api.ts";
import { RateLimits } from "./rate-limits.ts";

/** For each address, of requests that prove nobody. It never holds up a good token from the same address. */
const STRANGERS_PER_SECOND = 50;
/** Of all strangers' refusals together, the audit log takes this many at once, and then one a second. */
const STRANGERS_RECORDS = 500;

/** A browser may read all but a job's secrets, and do what the page offers. It can make no token, and no job of its own. */
const CLOSED_TO_SESSIONS = /^(job\.recipe|file\.fetch)$/;
const OPEN_TO_SESSIONS =
  /^(job\.(kill|priority|rerun)|attempt\.kill|worker\.(drain|resume)|queue\.(stop|start)|cache\.prune|session\.end)$/;

/** One that the audit log has just been told of. */
export class RepeatedRefusal extends HowdahError {}

export class Gate {
  readonly #parts: Parts;
  readonly #sessions: Sessions;
  readonly #limits = new RateLimits();

  constructor(parts: Parts, sessions: Sessions) {
    this.#sessions = sessions;
    this.#parts = parts;
  }

  /** Sets the request's actor, even if it then throws. */
  check(request: FastifyRequest): void {
    const access = request.routeOptions.config?.access ?? "user";
    const address = plainAddress(request.socket.remoteAddress ?? "");
    request.actor = { user: null, address };
    try {
      this.#checkSite(request.headers);
      this.#identify(request, access);
    } catch (error) {
      this.#count(`address ${address}`, STRANGERS_PER_SECOND);
      throw error;
    }
    const { user } = request.actor;
    if (!user) return;
    this.#count(`user ${user.name}`, this.#parts.settings.current.limits.requestsPerSecond);
    if (access === "worker")
      throw denied(user, "join as a worker", "Start the worker with the token in the tracker's worker.env.");
    if (access === "administrator" && !user.isAdministrator)
      throw denied(user, "do this: it is for administrators");
  }

  /** Whoever has no token must not be able to fill the disk. */
  mayRecordStranger(): boolean {
    return (
      this.#limits.take("strangers' records", 1, STRANGERS_RECORDS) === "allowed" && this.#parts.disk.hasRoom()
    );
  }

  #identify(request: FastifyRequest, access: Access): void {
    const token = bearerIn(request.headers);
    if (access === "anyone") return;
    if (access === "workerSession") return void this.#parts.workers.attemptsOf(token);
    if (sessionKindOf(token)) return this.#identifyBrowser(request, token);
    request.actor.user = this.#parts.directory.identify(token).user;
    if (request.actor.user || access === "worker") return;
    throw refusal(
      "ACCESS_DENIED",
      "This is a worker's token, which can only join the cluster.",
      "Use a user's token, such as the one in admin.env.",
    );
  }

  #identifyBrowser(request: FastifyRequest, secret: string): void {
    const { action = "" } = request.routeOptions.config ?? {};
    const isLink = sessionKindOf(secret) === "link";
    if (isLink && action !== "session.begin")
      throw refusal(
        "UNAUTHENTICATED",
        "This is part of a sign-in link, and not a token.",
        "Open the link in a browser.",
      );
    request.actor.user = this.#sessions.identify(secret).user;
    if (isLink || (request.method === "GET" ? !CLOSED_TO_SESSIONS.test(action) : OPEN_TO_SESSIONS.test(action)))
      return;
    throw refusal("ACCESS_DENIED", "A browser's session may not do this.", "Use a token.");
  }

  /** A page that has its own name resolve to the tracker still sends that name, and browsers say where a page is from. */
  #checkSite({
    host = "",
    origin,
    "sec-fetch-site": site = "none",
    "sec-fetch-mode": mode,
  }: IncomingHttpHeaders): void {
    const name = URL.canParse(`http://${host}`) ? hostOf(`http://${host}`) : "";
    if (
      !isIP(name) &&
      !this.#parts.endpoint.names(this.#parts.settings.current).includes(name.replace(/\.$/, ""))
    ) {
      throw refusal(
        "CROSS_SITE",
        `The tracker does not answer to the name ${excerpt(name)}.`,
        "Call it by its address, or have an administrator add the name to hostNames.",
      );
    }
    const isForeign =
      origin === undefined
        ? site.endsWith("site") && mode !== "navigate"
        : origin.replace(/^https?:\/\//, "") !== host && !peerOrigins(this.#parts.endpoint).includes(origin);
    if (isForeign)
      throw refusal(
        "CROSS_SITE",
        "The tracker does not answer pages of other sites.",
        "Call it from a program, or from its own page.",
      );
  }

  #count(caller: string, perSecond: number): void {
    const verdict = this.#limits.take(caller, perSecond);
    if (verdict === "allowed") return;
    const Refusal = verdict === "refused" ? HowdahError : RepeatedRefusal;
    throw new Refusal(
      "RATE_LIMITED",
      `The ${caller} has passed the limit of ${formatCount(perSecond)} requests a second.`,
      {
        remedy: "Wait a second and try again.",
      },
    );
  }
}
