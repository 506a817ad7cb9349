import { renameSync, rmSync, statfsSync } from "node:fs";
import { dirname } from "node:path";
import { COUNTER } from "../model/counters.ts";
import type { RunCodec } from "../model/spec.ts";
import { blockSink, type RecordSink, type RecordSource } from "../records/streams.ts";
import type { Reporter } from "../runner/reporter.ts";
import { PAUSE, type Address, type Wasm } from "../records/wasm.ts";
import { BLOCK_BYTES, type RunFile } from "./run-file.ts";
import { RunWriter } from "./run-writer.ts";

const HEAVIEST_PARTITIONS = 16;

export interface Run extends RunFile {
  bytes: number;
  digest: number;
  segmentBytes: number[];
}

/** The few partitions of a run that have most in them. */
export function heaviestPartitions({ segmentBytes }: Run): [partition: number, bytes: number][] {
  const least = Float64Array.from(segmentBytes).sort().at(-HEAVIEST_PARTITIONS) ?? 0;
  const partitions = [...segmentBytes.keys()].filter((partition) => segmentBytes[partition]! >= least);
  return partitions
    .sort((a, b) => segmentBytes[b]! - segmentBytes[a]!)
    .slice(0, HEAVIEST_PARTITIONS)
    .map((partition) => [partition, segmentBytes[partition]!]);
}

/** Writes an attempt's run files, and keeps the books on them. */
export class RunFolder {
  codec: RunCodec | null = null;
  /** With less room than this on the disk, runs are compressed even with no codec. */
  compressesBelowBytes = 0;
  readonly #wasm: Wasm;
  readonly #pathPrefix: string;
  readonly #reporter: Reporter;
  readonly #blocks: RecordSink;
  readonly #sizes = new Map<string, number>();
  #writer: RunWriter | undefined;
  #serial = 0;

  constructor(wasm: Wasm, pathPrefix: string, reporter: Reporter) {
    this.#wasm = wasm;
    this.#pathPrefix = pathPrefix;
    this.#reporter = reporter;
    this.#blocks = blockSink(wasm, BLOCK_BYTES, (block) => {
      this.#writer!.writeBlock(block);
      reporter.touch();
    });
  }

  /** `recordsOf` gives each partition's records, in order. */
  async write(partitions: number, recordsOf: (partition: number) => RecordSource): Promise<Run> {
    const run = this.#begin(partitions);
    try {
      for (let partition = 0; partition < partitions; partition++) {
        await recordsOf(partition)(this.#blocks);
        this.#endSegment();
      }
      return this.#finish(run);
    } finally {
      this.#writer!.close();
    }
  }

  /** Writes a sort buffer that has been sorted. It never waits, so it can be done in the middle of a job's `emit`. */
  spill(buffer: Address, partitions: number): Run {
    const [run, { kernels }] = [this.#begin(partitions), this.#wasm];
    try {
      for (let partition = 0; partition < partitions; partition++) {
        kernels.selectPartition(buffer, partition);
        while (kernels.pourSorted(buffer, this.#blocks.address) === PAUSE.sinkFull) void this.#blocks.drain();
        this.#endSegment();
      }
      return this.#finish(run);
    } finally {
      this.#writer!.close();
    }
  }

  /** A name for a new file, which goes when the attempt ends. */
  reserve(): string {
    const path = `${this.#pathPrefix}.${this.#serial++}.run`;
    this.#sizes.set(path, 0);
    return path;
  }

  grow(path: string, bytes: number): void {
    this.#sizes.set(path, this.#sizes.get(path)! + bytes);
    this.#reporter.scratchBytes += bytes;
  }

  /** Does nothing to a map's output, since the file that holds it may hold others' too. */
  remove({ path, map }: RunFile): void {
    const bytes = this.#sizes.get(path);
    if (bytes === undefined || map !== undefined) return;
    rmSync(path, { force: true });
    this.#sizes.delete(path);
    this.#reporter.scratchBytes -= bytes;
  }

  /** Moves a run to where it outlasts the attempt. */
  keep({ path }: Run, destination: string): void {
    renameSync(path, destination);
    this.#sizes.delete(path);
  }

  removeAll(): void {
    for (const path of this.#sizes.keys()) this.remove({ path });
  }

  #begin(partitions: number): { path: string; recordsBefore: number } {
    const path = this.reserve();
    this.#writer = new RunWriter(path, partitions, this.codec ?? (this.#isShortOfRoom() ? "deflate" : null));
    return { path, recordsBefore: this.#wasm.kernels.sinkRecords(this.#blocks.address) };
  }

  #endSegment(): void {
    void this.#blocks.drain();
    this.#writer!.endSegment();
  }

  #finish({ path, recordsBefore }: { path: string; recordsBefore: number }): Run {
    const digest = this.#writer!.finish();
    const { bytes, segmentBytes } = this.#writer!;
    const records = this.#wasm.kernels.sinkRecords(this.#blocks.address) - recordsBefore;
    this.#reporter.counters.add(COUNTER.spilledRecords, records);
    this.grow(path, bytes);
    return { path, bytes, digest, segmentBytes };
  }

  #isShortOfRoom(): boolean {
    const disk = this.compressesBelowBytes > 0 ? statfsSync(dirname(this.#pathPrefix)) : null;
    const isShort = disk !== null && disk.bavail * disk.bsize < this.compressesBelowBytes;
    if (isShort) this.#reporter.counters.add(COUNTER.compressedSpills, 1);
    return isShort;
  }
}
