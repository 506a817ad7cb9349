import { useState } from "react";
import type { PartitionStats } from "../../../src/protocol/schemas/monitoring.ts";
import { formatBytes, formatCount, formatPlural } from "../../../src/util/text.ts";
import { median, formatPercent, sum } from "../../data/format.ts";
import { Card, Legend, useElementWidth } from "../../components/primitives.tsx";
import { Table } from "../../components/table.tsx";

const HEIGHT = 170;
const LEFT = 54;
const TOP = 8;
const BOTTOM = 22;
const MIN_BAR_PIXELS = 3;
const MAX_BAR_PIXELS = 90;

export function PartitionCard({ partitions }: { partitions: PartitionStats }) {
  const { bytes, records, hotKeys } = partitions;
  const all = sum(bytes, Number);
  if (all === 0) return null;
  const summary = `${formatPlural(bytes.length, "reduce")}. The median gets ${formatBytes(median(bytes))}, and the largest ${formatBytes(Math.max(...bytes))}${records.includes(null) ? ", so far" : ""}.`;
  return (
    <Card
      title="Partitions"
      aside={
        <>
          <span className="muted grow">{summary}</span>
          {hotKeys.length > 0 && (
            <Legend
              items={[
                ["shuffle", "Hot keys"],
                ["reduce", "Other keys"],
              ]}
            />
          )}
        </>
      }
    >
      <div className="pair">
        <PartitionBarChart partitions={partitions} summary={summary} />
        {hotKeys.length > 0 && (
          <div>
            <Table
              label="Hot keys"
              rows={hotKeys}
              keyOf={(_, index) => index}
              columns={[
                {
                  name: "Hot key",
                  variant: "main",
                  cell: ({ key }) => <span className="path">{key.trim() ? key : JSON.stringify(key)}</span>,
                },
                { name: "Reduce", variant: "number", cell: ({ partition }) => partition },
                { name: "Records", variant: "number", cell: (hot) => `≥ ${formatCount(hot.records)}` },
                {
                  name: "Of all data",
                  variant: "number",
                  cell: (hot) => formatPercent(Math.min(hot.bytes / all, 1)),
                },
              ]}
            />
          </div>
        )}
      </div>
    </Card>
  );
}

/** When partitions outnumber the bars, each bar shows the largest of a group, so that skew stays visible. */
function PartitionBarChart({
  partitions: { bytes, records, hotKeys },
  summary,
}: {
  partitions: PartitionStats;
  summary: string;
}) {
  const [box, width] = useElementWidth();
  const [hoveredBar, setHoveredBar] = useState<number | null>(null);
  const plotWidth = Math.max(width - LEFT, MIN_BAR_PIXELS);
  const perBar = Math.ceil(bytes.length / Math.floor(plotWidth / MIN_BAR_PIXELS));
  const bars = Array.from({ length: Math.ceil(bytes.length / perBar) }, (_, bar) => {
    const own = bytes.slice(bar * perBar, (bar + 1) * perBar);
    return bar * perBar + own.indexOf(Math.max(...own));
  });
  const step = Math.min(plotWidth / bars.length, MAX_BAR_PIXELS);
  const maxBytes = Math.max(...bytes);
  const y = (size: number) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - size / maxBytes);
  const labelEvery = Math.ceil(40 / step);
  const partition = hoveredBar === null ? undefined : bars[hoveredBar];
  return (
    <div ref={box} className="chart">
      <svg width={width} height={HEIGHT} role="img" aria-label={summary} onPointerLeave={() => setHoveredBar(null)}>
        {[0, maxBytes / 2, maxBytes].map((size) => (
          <g key={size}>
            <path className="rule" d={`M${LEFT},${y(size)}H${width}`} />
            <text x={LEFT - 6} y={y(size) + 4} textAnchor="end">
              {formatBytes(size)}
            </text>
          </g>
        ))}
        {bars.map((index, bar) => {
          const x = LEFT + step * (bar + 0.12);
          const barWidth = step * 0.76;
          const size = bytes[index]!;
          const hot = Math.min(
            sum(hotKeys, (key) => (key.partition === index ? key.bytes : 0)),
            size,
          );
          return (
            <g key={bar} onPointerEnter={() => setHoveredBar(bar)}>
              <rect x={LEFT + step * bar} width={step} height={HEIGHT} fill="transparent" />
              <rect className="fill-reduce" x={x} width={barWidth} y={y(size)} height={y(0) - y(size)} />
              {hot > 0 && (
                <rect className="fill-shuffle" x={x} width={barWidth} y={y(size)} height={y(0) - y(hot)} />
              )}
              {bar % labelEvery === 0 && x + barWidth / 2 < width - 14 && (
                <text x={x + barWidth / 2} y={HEIGHT - 5} textAnchor="middle">
                  {bar * perBar}
                </text>
              )}
            </g>
          );
        })}
      </svg>
      {partition !== undefined && (
        <div className="tip" style={{ left: Math.min(LEFT + step * (hoveredBar! + 1), width - 180), top: TOP }}>
          <strong>Reduce {partition}</strong>
          {formatBytes(bytes[partition]!)}
          {records[partition] === null ? " so far" : `, ${formatPlural(records[partition]!, "record")}`}
        </div>
      )}
    </div>
  );
}
