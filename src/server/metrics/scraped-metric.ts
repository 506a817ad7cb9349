import { Counter, Gauge, type Registry } from "prom-client";

export type MetricSample = [labels: object, value: number];

/** Adds a metric whose samples are computed for each scrape. A name that ends in `_total` makes it a counter. */
export function addScrapedMetric(
  registry: Registry,
  name: string,
  help: string,
  labelNames: string[],
  samples: () => MetricSample[],
): void {
  const MetricClass = name.endsWith("_total") ? Counter : Gauge;
  const metric: Counter | Gauge = new MetricClass({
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
