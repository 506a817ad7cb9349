import { Counter, Gauge, type Registry } from "prom-client";

export type MetricSample = [labels: object, value: number];

/** One whose samples are worked out afresh for each scrape. As in Prometheus, a name that ends in `_total` is a counter's. */
export function addScrapedMetric(
  registry: Registry,
  name: string,
  help: string,
  labelNames: string[],
  samples: () => MetricSample[],
): void {
  const metric: Counter | Gauge = new (name.endsWith("_total") ? Counter : Gauge)({
    name: `howdah_${name}`,
    help,
    labelNames,
    registers: [registry],
    collect() {
      metric.reset();
      for (const [labels, value] of samples()) metric.inc(labels, value);
    },
  });
}
