import { crc32 } from "node:zlib";
import { NULL_ADDRESS, type WasmAddress, type Wasm } from "../records/wasm.ts";
import { BLOCK_HEADER_BYTES, type Segment } from "./run-file.ts";
import { SegmentReader } from "./segment-reader.ts";

/** A segment that is read one block at a time, into a buffer in the kernels' memory. */
interface BufferedInput {
  reader: SegmentReader;
  buffer: WasmAddress;
}

/**
 * Feeds segments, block by block, to a merge in the kernels (src/kernels/merge.ts). The merge calls each input a run,
 * and numbers the runs in the order in which they were added. The caller's allocation scope owns the buffers.
 */
export class MergeInputs {
  readonly merge: WasmAddress;
  readonly #wasm: Wasm;
  /**
   * The input of each run. A segment that is a single block in the kernels' memory is merged in place: its entry is
   * that block's records, and null once they have been supplied.
   */
  readonly #runs: (BufferedInput | Buffer | null)[] = [];

  constructor(wasm: Wasm, runs: number, wrapped: boolean) {
    this.#wasm = wasm;
    this.merge = wasm.kernels.newMerge(runs, wrapped);
  }

  add(segment: Segment): void {
    const block = this.#findSingleBlock(segment);
    if (block) {
      this.#runs.push(block);
      return;
    }
    const buffer = this.#wasm.kernels.allocate(segment.bufferBytes);
    this.#runs.push({ buffer, reader: new SegmentReader(segment, this.#wasm.view(buffer, segment.bufferBytes)) });
  }

  /** Returns a promise if the run's next block has yet to arrive. `supplyNextBlock` must then wait for that promise. */
  prepare(run: number): Promise<void> | undefined {
    return this.#readerOf(run)?.prepare();
  }

  /**
   * Gives the merge a run's next block, or tells it that the run has ended. Returns the stored size of what was read.
   */
  supplyNextBlock(run: number): number {
    const { kernels } = this.#wasm;
    const input = this.#runs[run];
    if (input && "reader" in input) {
      const readBefore = input.reader.bytesRead;
      const length = input.reader.nextBlock();
      kernels.supplyBlock(this.merge, run, input.buffer, length);
      return input.reader.bytesRead - readBefore;
    }
    this.#runs[run] = null;
    kernels.supplyBlock(this.merge, run, input?.byteOffset ?? NULL_ADDRESS, input?.length ?? 0);
    return input ? BLOCK_HEADER_BYTES + input.length : 0;
  }

  close(): void {
    for (const run of this.#runs.keys()) this.#readerOf(run)?.close();
  }

  #readerOf(run: number): SegmentReader | undefined {
    const input = this.#runs[run];
    return input && "reader" in input ? input.reader : undefined;
  }

  /** Returns a segment's records if they can be merged in place. A compressed or damaged segment needs a reader. */
  #findSingleBlock({ inMemory, checksum }: Segment): Buffer | null {
    if (inMemory?.buffer !== this.#wasm.memory.buffer || inMemory.length <= BLOCK_HEADER_BYTES) return null;
    const records = inMemory.subarray(BLOCK_HEADER_BYTES);
    const isWhole = inMemory.readUInt32LE(0) === records.length && inMemory.readUInt32LE(4) === checksum;
    return isWhole && crc32(records) === checksum ? records : null;
  }
}
