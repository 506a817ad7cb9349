import type { JobSummary } from "../../src/protocol/api.ts";
import { isFinal } from "../../src/model/status.ts";
import { formatDuration } from "../../src/util/text.ts";

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

export const KIND_NAMES = {
  mapreduce: "Streaming",
  typescript: "TypeScript",
  command: "Command",
  pipeline: "Pipeline",
} as const;

export const duration = (ms: number): string =>
  ms < 1000 ? `${Math.max(Math.round(ms), 0)} ms` : formatDuration(ms);

/** In one unit, for estimates and ages. */
export function roughly(ms: number): string {
  if (ms < 1.5 * MINUTE_MS) return `${Math.max(Math.round(ms / 1000), 1)} s`;
  if (ms < 1.5 * HOUR_MS) return `${Math.round(ms / MINUTE_MS)} min`;
  return ms < 2 * DAY_MS ? `${Math.round(ms / HOUR_MS)} h` : `${Math.round(ms / DAY_MS)} days`;
}

/** Only what is whole is 100%, and only nothing is 0%. */
export function percent(part: number): string {
  if (part > 0 && part < 0.005) return "<1%";
  return `${part < 0.9995 ? Math.min(Math.round(100 * part), 99) : Math.round(100 * part)}%`;
}

export const fullTime = (ms: number): string =>
  new Date(ms).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const clockTime = (ms: number, withSeconds = true): string =>
  new Date(ms).toLocaleTimeString(undefined, { timeStyle: withSeconds ? "medium" : "short", hour12: false });

/** `VERY_HIGH` as `Very high`. */
export const inWords = (constant: string): string =>
  constant.charAt(0).toUpperCase() + constant.slice(1).toLowerCase().replaceAll("_", " ");

/** As in `#42`. */
export const numberOf = (job: string): string => `#${Number(job.split("_")[2])}`;

/** To people, a job runs once one of its tasks does. A pipeline's steps are its tasks. */
export const stateOf = ({ state, startedAt, kind }: JobSummary): string =>
  isFinal(state) ? state : startedAt === null && kind !== "pipeline" ? "WAITING" : "RUNNING";

/** The usual part of a job's time that its maps take. */
const MAP_PART = 2 / 3;
const LEAST_TO_ESTIMATE = { fraction: 0.02, ms: 2000 };

export function fractionOf({ state, maps, reduces }: JobSummary): number {
  if (state === "SUCCEEDED") return 1;
  if (maps.tasks === 0) return 0;
  return reduces.tasks === 0 ? maps.fraction : MAP_PART * maps.fraction + (1 - MAP_PART) * reduces.fraction;
}

/** Since its first task, or while it has none, since it was submitted. */
export function elapsedOf({ submittedAt, startedAt, finishedAt }: JobSummary, nowMs: number): number {
  return Math.max((finishedAt ? Date.parse(finishedAt) : nowMs) - Date.parse(startedAt ?? submittedAt), 0);
}

/** If it goes on at its pace so far. Null while that says too little. */
export function timeLeft(job: JobSummary, nowMs: number): string | null {
  const [fraction, elapsedMs] = [fractionOf(job), elapsedOf(job, nowMs)];
  const isKnown =
    stateOf(job) === "RUNNING" &&
    fraction >= LEAST_TO_ESTIMATE.fraction &&
    fraction < 1 &&
    elapsedMs >= LEAST_TO_ESTIMATE.ms;
  return isKnown ? `about ${roughly((elapsedMs * (1 - fraction)) / fraction)} left` : null;
}

export const sum = <T>(items: readonly T[], valueOf: (item: T) => number): number =>
  items.reduce((total, item) => total + valueOf(item), 0);

export const median = (values: number[]): number => Float64Array.from(values).sort()[(values.length - 1) >> 1] ?? 0;
