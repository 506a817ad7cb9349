import { json } from "node:stream/consumers";
import { howdahError } from "../../model/errors.ts";
import type { CacheEntry, CacheReport } from "../../model/files/cache-stats.ts";
import { isAttemptId, jobIdOfAttempt } from "../../model/ids.ts";
import { describeNetworkError, type PeerRequest } from "../../net/peer-client.ts";
import type { UserInfo } from "../../protocol/api.ts";
import { mapConcurrently } from "../../util/concurrency.ts";
import { auditEntry, type Caller } from "../auth/audit.ts";
import type { UserStore } from "../auth/user-store.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import type { LiveJobRegistry } from "../jobs/live-jobs.ts";
import type { WorkerRegistry } from "./registry.ts";

interface WorkerCachesDependencies {
  workers: WorkerRegistry;
  database: TrackerDatabase;
  liveJobs: LiveJobRegistry;
  users: UserStore;
}

/** The time limit of a check or a prune. It is long, because a worker sends nothing until it has seen every file. */
const MAINTENANCE_TIMEOUT_MS = 10 * 60_000;
const PARTIAL_LIST_TIMEOUT_MS = 3000;
const MAX_CONCURRENT_WORKERS = 32;

/** Lists, checks and prunes the workers' dependency caches. Only a worker knows its own cache, so each is asked. */
export class WorkerCaches {
  readonly #deps: WorkerCachesDependencies;

  constructor(deps: WorkerCachesDependencies) {
    this.#deps = deps;
  }

  /** Lists the entries that the user may see. With `partial`, workers that do not answer soon are left out. */
  async list(
    user: UserInfo,
    { worker: onlyWorker, limit, partial }: { worker?: string; limit: number; partial: boolean },
  ): Promise<CacheEntry[]> {
    const { users, liveJobs } = this.#deps;
    const query = { limit, user: user.isAdministrator ? undefined : users.cacheOwnerOf(user.name) };
    const isOwn = (holder: string) =>
      isAttemptId(holder) && liveJobs.get(jobIdOfAttempt(holder))?.record.job.user === user.name;
    const request = { path: "/v1/cache", query, ...(partial && { stallMs: PARTIAL_LIST_TIMEOUT_MS }) };
    const lists = await this.#callWorkers<CacheEntry[]>(onlyWorker, request, (worker, reason) => {
      if (partial) return [];
      throw howdahError(
        "UNAVAILABLE",
        `The worker ${worker} does not answer: ${reason}`,
        "Try again in a while, or name another with --worker.",
      );
    });
    return lists.flatMap(([worker, entries]) =>
      entries.map((entry) => ({
        ...entry,
        user: entry.user?.replace(/\/\d+$/, "") ?? null, // Drops the generation that `cacheOwnerOf` adds.
        worker,
        holders: user.isAdministrator ? entry.holders : entry.holders.filter(isOwn),
      })),
    );
  }

  /** Checks or prunes the caches. The report of a worker that does not answer lists that as its problem. */
  async maintain(
    caller: Caller,
    operation: "check" | "prune",
    onlyWorker: string | undefined,
  ): Promise<CacheReport[]> {
    const { database } = this.#deps;
    const request = { method: "POST", path: `/v1/cache/${operation}`, stallMs: MAINTENANCE_TIMEOUT_MS } as const;
    const reports = await this.#callWorkers<Omit<CacheReport, "worker">>(
      onlyWorker,
      request,
      (_worker, reason) => ({
        entries: 0,
        bytes: 0,
        problems: [`It does not answer: ${reason}`],
      }),
    );
    database.audit(auditEntry(caller, `cache.${operation}`, onlyWorker ?? ""));
    await database.flushIgnoringErrors();
    return reports.map(([worker, report]) => ({ ...report, worker }));
  }

  async #callWorkers<T>(
    onlyWorker: string | undefined,
    request: PeerRequest,
    onFailure: (worker: string, reason: string) => T,
  ): Promise<[worker: string, reply: T][]> {
    const { workers } = this.#deps;
    const names = workers
      .list()
      .filter(({ name, state }) => state !== "LOST" && (onlyWorker === undefined || name === onlyWorker))
      .map(({ name }) => name);
    if (onlyWorker !== undefined && names.length === 0)
      throw howdahError(
        "NOT_FOUND",
        `There is no live worker named ${onlyWorker}.`,
        "`howdah worker list` shows them.",
      );
    const callWorker = async (name: string) => {
      const peer = workers.peerOf(name);
      if (!peer) throw new Error("it has left the cluster");
      return json(await peer.send(request)) as Promise<T>;
    };
    return mapConcurrently(names, MAX_CONCURRENT_WORKERS, async (name): Promise<[string, T]> => {
      const reply = await callWorker(name).catch((error: unknown) => onFailure(name, describeNetworkError(error)));
      return [name, reply];
    });
  }
}
