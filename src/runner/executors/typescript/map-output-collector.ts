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

/** Takes the pairs that a map emits, and makes one sorted, partitioned run of them. It spills within `emit`, however much one call emits. */
export class MapOutputCollector implements EmitSink {
  readonly copy = copyForShuffle;
  readonly #wasm: Wasm;
  readonly #runFolder: RunFolder;
  readonly #reduces: number;
  readonly #mergeFactor: number;
  readonly #recordAddress: WasmAddress;
  readonly #sortBuffer: WasmAddress;
  readonly #keyEncoder: KeyEncoder;
  readonly #valueEncoder: ValueEncoder;
  readonly #partitionOf: (keyBytes: number) => number;
  readonly #combineTable: CombineTable | null;
  readonly #runs: SortedRun[] = [];
  /** It passes through the job's code, which must neither be blamed for it nor get away with catching it. */
  #failure: Error | undefined;
  #emittedRecords = 0;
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
    const space = new EncodeBuffer(wasm.view(this.#recordAddress, wasm.maxLineBytes));
    this.#keyEncoder = new KeyEncoder(space);
    this.#valueEncoder = new ValueEncoder(space);
    this.#partitionOf = createPartitioner(definition, layout, space.bytes);
    this.#combineTable = definition.combine
      ? new CombineTable(definition.combine, space, (keyBytes, value, lossyKey) =>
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

  /** Between records. */
  checkHeap(): void {
    if (!this.#combineTable?.hasObjects) return;
    const bytes = getHeapStatistics().used_heap_size;
    this.#minHeapBytes = Math.min(this.#minHeapBytes, bytes);
    if (bytes < this.#minHeapBytes + MAX_COMBINE_HEAP_GROWTH_BYTES) return;
    this.#combineTable.flush();
    this.#minHeapBytes = bytes - MAX_COMBINE_HEAP_GROWTH_BYTES / 2; // The garbage is not collected yet.
  }

  /** It may call the job's `partition`. */
  close(): void {
    if (this.#failure) throw this.#failure;
    this.#combineTable?.close();
  }

  async finish(counters: Counters): Promise<SortedRun> {
    const { kernels } = this.#wasm;
    if (kernels.bufferedRecords(this.#sortBuffer) > 0 || this.#runs.length === 0) this.#spill();
    counters.add(COUNTER.mapOutputRecords, this.#emittedRecords);
    counters.add(COUNTER.mapOutputBytes, kernels.payloadBytes(this.#sortBuffer));
    counters.add(COUNTER.combineInputRecords, this.#combineTable ? this.#emittedRecords : 0);
    counters.add(COUNTER.combineOutputRecords, this.#combineTable ? kernels.sinkRecords(this.#sortBuffer) : 0);
    if (this.#runs.length === 1) return this.#runs[0]!;
    return new Merger(this.#wasm, this.#runFolder, { factor: this.#mergeFactor, wrapped: false }).mergeRuns(
      this.#runs,
      this.#reduces,
    );
  }

  #put(keyBytes: number, value: unknown, lossyKey: unknown): void {
    const { kernels } = this.#wasm;
    const valueBytes = this.#valueEncoder.encode(value, keyBytes, lossyKey) - keyBytes;
    kernels.setFixedPartition(this.#sortBuffer, this.#partitionOf(keyBytes));
    while (
      kernels.putRecord(
        this.#sortBuffer,
        this.#recordAddress,
        keyBytes,
        this.#recordAddress + keyBytes,
        valueBytes,
      ) === STOP_REASON.sinkFull
    )
      this.#spill();
  }

  #spill(): void {
    const [{ kernels }, buffer] = [this.#wasm, this.#sortBuffer];
    try {
      kernels.sortRecords(buffer);
      this.#runs.push(this.#runFolder.spill(buffer, this.#reduces));
      kernels.clearSortBuffer(buffer);
    } catch (error) {
      throw (this.#failure = errorFromFailure(toFailure(error)));
    }
  }
}
