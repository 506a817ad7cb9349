// The workers' caches. Each worker keeps its own books, so these ask it.

import { json } from "node:stream/consumers";
import type { UserInfo } from "../../protocol/api.ts";
import type { CacheEntry, CacheReport } from "../../model/files/cache-stats.ts";
import { mapConcurrently } from "../../util/concurrency.ts";
import { howdahError } from "../../model/errors.ts";
import { isAttemptId, jobIdOfAttempt } from "../../model/ids.ts";
import { describeNetworkError, type PeerRequest } from "../../net/peer-client.ts";
import { auditEntry, type Caller } from "../auth/audit.ts";
import type { Parts } from "../parts.ts";

/** A worker says nothing until it has looked at every file. */
const MAINTENANCE_TIMEOUT_MS = 10 * 60_000;
const PARTIAL_LIST_TIMEOUT_MS = 3000;
const MAX_CONCURRENT_WORKERS = 32;

type Needs = Pick<Parts, "workers" | "store" | "board" | "directory">;

/** With `partial`, workers that do not answer soon are left out. */
export async function listCaches(
  user: UserInfo,
  { worker: onlyWorker, limit, partial }: { worker?: string; limit: number; partial: boolean },
  parts: Needs,
): Promise<CacheEntry[]> {
  const query = { limit, user: user.isAdministrator ? undefined : parts.directory.cacheOwnerOf(user.name) };
  const isOwn = (holder: string) =>
    isAttemptId(holder) && parts.board.get(jobIdOfAttempt(holder))?.record.job.user === user.name;
  const call = { path: "/v1/cache", query, ...(partial && { stallMs: PARTIAL_LIST_TIMEOUT_MS }) };
  const lists = await callWorkers<CacheEntry[]>(onlyWorker, call, parts, (worker, reason) => {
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
      user: entry.user?.replace(/\/\d+$/, "") ?? null,
      worker,
      holders: user.isAdministrator ? entry.holders : entry.holders.filter(isOwn),
    })),
  );
}

/** A worker that cannot be asked is a problem too. */
export async function runCacheMaintenance(
  caller: Caller,
  operation: "check" | "prune",
  onlyWorker: string | undefined,
  parts: Needs,
): Promise<CacheReport[]> {
  const call = { method: "POST", path: `/v1/cache/${operation}`, stallMs: MAINTENANCE_TIMEOUT_MS } as const;
  const reports = await callWorkers<Omit<CacheReport, "worker">>(onlyWorker, call, parts, (_worker, reason) => ({
    entries: 0,
    bytes: 0,
    problems: [`It does not answer: ${reason}`],
  }));
  parts.store.audit(auditEntry(caller, `cache.${operation}`, onlyWorker ?? ""));
  await parts.store.flushIgnoringErrors();
  return reports.map(([worker, report]) => ({ ...report, worker }));
}

async function callWorkers<T>(
  onlyWorker: string | undefined,
  call: PeerRequest,
  { workers }: Needs,
  onFailure: (worker: string, reason: string) => T,
): Promise<[string, T][]> {
  const names = workers
    .list()
    .flatMap(({ name, state }) => (state !== "LOST" && (onlyWorker ?? name) === name ? name : []));
  if (onlyWorker !== undefined && names.length === 0)
    throw howdahError(
      "NOT_FOUND",
      `There is no live worker named ${onlyWorker}.`,
      "`howdah worker list` shows them.",
    );
  const callWorker = async (name: string) => json(await workers.peerOf(name)!.send(call)) as Promise<T>;
  return mapConcurrently(names, MAX_CONCURRENT_WORKERS, async (name): Promise<[string, T]> => [
    name,
    await callWorker(name).catch((error: unknown) => onFailure(name, describeNetworkError(error))),
  ]);
}
