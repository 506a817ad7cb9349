import type { JobStatus, PhaseStatus } from "../model/status.ts";
import { formatBytes, formatCount, formatDuration, plural } from "../util/text.ts";
import { oneLine, type Terminal } from "./terminal.ts";

const REDRAW_MS = 100;
/** Logs get a line this often, if anything has changed. */
const LOG_MS = 2000;
/** The rate is that of about this much recent time. */
const RATE_WINDOW_MS = 10_000;
const BAR_WIDTH = 12;

/** Measures how fast a phase is going now. */
export class Pace {
  readonly #samples: { atMs: number; fraction: number }[] = [];

  /** Returns the share of the phase done in a millisecond, or null while that cannot be told. */
  observe(atMs: number, fraction: number): number | null {
    const samples = this.#samples;
    // Only changes are kept, so tasks that take minutes still give a rate.
    if (fraction < (samples.at(-1)?.fraction ?? 0)) samples.length = 0;
    if (fraction !== samples.at(-1)?.fraction) samples.push({ atMs, fraction });
    while (samples.length > 2 && samples[1]!.atMs < atMs - RATE_WINDOW_MS) samples.shift();
    const first = samples[0]!;
    return fraction > first.fraction ? (fraction - first.fraction) / (atMs - first.atMs) : null;
  }
}

/** Shows a job's progress until the returned function is called. */
export function showProgress(terminal: Terminal, mapLabel: string, currentStatus: () => JobStatus): () => void {
  const paces = { maps: new Pace(), reduces: new Pace() };
  let logged = { atMs: performance.now(), state: "" };

  const timer = setInterval(() => {
    const status = currentStatus();
    if (status.state !== "RUNNING") return;
    const atMs = performance.now();
    const name = status.maps.finished < status.maps.tasks || status.reduces.tasks === 0 ? "maps" : "reduces";
    const phase = status[name];
    const label = name === "maps" ? mapLabel : "reduce";
    const figures = [
      `${Math.floor(100 * phase.fraction)}%`.padStart(4),
      `${formatCount(phase.finished)}/${formatCount(phase.tasks)}`,
      ...describePace(phase, paces[name].observe(atMs, phase.fraction)),
      ...describeExtras(status),
    ].join("  ");

    const state = `${name} ${Math.floor(100 * phase.fraction)} ${status.failedAttempts} ${status.taskStatus}`;
    if (terminal.isLive) {
      terminal.drawLiveLine(`${label} ${bar(phase.fraction, terminal)} ${figures}`);
    } else if (atMs - logged.atMs >= LOG_MS && state !== logged.state) {
      logged = { atMs, state };
      terminal.print(`${label} ${figures}\n`);
    }
  }, REDRAW_MS);

  return () => {
    clearInterval(timer);
    terminal.clearLiveLine();
  };
}

/** For a job whose own output has the terminal. Its status is shown only until a task has started to run. */
export function showWaiting(terminal: Terminal, currentStatus: () => JobStatus): () => void {
  const stop = () => {
    clearInterval(timer);
    terminal.clearLiveLine();
  };
  const timer = setInterval(() => {
    const { taskStatus, maps } = currentStatus();
    if (!terminal.isLive || maps.tasks > 1) stop();
    else if (taskStatus) terminal.drawLiveLine(oneLine(taskStatus));
    else terminal.clearLiveLine();
  }, REDRAW_MS);
  return stop;
}

function describePace({ bytes, tasks, fraction }: PhaseStatus, sharePerMs: number | null): string[] {
  if (sharePerMs === null) return [];
  const sharePerSecond = 1000 * sharePerMs;
  const rate =
    bytes > 0 ? formatBytes(sharePerSecond * bytes) : `${Number((sharePerSecond * tasks).toPrecision(2))} tasks`;
  return [`${rate}/s`, `${formatDuration(Math.max(1 - fraction, 0) / sharePerMs)} left`];
}

function describeExtras({ scratchBytes, failedAttempts, taskStatus }: JobStatus): string[] {
  return [
    scratchBytes > 0 ? `scratch ${formatBytes(scratchBytes)}` : "",
    failedAttempts > 0 ? plural(failedAttempts, "failed attempt") : "",
    oneLine(taskStatus),
  ].filter(Boolean);
}

function bar(fraction: number, terminal: Terminal): string {
  const filled = Math.min(Math.round(fraction * BAR_WIDTH), BAR_WIDTH);
  return terminal.paint("green", "█".repeat(filled)) + terminal.paint("dim", "░".repeat(BAR_WIDTH - filled));
}
