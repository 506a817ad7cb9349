import { isFinalState, type JobSummary } from "../../src/model/job-status.ts";
import { traitsOf } from "../../src/model/job-kinds.ts";
import { formatDuration } from "../../src/util/text.ts";

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

export const formatElapsedMs = (ms: number): string =>
  ms < 1000 ? `${Math.max(Math.round(ms), 0)} ms` : formatDuration(ms);

/** Formats a duration in a single unit, for estimates and ages. */
export function formatRoughDuration(ms: number): string {
  if (ms < 1.5 * MINUTE_MS) return `${Math.max(Math.round(ms / 1000), 1)} s`;
  if (ms < 1.5 * HOUR_MS) return `${Math.round(ms / MINUTE_MS)} min`;
  return ms < 2 * DAY_MS ? `${Math.round(ms / HOUR_MS)} h` : `${Math.round(ms / DAY_MS)} days`;
}

/** Formats a whole percentage. Less than 99.95% is never shown as 100%, and some progress never as 0%. */
export function formatPercent(fraction: number): string {
  if (fraction > 0 && fraction < 0.005) return "<1%";
  return `${fraction < 0.9995 ? Math.min(Math.round(100 * fraction), 99) : Math.round(100 * fraction)}%`;
}

export const formatDateTime = (ms: number): string =>
  new Date(ms).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const formatTimeOfDay = (ms: number, withSeconds = true): string =>
  new Date(ms).toLocaleTimeString(undefined, { timeStyle: withSeconds ? "medium" : "short", hour12: false });

/** Turns `VERY_HIGH` into `Very high`. */
export const toSentenceCase = (constant: string): string =>
  constant.charAt(0).toUpperCase() + constant.slice(1).toLowerCase().replaceAll("_", " ");

/** The last part of a job's id, as in `#42`. */
export const formatJobNumber = (job: string): string => `#${Number(job.split("_")[2])}`;

/** A job is shown as waiting until one of its tasks starts. A pipeline has no tasks, so it is shown as running. */
export function displayStateOf({ state, startedAt, kind }: JobSummary): string {
  if (isFinalState(state)) return state;
  return startedAt === null && traitsOf({ kind }).hasOwnTasks ? "WAITING" : "RUNNING";
}

/** The fraction of a typical job's time that its maps take. */
const MAP_PROGRESS_WEIGHT = 2 / 3;
const MIN_PROGRESS_FOR_ESTIMATE = { fraction: 0.02, ms: 2000 };

export function jobProgressOf({ state, maps, reduces }: JobSummary): number {
  if (state === "SUCCEEDED") return 1;
  if (maps.tasks === 0) return 0;
  return reduces.tasks === 0
    ? maps.fraction
    : MAP_PROGRESS_WEIGHT * maps.fraction + (1 - MAP_PROGRESS_WEIGHT) * reduces.fraction;
}

/** The time since the job's first task started, or since its submission if none has. */
export function jobElapsedMs({ submittedAt, startedAt, finishedAt }: JobSummary, nowMs: number): number {
  return Math.max((finishedAt ? Date.parse(finishedAt) : nowMs) - Date.parse(startedAt ?? submittedAt), 0);
}

/** Estimates the time left from the job's pace so far. Returns null while it is too early to tell. */
export function formatTimeLeft(job: JobSummary, nowMs: number): string | null {
  const fraction = jobProgressOf(job);
  const elapsedMs = jobElapsedMs(job, nowMs);
  const isKnown =
    displayStateOf(job) === "RUNNING" &&
    fraction >= MIN_PROGRESS_FOR_ESTIMATE.fraction &&
    fraction < 1 &&
    elapsedMs >= MIN_PROGRESS_FOR_ESTIMATE.ms;
  return isKnown ? `about ${formatRoughDuration((elapsedMs * (1 - fraction)) / fraction)} left` : null;
}

export const sum = <T>(items: readonly T[], valueOf: (item: T) => number): number =>
  items.reduce((total, item) => total + valueOf(item), 0);

export const median = (values: number[]): number => Float64Array.from(values).sort()[(values.length - 1) >> 1] ?? 0;
