import { howdahError, type Failure } from "../model/errors.ts";
import { formatBytes, formatCount } from "../util/text.ts";
import type { TaskResult } from "../model/attempts/task-work.ts";

/** The fraction of the input that must have been mapped before sizes are extrapolated. */
const MIN_INPUT_SHARE = 0.1;

/** Estimates each reduce's input from the finished maps. A map reports only its heaviest partitions. */
export class PartitionForecast {
  totalBytes = 0;
  readonly #bytes = new Map<number, number>();
  /** The cached number of the heaviest partition. Null when it must be found again. */
  #heaviest: number | null = 0;

  /** Adds a map's output (1), or subtracts an output that was lost (-1). */
  add({ mapOutput }: TaskResult, sign: 1 | -1): void {
    this.totalBytes += sign * (mapOutput?.bytes ?? 0);
    if (sign === -1) this.#heaviest = null;
    for (const [partition, bytes] of mapOutput?.heaviest ?? []) {
      this.#bytes.set(partition, this.#bytesOf(partition) + sign * bytes);
      if (this.#heaviest !== null && this.#bytesOf(partition) > this.#bytesOf(this.#heaviest))
        this.#heaviest = partition;
    }
  }

  heaviest(): { partition: number; bytes: number } {
    this.#heaviest ??= [...this.#bytes.keys()].reduce((a, b) => (this.#bytesOf(b) > this.#bytesOf(a) ? b : a), 0);
    return { partition: this.#heaviest, bytes: this.#bytesOf(this.#heaviest) };
  }

  /**
   * Fails if a reduce is expected to get too much input. `doneShare` is the fraction of the input that has been
   * mapped.
   */
  checkLimit(limitBytes: number, reduces: number, doneShare: number): Failure | null {
    const { partition, bytes } = this.heaviest();
    // With many reduces and no skew, the maps' reports undercount. The heaviest reduce gets at least the mean.
    const soFar =
      reduces > this.#bytes.size || bytes * reduces < this.totalBytes / 2
        ? Math.max(bytes, this.totalBytes / reduces)
        : bytes;
    const expected = doneShare >= MIN_INPUT_SHARE ? soFar / doneShare : soFar;
    if (expected <= limitBytes) return null;
    const message = `Reduce ${partition} is on course to get ${formatBytes(expected)}, and the limit is ${formatCount(limitBytes)} bytes. It has ${Math.round((100 * soFar) / this.totalBytes)}% of the maps' output so far.`;
    return howdahError(
      "REDUCE_INPUT_LIMIT",
      message,
      "If one key is hot, add a combiner or split that key up. Otherwise use more reduces.",
    ).failure;
  }

  #bytesOf(partition: number): number {
    return this.#bytes.get(partition) ?? 0;
  }
}
