// A worker's dependency cache, as others see it.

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
  /** The attempts that use it or wait for it. */
  holders: string[];
  /** Of its contents, or what has arrived so far. */
  bytes: number;
  /** What it counts for in the cache's budget. */
  reservedBytes: number;
  source: string;
  visibility: CacheVisibility;
  /** Null if it is public. */
  user: string | null;
  lastUsedAt: string;
}

/** What one worker answers to `cache check` or `cache prune`. */
export interface CacheReport {
  worker: string;
  /** Those that were checked, or removed. */
  entries: number;
  bytes: number;
  problems: string[];
}

export interface CacheStats {
  budgetBytes: number;
  reservedBytes: number;
  entries: Record<CacheEntryState, number>;
  /** How long the download that has been without progress for longest has been so. */
  longestStallMs: number;
  /** Since the worker started. */
  totals: Record<"hits" | "misses" | "evictions" | "failures" | "cancellations" | "downloadedBytes", number>;
}
