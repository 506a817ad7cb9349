// The dependency cache that a user's local runs share.

import { mkdirSync } from "node:fs";
import { hostname } from "node:os";
import { join, resolve } from "node:path";
import { DEFAULT_STALL_MS, DEFAULT_TRANSFERS, DependencyCache, type CacheOptions } from "../cache/cache.ts";
import { DEFAULT_CACHE_BYTES } from "../model/limits.ts";
import { userFolder } from "../system/user.ts";
import { allowedEnvironment } from "../worker/environment.ts";
import { sizeOf } from "../client/specs/submit-options.ts";

const QUIET = { info() {}, warn() {} };
const NO_GUARD = { guard() {}, unguard() {} };

/** A job runs even where there is no home to keep a cache in, with one in its scratch folder. */
export async function openLocalCache(run?: {
  scratch: string;
  guard: CacheOptions["guard"];
}): Promise<DependencyCache> {
  const { HOWDAH_CACHE_DIR: chosen, HOWDAH_CACHE_SIZE: size } = process.env;
  const budgetBytes = size ? sizeOf(size, "HOWDAH_CACHE_SIZE") : DEFAULT_CACHE_BYTES;
  const open = async (directory: string) => {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    const bounds = { budgetBytes, maxTransfers: DEFAULT_TRANSFERS, stallMs: DEFAULT_STALL_MS };
    const host = { environment: allowedEnvironment(), guard: run?.guard ?? NO_GUARD, log: QUIET };
    return DependencyCache.open({ directory, avoid: run ? [run.scratch] : [], ...bounds, ...host });
  };
  // A lock holds on one machine only, and a home may be shared by many.
  const shared = open(
    join(chosen ? resolve(chosen) : userFolder("cache"), `host-${encodeURIComponent(hostname())}`),
  );
  return run && !chosen ? shared.catch(() => open(join(run.scratch, "cache"))) : shared;
}
