// The status of a worker's dependency cache, as the tracker and the API report it.

export const CACHE_ENTRY_STATES = [
  "INIT",
  "DOWNLOADING",
  "LOCALIZED",
  "FAILED",
  "CANCELLING",
  "RETIRED",
  "DELETING",
] as const;
export type CacheEntryState = (typeof CACHE_ENTRY_STATES)[number];

export type CacheVisibility = "public" | "private" | "job";

export interface CacheEntry {
  worker: string;
  state: CacheEntryState;
  /** The attempts that use the entry or wait for it. */
  holders: string[];
  /** The size of the entry's contents, or of what has been downloaded so far. */
  bytes: number;
  /** How much of the cache's budget the entry takes. */
  reservedBytes: number;
  source: string;
  visibility: CacheVisibility;
  /** Null if the entry is public. */
  user: string | null;
  lastUsedAt: string;
}

/** One worker's reply to `cache check` or `cache prune`. */
export interface CacheReport {
  worker: string;
  /** The number of entries that were checked or removed. */
  entries: number;
  bytes: number;
  problems: string[];
}

export interface CacheStats {
  budgetBytes: number;
  reservedBytes: number;
  entries: Record<CacheEntryState, number>;
  /** The longest time for which any current download has made no progress. */
  longestStallMs: number;
  /** Totals since the worker started. */
  totals: Record<"hits" | "misses" | "evictions" | "failures" | "cancellations" | "downloadedBytes", number>;
}
