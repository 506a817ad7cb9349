// The public client of a cluster: `connect`, and the `Cluster` that it returns.

import type {
  AuditFilter,
  AuditRecord,
  NewToken,
  QueueInfo,
  TokenInfo,
  UserInfo,
  UserSettings,
  WorkerInfo,
} from "../../protocol/api.ts";
import type { CacheEntry, CacheReport } from "../../model/files/cache-stats.ts";
import { badOptionError } from "../../model/errors.ts";
import type { PoolInfo } from "../../model/pools.ts";
import { validateTrackerAccess, findConfiguredTracker } from "../login.ts";
import { TrackerConnection, encodePathSegment, type TrackerRequest, type RetryOptions } from "./connection.ts";
import { Jobs } from "./jobs.ts";
import { fetchPaginated } from "./pagination.ts";

export interface ConnectOptions extends RetryOptions {
  /** The tracker's address, given together with `token`. The default is HOWDAH_TRACKER, or else the login's. */
  url?: string;
  /** The user's token, given together with `url`. The default is HOWDAH_TOKEN, or else the login's. */
  token?: string;
}

export interface TokenOptions {
  /** By default a token lasts until it is revoked. */
  lifeMs?: number;
}

/** A tracker, as one user sees it. Each call rejects with a `HowdahError` if it is refused. */
export interface Cluster {
  readonly url: string;
  readonly jobs: Jobs;
  readonly queues: {
    list(): Promise<QueueInfo[]>;
    /** Makes the queue refuse new jobs. The jobs that are in it keep running. */
    stop(name: string): Promise<void>;
    start(name: string): Promise<void>;
  };
  readonly workers: {
    list(): Promise<WorkerInfo[]>;
    /** Gives the worker no new work. Its state becomes DRAINED once no job needs it. */
    drain(name: string): Promise<WorkerInfo>;
    resume(name: string): Promise<WorkerInfo>;
  };
  readonly pools: {
    list(): Promise<PoolInfo[]>;
  };
  /** The workers' dependency caches. The option `worker` limits a call to one worker's cache. */
  readonly cache: {
    list(options?: { worker?: string }): Promise<CacheEntry[]>;
    /** Compares each cache's records with the files on its disk. */
    check(options?: { worker?: string }): Promise<CacheReport[]>;
    /** Removes the entries that no task holds. */
    prune(options?: { worker?: string }): Promise<CacheReport[]>;
  };
  readonly users: {
    me(): Promise<UserInfo>;
    list(): Promise<UserInfo[]>;
    add(name: string, options?: Partial<UserSettings> & TokenOptions): Promise<NewToken>;
    set(name: string, changes: Partial<UserSettings>): Promise<UserInfo>;
    /** Removes the user, revokes the user's tokens and kills the user's jobs. */
    remove(name: string): Promise<void>;
  };
  readonly tokens: {
    list(): Promise<TokenInfo[]>;
    /** Issues a token for a user, or for workers if `user` is null. */
    issue(user: string | null, options?: TokenOptions): Promise<NewToken>;
    revoke(id: string): Promise<void>;
  };
  /** Lists the newest audit records first. The default `limit` is 100. */
  audit(filter?: AuditFilter): Promise<AuditRecord[]>;
  /** Makes the tracker read its settings file again. Rejects with the problem if the file is not valid. */
  reloadSettings(): Promise<void>;
  /** Cuts off calls that are under way. An idle client keeps no process alive, so this is seldom needed. */
  close(): void;
}

/** The timeout of calls that go through every entry of a cache, or every job of a user. */
const SLOW_CALL_TIMEOUT_MS = 15 * 60_000;

const discardResult = () => {};

/** A user may name a token by its whole text, whose secret part must not appear in a request's path. */
const tokenIdOf = (idOrToken: string) => /^hwd_([\da-f]+)/.exec(idOrToken)?.[1] ?? idOrToken;

/** Returns a client of a cluster. Nothing is sent until the first call. */
export function connect({ url, token, ...options }: ConnectOptions = {}): Cluster {
  const access =
    url === undefined && token === undefined
      ? findConfiguredTracker()
      : validateTrackerAccess({ url: url ?? "", token: token ?? "" });
  if (!access) {
    throw badOptionError(
      "This needs a cluster, and none is set.",
      "Run `howdah login URL`, or set HOWDAH_TRACKER and HOWDAH_TOKEN. `howdah up --dir DIR` starts one on this machine.",
    );
  }
  const connection = new TrackerConnection(access, options);
  const get = <T>(path: string) => connection.json<T>({ path });
  const post = <T>(path: string, more?: Partial<TrackerRequest>) =>
    connection.json<T>({ method: "POST", path, ...more });
  const remove = (path: string, stallMs?: number) =>
    connection.json({ method: "DELETE", path, retry: "ifNeverSent", stallMs });
  return {
    url: access.url,
    jobs: new Jobs(connection),
    queues: {
      list: () => get("/queues"),
      stop: async (name) => post(`/queues/${encodePathSegment(name)}/stop`).then(discardResult),
      start: async (name) => post(`/queues/${encodePathSegment(name)}/start`).then(discardResult),
    },
    workers: {
      list: () => get("/workers"),
      drain: async (name) => post(`/workers/${encodePathSegment(name)}/drain`),
      resume: async (name) => post(`/workers/${encodePathSegment(name)}/resume`),
    },
    pools: { list: () => get("/pools") },
    cache: {
      list: ({ worker } = {}) =>
        connection.json({ path: "/cache", query: { worker }, stallMs: SLOW_CALL_TIMEOUT_MS }),
      check: ({ worker } = {}) => post("/cache/check", { query: { worker }, stallMs: SLOW_CALL_TIMEOUT_MS }),
      prune: ({ worker } = {}) => post("/cache/prune", { query: { worker }, stallMs: SLOW_CALL_TIMEOUT_MS }),
    },
    users: {
      me: () => get("/me"),
      list: () => get("/users"),
      add: (name, settings) => post("/users", { json: { ...settings, name }, retry: "ifNeverSent" }),
      set: async (name, changes) =>
        connection.json({ method: "PATCH", path: `/users/${encodePathSegment(name)}`, json: changes }),
      remove: async (name) => remove(`/users/${encodePathSegment(name)}`, SLOW_CALL_TIMEOUT_MS).then(discardResult),
    },
    tokens: {
      list: () => get("/tokens"),
      issue: (user, tokenOptions) => post("/tokens", { json: { ...tokenOptions, user }, retry: "ifNeverSent" }),
      revoke: async (id) => remove(`/tokens/${encodePathSegment(tokenIdOf(id))}`).then(discardResult),
    },
    audit: ({ limit = 100, ...filter } = {}) =>
      fetchPaginated(connection, "/audit", limit, (found: AuditRecord[]) => ({
        ...filter,
        before: found.at(-1)?.id ?? filter.before,
      })),
    reloadSettings: () => post("/settings/reload").then(discardResult),
    close: () => connection.close(),
  };
}
