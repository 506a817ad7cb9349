import type { Registry } from "prom-client";
import type { Autoscaler } from "../../autoscale/autoscaler.ts";
import type { PoolController } from "../../autoscale/pool-controller.ts";
import type { PoolInfo } from "../../model/pools.ts";
import { addScrapedMetric, type MetricSample } from "./scraped-metric.ts";

export function addPoolMetrics(registry: Registry, pools: Autoscaler): void {
  const add = (
    name: string,
    help: string,
    samplesOf: (info: PoolInfo, controller: PoolController) => MetricSample[] | number,
    labelNames: string[] = [],
  ) =>
    addScrapedMetric(registry, `pool_${name}`, help, ["pool", ...labelNames], () =>
      pools.controllers.flatMap((controller): MetricSample[] => {
        const pool = controller.name;
        const samples = samplesOf(controller.info(performance.now()), controller);
        return typeof samples === "number"
          ? [[{ pool }, samples]]
          : samples.map(([labels, value]) => [{ pool, ...labels }, value]);
      }),
    );
  const byStage = ({ workers }: PoolInfo) =>
    Object.entries(workers).map(([stage, count]): MetricSample => [{ stage }, count]);
  add("workers", "The pool's workers, including those that are starting or stopping.", byStage, ["stage"]);
  add("max_workers", "The most workers that the pool may have.", ({ maxWorkers }) => maxWorkers);
  add("failing", "1 while the pool has a problem.", ({ problem }) => (problem === null ? 0 : 1));
  add("launches_total", "Workers launched.", (_info, { launches }) => launches);
  add(
    "failures_total",
    "Launches that were refused, and workers that failed.",
    (_info, { backoff }) => backoff.failureCount,
  );
}
