import { COUNTER, getCounterValue } from "../../model/counters.ts";
import type { PartitionStats } from "../../protocol/schemas/monitoring.ts";
import type { HotKey, TaskResult } from "../../model/attempts/task-work.ts";
import type { JobRecord } from "../job-record.ts";

const MAX_HOT_KEYS = 10;

/**
 * Sums a job's partition sizes from its winning attempts. Maps give an estimate, and a reduce's exact size replaces
 * it.
 */
export class PartitionTally {
  readonly #fromMaps: number[];
  readonly #fromReduces = new Map<number, { bytes: number; records: number }>();
  readonly #hotKeys = new Map<string, HotKey>();

  constructor(reduces: number) {
    this.#fromMaps = Array.from({ length: reduces }, () => 0);
  }

  add(kind: string, index: number, { mapOutput, hotKeys = [], counters = [] }: TaskResult): void {
    if (kind === "reduce") {
      this.#fromReduces.set(index, {
        bytes: getCounterValue(counters, COUNTER.shuffleBytes),
        records: getCounterValue(counters, COUNTER.reduceInputRecords),
      });
    }
    for (const [partition, bytes] of mapOutput?.heaviest ?? [])
      if (this.#isValidPartition(partition)) this.#fromMaps[partition]! += bytes;
    for (const hot of hotKeys.filter(({ partition }) => this.#isValidPartition(partition))) {
      const name = `${hot.partition} ${hot.key}`;
      const { records = 0, bytes = 0 } = this.#hotKeys.get(name) ?? {};
      this.#hotKeys.set(name, { ...hot, records: records + hot.records, bytes: bytes + hot.bytes });
    }
  }

  result(): PartitionStats {
    const bytes = this.#fromMaps.map((soFar, index) => this.#fromReduces.get(index)?.bytes ?? soFar);
    // A key that was hot in one small map may be insignificant in the whole job.
    const isSignificant = (hot: HotKey) => hot.bytes >= bytes[hot.partition]! / 20;
    return {
      bytes,
      records: bytes.map((_, index) => this.#fromReduces.get(index)?.records ?? null),
      hotKeys: [...this.#hotKeys.values()]
        .filter(isSignificant)
        .toSorted((a, b) => b.bytes - a.bytes)
        .slice(0, MAX_HOT_KEYS),
    };
  }

  #isValidPartition(partition: number): boolean {
    return partition < this.#fromMaps.length;
  }
}

export function computePartitionStats(record: JobRecord): PartitionStats {
  const tally = new PartitionTally(record.reduces);
  if (record.reduces === 0) return tally.result();
  for (const { kind, index, outcome } of record.winningAttempts())
    if (outcome?.kind === "succeeded") tally.add(kind, index, outcome.result);
  return tally.result();
}
