import { getHeapStatistics } from "node:v8";
import { ByteSpace } from "../../../values/serialization/byte-space.ts";
import { KeyEncoder } from "../../../values/serialization/keys.ts";
import { ValueEncoder } from "../../../values/serialization/value-encoder.ts";
import type { AnyDefinition } from "../../../sdk/job.ts";
import type { Sink } from "../../../sdk/task-calls.ts";
import { copyForShuffle } from "../../../values/copy.ts";
import { COUNTER, type Counters } from "../../../model/counters.ts";
import { fromFailure, toFailure } from "../../../model/errors.ts";
import { MiB } from "../../../model/limits.ts";
import type { TypeScriptSpec } from "../../../model/spec.ts";
import type { Layout } from "../../../model/work.ts";
import { Merger } from "../../../shuffle/merger.ts";
import type { Run, RunFolder } from "../../../shuffle/run-folder.ts";
import { HASHING, NULL, PAUSE, type Address, type Wasm } from "../../../records/wasm.ts";
import { CombineTable } from "./combine-table.ts";
import { partitionerFor } from "./partitioner.ts";

/** How far the heap may grow while values that are not numbers wait to be combined. */
const HELD_OBJECT_BYTES = 96 * MiB;

/** Takes the pairs that a map emits, and makes one sorted, partitioned run of them. It spills within `emit`, however much one call emits. */
export class PairSorter implements Sink {
  readonly copy = copyForShuffle;
  readonly #wasm: Wasm;
  readonly #folder: RunFolder;
  readonly #reduces: number;
  readonly #mergeFactor: number;
  readonly #space: Address;
  readonly #buffer: Address;
  readonly #keys: KeyEncoder;
  readonly #values: ValueEncoder;
  readonly #partitionOf: (keyBytes: number) => number;
  readonly #table: CombineTable | null;
  readonly #runs: Run[] = [];
  /** It passes through the job's code, which must neither be blamed for it nor get away with catching it. */
  #failure: Error | undefined;
  #emitted = 0;
  #leastHeapBytes = Infinity;

  constructor(wasm: Wasm, spec: TypeScriptSpec, definition: AnyDefinition, layout: Layout, folder: RunFolder) {
    const { kernels } = wasm;
    this.#wasm = wasm;
    this.#folder = folder;
    this.#reduces = layout.reduces;
    this.#mergeFactor = spec.mergeFactor;
    this.#space = kernels.allocate(wasm.maxLineBytes);
    this.#buffer = kernels.newSortBuffer(
      spec.sortBufferBytes,
      kernels.newPartitioner(layout.reduces, HASHING.bytes, NULL),
      NULL,
    );
    const space = new ByteSpace(wasm.view(this.#space, wasm.maxLineBytes));
    this.#keys = new KeyEncoder(space);
    this.#values = new ValueEncoder(space);
    this.#partitionOf = partitionerFor(definition, layout, space.bytes);
    this.#table = definition.combine
      ? new CombineTable(definition.combine, space, (keyBytes, value, lossyKey) =>
          this.#put(keyBytes, value, lossyKey),
        )
      : null;
  }

  write(key: unknown, value: unknown): void {
    if (this.#table) this.#table.add(key, value);
    else {
      const keyBytes = this.#keys.encode(key);
      this.#put(keyBytes, value, this.#keys.isLossy ? key : undefined);
    }
    this.#emitted++;
  }

  /** Between records. */
  checkHeap(): void {
    if (!this.#table?.hasObjects) return;
    const bytes = getHeapStatistics().used_heap_size;
    this.#leastHeapBytes = Math.min(this.#leastHeapBytes, bytes);
    if (bytes < this.#leastHeapBytes + HELD_OBJECT_BYTES) return;
    this.#table.flush();
    this.#leastHeapBytes = bytes - HELD_OBJECT_BYTES / 2; // The garbage is not collected yet.
  }

  /** It may call the job's `partition`. */
  close(): void {
    if (this.#failure) throw this.#failure;
    this.#table?.close();
  }

  async finish(counters: Counters): Promise<Run> {
    const { kernels } = this.#wasm;
    if (kernels.bufferedRecords(this.#buffer) > 0 || this.#runs.length === 0) this.#spill();
    counters.add(COUNTER.mapOutputRecords, this.#emitted);
    counters.add(COUNTER.mapOutputBytes, kernels.payloadBytes(this.#buffer));
    counters.add(COUNTER.combineInputRecords, this.#table ? this.#emitted : 0);
    counters.add(COUNTER.combineOutputRecords, this.#table ? kernels.sinkRecords(this.#buffer) : 0);
    if (this.#runs.length === 1) return this.#runs[0]!;
    return new Merger(this.#wasm, this.#folder, { factor: this.#mergeFactor, wrapped: false }).mergeRuns(
      this.#runs,
      this.#reduces,
    );
  }

  #put(keyBytes: number, value: unknown, lossyKey: unknown): void {
    const { kernels } = this.#wasm;
    const valueBytes = this.#values.encode(value, keyBytes, lossyKey) - keyBytes;
    kernels.fixPartition(this.#buffer, this.#partitionOf(keyBytes));
    while (
      kernels.putRecord(this.#buffer, this.#space, keyBytes, this.#space + keyBytes, valueBytes) === PAUSE.sinkFull
    )
      this.#spill();
  }

  #spill(): void {
    const [{ kernels }, buffer] = [this.#wasm, this.#buffer];
    try {
      kernels.sortRecords(buffer);
      this.#runs.push(this.#folder.spill(buffer, this.#reduces));
      kernels.clearSortBuffer(buffer);
    } catch (error) {
      throw (this.#failure = fromFailure(toFailure(error)));
    }
  }
}
