// The workers' caches. Each worker keeps its own books, so these ask it.

import { json } from "node:stream/consumers";
import type { UserInfo } from "../../protocol/api.ts";
import type { CacheEntry, CacheReport } from "../../model/cache.ts";
import { mapAtOnce } from "../../util/deferred.ts";
import { refusal } from "../../model/errors.ts";
import { isAttemptId, jobOf } from "../../model/ids.ts";
import { reasonOf, type Call } from "../../net/peer.ts";
import { act, type Caller } from "../auth/audit.ts";
import type { Parts } from "../parts.ts";

/** A worker says nothing until it has looked at every file. */
const CHORE_MS = 10 * 60_000;
const GLANCE_MS = 3000;
const WORKERS_AT_ONCE = 32;

type Needs = Pick<Parts, "workers" | "store" | "board" | "directory">;

/** With `partial`, workers that do not answer soon are left out. */
export async function listCaches(
  user: UserInfo,
  { worker: only, limit, partial }: { worker?: string; limit: number; partial: boolean },
  parts: Needs,
): Promise<CacheEntry[]> {
  const query = { limit, user: user.isAdministrator ? undefined : parts.directory.cacheOwnerOf(user.name) };
  const isOwn = (holder: string) =>
    isAttemptId(holder) && parts.board.get(jobOf(holder))?.record.job.user === user.name;
  const call = { path: "/v1/cache", query, ...(partial && { stallMs: GLANCE_MS }) };
  const lists = await askAll<CacheEntry[]>(only, call, parts, (worker, reason) => {
    if (partial) return [];
    throw refusal(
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
export async function tendCaches(
  caller: Caller,
  chore: "check" | "prune",
  only: string | undefined,
  parts: Needs,
): Promise<CacheReport[]> {
  const call = { method: "POST", path: `/v1/cache/${chore}`, stallMs: CHORE_MS } as const;
  const reports = await askAll<Omit<CacheReport, "worker">>(only, call, parts, (_worker, reason) => ({
    entries: 0,
    bytes: 0,
    problems: [`It does not answer: ${reason}`],
  }));
  parts.store.audit(act(caller, `cache.${chore}`, only ?? ""));
  await parts.store.settled();
  return reports.map(([worker, report]) => ({ ...report, worker }));
}

async function askAll<T>(
  only: string | undefined,
  call: Call,
  { workers }: Needs,
  instead: (worker: string, reason: string) => T,
): Promise<[string, T][]> {
  const names = workers
    .list()
    .flatMap(({ name, state }) => (state !== "LOST" && (only ?? name) === name ? name : []));
  if (only !== undefined && names.length === 0)
    throw refusal("NOT_FOUND", `There is no live worker named ${only}.`, "`howdah worker list` shows them.");
  const ask = async (name: string) => json(await workers.peerOf(name)!.send(call)) as Promise<T>;
  return mapAtOnce(names, WORKERS_AT_ONCE, async (name): Promise<[string, T]> => [
    name,
    await ask(name).catch((error: unknown) => instead(name, reasonOf(error))),
  ]);
}
