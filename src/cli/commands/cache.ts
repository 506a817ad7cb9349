import type { Command } from "commander";
import type { Cluster } from "../../client/cluster/cluster.ts";
import { findConfiguredTracker } from "../../client/login.ts";
import { MAX_LISTED_CACHE_ENTRIES } from "../../model/limits.ts";
import { formatBytes, formatCount } from "../../util/text.ts";
import { escapeControls, type Terminal } from "../output/terminal.ts";
import {
  connectFromCli,
  jsonOption,
  formatIsoAsLocalTime,
  printJson,
  printTableOrJson,
  type JsonFlag,
} from "../command-helpers.ts";

interface CacheFlags extends JsonFlag {
  worker?: string;
  local?: boolean;
}

export function addCacheCommands(cache: Command, terminal: Terminal): void {
  const command = (name: string, description: string) =>
    cache
      .command(name)
      .description(description)
      .option("--worker <name>", "only this worker's")
      .option("--local", "the cache of local jobs, even if a cluster is set")
      .addOption(jsonOption());
  const withCaches = <T>({ local }: CacheFlags, work: (caches: Cluster["cache"]) => Promise<T>) =>
    local || !findConfiguredTracker() ? withLocalCache(work) : work(connectFromCli(terminal).cache);

  command("list", "Each worker's entries").action(async (flags: CacheFlags) =>
    printTableOrJson(await withCaches(flags, (caches) => caches.list({ worker: flags.worker })), flags, {
      WORKER: ({ worker }) => worker,
      STATE: ({ state }) => state,
      HOLDERS: ({ holders }) => holders.length,
      SIZE: ({ bytes }) => formatBytes(bytes),
      FOR: ({ visibility, user }) => (visibility === "job" ? `a job of ${user}` : (user ?? "everyone")),
      USED: ({ lastUsedAt }) => formatIsoAsLocalTime(lastUsedAt),
      SOURCE: ({ source }) => source,
    }),
  );

  for (const [operation, verb, description] of [
    ["check", "checked", "Hold each worker's books against its disk. The exit code is 0 only if they all match"],
    ["prune", "removed", "Remove the entries that no task holds"],
  ] as const) {
    command(operation, description).action(async (flags: CacheFlags) => {
      const reports = await withCaches(flags, (caches) => caches[operation]({ worker: flags.worker }));
      process.exitCode = Number(reports.some(({ problems }) => problems.length > 0));
      if (flags.json) return printJson(reports);
      for (const { worker, entries, bytes, problems } of reports) {
        const summary = `${worker}: ${verb} ${formatCount(entries)} ${entries === 1 ? "entry" : "entries"}, ${formatBytes(bytes)}`;
        process.stdout.write(
          `${[summary, ...problems.map((problem) => `  ${escapeControls(problem)}`)].join("\n")}\n`,
        );
      }
    });
  }
}

async function withLocalCache<T>(work: (caches: Cluster["cache"]) => Promise<T>): Promise<T> {
  const cache = await (await import("../../local/cache.ts")).openLocalCache();
  const { inspector } = cache;
  const worker = "local";
  return work({
    list: async () => inspector.list(null, MAX_LISTED_CACHE_ENTRIES).map((entry) => ({ worker, ...entry })),
    check: async () => [{ worker, ...(await inspector.check()) }],
    prune: async () => [{ worker, ...(await inspector.prune()) }],
  }).finally(() => cache.close());
}
