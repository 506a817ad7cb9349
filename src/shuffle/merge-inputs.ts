import { crc32 } from "node:zlib";
import { NULL_ADDRESS, type WasmAddress, type Wasm } from "../records/wasm.ts";
import { BLOCK_HEADER_BYTES, type Segment } from "./run-file.ts";
import { SegmentReader } from "./segment-reader.ts";

/** A merge in the kernels, and the segments that it takes its blocks from. */
export class MergeInputs {
  readonly merge: WasmAddress;
  readonly #wasm: Wasm;
  /** A segment that is one block in the kernels' memory is merged where it lies, and is then null. */
  readonly #runs: ({ reader: SegmentReader; buffer: WasmAddress } | Buffer | null)[] = [];

  constructor(wasm: Wasm, runs: number, wrapped: boolean) {
    this.#wasm = wasm;
    this.merge = wasm.kernels.newMerge(runs, wrapped);
  }

  add(segment: Segment): void {
    const block = this.#findSingleBlock(segment);
    if (block) return void this.#runs.push(block);
    const buffer = this.#wasm.kernels.allocate(segment.bufferBytes);
    this.#runs.push({ buffer, reader: new SegmentReader(segment, this.#wasm.view(buffer, segment.bufferBytes)) });
  }

  /** If this returns a promise, `supply` must wait for it. */
  prepare(run: number): Promise<void> | undefined {
    return this.#readerOf(run)?.prepare();
  }

  /** Gives a run its next block. Returns how many bytes that took, as they are stored. */
  supplyNextBlock(run: number): number {
    const [input, { kernels }] = [this.#runs[run], this.#wasm];
    if (input && "reader" in input) {
      const readBefore = input.reader.bytesRead;
      kernels.supplyBlock(this.merge, run, input.buffer, input.reader.nextBlock());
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

  /** One that is compressed or damaged is left to a reader. */
  #findSingleBlock({ inMemory, checksum }: Segment): Buffer | null {
    if (inMemory?.buffer !== this.#wasm.memory.buffer || inMemory.length <= BLOCK_HEADER_BYTES) return null;
    const records = inMemory.subarray(BLOCK_HEADER_BYTES);
    const isWhole = inMemory.readUInt32LE(0) === records.length && inMemory.readUInt32LE(4) === checksum;
    return isWhole && crc32(records) === checksum ? records : null;
  }
}
