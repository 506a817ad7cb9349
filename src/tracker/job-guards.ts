import {
  COUNTER,
  getCounterValue,
  tooManyBadRecordsError,
  tooManyCountersError,
  type Counters,
} from "../model/counters.ts";
import type { Failure } from "../model/errors.ts";
import type { JobSpec } from "../model/spec.ts";
import { isDataJob } from "../model/job-kinds.ts";
import { formatBytes } from "../util/text.ts";
import type { TaskResult } from "../model/attempts/task-work.ts";
import type { ScheduledAttempt, ScheduledAttemptState } from "../scheduler/protocol.ts";
import type { PartitionForecast } from "./partition-forecast.ts";
import type { PhaseProgressTotals } from "./phase-progress.ts";

const MAX_MAP_OUTPUT_LOSSES = 10;

/** Checks the limits that apply to a running job as a whole, which no single task can see. */
export class JobGuards {
  readonly #spec: JobSpec;
  readonly #counters: Counters;
  readonly #maps: PhaseProgressTotals;
  readonly #forecast: PartitionForecast;
  readonly #mapOutputLosses = new Map<number, number>();
  #hasWarnedOfScratch = false;

  constructor(spec: JobSpec, counters: Counters, maps: PhaseProgressTotals, forecast: PartitionForecast) {
    this.#spec = spec;
    this.#counters = counters;
    this.#maps = maps;
    this.#forecast = forecast;
  }

  checkReduceInputLimit(reduces: number): Failure | null {
    const spec = this.#spec;
    if (!isDataJob(spec) || spec.tactics.maxReduceInputBytes === null || reduces === 0) return null;
    return this.#forecast.checkLimit(spec.tactics.maxReduceInputBytes, reduces, this.#maps.wonShare);
  }

  /** Without this limit, a job that outlasts each of its workers would rerun its maps for ever. */
  checkMapOutputLosses({ index }: ScheduledAttempt): Failure | null {
    if ((this.#mapOutputLosses.get(index) ?? 0) < MAX_MAP_OUTPUT_LOSSES) return null;
    return {
      code: "WORKER_LOST",
      message: `The output of map ${index} was lost with its worker ${MAX_MAP_OUTPUT_LOSSES} times before the reduces were done with it.`,
      remedy: "Workers must last as long as the job. In a pool, raise timeLimit or maxWorkers.",
    };
  }

  recordMapOutputLoss({ kind, index }: ScheduledAttempt, state: ScheduledAttemptState): void {
    if (kind === "map" && state === "obsolete")
      this.#mapOutputLosses.set(index, (this.#mapOutputLosses.get(index) ?? 0) + 1);
  }

  /** Checks whether one more task's result would give the job too many counters or too many bad records. */
  checkCounterLimits({ counters = [] }: TaskResult): Failure | null {
    const spec = this.#spec;
    if (!isDataJob(spec)) return null;
    if (this.#counters.countUserCountersWith(counters) > spec.maxUserCounters)
      return tooManyCountersError(spec.maxUserCounters).failure;
    const bad = getCounterValue(counters, COUNTER.badRecords);
    const isOver = spec.kind === "typescript" && bad + this.#counters.get(COUNTER.badRecords) > spec.maxBadRecords;
    return isOver ? tooManyBadRecordsError(spec.maxBadRecords).failure : null;
  }

  /** Returns a warning if the map output will not fit. The forecast misses records still in memory, so it errs low. */
  checkScratchSpace(freeBytes: number): string | null {
    const { fraction, bytes } = this.#maps.status();
    if (this.#hasWarnedOfScratch || fraction === 0 || bytes === 0) return null;
    const used = this.#forecast.totalBytes + this.#maps.scratchBytes;
    if (used / fraction <= used + freeBytes) return null;
    this.#hasWarnedOfScratch = true;
    return (
      `This job will not fit on the scratch disk: it is on course to need ${formatBytes(used / fraction)} there, ` +
      `and has room for ${formatBytes(used + freeBytes)}. Choose a larger disk with --scratch DIR.`
    );
  }
}
