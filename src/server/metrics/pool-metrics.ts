import type { Registry } from "prom-client";
import type { PoolInfo } from "../../model/pools.ts";
import { addScrapedMetric, type Sample } from "./scraped-metric.ts";
import type { PoolKeeper } from "../../autoscale/pool-controller.ts";
import type { Pools } from "../../autoscale/pools.ts";

export function addPoolMetrics(registry: Registry, pools: Pools): void {
  const add = (
    name: string,
    help: string,
    samplesOf: (info: PoolInfo, keeper: PoolKeeper) => Sample[] | number,
    labelNames: string[] = [],
  ) =>
    addScrapedMetric(registry, `pool_${name}`, help, ["pool", ...labelNames], () =>
      pools.keepers.flatMap((keeper): Sample[] => {
        const [pool, samples] = [keeper.name, samplesOf(keeper.info(performance.now()), keeper)];
        return typeof samples === "number"
          ? [[{ pool }, samples]]
          : samples.map(([labels, value]) => [{ pool, ...labels }, value]);
      }),
    );
  const byStage = ({ workers }: PoolInfo) =>
    Object.entries(workers).map(([stage, count]): Sample => [{ stage }, count]);
  add("workers", "Its workers, those on the way in and out included.", byStage, ["stage"]);
  add("max_workers", "The most that it may have.", ({ maxWorkers }) => maxWorkers);
  add("failing", "1 while it has a problem.", ({ problem }) => Number(problem !== null));
  add("launches_total", "Workers launched.", (_info, { launches }) => launches);
  add(
    "failures_total",
    "Launches that were refused, and workers that failed.",
    (_info, { setbacks }) => setbacks.total,
  );
}
