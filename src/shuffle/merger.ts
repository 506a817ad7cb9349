import { MiB } from "../model/limits.ts";
import type { RecordSink } from "../records/sources-and-sinks.ts";
import { STOP_REASON, type Wasm } from "../records/wasm.ts";
import { MergeInputs } from "./merge-inputs.ts";
import { findSegment, type RunFile, type Segment } from "./run-file.ts";
import type { SortedRun, RunFolder } from "./run-folder.ts";

/** The limit on the read buffers of one merge. It is reached only when records are megabytes long. */
const MERGE_MEMORY_BYTES = 64 * MiB;

export interface MergeOptions {
  /** The merge factor: the most files that one merge reads. Segments that are in memory do not count. */
  factor: number;
  /** Whether the records carry sort keys. */
  wrapped: boolean;
}

export interface MergeTotals {
  records: number;
  /** The number of distinct keys. */
  groups: number;
}

/** What one input costs a merge: a read buffer and, unless the input is in memory, an open file. */
type MergeCost = Pick<Segment, "bufferBytes"> & { inMemory?: Buffer | undefined };

type OnRead = ((bytes: number) => void) | undefined;

/**
 * The merge phase of an external sort, in several passes if there are more inputs than the merge factor. The merge is
 * stable: equal keys keep the order of their segments, which is why only adjacent segments are ever merged.
 */
export class Merger {
  readonly #wasm: Wasm;
  readonly #runFolder: RunFolder;
  readonly #options: MergeOptions;

  constructor(wasm: Wasm, folder: RunFolder, options: MergeOptions) {
    this.#wasm = wasm;
    this.#runFolder = folder;
    this.#options = options;
  }

  /** Merges run files, such as a map's spills, into one run file, partition by partition. Removes the inputs. */
  async mergeRuns(runs: RunFile[], partitions: number): Promise<SortedRun> {
    const withCost = <T extends RunFile>(run: T) => {
      let bufferBytes = 0;
      for (let partition = 0; partition < partitions; partition++)
        bufferBytes = Math.max(bufferBytes, findSegment(run, partition).bufferBytes);
      return { ...run, bufferBytes };
    };
    const merge = async (group: RunFile[]) => {
      const merged = await this.#runFolder.write(partitions, (partition) => async (sink) => {
        const segments = group.map((run) => findSegment(run, partition));
        await this.mergeInto(segments, sink);
      });
      for (const run of group) this.#runFolder.remove(run);
      return merged;
    };
    const lastGroup = await this.#mergeToOnePass(runs.map(withCost), async (group) => withCost(await merge(group)));
    return merge(lastGroup);
  }

  /** Merges segments into intermediate files until one pass can merge all that are left, and returns those. */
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

  /** Merges segments into a sink in one pass. `onRead` gets the stored size of each block that is read. */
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
      for (;;) {
        // Any result but a stop reason is the index of a run that needs its next block.
        const result = kernels.writeMerged(inputs.merge, sink.address);
        if (result === STOP_REASON.done) break;
        const waiting = result === STOP_REASON.sinkFull ? sink.drain() : supplyWhenReady(inputs, result, onRead);
        if (waiting) await waiting;
      }
      return { records: kernels.mergedRecords(inputs.merge), groups: kernels.mergedGroups(inputs.merge) };
    } finally {
      inputs.close();
    }
  }

  /**
   * Merges groups of neighbours from left to right, and no more than needed: 300 runs at a factor of 256 cost one merge
   * of 45.
   */
  async #mergeToOnePass<T extends MergeCost>(queue: T[], merge: (group: T[]) => Promise<T>): Promise<T[]> {
    const { factor } = this.#options;
    for (let start = 0; maxMergeWidth(queue, 0, factor) < queue.length; start++) {
      if (start >= queue.length - 1) start = 0;
      const excess = queue.filter(({ inMemory }) => !inMemory).length - factor;
      const width = maxMergeWidth(queue, start, excess > 0 ? Math.min(excess + 1, factor) : factor);
      const merged = await merge(queue.slice(start, start + width));
      queue.splice(start, width, merged);
    }
    return queue;
  }
}

const hasBytes = ({ bytes }: Segment) => bytes > 0;

/** Returns how many runs, starting at index `start`, one merge can take within the limits on files and memory. */
function maxMergeWidth(runs: MergeCost[], start: number, maxFiles: number): number {
  let width = 0;
  let bytes = 0;
  let files = 0;
  for (; start + width < runs.length; width++) {
    const { bufferBytes, inMemory } = runs[start + width]!;
    bytes += bufferBytes;
    if (!inMemory) files++;
    if (files > maxFiles || (bytes > MERGE_MEMORY_BYTES && width >= 2)) break;
  }
  return width;
}

/**
 * Supplies a run's next block. Returns a promise only if that block has yet to arrive, since most are there at once.
 */
function supplyWhenReady(inputs: MergeInputs, run: number, onRead: OnRead): Promise<void> | undefined {
  const arrival = inputs.prepare(run);
  if (arrival) return arrival.then(() => supplyWhenReady(inputs, run, onRead));
  const bytes = inputs.supplyNextBlock(run);
  if (bytes > 0) onRead?.(bytes);
  return undefined;
}
