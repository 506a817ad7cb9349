// The dependency cache that a user's local jobs share.

import { mkdirSync } from "node:fs";
import { hostname } from "node:os";
import { join, resolve } from "node:path";
import { DEFAULT_STALL_MS, DEFAULT_MAX_TRANSFERS, DependencyCache, type CacheOptions } from "../cache/cache.ts";
import { DEFAULT_CACHE_BYTES } from "../model/limits.ts";
import { xdgFolder } from "../system/user.ts";
import { inheritedTaskEnvironment } from "../worker/environment.ts";
import { parseSizeOption } from "../client/specs/common-options.ts";

const SILENT_LOG = { info() {}, warn() {} };
const NO_GUARD = { guard() {}, unguard() {} };

/**
 * If the shared cache cannot be opened, as without a writable home folder, a job gets a cache in its scratch
 * folder.
 */
export async function openLocalCache(localJob?: {
  scratch: string;
  guard: CacheOptions["guard"];
}): Promise<DependencyCache> {
  const { HOWDAH_CACHE_DIR: configuredDirectory, HOWDAH_CACHE_SIZE: size } = process.env;
  const budgetBytes = size ? parseSizeOption(size, "HOWDAH_CACHE_SIZE") : DEFAULT_CACHE_BYTES;
  const open = async (directory: string) => {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    const limits = { budgetBytes, maxTransfers: DEFAULT_MAX_TRANSFERS, stallMs: DEFAULT_STALL_MS };
    const host = { environment: inheritedTaskEnvironment(), guard: localJob?.guard ?? NO_GUARD, log: SILENT_LOG };
    return DependencyCache.open({ directory, avoid: localJob ? [localJob.scratch] : [], ...limits, ...host });
  };
  const root = configuredDirectory ? resolve(configuredDirectory) : xdgFolder("cache");
  // Each host has its own cache, because a lock holds on one machine only and a home folder may be shared by many.
  const shared = open(join(root, `host-${encodeURIComponent(hostname())}`));
  return localJob && !configuredDirectory ? shared.catch(() => open(join(localJob.scratch, "cache"))) : shared;
}
