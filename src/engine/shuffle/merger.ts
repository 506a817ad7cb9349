import { MiB } from "../../model/limits.ts";
import type { RecordSink } from "../records.ts";
import { PAUSE, type Wasm } from "../wasm.ts";
import { MergeInputs } from "./merge-inputs.ts";
import { findSegment, type RunFile, type Segment } from "./run-file.ts";
import type { Run, RunFolder } from "./run-folder.ts";

/** What the buffers of one merge may take. It binds only when records are megabytes long. */
const MERGE_MEMORY_BYTES = 64 * MiB;

export interface MergeOptions {
  /** The most segments to read at a time, beside those that are held in memory. */
  factor: number;
  /** Whether the records carry sort keys. */
  wrapped: boolean;
}

export interface MergeTotals {
  records: number;
  /** Runs of equal keys. */
  groups: number;
}

/** What it takes to read a run in a merge. */
interface Cost {
  bufferBytes: number;
  files: number;
}

/** Merges sorted segments. Equal keys keep the order of their segments, so only neighbours are ever merged. */
export class Merger {
  readonly #wasm: Wasm;
  readonly #folder: RunFolder;
  readonly #options: MergeOptions;

  constructor(wasm: Wasm, folder: RunFolder, options: MergeOptions) {
    this.#wasm = wasm;
    this.#folder = folder;
    this.#options = options;
  }

  /** Merges runs of several partitions into one, and removes them. */
  async mergeRuns(runs: RunFile[], partitions: number): Promise<Run> {
    const costOf = (run: RunFile) => {
      let bytes = 0;
      for (let partition = 0; partition < partitions; partition++) {
        bytes = Math.max(bytes, findSegment(run, partition).bufferBytes);
      }
      return { bufferBytes: bytes, files: 1 };
    };
    const merge = async (group: RunFile[]) => {
      const merged = await this.#folder.write(partitions, (partition) => async (sink) => {
        await this.pour(
          group.map((run) => findSegment(run, partition)),
          sink,
        );
      });
      for (const run of group) this.#folder.remove(run);
      return merged;
    };
    return merge(await this.#narrow<RunFile>(runs, costOf, merge));
  }

  /** Merges some segments ahead, until the rest can be poured in one pass. */
  narrow(segments: Segment[]): Promise<Segment[]> {
    const merge = async (group: Segment[]) => {
      const merged = await this.#folder.write(1, () => async (sink) => {
        await this.pour(group, sink);
      });
      for (const { file } of group) this.#folder.remove(file);
      return findSegment(merged, 0);
    };
    return this.#narrow(
      segments.filter(({ bytes }) => bytes > 0),
      ({ bufferBytes, held }) => ({ bufferBytes, files: held ? 0 : 1 }),
      merge,
    );
  }

  /** One pass. `onRead` hears of the bytes that it reads. */
  pour(segments: Segment[], sink: RecordSink, onRead?: (bytes: number) => void): Promise<MergeTotals> {
    const wasm = this.#wasm;
    const { kernels } = wasm;
    return wasm.scoped(async () => {
      if (segments.length === 0) return { records: 0, groups: 0 };
      const inputs = new MergeInputs(wasm, segments.length, this.#options.wrapped);
      const supply = (run: number): Promise<void> | undefined => {
        const arrival = inputs.prepare(run);
        if (arrival) return arrival.then(() => supply(run));
        const bytes = inputs.supply(run);
        if (bytes > 0) onRead?.(bytes);
        return undefined;
      };
      try {
        for (const segment of segments) inputs.add(segment);
        for (const run of segments.keys()) {
          const waiting = supply(run);
          if (waiting) await waiting;
        }
        for (let pause; (pause = kernels.pourMerged(inputs.merge, sink.address)) !== PAUSE.done;) {
          const waiting = pause === PAUSE.sinkFull ? sink.drain() : supply(pause);
          if (waiting) await waiting;
        }
        return { records: kernels.mergedRecords(inputs.merge), groups: kernels.mergedGroups(inputs.merge) };
      } finally {
        inputs.close();
      }
    });
  }

  /** Sweeps from left to right, merging no more than it must: 300 runs at a factor of 256 cost a merge of 45. */
  async #narrow<T>(runs: T[], costOf: (run: T) => Cost, merge: (group: T[]) => Promise<T>): Promise<T[]> {
    const { factor } = this.#options;
    const queue = runs.map((run) => ({ run, ...costOf(run) }));
    const widthAt = (start: number, maxFiles: number) => {
      let width = 0;
      for (let [bytes, files] = [0, 0]; start + width < queue.length; width++) {
        bytes += queue[start + width]!.bufferBytes;
        files += queue[start + width]!.files;
        if (files > maxFiles || (bytes > MERGE_MEMORY_BYTES && width >= 2)) break;
      }
      return width;
    };
    for (let start = 0; widthAt(0, factor) < queue.length; start++) {
      if (start >= queue.length - 1) start = 0;
      const excess = queue.reduce((sum, { files }) => sum + files, -factor);
      const width = widthAt(start, excess > 0 ? Math.min(excess + 1, factor) : factor);
      const run = await merge(queue.slice(start, start + width).map((entry) => entry.run));
      queue.splice(start, width, { run, ...costOf(run) });
    }
    return queue.map((entry) => entry.run);
  }
}
