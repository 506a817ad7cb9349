import { statfsSync } from "node:fs";
import { dirname } from "node:path";
import { COUNTER } from "../model/counters.ts";
import type { RunCodec } from "../model/spec.ts";
import { blockSink, type RecordSink, type RecordSource } from "../records/sources-and-sinks.ts";
import type { ShuffleReporter } from "./reporter.ts";
import { STOP_REASON, type WasmAddress, type Wasm } from "../records/wasm.ts";
import { assertDefined } from "../util/assert.ts";
import { BLOCK_BYTES, type RunFile } from "./run-file.ts";
import { RunWriter } from "./run-writer.ts";

import { ScratchFiles } from "./scratch-files.ts";

const MAX_REPORTED_PARTITIONS = 16;

/** A run file that has been written completely. */
export interface SortedRun extends RunFile {
  bytes: number;
  /** Equal for run files with equal records. */
  digest: number;
  /** The stored size of each partition. */
  segmentBytes: number[];
}

interface OpenRun {
  path: string;
  writer: RunWriter;
  /** The block sink's count of records when the file was opened. */
  recordsBefore: number;
}

/** Returns the few largest partitions of a run, the largest first. */
export function largestPartitions({
  segmentBytes,
}: Pick<SortedRun, "segmentBytes">): [partition: number, bytes: number][] {
  // A typed array sorts quickly, so it finds the threshold, and only the partitions above that need a comparator.
  const minBytes = Float64Array.from(segmentBytes).sort().at(-MAX_REPORTED_PARTITIONS) ?? 0;
  const partitions = [...segmentBytes.keys()].filter((partition) => segmentBytes[partition]! >= minBytes);
  return partitions
    .sort((a, b) => segmentBytes[b]! - segmentBytes[a]!)
    .slice(0, MAX_REPORTED_PARTITIONS)
    .map((partition) => [partition, segmentBytes[partition]!]);
}

/** Writes an attempt's run files from the kernels' records, one file at a time. */
export class RunFolder extends ScratchFiles {
  codec: RunCodec | null = null;
  /** When the disk has less free space than this, run files are deflated even if `codec` is null. */
  compressBelowFreeBytes = 0;
  readonly #wasm: Wasm;

  readonly #blockSink: RecordSink;

  /** The writer to which `#blockSink` passes its blocks. */
  #writer: RunWriter | undefined;

  constructor(wasm: Wasm, pathPrefix: string, reporter: ShuffleReporter) {
    super(pathPrefix, reporter);
    this.#wasm = wasm;
    this.#blockSink = blockSink(wasm, BLOCK_BYTES, (block) => {
      assertDefined(this.#writer, "blocks come only while a run file is open").writeBlock(block);
      reporter.reportProgress();
    });
  }

  /** Writes a run file. `recordsOf` returns the source of a partition's sorted records. */
  async write(partitions: number, recordsOf: (partition: number) => RecordSource): Promise<SortedRun> {
    const run = this.#open(partitions);
    try {
      for (let partition = 0; partition < partitions; partition++) {
        await recordsOf(partition)(this.#blockSink);
        this.#endSegment(run);
      }
      return this.#finish(run);
    } finally {
      run.writer.close();
    }
  }

  /** Writes a sorted sort buffer as a run file. This is synchronous, so it can happen inside a job's call of `emit`. */
  spill(buffer: WasmAddress, partitions: number): SortedRun {
    const { kernels } = this.#wasm;
    const run = this.#open(partitions);
    try {
      for (let partition = 0; partition < partitions; partition++) {
        kernels.selectPartition(buffer, partition);
        while (kernels.writeSorted(buffer, this.#blockSink.address) === STOP_REASON.sinkFull) this.#writeBlock();
        this.#endSegment(run);
      }
      return this.#finish(run);
    } finally {
      run.writer.close();
    }
  }

  #open(partitions: number): OpenRun {
    const path = this.reservePath();
    const writer = new RunWriter(path, partitions, this.#chooseCodec());
    this.#writer = writer;
    return { path, writer, recordsBefore: this.#wasm.kernels.sinkRecords(this.#blockSink.address) };
  }

  #writeBlock(): void {
    // This sink's consumer is synchronous, so there is no promise to wait for.
    void this.#blockSink.drain();
  }

  #endSegment({ writer }: OpenRun): void {
    this.#writeBlock();
    writer.endSegment();
  }

  #finish({ path, writer, recordsBefore }: OpenRun): SortedRun {
    const digest = writer.finish();
    const { bytes, segmentBytes } = writer;
    const records = this.#wasm.kernels.sinkRecords(this.#blockSink.address) - recordsBefore;
    this.reporter.counters.add(COUNTER.spilledRecords, records);
    this.addFileBytes(path, bytes);
    return { path, bytes, digest, segmentBytes };
  }

  #chooseCodec(): RunCodec | null {
    if (this.codec || !this.#isLowOnDisk()) return this.codec;
    this.reporter.counters.add(COUNTER.compressedSpills, 1);
    return "deflate";
  }

  #isLowOnDisk(): boolean {
    if (this.compressBelowFreeBytes === 0) return false;
    const { bavail, bsize } = statfsSync(dirname(this.pathPrefix));
    return bavail * bsize < this.compressBelowFreeBytes;
  }
}
