import { getHeapStatistics } from "node:v8";
import { lateEmit, type Emitter } from "../../functions/call-window.ts";
import { Encoder } from "../../functions/codec.ts";
import type { AnyDefinition } from "../../functions/job.ts";
import { COUNTER, type Counters } from "../../model/counters.ts";
import { fromFailure, toFailure } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import type { TypeScriptSpec } from "../../model/spec.ts";
import type { Layout } from "../../model/work.ts";
import { Merger } from "../shuffle/merger.ts";
import type { Run, RunFolder } from "../shuffle/run-folder.ts";
import { HASHING, NULL, PAUSE, type Address, type Wasm } from "../wasm.ts";
import { CombineTable } from "./combine-table.ts";
import { partitionerFor } from "./partitioner.ts";

/** How far the heap may grow while values that are not numbers wait to be combined. */
const HELD_OBJECT_BYTES = 96 * MiB;

/** Takes the pairs that a map emits, and makes one sorted, partitioned run of them. It spills within `emit`, however much one call emits. */
export class PairSorter {
  readonly emit: Emitter;
  readonly #wasm: Wasm;
  readonly #folder: RunFolder;
  readonly #reduces: number;
  readonly #mergeFactor: number;
  readonly #space: Address;
  readonly #buffer: Address;
  readonly #encoder: Encoder;
  readonly #partitionOf: (keyBytes: number) => number;
  readonly #table: CombineTable | null;
  readonly #runs: Run[] = [];
  /** It passes through the job's code, which must neither be blamed for it nor get away with catching it. */
  #failure: Error | undefined;
  #emitted = 0;
  #isClosed = false;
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
    const encoder = (this.#encoder = new Encoder(wasm.view(this.#space, wasm.maxLineBytes)));
    this.#partitionOf = partitionerFor(definition, layout, encoder.bytes);
    const table = (this.#table = definition.combine
      ? new CombineTable(definition.combine, encoder, (keyBytes, value) => this.#put(keyBytes, value))
      : null);
    this.emit = (key, value) => {
      if (this.#isClosed) throw lateEmit();
      this.#emitted++;
      if (table) table.add(key, value);
      else this.#put(encoder.key(key, 0), value);
    };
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
    this.#isClosed = true;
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

  #put(keyBytes: number, value: unknown): void {
    const { kernels } = this.#wasm;
    const valueBytes = this.#encoder.value(value, keyBytes) - keyBytes;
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
