// What the `howdah cache` commands share.

import { connectFromCli } from "../../connect.ts";
import { JSON_OPTION } from "../../options/common-options.ts";
import { printJson } from "../../output/tables.ts";
import type { OptionTable } from "../../parser/options.ts";
import type { Cluster } from "../../../client/cluster/cluster.ts";
import { findConfiguredTracker } from "../../../client/login.ts";
import { MAX_LISTED_CACHE_ENTRIES } from "../../../model/limits.ts";
import { escapeControls, type Terminal } from "../../../terminal/terminal.ts";
import { formatBytes, formatCount } from "../../../util/text.ts";

type Caches = Cluster["cache"];
type CacheReports = Awaited<ReturnType<Caches["check"]>>;

export const CACHE_OPTIONS = {
  worker: { value: "NAME", description: "Works only on this worker's cache." },
  local: { description: "Works on the cache of local jobs, even if a cluster is set." },
  json: JSON_OPTION,
} as const satisfies OptionTable;

/** Calls `work` with the caches of the cluster's workers, or with the cache of local jobs. */
export async function withCaches<T>(
  { local }: { local?: boolean },
  terminal: Terminal,
  work: (caches: Caches) => Promise<T>,
): Promise<T> {
  if (!local && findConfiguredTracker()) return work(connectFromCli(terminal).cache);
  const { openLocalCache } = await import("../../../local/cache.ts");
  const cache = await openLocalCache();
  const { inspector } = cache;
  const worker = "local";
  return work({
    list: async () => inspector.list(null, MAX_LISTED_CACHE_ENTRIES).map((entry) => ({ worker, ...entry })),
    check: async () => [{ worker, ...(await inspector.check()) }],
    prune: async () => [{ worker, ...(await inspector.prune()) }],
  }).finally(() => cache.close());
}

/** Returns the exit code, which is 1 if any worker reports a problem. */
export function printReports(
  reports: CacheReports,
  verb: "checked" | "removed",
  { json }: { json?: boolean },
): number {
  if (json) printJson(reports);
  else process.stdout.write(reports.map((report) => formatReport(report, verb)).join(""));
  return Number(reports.some(({ problems }) => problems.length > 0));
}

function formatReport({ worker, entries, bytes, problems }: CacheReports[number], verb: string): string {
  const summary = `${worker}: ${verb} ${formatCount(entries)} ${entries === 1 ? "entry" : "entries"}, ${formatBytes(bytes)}\n`;
  return summary + problems.map((problem) => `  ${escapeControls(problem)}\n`).join("");
}
