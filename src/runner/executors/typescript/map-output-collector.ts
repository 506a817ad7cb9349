import { getHeapStatistics } from "node:v8";
import { EncodeBuffer } from "../../../values/serialization/encode-buffer.ts";
import { KeyEncoder } from "../../../values/serialization/sortable-keys.ts";
import { ValueEncoder } from "../../../values/serialization/value-encoder.ts";
import type { UntypedJobDefinition } from "../../../sdk/job.ts";
import type { EmitSink } from "../../../sdk/runtime/emit-guard.ts";
import { copyForShuffle } from "../../../values/deep-copy.ts";
import { COUNTER, type Counters } from "../../../model/counters.ts";
import { errorFromFailure, toFailure } from "../../../model/errors.ts";
import { MiB } from "../../../model/limits.ts";
import type { TypeScriptSpec } from "../../../model/spec.ts";
import type { PlanLayout } from "../../../model/attempts/task-work.ts";
import { Merger } from "../../../shuffle/merger.ts";
import type { SortedRun, RunFolder } from "../../../shuffle/run-folder.ts";
import { HASH_MODE, NULL_ADDRESS, STOP_REASON, type WasmAddress, type Wasm } from "../../../records/wasm.ts";
import { CombineTable } from "./combine-table.ts";
import { createPartitioner } from "./partitioner.ts";

/** How far the heap may grow while values that are not numbers wait to be combined. */
const MAX_COMBINE_HEAP_GROWTH_BYTES = 96 * MiB;

/**
 * Turns the pairs that a map emits into one sorted, partitioned run file, with an external merge sort:
 *
 *     emit → [combine table →] record buffer → sort buffer → spills → merge
 *
 * A spill happens inside `emit`, so memory is bounded however much one call of `map` emits.
 */
export class MapOutputCollector implements EmitSink {
  readonly copy = copyForShuffle;
  readonly #wasm: Wasm;
  readonly #runFolder: RunFolder;
  readonly #reduces: number;
  readonly #mergeFactor: number;
  /**
   * The record buffer, in the kernels' memory. It holds one encoded key and then its value, until the sort buffer
   * copies them.
   */
  readonly #recordAddress: WasmAddress;
  readonly #sortBuffer: WasmAddress;
  readonly #keyEncoder: KeyEncoder;
  readonly #valueEncoder: ValueEncoder;
  readonly #partitionOf: (keyBytes: number) => number;
  readonly #combineTable: CombineTable | null;
  readonly #runs: SortedRun[] = [];
  /**
   * The error of a failed spill. It is thrown through the job's code, which may catch it, so `close` throws it again.
   */
  #failure: Error | undefined;
  #emittedRecords = 0;
  /** The baseline from which the heap's growth is measured. */
  #minHeapBytes = Infinity;

  constructor(
    wasm: Wasm,
    spec: TypeScriptSpec,
    definition: UntypedJobDefinition,
    layout: PlanLayout,
    folder: RunFolder,
  ) {
    const { kernels } = wasm;
    this.#wasm = wasm;
    this.#runFolder = folder;
    this.#reduces = layout.reduces;
    this.#mergeFactor = spec.mergeFactor;
    this.#recordAddress = kernels.allocate(wasm.maxLineBytes);
    this.#sortBuffer = kernels.newSortBuffer(
      spec.sortBufferBytes,
      kernels.newPartitioner(layout.reduces, HASH_MODE.bytes, NULL_ADDRESS),
      NULL_ADDRESS,
    );
    const recordBuffer = new EncodeBuffer(wasm.view(this.#recordAddress, wasm.maxLineBytes));
    this.#keyEncoder = new KeyEncoder(recordBuffer);
    this.#valueEncoder = new ValueEncoder(recordBuffer);
    this.#partitionOf = createPartitioner(definition, layout, recordBuffer.bytes);
    this.#combineTable = definition.combine
      ? new CombineTable(definition.combine, recordBuffer, (keyBytes, value, lossyKey) =>
          this.#put(keyBytes, value, lossyKey),
        )
      : null;
  }

  write(key: unknown, value: unknown): void {
    if (this.#combineTable) this.#combineTable.add(key, value);
    else {
      const keyBytes = this.#keyEncoder.encode(key);
      this.#put(keyBytes, value, this.#keyEncoder.isLossy ? key : undefined);
    }
    this.#emittedRecords++;
  }

  /** Flushes the combine table if the objects in it have made the heap grow too far. Call this between records. */
  checkHeap(): void {
    if (!this.#combineTable?.hasObjects) return;
    const bytes = getHeapStatistics().used_heap_size;
    this.#minHeapBytes = Math.min(this.#minHeapBytes, bytes);
    if (bytes < this.#minHeapBytes + MAX_COMBINE_HEAP_GROWTH_BYTES) return;
    this.#combineTable.flush();
    // The flushed objects have not been collected yet, so the new baseline is set below the heap's present size.
    this.#minHeapBytes = bytes - MAX_COMBINE_HEAP_GROWTH_BYTES / 2;
  }

  /** Ends the input. This flushes the combine table, and so may call the job's `combine` and `partition`. */
  close(): void {
    if (this.#failure) throw this.#failure;
    this.#combineTable?.close();
  }

  /** Spills what is still buffered, and merges the spills into the map's output. Call `close` first. */
  async finish(counters: Counters): Promise<SortedRun> {
    const { kernels } = this.#wasm;
    if (kernels.bufferedRecords(this.#sortBuffer) > 0 || this.#runs.length === 0) this.#spill();
    counters.add(COUNTER.mapOutputRecords, this.#emittedRecords);
    counters.add(COUNTER.mapOutputBytes, kernels.payloadBytes(this.#sortBuffer));
    counters.add(COUNTER.combineInputRecords, this.#combineTable ? this.#emittedRecords : 0);
    counters.add(COUNTER.combineOutputRecords, this.#combineTable ? kernels.sinkRecords(this.#sortBuffer) : 0);
    if (this.#runs.length === 1) return this.#runs[0]!;
    const merger = new Merger(this.#wasm, this.#runFolder, { factor: this.#mergeFactor, wrapped: false });
    return merger.mergeRuns(this.#runs, this.#reduces);
  }

  /** Adds a record to the sort buffer. Its key is already encoded at the start of the record buffer. */
  #put(keyBytes: number, value: unknown, lossyKey: unknown): void {
    const { kernels } = this.#wasm;
    const valueBytes = this.#valueEncoder.encode(value, keyBytes, lossyKey) - keyBytes;
    kernels.setFixedPartition(this.#sortBuffer, this.#partitionOf(keyBytes));
    const keyAddress = this.#recordAddress;
    for (;;) {
      const stopReason = kernels.putRecord(
        this.#sortBuffer,
        keyAddress,
        keyBytes,
        keyAddress + keyBytes,
        valueBytes,
      );
      if (stopReason !== STOP_REASON.sinkFull) return;
      this.#spill();
    }
  }

  #spill(): void {
    const { kernels } = this.#wasm;
    const buffer = this.#sortBuffer;
    try {
      kernels.sortRecords(buffer);
      this.#runs.push(this.#runFolder.spill(buffer, this.#reduces));
      kernels.clearSortBuffer(buffer);
    } catch (error) {
      // As a HowdahError, the failure is not blamed on the job's code when it passes through.
      this.#failure = errorFromFailure(toFailure(error));
      throw this.#failure;
    }
  }
}
