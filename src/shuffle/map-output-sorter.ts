import { COUNTER, type Counters } from "../model/counters.ts";
import { runAndDrain, type RecordSink, type RecordSource, type Stage } from "../records/sources-and-sinks.ts";
import type { WasmAddress, Wasm } from "../records/wasm.ts";
import { Merger } from "./merger.ts";
import { hasSortKeys, newPartitioner, newSortKeyEncoder, type ShuffleSpec } from "./ordering.ts";
import type { SortedRun, RunFolder } from "./run-folder.ts";

type SpillHandler = (buffer: SortBuffer) => Promise<void> | void;

/** A bounded buffer of records, which is sorted and handed to `spill` whenever it fills. */
class SortBuffer implements RecordSink {
  readonly address: WasmAddress;
  readonly #wasm: Wasm;
  readonly #spill: SpillHandler;

  constructor(wasm: Wasm, address: WasmAddress, spill: SpillHandler) {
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
      await runAndDrain(() => kernels.writeSorted(this.address, sink.address), sink);
    };
  }
}

/** Takes a map's records, and makes one sorted, partitioned run file of them. */
export class MapOutputSorter {
  readonly #wasm: Wasm;
  readonly #spec: ShuffleSpec;
  readonly #runFolder: RunFolder;
  readonly #runs: SortedRun[] = [];
  readonly #mapBuffer: SortBuffer;
  /** A combiner's output is sorted again, because a program may print it in any order. */
  readonly #combinerBuffer: SortBuffer | null = null;

  constructor(wasm: Wasm, spec: ShuffleSpec, folder: RunFolder, combiner: Stage | null) {
    this.#wasm = wasm;
    this.#spec = spec;
    this.#runFolder = folder;
    const partitioner = newPartitioner(wasm, spec);
    const sortKeys = newSortKeyEncoder(wasm, spec);
    const allocate = (bytes: number) => wasm.kernels.newSortBuffer(bytes, partitioner, sortKeys);
    let spill: SpillHandler = (buffer) => void this.#runs.push(folder.spill(buffer.address, spec.reduces));
    if (combiner) {
      const combined = (this.#combinerBuffer = new SortBuffer(wasm, allocate(spec.sortBufferBytes / 4), spill));
      spill = (buffer) => this.#combine(combiner, buffer, combined);
    }
    this.#mapBuffer = new SortBuffer(wasm, allocate(spec.sortBufferBytes), spill);
  }

  get sink(): RecordSink {
    return this.#mapBuffer;
  }

  async finish(counters: Counters): Promise<SortedRun> {
    await this.#mapBuffer.drain();
    await this.#combinerBuffer?.drain();
    counters.add(COUNTER.mapOutputRecords, this.#mapBuffer.records);
    counters.add(COUNTER.mapOutputBytes, this.#wasm.kernels.payloadBytes(this.#mapBuffer.address));
    counters.add(COUNTER.combineInputRecords, this.#combinerBuffer ? this.#mapBuffer.records : 0);
    counters.add(COUNTER.combineOutputRecords, this.#combinerBuffer?.records ?? 0);
    if (this.#runs.length === 1) return this.#runs[0]!;
    const options = { factor: this.#spec.mergeFactor, wrapped: hasSortKeys(this.#spec) };
    return new Merger(this.#wasm, this.#runFolder, options).mergeRuns(this.#runs, this.#spec.reduces);
  }

  /** As in Hadoop, a combiner sees one partition at a time, and what it writes stays in that partition. */
  async #combine(combiner: Stage, from: SortBuffer, to: SortBuffer): Promise<void> {
    const { kernels } = this.#wasm;
    for (let partition = 0; partition < this.#spec.reduces; partition++) {
      if (kernels.selectPartition(from.address, partition) === 0) continue;
      kernels.setFixedPartition(to.address, partition);
      await combiner(from.sorted(partition), to);
    }
  }
}
