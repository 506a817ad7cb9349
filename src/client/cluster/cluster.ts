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
  /** Both or neither. By default they are HOWDAH_TRACKER and HOWDAH_TOKEN, or else those of `howdah login`. */
  url?: string;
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
    /** It refuses new jobs. Those in it run on. */
    stop(name: string): Promise<void>;
    start(name: string): Promise<void>;
  };
  readonly workers: {
    list(): Promise<WorkerInfo[]>;
    /** It gets no new work, and is DRAINED once nothing needs it. */
    drain(name: string): Promise<WorkerInfo>;
    resume(name: string): Promise<WorkerInfo>;
  };
  readonly pools: {
    list(): Promise<PoolInfo[]>;
  };
  /** The workers' dependency caches, or with `worker` one of them. */
  readonly cache: {
    list(options?: { worker?: string }): Promise<CacheEntry[]>;
    /** Holds each one's books against its disk. */
    check(options?: { worker?: string }): Promise<CacheReport[]>;
    /** Removes the entries that no task holds. */
    prune(options?: { worker?: string }): Promise<CacheReport[]>;
  };
  readonly users: {
    me(): Promise<UserInfo>;
    list(): Promise<UserInfo[]>;
    add(name: string, options?: Partial<UserSettings> & TokenOptions): Promise<NewToken>;
    set(name: string, changes: Partial<UserSettings>): Promise<UserInfo>;
    /** Also revokes their tokens and kills their jobs. */
    remove(name: string): Promise<void>;
  };
  readonly tokens: {
    list(): Promise<TokenInfo[]>;
    /** With null, for workers. */
    issue(user: string | null, options?: TokenOptions): Promise<NewToken>;
    revoke(id: string): Promise<void>;
  };
  /** Newest first, and 100 unless `limit` says otherwise. */
  audit(filter?: AuditFilter): Promise<AuditRecord[]>;
  /** Rejects with what is wrong with the tracker's settings file, if anything is. */
  reloadSettings(): Promise<void>;
  /** Cuts off calls that are under way. An idle client keeps no process alive, so this is seldom needed. */
  close(): void;
}

/** For calls that go through every entry of a cache, or every job of a user. */
const SLOW_CALL_TIMEOUT_MS = 15 * 60_000;

const discardResult = () => {};

/** Nothing is sent until the first call. */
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
      revoke: async (id) =>
        remove(`/tokens/${encodePathSegment(/^hwd_([\da-f]+)/.exec(id)?.[1] ?? id)}`).then(discardResult),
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
