import { renameSync, rmSync, statfsSync } from "node:fs";
import { dirname } from "node:path";
import { COUNTER } from "../../model/counters.ts";
import type { RunCodec } from "../../model/spec.ts";
import { blockSink, type RecordSink, type RecordSource } from "../records.ts";
import type { Reporter } from "../reporter.ts";
import type { Wasm } from "../wasm.ts";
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
  return [...segmentBytes.entries()]
    .filter(([, bytes]) => bytes >= least)
    .toSorted(([, a], [, b]) => b - a)
    .slice(0, HEAVIEST_PARTITIONS);
}

export interface OpenRun {
  sink: RecordSink;
  endSegment(): void;
  finish(): Run;
  close(): void;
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
    const run = this.begin(partitions);
    try {
      for (let partition = 0; partition < partitions; partition++) {
        await recordsOf(partition)(run.sink);
        run.endSegment();
      }
      return run.finish();
    } finally {
      run.close();
    }
  }

  /** For a caller that cannot wait. Its sink never makes it. */
  begin(partitions: number): OpenRun {
    const [path, sink, { kernels }] = [this.reserve(), this.#blocks, this.#wasm];
    const recordsBefore = kernels.sinkRecords(sink.address);
    const writer = (this.#writer = new RunWriter(
      path,
      partitions,
      this.codec ?? (this.#isShortOfRoom() ? "deflate" : null),
    ));
    return {
      sink,
      endSegment() {
        void sink.drain();
        writer.endSegment();
      },
      finish: () => {
        const digest = writer.finish();
        this.#reporter.counters.add(COUNTER.spilledRecords, kernels.sinkRecords(sink.address) - recordsBefore);
        this.grow(path, writer.bytes);
        return { path, bytes: writer.bytes, digest, segmentBytes: writer.segmentBytes };
      },
      close: () => writer.close(),
    };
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

  #isShortOfRoom(): boolean {
    const disk = this.compressesBelowBytes > 0 ? statfsSync(dirname(this.#pathPrefix)) : null;
    const isShort = disk !== null && disk.bavail * disk.bsize < this.compressesBelowBytes;
    if (isShort) this.#reporter.counters.add(COUNTER.compressedSpills, 1);
    return isShort;
  }
}
