import type { ShareSample } from "../../protocol/monitoring.ts";
import type { QueueShares } from "../../protocol/schemas/monitoring.ts";

const SAMPLE_INTERVAL_MS = 2000;
/** Sampling takes at most this part of the tracker's time, however many jobs wait. */
const MAX_SAMPLING_TIME_FRACTION = 0.02;
const FINE_RETENTION_MS = 3_600_000;
const COARSE_INTERVAL_MS = 60_000;
export const SHARE_RETENTION_MS = 86_400_000;
/** The most samples in one answer. */
const MAX_POINTS = 240;

/** Each queue's shares over the last day. The history is in memory, so it starts afresh with each term. */
export class ShareHistory {
  readonly #measure: () => Map<string, QueueShares>;
  /** For each queue, `fine` has the samples of the last hour, and `coarse` has a mean for each minute before that. */
  readonly #queues = new Map<string, { coarse: ShareSample[]; fine: ShareSample[] }>();
  #timer: NodeJS.Timeout | undefined;

  constructor(measure: () => Map<string, QueueShares>) {
    this.#measure = measure;
  }

  start(): void {
    const startedAtMs = performance.now();
    this.record(Date.now());
    const pauseMs = Math.max(SAMPLE_INTERVAL_MS, (performance.now() - startedAtMs) / MAX_SAMPLING_TIME_FRACTION);
    this.#timer = setTimeout(() => this.start(), Math.min(pauseMs, COARSE_INTERVAL_MS)).unref();
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  record(nowMs: number): void {
    const shares = this.#measure();
    for (const name of this.#queues.keys()) if (!shares.has(name)) this.#queues.delete(name);
    for (const [name, { used, fair, demand }] of shares) {
      const { coarse, fine } = this.#queues.get(name) ?? { coarse: [], fine: [] };
      this.#queues.set(name, { coarse, fine });
      fine.push([nowMs, used, fair, demand]);
      while (nowMs - fine[0]![0] > FINE_RETENTION_MS + COARSE_INTERVAL_MS) {
        const [firstMs] = fine[0]!;
        const countInMinute = fine.findIndex(([atMs]) => atMs >= firstMs + COARSE_INTERVAL_MS);
        const oldestMinute = fine.splice(0, countInMinute);
        coarse.push(meanOf(oldestMinute));
      }
      while (coarse.length > 0 && nowMs - coarse[0]![0] > SHARE_RETENTION_MS) coarse.shift();
    }
  }

  /** Averages the samples over equal intervals, whose boundaries stay the same from one call to the next. */
  samplesOf(queue: string, spanMs: number, nowMs: number): ShareSample[] {
    const { coarse = [], fine = [] } = this.#queues.get(queue) ?? {};
    const buckets = new Map<number, ShareSample[]>();
    for (const sample of [...coarse, ...fine].filter(([atMs]) => atMs >= nowMs - spanMs)) {
      const bucket = Math.floor((sample[0] * MAX_POINTS) / spanMs);
      const samples = buckets.get(bucket) ?? [];
      samples.push(sample);
      buckets.set(bucket, samples);
    }
    return [...buckets.values()].map(meanOf);
  }
}

function meanOf(samples: ShareSample[]): ShareSample {
  const mean = (field: 1 | 2 | 3) =>
    Math.round((1000 * samples.reduce((sum, sample) => sum + sample[field], 0)) / samples.length) / 1000;
  return [samples[0]![0], mean(1), mean(2), mean(3)];
}
