// Lays out the timeline: a band for each worker, with one lane for each attempt that the worker ran at the same time.

import type { TimelineAttempt } from "../../data/attempts.ts";

export const AXIS_HEIGHT = 26;
const MAX_HEIGHT = 520;
const MAX_LANE_HEIGHT = 22;
const BAND_GAP = 8;

export interface TimelineLane {
  top: number;
  /** The lane's attempts, in order of time. They do not overlap. */
  attempts: TimelineAttempt[];
}

export interface TimelineLayout {
  bands: { worker: string; top: number; height: number }[];
  lanes: TimelineLane[];
  laneHeight: number;
  height: number;
}

export type TimeSpan = [fromMs: number, toMs: number];

export function layOutTimeline(attempts: TimelineAttempt[], onlyWorker: string | undefined): TimelineLayout {
  const byWorker = new Map<string, TimelineAttempt[][]>();
  for (const attempt of attempts) {
    if (onlyWorker && attempt.worker !== onlyWorker) continue;
    const lanes = byWorker.get(attempt.worker) ?? [];
    if (lanes.length === 0) byWorker.set(attempt.worker, lanes);
    const free = lanes.find((lane) => (lane[lane.length - 1]!.endMs ?? Infinity) <= attempt.startMs);
    if (free) free.push(attempt);
    else lanes.push([attempt]);
  }
  const workers = [...byWorker].toSorted(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  // Lanes shrink so that all workers fit. Filtering to one worker enlarges its lanes.
  const gap = Math.min(BAND_GAP, MAX_HEIGHT / 4 / workers.length);
  const laneCount = workers.reduce((count, [, lanes]) => count + lanes.length, 0);
  const laneHeight = Math.min(MAX_LANE_HEIGHT, (MAX_HEIGHT - gap * workers.length) / laneCount);
  const layout: TimelineLayout = { bands: [], lanes: [], laneHeight, height: AXIS_HEIGHT };
  for (const [worker, lanes] of workers) {
    const height = lanes.length * laneHeight + gap;
    layout.bands.push({ worker, top: layout.height, height });
    for (const [index, own] of lanes.entries())
      layout.lanes.push({ top: layout.height + gap / 2 + index * laneHeight, attempts: own });
    layout.height += height;
  }
  return { ...layout, height: Math.ceil(layout.height) };
}

/** A binary search for the index of the first attempt in a lane that has not ended before `atMs`. */
export function findFirstIndexAt({ attempts }: TimelineLane, atMs: number): number {
  let low = 0;
  let high = attempts.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((attempts[middle]!.endMs ?? Infinity) < atMs) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Finds the attempt under the pointer. `toleranceMs` makes a very short attempt easier to hit. */
export function findAttemptAt(
  { lanes, laneHeight }: TimelineLayout,
  y: number,
  atMs: number,
  toleranceMs: number,
): TimelineAttempt | undefined {
  const lane = lanes.findLast(({ top }) => top <= y);
  if (!lane || y > lane.top + Math.max(laneHeight, 1)) return undefined;
  const position = findFirstIndexAt(lane, atMs);
  return [lane.attempts[position], lane.attempts[position - 1]].find(
    (attempt) =>
      attempt && attempt.startMs <= atMs + toleranceMs && (attempt.endMs ?? Infinity) >= atMs - toleranceMs,
  );
}

/** The attempt that an arrow key selects next. */
export function findAdjacentAttempt(
  { lanes }: TimelineLayout,
  attempt: TimelineAttempt | undefined,
  [across, down]: [number, number],
): TimelineAttempt | undefined {
  const row = attempt ? lanes.findIndex((lane) => lane.attempts.includes(attempt)) : -1;
  if (!attempt || row < 0) return lanes[0]?.attempts[0];
  const lane = lanes[row + down];
  if (!lane) return undefined;
  return down
    ? (lane.attempts[findFirstIndexAt(lane, attempt.startMs + 1)] ?? lane.attempts.at(-1))
    : lane.attempts[lane.attempts.indexOf(attempt) + across];
}
