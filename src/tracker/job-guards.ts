import { COUNTER, countIn, tooManyBadRecords, tooManyCounters, type Counters } from "../model/counters.ts";
import type { Failure } from "../model/errors.ts";
import { hasData, type JobSpec } from "../model/spec.ts";
import { formatBytes } from "../util/text.ts";
import type { WorkResult } from "../model/work.ts";
import type { Attempt, Standing } from "../scheduler/protocol.ts";
import type { PartitionForecast } from "./partition-forecast.ts";
import type { PhaseTally } from "./phase-tally.ts";

const MAX_LOSSES = 10;

/** Sees the trouble that a running job is heading for, where no one of its tasks can. */
export class JobGuards {
  readonly #spec: JobSpec;
  readonly #counters: Counters;
  readonly #maps: PhaseTally;
  readonly #forecast: PartitionForecast;
  readonly #losses = new Map<number, number>();
  #warnedOfScratch = false;

  constructor(spec: JobSpec, counters: Counters, maps: PhaseTally, forecast: PartitionForecast) {
    this.#spec = spec;
    this.#counters = counters;
    this.#maps = maps;
    this.#forecast = forecast;
  }

  reduceInputExcess(reduces: number): Failure | null {
    const spec = this.#spec;
    if (!hasData(spec) || spec.tactics.maxReduceInputBytes === null || reduces === 0) return null;
    return this.#forecast.excessOver(spec.tactics.maxReduceInputBytes, reduces, this.#maps.wonShare);
  }

  /** Workers that never last as long as the job would otherwise have it start again for ever. */
  endlessLossOf({ index }: Attempt): Failure | null {
    if ((this.#losses.get(index) ?? 0) < MAX_LOSSES) return null;
    return {
      code: "WORKER_LOST",
      message: `The output of map ${index} was lost with its worker ${MAX_LOSSES} times before the reduces were done with it.`,
      remedy: "Workers must last as long as the job. In a pool, raise timeLimit or maxWorkers.",
    };
  }

  countLoss({ kind, index }: Attempt, standing: Standing): void {
    if (kind === "map" && standing === "obsolete") this.#losses.set(index, (this.#losses.get(index) ?? 0) + 1);
  }

  /** Too many counters, or too many bad records, between all of its tasks. */
  excessWith({ counters = [] }: WorkResult): Failure | null {
    const spec = this.#spec;
    if (!hasData(spec)) return null;
    if (this.#counters.userCountersWith(counters) > spec.maxUserCounters)
      return tooManyCounters(spec.maxUserCounters).failure;
    const bad = countIn(counters, COUNTER.badRecords);
    const isOver = spec.kind === "typescript" && bad + this.#counters.get(COUNTER.badRecords) > spec.maxBadRecords;
    return isOver ? tooManyBadRecords(spec.maxBadRecords).failure : null;
  }

  /** Forecasts from what the maps have written so far. Records still in memory make it err low, never high. */
  scratchWarning(freeBytes: number): string | null {
    const { fraction, bytes } = this.#maps.status();
    if (this.#warnedOfScratch || fraction === 0 || bytes === 0) return null;
    const used = this.#forecast.totalBytes + this.#maps.scratchBytes;
    if (used / fraction <= used + freeBytes) return null;
    this.#warnedOfScratch = true;
    return (
      `This job will not fit on the scratch disk: it is on course to need ${formatBytes(used / fraction)} there, ` +
      `and has room for ${formatBytes(used + freeBytes)}. Choose a larger disk with --scratch DIR.`
    );
  }
}
