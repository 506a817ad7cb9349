// A bzip2 file is streams, each "BZh" and a digit, then blocks, then an end mark with the checksum of them all.
// Blocks start at any bit, with a 48-bit mark, and decode alone. A split owns those whose mark starts inside it.

import { MiB } from "../../model/limits.ts";
import type { Split } from "../../model/work.ts";
import type { Address, Wasm } from "../../records/wasm.ts";
import type { OpenInput, SplitBytes } from "../input/chunks.ts";
import { corruptInput, cutInput, trailingBytes } from "./compression.ts";

const BLOCK_MARK = 0x314159265359;
const END_MARK = 0x177245385090;
const MARK_BITS = 48;
/** 900,000 symbols of up to 20 bits, and their tables. */
const MAX_BLOCK_BYTES = 2.5 * MiB;
const WINDOW_BYTES = 6 * MiB;

/** The decoder's memory, which one map reuses for all of its files. */
export interface Bzip2Space {
  wasm: Wasm;
  decoder: Address;
  window: Address;
}

export function allocateBzip2Space(wasm: Wasm): Bzip2Space {
  return { wasm, decoder: wasm.kernels.newBzip2Decoder(), window: wasm.kernels.allocate(WINDOW_BYTES) };
}

export class Bzip2Bytes implements SplitBytes {
  pastEnd = false;
  readonly #space: Bzip2Space;
  readonly #input: OpenInput;
  readonly #split: Split;
  readonly #window: Buffer;
  /** The window holds the file's bytes [#windowStart, #windowEnd). */
  #windowStart: number;
  #windowEnd: number;
  #bit: number;
  #next: "firstMark" | "stream" | "mark" | "output" | "nothing";
  #blockChecksum = 0;
  /** Null in a stream that began before the split. */
  #streamChecksum: number | null = null;

  constructor(space: Bzip2Space, input: OpenInput, split: Split) {
    this.#space = space;
    this.#input = input;
    this.#split = split;
    this.#window = space.wasm.view(space.window, WINDOW_BYTES + 8);
    this.#windowStart = this.#windowEnd = split.start;
    this.#bit = 8 * split.start;
    this.#next = split.start === 0 ? "stream" : "firstMark";
  }

  /** `into` must lie in the kernels' memory. */
  async read(into: Uint8Array): Promise<number> {
    const { wasm, decoder } = this.#space;
    while (this.#next !== "nothing") {
      if (this.#next === "output") {
        const length = wasm.kernels.writeBzip2Block(decoder, into.byteOffset, into.length);
        if (length > 0) return length;
        if (wasm.kernels.bzip2BlockChecksum(decoder) >>> 0 !== this.#blockChecksum)
          throw this.#corrupt("a checksum");
        this.#next = "mark";
      }
      await this.#fillWindow();
      if (this.#next === "firstMark") this.#findFirstMark();
      else if (this.#next === "stream") this.#readStreamHeader();
      else this.#readMark();
    }
    return 0;
  }

  /** The mark can occur inside a block by chance, about once in 10^8 splits. That reads as corruption, never as data. */
  #findFirstMark(): void {
    const splitEnd = 8 * (this.#split.start + this.#split.length);
    const searchEnd = Math.min(splitEnd, 8 * this.#split.file.size - MARK_BITS);
    const stop = Math.min(searchEnd, this.#bit + 8 * MiB);
    for (; this.#bit < stop; this.#bit++) {
      const at = this.#bit - 8 * this.#windowStart;
      const first24Bits = (this.#window.readUInt32BE(at >> 3) << (at & 7)) >>> 8;
      if (first24Bits === Math.floor(BLOCK_MARK / 2 ** 24) && this.#peekMark() === BLOCK_MARK) {
        this.#next = "mark";
        return;
      }
    }
    if (this.#bit >= searchEnd) this.#next = "nothing";
  }

  #readStreamHeader(): void {
    const rest = this.#window.subarray(this.#bit / 8 - this.#windowStart, this.#windowEnd - this.#windowStart);
    if (this.#bit > 0 && this.#windowEnd === this.#split.file.size && rest.every((byte) => byte === 0)) {
      this.#next = "nothing";
      return;
    }
    if (!/^(BZh[1-9]|BZh|BZ|B|)$/.test(rest.toString("latin1", 0, 4)))
      throw this.#bit > 0 ? trailingBytes(this.#input.path, "bzip2") : this.#corrupt("a header");
    this.#skip(32);
    this.#streamChecksum = 0;
    this.#next = "mark";
  }

  #readMark(): void {
    const isOurs = this.#bit < 8 * (this.#split.start + this.#split.length);
    const mark = this.#peekMark();
    const checksum = this.#peek(MARK_BITS, 32);
    this.#skip(MARK_BITS + 32);
    if (mark === END_MARK) {
      if (this.#streamChecksum !== null && this.#streamChecksum !== checksum) throw this.#corrupt("a checksum");
      this.#bit = 8 * Math.ceil(this.#bit / 8);
      this.#next = "stream";
      return;
    }
    if (mark !== BLOCK_MARK) throw this.#corrupt("a block's mark");

    const { wasm, decoder, window } = this.#space;
    const at = this.#bit - 8 * this.#windowStart;
    const after = wasm.kernels.readBzip2Block(decoder, window, at, 8 * (this.#windowEnd - this.#windowStart));
    if (after < 0) throw this.#corrupt("a block");
    this.#skip(after - at);
    const sum = this.#streamChecksum;
    if (sum !== null) this.#streamChecksum = (((sum << 1) | (sum >>> 31)) ^ checksum) >>> 0;
    this.#blockChecksum = checksum;
    this.pastEnd = !isOurs;
    this.#next = "output";
  }

  /** Makes sure that a whole block lies in the window, if the file has one left. */
  async #fillWindow(): Promise<void> {
    const position = Math.floor(this.#bit / 8);
    const wantedEnd = Math.min(position + MAX_BLOCK_BYTES, this.#split.file.size);
    if (wantedEnd > this.#windowStart + WINDOW_BYTES - 16) {
      this.#window.copyWithin(0, position - this.#windowStart, this.#windowEnd - this.#windowStart);
      this.#windowStart = position;
    }
    while (this.#windowEnd < wantedEnd) {
      const space = this.#window.subarray(this.#windowEnd - this.#windowStart, wantedEnd - this.#windowStart);
      const length = await this.#input.read(space, this.#windowEnd);
      if (length === 0) throw cutInput(this.#input.path, "bzip2");
      this.#windowEnd += length;
    }
  }

  #peek(ahead: number, bits: number): number {
    const at = this.#bit + ahead - 8 * this.#windowStart;
    return Math.floor(this.#window.readUIntBE(at >> 3, 5) / 2 ** (40 - bits - (at & 7))) % 2 ** bits;
  }

  #peekMark(): number {
    return this.#peek(0, 24) * 2 ** 24 + this.#peek(24, 24);
  }

  #skip(bits: number): void {
    this.#bit += bits;
    if (this.#bit > 8 * this.#split.file.size) throw cutInput(this.#input.path, "bzip2");
    if (this.#bit > 8 * this.#windowEnd) throw this.#corrupt("a block");
  }

  #corrupt(part: string): Error {
    return corruptInput(this.#input.path, "bzip2", `${part} near byte ${Math.floor(this.#bit / 8)} is wrong`);
  }
}
