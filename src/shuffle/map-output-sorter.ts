import { COUNTER, type Counters } from "../model/counters.ts";
import { runAndDrain, type RecordSink, type RecordSource, type Stage } from "../records/sources-and-sinks.ts";
import type { WasmAddress, Wasm } from "../records/wasm.ts";
import { Merger } from "./merger.ts";
import { hasSortKeys, newPartitioner, newSortKeyEncoder, type ShuffleSpec } from "./ordering.ts";
import type { SortedRun, RunFolder } from "./run-folder.ts";

type SpillHandler = (buffer: SortBuffer) => Promise<void> | void;

/**
 * A sort buffer in the kernels (src/kernels/sort-buffer.ts), which is sorted and passed to `spill` whenever it is full.
 */
class SortBuffer implements RecordSink {
  readonly address: WasmAddress;
  readonly #wasm: Wasm;
  readonly #spill: SpillHandler;

  constructor(wasm: Wasm, address: WasmAddress, spill: SpillHandler) {
    this.address = address;
    this.#wasm = wasm;
    this.#spill = spill;
  }

  /** How many records the buffer has ever accepted. */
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

  /** Returns a source of one partition's sorted records, which is valid only during a spill. */
  sorted(partition: number): RecordSource {
    const { kernels } = this.#wasm;
    return async (sink) => {
      kernels.selectPartition(this.address, partition);
      await runAndDrain(() => kernels.writeSorted(this.address, sink.address), sink);
    };
  }
}

/**
 * Turns a streaming map's records into one sorted, partitioned run file, with an external merge sort:
 *
 *     mapper → sort buffer → [combiner → second sort buffer →] spills → merge
 */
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
    const writeSpill: SpillHandler = (buffer) => {
      this.#runs.push(folder.spill(buffer.address, spec.reduces));
    };
    let onMapBufferFull = writeSpill;
    if (combiner) {
      const combinerBuffer = new SortBuffer(wasm, allocate(spec.sortBufferBytes / 4), writeSpill);
      this.#combinerBuffer = combinerBuffer;
      onMapBufferFull = (buffer) => this.#combine(combiner, buffer, combinerBuffer);
    }
    this.#mapBuffer = new SortBuffer(wasm, allocate(spec.sortBufferBytes), onMapBufferFull);
  }

  get sink(): RecordSink {
    return this.#mapBuffer;
  }

  /** Spills what is still buffered, and merges the spills into the map's output. */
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
