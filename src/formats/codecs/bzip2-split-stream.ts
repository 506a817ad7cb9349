// A bzip2 file is streams, each "BZh" and a digit, then blocks, then an end mark with the checksum of them all.
// Blocks start at any bit, with a 48-bit mark, and decode alone. A split owns those whose mark starts inside it.

import { KiB, MiB } from "../../model/limits.ts";
import type { InputSplit } from "../../model/attempts/task-work.ts";
import type { WasmAddress, Wasm } from "../../records/wasm.ts";
import type { OpenInputFile, SplitStream } from "../streams/split-stream.ts";
import { corruptInputError, truncatedInputError, trailingBytesError } from "./codec-detection.ts";

const BLOCK_MAGIC = 0x314159265359;
const END_OF_STREAM_MAGIC = 0x177245385090;
const MAGIC_BITS = 48;
/** 900,000 symbols of up to 20 bits, and their tables. */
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
  #state: "firstMark" | "stream" | "mark" | "output" | "nothing";
  #blockChecksum = 0;
  /** Null in a stream that began before the split. */
  #streamChecksum: number | null = null;

  constructor(space: Bzip2Memory, input: OpenInputFile, split: InputSplit) {
    this.#memory = space;
    this.#input = input;
    this.#split = split;
    this.#window = space.wasm.view(space.window, WINDOW_BYTES + 8);
    this.#windowStart = this.#windowEnd = split.start;
    this.#bitPosition = 8 * split.start;
    this.#state = split.start === 0 ? "stream" : "firstMark";
  }

  async read(into: Uint8Array): Promise<number> {
    const { wasm, decoder } = this.#memory;
    while (this.#state !== "nothing") {
      if (this.#state === "output") {
        const length = this.#writeOutput(into);
        if (length > 0) return length;
        if (wasm.kernels.bzip2BlockChecksum(decoder) >>> 0 !== this.#blockChecksum)
          throw this.#corruptError("a checksum");
        this.#state = "mark";
      }
      await this.#fillWindow();
      if (this.#state === "firstMark") this.#findFirstBlockMagic();
      else if (this.#state === "stream") this.#readStreamHeader();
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

  /** The mark can occur inside a block by chance, about once in 10^8 splits. That reads as corruption, never as data. */
  #findFirstBlockMagic(): void {
    const splitEnd = 8 * (this.#split.start + this.#split.length);
    const searchEnd = Math.min(splitEnd, 8 * this.#split.file.size - MAGIC_BITS);
    const stop = Math.min(searchEnd, this.#bitPosition + 8 * MiB);
    for (; this.#bitPosition < stop; this.#bitPosition++) {
      const at = this.#bitPosition - 8 * this.#windowStart;
      const first24Bits = (this.#window.readUInt32BE(at >> 3) << (at & 7)) >>> 8;
      if (first24Bits === Math.floor(BLOCK_MAGIC / 2 ** 24) && this.#peekMagic() === BLOCK_MAGIC) {
        this.#state = "mark";
        return;
      }
    }
    if (this.#bitPosition >= searchEnd) this.#state = "nothing";
  }

  #readStreamHeader(): void {
    const rest = this.#window.subarray(
      this.#bitPosition / 8 - this.#windowStart,
      this.#windowEnd - this.#windowStart,
    );
    if (this.#bitPosition > 0 && this.#windowEnd === this.#split.file.size && rest.every((byte) => byte === 0)) {
      this.#state = "nothing";
      return;
    }
    if (!/^(BZh[1-9]|BZh|BZ|B|)$/.test(rest.toString("latin1", 0, 4)))
      throw this.#bitPosition > 0 ? trailingBytesError(this.#input.path, "bzip2") : this.#corruptError("a header");
    this.#skipBits(32);
    this.#streamChecksum = 0;
    this.#state = "mark";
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
      this.#state = "stream";
      return;
    }
    if (magic !== BLOCK_MAGIC) throw this.#corruptError("a block's mark");

    const { wasm, decoder, window } = this.#memory;
    const at = this.#bitPosition - 8 * this.#windowStart;
    const after = wasm.kernels.readBzip2Block(decoder, window, at, 8 * (this.#windowEnd - this.#windowStart));
    if (after < 0) throw this.#corruptError("a block");
    this.#skipBits(after - at);
    const sum = this.#streamChecksum;
    if (sum !== null) this.#streamChecksum = (((sum << 1) | (sum >>> 31)) ^ checksum) >>> 0;
    this.#blockChecksum = checksum;
    this.isPastEnd = !startsInSplit;
    this.#state = "output";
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
