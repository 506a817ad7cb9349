import { useState, type PointerEvent } from "react";
import type { ShareSample } from "../../src/protocol/insight.ts";
import { clockTime, HOUR_MS, percent, sum } from "../data/format.ts";
import { useWidth } from "../parts/basics.tsx";

const [HEIGHT, LEFT, TOP, BOTTOM] = [150, 40, 8, 22];
const [USED, FAIR, DEMAND] = [1, 2, 3] as const;

/** A queue's part of the cluster, over time. */
export function ShareChart({ name, samples, spanMs }: { name: string; samples: ShareSample[]; spanMs: number }) {
  const [box, width] = useWidth();
  const [pointedMs, setPointed] = useState<number | null>(null);
  const endMs = samples.at(-1)![0];
  const x = (atMs: number) => LEFT + (width - LEFT) * (1 - (endMs - atMs) / spanMs);
  const y = (part: number) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - part);
  // A sample holds until the next.
  const line = (field: 1 | 2 | 3) =>
    samples.map((sample, index) => (index ? `H${x(sample[0])}V` : `M${x(sample[0])},`) + y(sample[field])).join("");
  const area = (field: 1 | 2 | 3) => `${line(field)}V${y(0)}H${x(samples[0]![0])}Z`;
  const mean = (field: 1 | 2) => percent(sum(samples, (sample) => sample[field]) / samples.length);
  const pointed = pointedMs === null ? undefined : samples.findLast(([atMs]) => atMs <= pointedMs);
  const point = ({ clientX, currentTarget }: PointerEvent) =>
    setPointed(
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
        onPointerMove={point}
        onPointerLeave={() => setPointed(null)}
      >
        {[0, 0.5, 1].map((part) => (
          <g key={part}>
            <path className="rule" d={`M${LEFT},${y(part)}H${width}`} />
            <text x={LEFT - 6} y={y(part) + 4} textAnchor="end">
              {percent(part)}
            </text>
          </g>
        ))}
        {ticks.map((part) => (
          <text
            key={part}
            x={x(endMs - spanMs * (1 - part))}
            y={HEIGHT - 5}
            textAnchor={part === 0 ? "start" : part === 1 ? "end" : "middle"}
          >
            {part === 1 ? "now" : clockTime(endMs - spanMs * (1 - part), spanMs < HOUR_MS)}
          </text>
        ))}
        <path className="fill-demand" d={area(DEMAND)} />
        <path className="fill-map" d={area(USED)} />
        <path className="fair" d={line(FAIR)} />
        {pointed && <path className="cursor" d={`M${x(pointed[0])},${TOP}V${y(0)}`} />}
      </svg>
      {pointed && (
        <div className="tip" style={{ right: Math.min(width - x(pointed[0]) + 8, width - 220), top: TOP }}>
          <strong>{clockTime(pointed[0])}</strong>
          Used {percent(pointed[USED])}, fair share {percent(pointed[FAIR])}, asked for {percent(pointed[DEMAND])}
        </div>
      )}
    </div>
  );
}
