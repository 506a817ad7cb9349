import { MiB } from "../model/limits.ts";
import type { RecordSink } from "../records/sources-and-sinks.ts";
import { STOP_REASON, type Wasm } from "../records/wasm.ts";
import { MergeInputs } from "./merge-inputs.ts";
import { findSegment, type RunFile, type Segment } from "./run-file.ts";
import type { SortedRun, RunFolder } from "./run-folder.ts";

/** What the buffers of one merge may take. It binds only when records are megabytes long. */
const MERGE_MEMORY_BYTES = 64 * MiB;

export interface MergeOptions {
  /** The most segments to read at a time, beside those that are inMemory in memory. */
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
type MergeCost = Pick<Segment, "bufferBytes"> & { inMemory?: Buffer | undefined };

type OnRead = ((bytes: number) => void) | undefined;

/** Merges sorted segments. Equal keys keep the order of their segments, so only neighbours are ever merged. */
export class Merger {
  readonly #wasm: Wasm;
  readonly #runFolder: RunFolder;
  readonly #options: MergeOptions;

  constructor(wasm: Wasm, folder: RunFolder, options: MergeOptions) {
    this.#wasm = wasm;
    this.#runFolder = folder;
    this.#options = options;
  }

  /** Merges runs of several partitions into one, and removes them. */
  async mergeRuns(runs: RunFile[], partitions: number): Promise<SortedRun> {
    const withCost = <T extends RunFile>(run: T) => {
      let bufferBytes = 0;
      for (let partition = 0; partition < partitions; partition++)
        bufferBytes = Math.max(bufferBytes, findSegment(run, partition).bufferBytes);
      return { ...run, bufferBytes };
    };
    const merge = async (group: RunFile[]) => {
      const merged = await this.#runFolder.write(partitions, (partition) => async (sink) => {
        await this.mergeInto(
          group.map((run) => findSegment(run, partition)),
          sink,
        );
      });
      for (const run of group) this.#runFolder.remove(run);
      return merged;
    };
    return merge(await this.#mergeToOnePass(runs.map(withCost), async (group) => withCost(await merge(group))));
  }

  /** Merges some segments ahead, until the rest can be poured in one pass. */
  mergeToOnePass(segments: Segment[]): Promise<Segment[]> {
    const merge = async (group: Segment[]) => {
      const merged = await this.#runFolder.write(1, () => async (sink) => {
        await this.mergeInto(group, sink);
      });
      for (const { file } of group) this.#runFolder.remove(file);
      return findSegment(merged, 0);
    };
    return this.#mergeToOnePass(segments.filter(hasBytes), merge);
  }

  /** One pass. `onRead` hears of the bytes that it reads. */
  async mergeInto(segments: Segment[], sink: RecordSink, onRead?: OnRead): Promise<MergeTotals> {
    if (segments.length === 0) return { records: 0, groups: 0 };
    return this.#wasm.withAllocationScope(() => this.#mergeInto(segments, sink, onRead));
  }

  async #mergeInto(segments: Segment[], sink: RecordSink, onRead: OnRead): Promise<MergeTotals> {
    const { kernels } = this.#wasm;
    const inputs = new MergeInputs(this.#wasm, segments.length, this.#options.wrapped);
    try {
      for (const segment of segments) inputs.add(segment);
      for (const run of segments.keys()) {
        const waiting = supplyWhenReady(inputs, run, onRead);
        if (waiting) await waiting;
      }
      for (let stopReason; (stopReason = kernels.writeMerged(inputs.merge, sink.address)) !== STOP_REASON.done;) {
        const waiting =
          stopReason === STOP_REASON.sinkFull ? sink.drain() : supplyWhenReady(inputs, stopReason, onRead);
        if (waiting) await waiting;
      }
      return { records: kernels.mergedRecords(inputs.merge), groups: kernels.mergedGroups(inputs.merge) };
    } finally {
      inputs.close();
    }
  }

  /** Sweeps from left to right, merging no more than it must: 300 runs at a factor of 256 cost a merge of 45. */
  async #mergeToOnePass<T extends MergeCost>(queue: T[], merge: (group: T[]) => Promise<T>): Promise<T[]> {
    const { factor } = this.#options;
    for (let start = 0; maxMergeWidth(queue, 0, factor) < queue.length; start++) {
      if (start >= queue.length - 1) start = 0;
      const excess = queue.filter(({ inMemory }) => !inMemory).length - factor;
      const width = maxMergeWidth(queue, start, excess > 0 ? Math.min(excess + 1, factor) : factor);
      queue.splice(start, width, await merge(queue.slice(start, start + width)));
    }
    return queue;
  }
}

const hasBytes = ({ bytes }: Segment) => bytes > 0;

/** How many runs from `start` on one merge can take. */
function maxMergeWidth(runs: MergeCost[], start: number, maxFiles: number): number {
  let width = 0;
  for (let [bytes, files] = [0, 0]; start + width < runs.length; width++) {
    const { bufferBytes, inMemory } = runs[start + width]!;
    bytes += bufferBytes;
    if ((!inMemory && ++files > maxFiles) || (bytes > MERGE_MEMORY_BYTES && width >= 2)) break;
  }
  return width;
}

function supplyWhenReady(inputs: MergeInputs, run: number, onRead: OnRead): Promise<void> | undefined {
  const arrival = inputs.prepare(run);
  if (arrival) return arrival.then(() => supplyWhenReady(inputs, run, onRead));
  const bytes = inputs.supplyNextBlock(run);
  if (bytes > 0) onRead?.(bytes);
  return undefined;
}
