import { COUNTER, countIn } from "../../model/counters.ts";
import type { Partitions } from "../../protocol/insight.ts";
import type { HotKey, WorkResult } from "../../model/work.ts";
import type { JobRecord } from "../../tracker/job-record.ts";

const MAX_HOT_KEYS = 10;

/** A job's partitions, from the attempts that won. A map tells of its heaviest, and a reduce of its own exactly. */
export class PartitionTally {
  readonly #fromMaps: number[];
  readonly #fromReduces = new Map<number, { bytes: number; records: number }>();
  readonly #hotKeys = new Map<string, HotKey>();

  constructor(reduces: number) {
    this.#fromMaps = Array.from({ length: reduces }, () => 0);
  }

  add(kind: string, index: number, { mapOutput, hotKeys = [], counters = [] }: WorkResult): void {
    if (kind === "reduce") {
      this.#fromReduces.set(index, {
        bytes: countIn(counters, COUNTER.shuffleBytes),
        records: countIn(counters, COUNTER.reduceInputRecords),
      });
    }
    for (const [partition, bytes] of mapOutput?.heaviest ?? [])
      if (this.#has(partition)) this.#fromMaps[partition]! += bytes;
    for (const hot of hotKeys.filter(({ partition }) => this.#has(partition))) {
      const name = `${hot.partition} ${hot.key}`;
      const { records = 0, bytes = 0 } = this.#hotKeys.get(name) ?? {};
      this.#hotKeys.set(name, { ...hot, records: records + hot.records, bytes: bytes + hot.bytes });
    }
  }

  result(): Partitions {
    const bytes = this.#fromMaps.map((soFar, index) => this.#fromReduces.get(index)?.bytes ?? soFar);
    // A key that was hot in one small map may be nothing to the whole job.
    const matters = (hot: HotKey) => hot.bytes >= bytes[hot.partition]! / 20;
    return {
      bytes,
      records: bytes.map((_, index) => this.#fromReduces.get(index)?.records ?? null),
      hotKeys: [...this.#hotKeys.values()]
        .filter(matters)
        .toSorted((a, b) => b.bytes - a.bytes)
        .slice(0, MAX_HOT_KEYS),
    };
  }

  #has(partition: number): boolean {
    return partition < this.#fromMaps.length;
  }
}

export function partitionsOf(record: JobRecord): Partitions {
  const tally = new PartitionTally(record.reduces);
  for (const { kind, index, outcome } of record.reduces > 0 ? record.wins() : [])
    if (outcome?.kind === "succeeded") tally.add(kind, index, outcome.result);
  return tally.result();
}
