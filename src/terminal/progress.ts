// Shows a running job's progress: as a live status line on a terminal, and as an occasional line in a log.

import type { JobStatus, PhaseStatus } from "../model/job-status.ts";
import { formatBytes, formatCount, formatDuration, formatPlural } from "../util/text.ts";
import { escapeControls, type Terminal } from "./terminal.ts";

const REDRAW_INTERVAL_MS = 100;
/** When stderr is not a terminal, a line is printed this often, if anything has changed. */
const LOG_INTERVAL_MS = 2000;
/** The rate is measured over about this much recent time. */
const RATE_WINDOW_MS = 10_000;
const BAR_WIDTH = 12;

/** Estimates a phase's current speed from its recent progress. */
export class RateEstimator {
  readonly #samples: { atMs: number; fraction: number }[] = [];

  /** Returns the fraction of the phase that is done in a millisecond, or null until there has been progress. */
  observe(atMs: number, fraction: number): number | null {
    const samples = this.#samples;
    // Progress goes back when an attempt fails, and the earlier samples then mislead.
    if (fraction < (samples.at(-1)?.fraction ?? 0)) samples.length = 0;
    // Only changes are kept, so that tasks which take minutes still give a rate.
    if (fraction !== samples.at(-1)?.fraction) samples.push({ atMs, fraction });
    while (samples.length > 2 && samples[1]!.atMs < atMs - RATE_WINDOW_MS) samples.shift();
    const first = samples[0]!;
    return fraction > first.fraction ? (fraction - first.fraction) / (atMs - first.atMs) : null;
  }
}

/** Shows a job's progress until the returned function is called. */
export function showProgress(terminal: Terminal, mapLabel: string, currentStatus: () => JobStatus): () => void {
  const rates = { maps: new RateEstimator(), reduces: new RateEstimator() };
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
      ...describeRate(phase, rates[name].observe(atMs, phase.fraction)),
      ...describeExtras(status),
    ].join("  ");

    const state = `${name} ${Math.floor(100 * phase.fraction)} ${status.failedAttempts} ${status.taskStatus}`;
    if (terminal.isInteractive) {
      terminal.drawStatusLine(`${label} ${renderBar(phase.fraction, terminal)} ${figures}`);
    } else if (atMs - logged.atMs >= LOG_INTERVAL_MS && state !== logged.state) {
      logged = { atMs, state };
      terminal.print(`${label} ${figures}\n`);
    }
  }, REDRAW_INTERVAL_MS);

  return () => {
    clearInterval(timer);
    terminal.clearStatusLine();
  };
}

/**
 * Shows what a command's only task is waiting for, such as a download, until the returned function is called. The line
 * is cleared once the task runs, because the task's own output then needs the terminal.
 */
export function showStartupStatus(terminal: Terminal, currentStatus: () => JobStatus): () => void {
  const stop = () => {
    clearInterval(timer);
    terminal.clearStatusLine();
  };
  const timer = setInterval(() => {
    const { taskStatus, maps } = currentStatus();
    if (!terminal.isInteractive || maps.tasks > 1) stop();
    else if (taskStatus) terminal.drawStatusLine(escapeControls(taskStatus));
    else terminal.clearStatusLine();
  }, REDRAW_INTERVAL_MS);
  return stop;
}

function describeRate({ bytes, tasks, fraction }: PhaseStatus, fractionPerMs: number | null): string[] {
  if (fractionPerMs === null) return [];
  const fractionPerSecond = 1000 * fractionPerMs;
  const rate =
    bytes > 0
      ? formatBytes(fractionPerSecond * bytes)
      : `${Number((fractionPerSecond * tasks).toPrecision(2))} tasks`;
  return [`${rate}/s`, `${formatDuration(Math.max(1 - fraction, 0) / fractionPerMs)} left`];
}

function describeExtras({ scratchBytes, failedAttempts, taskStatus }: JobStatus): string[] {
  return [
    scratchBytes > 0 ? `scratch ${formatBytes(scratchBytes)}` : "",
    failedAttempts > 0 ? formatPlural(failedAttempts, "failed attempt") : "",
    escapeControls(taskStatus),
  ].filter(Boolean);
}

function renderBar(fraction: number, terminal: Terminal): string {
  const filled = Math.min(Math.round(fraction * BAR_WIDTH), BAR_WIDTH);
  return terminal.colorize("green", "█".repeat(filled)) + terminal.colorize("dim", "░".repeat(BAR_WIDTH - filled));
}
