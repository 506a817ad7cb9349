// A bzip2 file is a series of streams. Each has a header ("BZh" and a digit), blocks, and an end marker with a checksum
// of all its blocks. A block starts at any bit, with a 48-bit magic number, and can be decoded by itself. A split owns
// the blocks whose magic number starts inside it.

import { KiB, MiB } from "../../model/limits.ts";
import type { InputSplit } from "../../model/attempts/task-work.ts";
import type { WasmAddress, Wasm } from "../../records/wasm.ts";
import type { OpenInputFile, SplitStream } from "../streams/split-stream.ts";
import { corruptInputError, truncatedInputError, trailingBytesError } from "./errors.ts";

const BLOCK_MAGIC = 0x314159265359;
const END_OF_STREAM_MAGIC = 0x177245385090;
const MAGIC_BITS = 48;
/** A block has at most 900,000 symbols of up to 20 bits, and their tables. */
const MAX_BLOCK_BYTES = 2.5 * MiB;
const WINDOW_BYTES = 6 * MiB;
const OUTPUT_BYTES = 128 * KiB;

/** The decoder's memory, which one map reuses for all of its files. */
export interface Bzip2Memory {
  wasm: Wasm;
  decoder: WasmAddress;
  window: WasmAddress;
  /** Where bytes are decoded for a caller whose buffer is outside the kernels' memory. */
  output: WasmAddress;
}

export function allocateBzip2Memory(wasm: Wasm): Bzip2Memory {
  const { kernels } = wasm;
  return {
    wasm,
    decoder: kernels.newBzip2Decoder(),
    window: kernels.allocate(WINDOW_BYTES),
    output: kernels.allocate(OUTPUT_BYTES),
  };
}

export class Bzip2SplitStream implements SplitStream {
  isPastEnd = false;
  readonly #memory: Bzip2Memory;
  readonly #input: OpenInputFile;
  readonly #split: InputSplit;
  readonly #window: Buffer;
  /** The window holds the file's bytes [#windowStart, #windowEnd). */
  #windowStart: number;
  #windowEnd: number;
  #bitPosition: number;
  /** What the next read has to do. */
  #state: "findFirstBlock" | "readStreamHeader" | "readMagic" | "writeBlock" | "ended";
  #blockChecksum = 0;
  /** The checksum of the stream's blocks so far. Null in a stream that began before the split. */
  #streamChecksum: number | null = null;

  constructor(memory: Bzip2Memory, input: OpenInputFile, split: InputSplit) {
    this.#memory = memory;
    this.#input = input;
    this.#split = split;
    this.#window = memory.wasm.view(memory.window, WINDOW_BYTES + 8);
    this.#windowStart = split.start;
    this.#windowEnd = split.start;
    this.#bitPosition = 8 * split.start;
    this.#state = split.start === 0 ? "readStreamHeader" : "findFirstBlock";
  }

  async read(into: Uint8Array): Promise<number> {
    const { wasm, decoder } = this.#memory;
    while (this.#state !== "ended") {
      if (this.#state === "writeBlock") {
        const length = this.#writeOutput(into);
        if (length > 0) return length;
        if (wasm.kernels.bzip2BlockChecksum(decoder) >>> 0 !== this.#blockChecksum)
          throw this.#corruptError("a checksum");
        this.#state = "readMagic";
      }
      await this.#fillWindow();
      if (this.#state === "findFirstBlock") this.#findFirstBlockMagic();
      else if (this.#state === "readStreamHeader") this.#readStreamHeader();
      else this.#readBlockOrStreamEnd();
    }
    return 0;
  }

  /** Decodes the next bytes of the current block. The kernel can write only to its own memory. */
  #writeOutput(into: Uint8Array): number {
    const { wasm, decoder, output } = this.#memory;
    if (into.buffer === wasm.memory.buffer)
      return wasm.kernels.writeBzip2Block(decoder, into.byteOffset, into.length);
    const length = wasm.kernels.writeBzip2Block(decoder, output, Math.min(into.length, OUTPUT_BYTES));
    into.set(wasm.view(output, length));
    return length;
  }

  /**
   * Searches the next MiB of the split, bit by bit, for the start of a block. The magic number occurs inside a block by
   * chance about once in 10^8 splits. Such a split fails as corrupt, and gives no wrong data.
   */
  #findFirstBlockMagic(): void {
    const splitEnd = 8 * (this.#split.start + this.#split.length);
    const searchEnd = Math.min(splitEnd, 8 * this.#split.file.size - MAGIC_BITS);
    const stop = Math.min(searchEnd, this.#bitPosition + 8 * MiB);
    for (; this.#bitPosition < stop; this.#bitPosition++) {
      const at = this.#bitPosition - 8 * this.#windowStart;
      const first24Bits = (this.#window.readUInt32BE(at >> 3) << (at & 7)) >>> 8;
      if (first24Bits === Math.floor(BLOCK_MAGIC / 2 ** 24) && this.#peekMagic() === BLOCK_MAGIC) {
        this.#state = "readMagic";
        return;
      }
    }
    if (this.#bitPosition >= searchEnd) this.#state = "ended";
  }

  #readStreamHeader(): void {
    const rest = this.#window.subarray(
      this.#bitPosition / 8 - this.#windowStart,
      this.#windowEnd - this.#windowStart,
    );
    if (this.#bitPosition > 0 && this.#windowEnd === this.#split.file.size && rest.every((byte) => byte === 0)) {
      this.#state = "ended";
      return;
    }
    if (!/^(BZh[1-9]|BZh|BZ|B|)$/.test(rest.toString("latin1", 0, 4)))
      throw this.#bitPosition > 0 ? trailingBytesError(this.#input.path, "bzip2") : this.#corruptError("a header");
    this.#skipBits(32);
    this.#streamChecksum = 0;
    this.#state = "readMagic";
  }

  #readBlockOrStreamEnd(): void {
    const startsInSplit = this.#bitPosition < 8 * (this.#split.start + this.#split.length);
    const magic = this.#peekMagic();
    const checksum = this.#peekBits(MAGIC_BITS, 32);
    this.#skipBits(MAGIC_BITS + 32);
    if (magic === END_OF_STREAM_MAGIC) {
      if (this.#streamChecksum !== null && this.#streamChecksum !== checksum)
        throw this.#corruptError("a checksum");
      this.#bitPosition = 8 * Math.ceil(this.#bitPosition / 8);
      this.#state = "readStreamHeader";
      return;
    }
    if (magic !== BLOCK_MAGIC) throw this.#corruptError("a block's mark");

    const { wasm, decoder, window } = this.#memory;
    const at = this.#bitPosition - 8 * this.#windowStart;
    const after = wasm.kernels.readBzip2Block(decoder, window, at, 8 * (this.#windowEnd - this.#windowStart));
    if (after < 0) throw this.#corruptError("a block");
    this.#skipBits(after - at);
    // The stream's checksum is rotated left by one bit, and then combined with each block's.
    const sum = this.#streamChecksum;
    if (sum !== null) this.#streamChecksum = (((sum << 1) | (sum >>> 31)) ^ checksum) >>> 0;
    this.#blockChecksum = checksum;
    this.isPastEnd = !startsInSplit;
    this.#state = "writeBlock";
  }

  /** Makes sure that a whole block lies in the window, if the file has one left. */
  async #fillWindow(): Promise<void> {
    const position = Math.floor(this.#bitPosition / 8);
    const wantedEnd = Math.min(position + MAX_BLOCK_BYTES, this.#split.file.size);
    if (wantedEnd > this.#windowStart + WINDOW_BYTES - 16) {
      this.#window.copyWithin(0, position - this.#windowStart, this.#windowEnd - this.#windowStart);
      this.#windowStart = position;
    }
    while (this.#windowEnd < wantedEnd) {
      const space = this.#window.subarray(this.#windowEnd - this.#windowStart, wantedEnd - this.#windowStart);
      const length = await this.#input.read(space, this.#windowEnd);
      if (length === 0) throw truncatedInputError(this.#input.path, "bzip2");
      this.#windowEnd += length;
    }
  }

  /** Reads up to 32 bits that start `ahead` bits after the current position. */
  #peekBits(ahead: number, bits: number): number {
    const at = this.#bitPosition + ahead - 8 * this.#windowStart;
    return Math.floor(this.#window.readUIntBE(at >> 3, 5) / 2 ** (40 - bits - (at & 7))) % 2 ** bits;
  }

  #peekMagic(): number {
    return this.#peekBits(0, 24) * 2 ** 24 + this.#peekBits(24, 24);
  }

  #skipBits(bits: number): void {
    this.#bitPosition += bits;
    if (this.#bitPosition > 8 * this.#split.file.size) throw truncatedInputError(this.#input.path, "bzip2");
    if (this.#bitPosition > 8 * this.#windowEnd) throw this.#corruptError("a block");
  }

  #corruptError(part: string): Error {
    return corruptInputError(
      this.#input.path,
      "bzip2",
      `${part} near byte ${Math.floor(this.#bitPosition / 8)} is wrong`,
    );
  }
}
