// The compact rows in which the API reports a job's timeline and a queue's history. The replies that contain them are
// in schemas/monitoring.ts.

import type { PhaseTimes } from "../model/attempts/phases.ts";
import type { TaskKind } from "../model/ids.ts";
import type { AttemptState } from "./api.ts";

export const MAX_TIMELINE_PAGE = 5000;

/** One attempt. A row has no field names, because a job may have 100,000 attempts. Times are Unix milliseconds. */
export type TimelineRow = [
  /** The attempt's position among the job's launches, from 0. */
  number: number,
  task: TaskKind,
  index: number,
  /** The last part of the attempt's id. */
  serial: number,
  worker: string,
  state: AttemptState,
  isSpeculative: boolean,
  startedAtMs: number,
  finishedAtMs: number | null,
  ...PhaseTimes,
];

export interface TimelineQuery {
  /** The `number` of the first row to return. */
  from: number;
  /** Also returns the earlier attempts that have had a completion event with this number or a later one. */
  fromEvent?: number;
  limit: number;
}

/** A queue's shares of the cluster at one moment. */
export type ShareSample = [atMs: number, used: number, fair: number, demand: number];
