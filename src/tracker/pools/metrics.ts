import { Counter, Gauge, type Registry } from "prom-client";
import type { PoolInfo } from "../../model/pools.ts";
import type { PoolKeeper } from "./keeper.ts";
import type { Pools } from "./pools.ts";

type Sample = [labels: object, value: number];

export function addPoolMetrics(registry: Registry, pools: Pools): void {
  const add = (
    name: string,
    help: string,
    samplesOf: (info: PoolInfo, keeper: PoolKeeper) => Sample[] | number,
    labelNames: string[] = [],
  ) => {
    const metric: Counter | Gauge = new (name.endsWith("_total") ? Counter : Gauge)({
      name: `howdah_pool_${name}`,
      help,
      labelNames: ["pool", ...labelNames],
      registers: [registry],
      collect: () => {
        metric.reset();
        for (const keeper of pools.keepers) {
          const samples = samplesOf(keeper.info(performance.now()), keeper);
          for (const [labels, value] of typeof samples === "number" ? [[{}, samples] as Sample] : samples)
            metric.inc({ pool: keeper.name, ...labels }, value);
        }
      },
    });
  };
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
