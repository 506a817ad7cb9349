import { COUNTER, type Counters } from "../model/counters.ts";
import { pump, type RecordSink, type RecordSource, type Stage } from "../records/streams.ts";
import type { Address, Wasm } from "../records/wasm.ts";
import { Merger } from "./merger.ts";
import { hasSortKeys, newPartitioner, newSortKeys, type ShuffleSpec } from "./ordering.ts";
import type { Run, RunFolder } from "./run-folder.ts";

type Spill = (buffer: SortBuffer) => Promise<void> | void;

/** A bounded buffer of records, which is sorted and handed to `spill` whenever it fills. */
class SortBuffer implements RecordSink {
  readonly address: Address;
  readonly #wasm: Wasm;
  readonly #spill: Spill;

  constructor(wasm: Wasm, address: Address, spill: Spill) {
    this.address = address;
    this.#wasm = wasm;
    this.#spill = spill;
  }

  /** All that it ever took. */
  get records(): number {
    return this.#wasm.kernels.sinkRecords(this.address);
  }

  async drain(): Promise<void> {
    const { kernels } = this.#wasm;
    if (kernels.bufferedRecords(this.address) === 0) return;
    kernels.sortRecords(this.address);
    await this.#spill(this);
    kernels.clearSortBuffer(this.address);
  }

  /** During a spill: one partition's records. */
  sorted(partition: number): RecordSource {
    const { kernels } = this.#wasm;
    return async (sink) => {
      kernels.selectPartition(this.address, partition);
      await pump(() => kernels.pourSorted(this.address, sink.address), sink);
    };
  }
}

/** Takes a map's records, and makes one sorted, partitioned run file of them. */
export class Sorter {
  readonly #wasm: Wasm;
  readonly #spec: ShuffleSpec;
  readonly #folder: RunFolder;
  readonly #runs: Run[] = [];
  readonly #collected: SortBuffer;
  /** A combiner's output is sorted again, because a program may print it in any order. */
  readonly #combined: SortBuffer | null = null;

  constructor(wasm: Wasm, spec: ShuffleSpec, folder: RunFolder, combiner: Stage | null) {
    this.#wasm = wasm;
    this.#spec = spec;
    this.#folder = folder;
    const partitioner = newPartitioner(wasm, spec);
    const sortKeys = newSortKeys(wasm, spec);
    const allocate = (bytes: number) => wasm.kernels.newSortBuffer(bytes, partitioner, sortKeys);
    let spill: Spill = (buffer) => void this.#runs.push(folder.spill(buffer.address, spec.reduces));
    if (combiner) {
      const combined = (this.#combined = new SortBuffer(wasm, allocate(spec.sortBufferBytes / 4), spill));
      spill = (buffer) => this.#combine(combiner, buffer, combined);
    }
    this.#collected = new SortBuffer(wasm, allocate(spec.sortBufferBytes), spill);
  }

  get sink(): RecordSink {
    return this.#collected;
  }

  async finish(counters: Counters): Promise<Run> {
    await this.#collected.drain();
    await this.#combined?.drain();
    counters.add(COUNTER.mapOutputRecords, this.#collected.records);
    counters.add(COUNTER.mapOutputBytes, this.#wasm.kernels.payloadBytes(this.#collected.address));
    counters.add(COUNTER.combineInputRecords, this.#combined ? this.#collected.records : 0);
    counters.add(COUNTER.combineOutputRecords, this.#combined?.records ?? 0);
    if (this.#runs.length === 1) return this.#runs[0]!;
    const options = { factor: this.#spec.mergeFactor, wrapped: hasSortKeys(this.#spec) };
    return new Merger(this.#wasm, this.#folder, options).mergeRuns(this.#runs, this.#spec.reduces);
  }

  /** As in Hadoop, a combiner sees one partition at a time, and what it writes stays in that partition. */
  async #combine(combiner: Stage, from: SortBuffer, to: SortBuffer): Promise<void> {
    const { kernels } = this.#wasm;
    for (let partition = 0; partition < this.#spec.reduces; partition++) {
      if (kernels.selectPartition(from.address, partition) === 0) continue;
      kernels.fixPartition(to.address, partition);
      await combiner(from.sorted(partition), to);
    }
  }
}
