// Draws the timeline on a canvas. To stay fast for any number of attempts, it draws at most one attempt for each pixel
// of a lane. Failed, speculative and selected attempts always get their marks.

import { isMapOrReduce } from "../../../src/model/ids.ts";
import { attemptDurationMs, attemptPhaseDurations, type TimelineAttempt } from "../../data/attempts.ts";
import { DAY_MS, formatElapsedMs, HOUR_MS, MINUTE_MS } from "../../data/format.ts";
import { AXIS_HEIGHT, findFirstIndexAt, type TimelineLayout, type TimeSpan } from "./timeline-layout.ts";

const TICKS_MS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 30_000]
  .concat([1, 2, 5, 10, 30].map((count) => count * MINUTE_MS))
  .concat([1, 2, 6, 12].map((count) => count * HOUR_MS))
  .concat([1, 7, 30].map((count) => count * DAY_MS));
const TICK_PIXELS = 90;
const MIN_LABEL_HEIGHT = 13;
const COLOURS = [
  "download",
  "wait",
  "shuffle",
  "map",
  "reduce",
  "step",
  "failed",
  "killed",
  "text",
  "muted",
  "line",
  "sunken",
  "surface",
] as const;

type Palette = Record<(typeof COLOURS)[number], string>;

export interface TimelineScene {
  layout: TimelineLayout;
  width: number;
  span: TimeSpan;
  /** When the job was submitted, and when its first attempt was launched. */
  queued: TimeSpan;
  nowMs: number;
  selected: TimelineAttempt | undefined;
}

/** The width of the column of workers' names. */
export const gutterWidthOf = (width: number): number => (width < 600 ? 64 : 110);

export function workColourOf({ task, state }: TimelineAttempt) {
  if (state === "FAILED") return "failed";
  if (state === "KILLED" || state === "OBSOLETE") return "killed";
  return isMapOrReduce(task) ? task : "step";
}

/** The colour of an attempt's longest phase, for an attempt that is too narrow to show them all. */
function mainColourOf(attempt: TimelineAttempt, nowMs: number): keyof Palette {
  const { downloadMs, waitMs, shuffleMs } = attempt;
  const most = Math.max(downloadMs, waitMs, shuffleMs);
  if (most === 0 || attemptDurationMs(attempt, nowMs) - downloadMs - waitMs - shuffleMs >= most)
    return workColourOf(attempt);
  if (most === downloadMs) return "download";
  return most === waitMs ? "wait" : "shuffle";
}

export function paintTimeline(canvas: HTMLCanvasElement, scene: TimelineScene): void {
  const { layout, width, span } = scene;
  canvas.width = width * devicePixelRatio;
  canvas.height = layout.height * devicePixelRatio;
  const context = canvas.getContext("2d")!;
  const style = getComputedStyle(canvas);
  const palette = Object.fromEntries(COLOURS.map((name) => [name, style.getPropertyValue(`--${name}`)])) as Palette;
  const gutter = gutterWidthOf(width);
  const x = (atMs: number) => gutter + ((width - gutter) * (atMs - span[0])) / (span[1] - span[0]);
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `12px ${style.fontFamily}`;
  context.textBaseline = "middle";
  paintBands(context, scene, palette);
  context.beginPath();
  context.rect(gutter, 0, width - gutter, layout.height);
  context.clip();
  paintAxis(context, scene, palette, x);
  paintAttempts(context, scene, palette, x);
}

function paintBands(context: CanvasRenderingContext2D, { layout, width }: TimelineScene, palette: Palette): void {
  const labelWidth = gutterWidthOf(width) - 8;
  let labelledAt = -Infinity;
  for (const { worker, top, height } of layout.bands) {
    if (top + height / 2 - labelledAt < MIN_LABEL_HEIGHT) continue;
    labelledAt = top + height / 2;
    context.fillStyle = palette.line;
    context.fillRect(0, Math.round(top), width, 1);
    // A long name is cut at its start, because workers' names tend to differ at their ends.
    let cut = 0;
    while (context.measureText((cut ? "…" : "") + worker.slice(cut)).width > labelWidth && cut < worker.length)
      cut++;
    context.fillStyle = palette.text;
    context.fillText((cut ? "…" : "") + worker.slice(cut), 0, Math.min(labelledAt, layout.height - 6));
  }
}

function paintAxis(
  context: CanvasRenderingContext2D,
  { layout, width, span, queued }: TimelineScene,
  palette: Palette,
  x: (atMs: number) => number,
): void {
  const [originMs, startedMs] = queued;
  const left = Math.max(x(originMs), gutterWidthOf(width));
  const right = x(startedMs);
  context.fillStyle = palette.sunken;
  if (right > left) context.fillRect(left, AXIS_HEIGHT + 1, right - left, layout.height);

  const stepMs = TICKS_MS.find((ms) => x(ms) - x(0) >= TICK_PIXELS) ?? span[1] - span[0];
  for (let ms = Math.ceil((span[0] - originMs) / stepMs) * stepMs; originMs + ms <= span[1]; ms += stepMs) {
    const at = Math.round(x(originMs + ms));
    const label = tickLabel(ms, stepMs);
    context.fillStyle = palette.line;
    context.fillRect(at, 4, 1, layout.height);
    context.fillStyle = palette.muted;
    if (at + 5 + context.measureText(label).width < width) context.fillText(label, at + 5, 12);
  }
  const waitingLabel = `Waiting to start, ${formatElapsedMs(startedMs - originMs)}`;
  context.fillStyle = palette.muted;
  if (Math.min(right, width) - left > context.measureText(waitingLabel).width + 16)
    context.fillText(waitingLabel, left + 8, AXIS_HEIGHT + 15);
}

/** The time since the job was submitted, as finely as the ticks need. */
function tickLabel(ms: number, stepMs: number): string {
  const hours = Math.floor(ms / HOUR_MS);
  const minutes = Math.floor((ms % HOUR_MS) / MINUTE_MS);
  const seconds = (ms % MINUTE_MS) / 1000;
  const parts = [
    hours > 0 && `${hours} h`,
    minutes > 0 && `${minutes} min`,
    stepMs < MINUTE_MS && seconds > 0 && `${seconds} s`,
  ];
  return parts.filter(Boolean).join(" ") || "0";
}

function paintAttempts(
  context: CanvasRenderingContext2D,
  { layout, span, nowMs, selected }: TimelineScene,
  palette: Palette,
  x: (atMs: number) => number,
): void {
  const { laneHeight } = layout;
  const height = laneHeight > 6 ? laneHeight - 3 : Math.max(laneHeight * 0.85, 0.5);
  // An attempt that is fewer pixels wide than this is drawn in one colour, without a gap.
  const minDetailedWidth = laneHeight < 4 ? 12 : 3;
  const inset = (laneHeight - height) / 2;
  const marked: [attempt: TimelineAttempt, left: number, right: number, top: number][] = [];
  // Adjacent pieces of one colour are merged into one rectangle, because calls to the canvas are the main cost.
  let pendingRect = { colour: "map" as keyof Palette, left: 0, right: 0, top: 0 };
  const flush = () => {
    context.fillStyle = palette[pendingRect.colour];
    context.fillRect(pendingRect.left, pendingRect.top, pendingRect.right - pendingRect.left, height);
  };
  const fill = (colour: keyof Palette, left: number, right: number, top: number) => {
    if (colour === pendingRect.colour && top === pendingRect.top && left <= pendingRect.right) {
      pendingRect.right = right;
      return;
    }
    flush();
    pendingRect = { colour, left, right, top };
  };

  for (const lane of layout.lanes) {
    const top = lane.top + inset;
    let paintedTo = -Infinity;
    for (let position = findFirstIndexAt(lane, span[0]); position < lane.attempts.length; position++) {
      const attempt = lane.attempts[position]!;
      if (attempt.startMs > span[1]) break;
      const left = x(attempt.startMs);
      const right = x(attempt.endMs ?? nowMs);
      if (attempt.state === "FAILED" || attempt.isSpeculative || attempt === selected)
        marked.push([attempt, left, right, top]);
      if (right <= paintedTo) continue;
      if (right - left < minDetailedWidth) {
        paintedTo = Math.floor(right) + 1;
        fill(mainColourOf(attempt, nowMs), Math.floor(left), paintedTo, top);
        continue;
      }
      // A gap of one pixel separates an attempt from the next.
      const end = Math.round(right) - 1;
      let atMs = attempt.startMs;
      for (const [phase, ms] of attemptPhaseDurations(attempt, nowMs)) {
        const from = Math.round(x(atMs));
        atMs += ms;
        const to = Math.min(Math.round(x(atMs)), end);
        if (to > from) fill(phase === "work" ? workColourOf(attempt) : phase, from, to, top);
      }
      paintedTo = right;
    }
  }
  flush();

  // Marks differ in shape, so that they can be told apart without colour.
  const size = Math.min(height / 2 - 2, 4);
  for (const [attempt, left, right, top] of marked) {
    const middle = top + height / 2;
    const hasRoom = size >= 2 && right - left >= 2 * size + 6;
    if (attempt.state === "FAILED") {
      context.fillStyle = palette.failed;
      const from = right - (hasRoom ? 2 * size + 6 : 3);
      context.fillRect(from, top, right - from - 1, Math.max(height, 2));
      if (hasRoom) paintCross(context, right - size - 4, middle, size - 1, palette.surface);
    }
    if (attempt.isSpeculative)
      paintDiamond(context, left + (hasRoom ? size + 3 : 0), middle, Math.max(size, 2) + 1, palette);
    if (attempt !== selected) continue;
    context.strokeStyle = palette.text;
    context.lineWidth = 2;
    context.strokeRect(left - 1, top - 1, Math.max(right - left, 2) + 1, height + 2);
  }
}

function paintCross(context: CanvasRenderingContext2D, x: number, y: number, size: number, colour: string): void {
  context.strokeStyle = colour;
  context.lineWidth = 1.5;
  context.stroke(
    new Path2D(`M${x - size},${y - size}l${2 * size},${2 * size}m0,${-2 * size}l${-2 * size},${2 * size}`),
  );
}

function paintDiamond(
  context: CanvasRenderingContext2D,
  x: number,
  y: number,
  size: number,
  { text, surface }: Palette,
): void {
  const shape = new Path2D(`M${x},${y - size}l${size},${size}l${-size},${size}l${-size},${-size}z`);
  context.fillStyle = text;
  context.strokeStyle = surface;
  context.lineWidth = 1;
  context.fill(shape);
  context.stroke(shape);
}
