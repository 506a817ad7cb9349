import { renameSync, rmSync, statfsSync } from "node:fs";
import { dirname } from "node:path";
import { COUNTER } from "../model/counters.ts";
import type { RunCodec } from "../model/spec.ts";
import { blockSink, type RecordSink, type RecordSource } from "../records/sources-and-sinks.ts";
import type { ShuffleReporter } from "./reporter.ts";
import { STOP_REASON, type WasmAddress, type Wasm } from "../records/wasm.ts";
import { BLOCK_BYTES, type RunFile } from "./run-file.ts";
import { RunWriter } from "./run-writer.ts";

const MAX_REPORTED_PARTITIONS = 16;

export interface SortedRun extends RunFile {
  bytes: number;
  digest: number;
  segmentBytes: number[];
}

/** The few partitions of a run that have most in them. */
export function largestPartitions({ segmentBytes }: SortedRun): [partition: number, bytes: number][] {
  const least = Float64Array.from(segmentBytes).sort().at(-MAX_REPORTED_PARTITIONS) ?? 0;
  const partitions = [...segmentBytes.keys()].filter((partition) => segmentBytes[partition]! >= least);
  return partitions
    .sort((a, b) => segmentBytes[b]! - segmentBytes[a]!)
    .slice(0, MAX_REPORTED_PARTITIONS)
    .map((partition) => [partition, segmentBytes[partition]!]);
}

/** Writes an attempt's run files, and keeps the books on them. */
export class RunFolder {
  codec: RunCodec | null = null;
  /** With less room than this on the disk, runs are compressed even with no codec. */
  compressBelowFreeBytes = 0;
  readonly #wasm: Wasm;
  readonly #pathPrefix: string;
  readonly #reporter: ShuffleReporter;
  readonly #blockSink: RecordSink;
  readonly #fileSizes = new Map<string, number>();
  #writer: RunWriter | undefined;
  #nextFileNumber = 0;

  constructor(wasm: Wasm, pathPrefix: string, reporter: ShuffleReporter) {
    this.#wasm = wasm;
    this.#pathPrefix = pathPrefix;
    this.#reporter = reporter;
    this.#blockSink = blockSink(wasm, BLOCK_BYTES, (block) => {
      this.#writer!.writeBlock(block);
      reporter.reportProgress();
    });
  }

  /** `recordsOf` gives each partition's records, in order. */
  async write(partitions: number, recordsOf: (partition: number) => RecordSource): Promise<SortedRun> {
    const run = this.#begin(partitions);
    try {
      for (let partition = 0; partition < partitions; partition++) {
        await recordsOf(partition)(this.#blockSink);
        this.#endSegment();
      }
      return this.#finish(run);
    } finally {
      this.#writer!.close();
    }
  }

  /** Writes a sort buffer that has been sorted. It never waits, so it can be done in the middle of a job's `emit`. */
  spill(buffer: WasmAddress, partitions: number): SortedRun {
    const [run, { kernels }] = [this.#begin(partitions), this.#wasm];
    try {
      for (let partition = 0; partition < partitions; partition++) {
        kernels.selectPartition(buffer, partition);
        while (kernels.writeSorted(buffer, this.#blockSink.address) === STOP_REASON.sinkFull)
          void this.#blockSink.drain();
        this.#endSegment();
      }
      return this.#finish(run);
    } finally {
      this.#writer!.close();
    }
  }

  /** A name for a new file, which goes when the attempt ends. */
  reservePath(): string {
    const path = `${this.#pathPrefix}.${this.#nextFileNumber++}.run`;
    this.#fileSizes.set(path, 0);
    return path;
  }

  addFileBytes(path: string, bytes: number): void {
    this.#fileSizes.set(path, this.#fileSizes.get(path)! + bytes);
    this.#reporter.scratchBytes += bytes;
  }

  /** Does nothing to a map's output, since the file that holds it may hold others' too. */
  remove({ path, map }: RunFile): void {
    const bytes = this.#fileSizes.get(path);
    if (bytes === undefined || map !== undefined) return;
    rmSync(path, { force: true });
    this.#fileSizes.delete(path);
    this.#reporter.scratchBytes -= bytes;
  }

  /** Moves a run to where it outlasts the attempt. */
  moveOut({ path }: SortedRun, destination: string): void {
    renameSync(path, destination);
    this.#fileSizes.delete(path);
  }

  removeAll(): void {
    for (const path of this.#fileSizes.keys()) this.remove({ path });
  }

  #begin(partitions: number): { path: string; recordsBefore: number } {
    const path = this.reservePath();
    this.#writer = new RunWriter(path, partitions, this.codec ?? (this.#isLowOnDisk() ? "deflate" : null));
    return { path, recordsBefore: this.#wasm.kernels.sinkRecords(this.#blockSink.address) };
  }

  #endSegment(): void {
    void this.#blockSink.drain();
    this.#writer!.endSegment();
  }

  #finish({ path, recordsBefore }: { path: string; recordsBefore: number }): SortedRun {
    const digest = this.#writer!.finish();
    const { bytes, segmentBytes } = this.#writer!;
    const records = this.#wasm.kernels.sinkRecords(this.#blockSink.address) - recordsBefore;
    this.#reporter.counters.add(COUNTER.spilledRecords, records);
    this.addFileBytes(path, bytes);
    return { path, bytes, digest, segmentBytes };
  }

  #isLowOnDisk(): boolean {
    const disk = this.compressBelowFreeBytes > 0 ? statfsSync(dirname(this.#pathPrefix)) : null;
    const isShort = disk !== null && disk.bavail * disk.bsize < this.compressBelowFreeBytes;
    if (isShort) this.#reporter.counters.add(COUNTER.compressedSpills, 1);
    return isShort;
  }
}
