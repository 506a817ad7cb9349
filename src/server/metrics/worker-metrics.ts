import type { Registry } from "prom-client";
import type { CacheStats } from "../../model/files/cache-stats.ts";
import type { WorkerVitals } from "../workers/registered-worker.ts";
import type { WorkerRegistry } from "../workers/registry.ts";
import { addScrapedMetric, type MetricSample } from "./scraped-metric.ts";

const GAUGES: Record<string, [help: string, valueOf: (vitals: WorkerVitals) => number]> = {
  worker_heartbeat_late_seconds: [
    "The most by which a heartbeat has been late on this connection.",
    ({ maxHeartbeatDelayMs }) => maxHeartbeatDelayMs / 1000,
  ],
  worker_heartbeat_age_seconds: [
    "How long ago its last heartbeat came. One is due each second.",
    ({ silentMs }) => silentMs / 1000,
  ],
  cache_budget_bytes: ["What the cache may take.", ({ cache }) => cache.budgetBytes],
  cache_reserved_bytes: ["What its entries take, downloads included.", ({ cache }) => cache.reservedBytes],
  cache_stall_seconds: [
    "The longest that a download has now been without progress.",
    ({ cache }) => cache.longestStallMs / 1000,
  ],
};

const COUNTERS: Record<keyof CacheStats["totals"], [name: string, help: string]> = {
  hits: ["hits", "Files that a task found in the cache."],
  misses: ["misses", "Files that a task had to wait for."],
  evictions: ["evictions", "Entries evicted."],
  failures: ["failures", "Downloads that failed."],
  cancellations: ["cancellations", "Downloads stopped because nobody waited any more."],
  downloadedBytes: ["downloaded_bytes", "Bytes fetched."],
};

/** Adds the metrics that workers report in their heartbeats. */
export function addWorkerMetrics(registry: Registry, workers: WorkerRegistry): void {
  const add = (
    name: string,
    help: string,
    samplesOf: (vitals: WorkerVitals) => MetricSample[],
    labelNames: string[] = [],
  ) =>
    addScrapedMetric(registry, name, help, ["worker", ...labelNames], () =>
      workers
        .vitals()
        .flatMap((vitals) =>
          samplesOf(vitals).map(([labels, value]): MetricSample => [{ worker: vitals.name, ...labels }, value]),
        ),
    );
  for (const [name, [help, valueOf]] of Object.entries(GAUGES))
    add(name, help, (vitals) => [[{}, valueOf(vitals)]]);
  for (const [total, [name, help]] of Object.entries(COUNTERS)) {
    add(`cache_${name}_total`, help, ({ cache }) => [[{}, cache.totals[total as keyof typeof COUNTERS]]]);
  }
  add(
    "cache_entries",
    "Entries.",
    ({ cache }) => Object.entries(cache.entries).map(([state, count]) => [{ state }, count]),
    ["state"],
  );
}
