import { useState, type PointerEvent } from "react";
import type { ShareSample } from "../../src/protocol/monitoring.ts";
import { formatTimeOfDay, HOUR_MS, formatPercent, sum } from "../data/format.ts";
import { useElementWidth } from "../components/primitives.tsx";

const HEIGHT = 150;
const LEFT = 40;
const TOP = 8;
const BOTTOM = 22;
/** The positions of the fields in a `ShareSample`. */
const USED = 1;
const FAIR = 2;
const DEMAND = 3;
/** The labels at the two ends of the time axis are aligned inwards. */
const END_TICK_ANCHORS: Partial<Record<number, "start" | "end">> = { 0: "start", 1: "end" };

/** Plots a queue's usage, fair share and demand over time. */
export function FairShareChart({
  name,
  samples,
  spanMs,
}: {
  name: string;
  samples: ShareSample[];
  spanMs: number;
}) {
  const [box, width] = useElementWidth();
  const [hoveredMs, setHoveredMs] = useState<number | null>(null);
  const endMs = samples.at(-1)![0];
  const x = (atMs: number) => LEFT + (width - LEFT) * (1 - (endMs - atMs) / spanMs);
  const y = (fraction: number) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - fraction);
  // The lines are stepped, since a sample's value holds until the next sample.
  const line = (field: 1 | 2 | 3) =>
    samples.map((sample, index) => (index ? `H${x(sample[0])}V` : `M${x(sample[0])},`) + y(sample[field])).join("");
  const area = (field: 1 | 2 | 3) => `${line(field)}V${y(0)}H${x(samples[0]![0])}Z`;
  const mean = (field: 1 | 2) => formatPercent(sum(samples, (sample) => sample[field]) / samples.length);
  const hovered = hoveredMs === null ? undefined : samples.findLast(([atMs]) => atMs <= hoveredMs);
  const handlePointerMove = ({ clientX, currentTarget }: PointerEvent) =>
    setHoveredMs(
      endMs - spanMs * (1 - (clientX - currentTarget.getBoundingClientRect().left - LEFT) / (width - LEFT)),
    );
  const ticks = width < 500 ? [0, 0.5, 1] : [0, 0.2, 0.4, 0.6, 0.8, 1];
  return (
    <div ref={box} className="chart">
      <svg
        width={width}
        height={HEIGHT}
        role="img"
        aria-label={`Over this time, ${name} used ${mean(USED)} of the cluster on average, and its fair share was ${mean(FAIR)}.`}
        onPointerMove={handlePointerMove}
        onPointerLeave={() => setHoveredMs(null)}
      >
        {[0, 0.5, 1].map((fraction) => (
          <g key={fraction}>
            <path className="rule" d={`M${LEFT},${y(fraction)}H${width}`} />
            <text x={LEFT - 6} y={y(fraction) + 4} textAnchor="end">
              {formatPercent(fraction)}
            </text>
          </g>
        ))}
        {ticks.map((fraction) => (
          <text
            key={fraction}
            x={x(endMs - spanMs * (1 - fraction))}
            y={HEIGHT - 5}
            textAnchor={END_TICK_ANCHORS[fraction] ?? "middle"}
          >
            {fraction === 1 ? "now" : formatTimeOfDay(endMs - spanMs * (1 - fraction), spanMs < HOUR_MS)}
          </text>
        ))}
        <path className="fill-demand" d={area(DEMAND)} />
        <path className="fill-map" d={area(USED)} />
        <path className="fair" d={line(FAIR)} />
        {hovered && <path className="cursor" d={`M${x(hovered[0])},${TOP}V${y(0)}`} />}
      </svg>
      {hovered && (
        <div className="tip" style={{ right: Math.min(width - x(hovered[0]) + 8, width - 220), top: TOP }}>
          <strong>{formatTimeOfDay(hovered[0])}</strong>
          Used {formatPercent(hovered[USED])}, fair share {formatPercent(hovered[FAIR])}, asked for{" "}
          {formatPercent(hovered[DEMAND])}
        </div>
      )}
    </div>
  );
}
