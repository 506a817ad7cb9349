// Decodes one bzip2 block by undoing the encoder's stages: Huffman coding, move-to-front with runs of zeros, the
// Burrows-Wheeler transform, and run-length encoding. `readBzip2Block` does all but the last stage, into tables that
// the decoder owns. `writeBzip2Block` then produces the bytes in pieces. The host owns the input and the output, and
// finds the blocks, which can start at any bit.

import { RANDOMISED_GAPS } from "./bzip2-gaps";
import { allocate, create } from "./memory";
import { sizesToAddresses } from "./radix-sort";

const MAX_BLOCK_BYTES: u32 = 900_000;
const MAX_TABLES: u32 = 6;
const MAX_SYMBOLS: u32 = 258;
const MAX_CODE_BITS: u32 = 20;
const MAX_SELECTORS: u32 = 32_768;
const SYMBOLS_PER_SELECTOR: u32 = 50;
const LOOKUP_BITS: u32 = 10;
const CORRUPT = -1;

/** A canonical Huffman code. A symbol's rank is its position when the symbols are ordered by their codes. */
@unmanaged
class HuffmanTable {
  /** A u16 for each string of LOOKUP_BITS bits: `symbol * 32 + length`, or 0 when the code is longer. */
  lookup: usize;
  /** A u32 for each code length: the first code past the codes of that length. */
  codeEnds: usize;
  /** A u32 for each code length: the number to add to a code of that length to get its rank. */
  rankOffsets: usize;
  /** A u16 for each rank: the symbol. */
  symbols: usize;
}

@unmanaged
export class Bzip2Decoder {
  input: usize;
  /** The next bit to read and the end of the input, both counted in bits from `input`. */
  bit: u32;
  bitEnd: u32;

  /** An array of pointers to `HuffmanTable`. */
  tables: usize;
  /** A u8 for each group of 50 symbols: the index of the group's Huffman table. */
  selectors: usize;
  /** A u8 for each symbol of the table that is being read. */
  codeLengths: usize;
  /** The move-to-front list of byte values. */
  recentBytes: usize;
  /** A u32 for each byte value, for the counting sort in `invertBurrowsWheeler`. */
  byteCounts: usize;
  /** The lookup table of bzip2's big-endian CRC-32. */
  checksumTable: usize;
  /** A u32 for each byte of the block. The low 8 bits are the byte, and the rest is the index of the byte after it. */
  nextBytes: usize;

  /** The index in `nextBytes` at which `writeBzip2Block` continues. */
  nextIndex: u32;
  bytesLeft: u32;
  /**
   * The state of the run-length decoding: a byte, how often it has occurred in a row, and the copies still to write.
   */
  lastByte: i32;
  runLength: u32;
  copiesLeft: u32;
  /** In a randomised block, the bytes until the next flipped byte. In other blocks, more than a block holds. */
  bytesUntilFlip: u32;
  /** The position in `RANDOMISED_GAPS`. */
  gapIndex: u32;
  checksum: u32;

  @inline peek(bits: u32): u32 {
    return (bswap(load<u32>(this.input + (this.bit >> 3))) << (this.bit & 7)) >> (32 - bits);
  }

  @inline read(bits: u32): u32 {
    const value = this.peek(bits);
    this.bit += bits;
    return value;
  }

  @inline table(index: u32): HuffmanTable {
    return load<HuffmanTable>(this.tables + 4 * index);
  }
}

export function newBzip2Decoder(): Bzip2Decoder {
  const decoder = create<Bzip2Decoder>();
  decoder.tables = allocate(4 * MAX_TABLES);
  for (let index: u32 = 0; index < MAX_TABLES; index++) {
    const table = create<HuffmanTable>();
    table.lookup = allocate(2 << LOOKUP_BITS);
    table.codeEnds = allocate(4 * (MAX_CODE_BITS + 1));
    table.rankOffsets = allocate(4 * (MAX_CODE_BITS + 1));
    table.symbols = allocate(2 * MAX_SYMBOLS);
    store<HuffmanTable>(decoder.tables + 4 * index, table);
  }
  decoder.selectors = allocate(MAX_SELECTORS);
  decoder.codeLengths = allocate(MAX_SYMBOLS);
  decoder.recentBytes = allocate(256);
  decoder.byteCounts = allocate(4 * 256);
  decoder.nextBytes = allocate(4 * MAX_BLOCK_BYTES);
  decoder.checksumTable = allocate(4 * 256);
  for (let byte: u32 = 0; byte < 256; byte++) {
    let remainder = byte << 24;
    for (let step = 0; step < 8; step++) remainder = (remainder << 1) ^ (remainder >> 31 ? 0x04c11db7 : 0);
    store<u32>(decoder.checksumTable + 4 * byte, remainder);
  }
  return decoder;
}

/**
 * Reads the block whose body, past its magic number and checksum, starts `bit` bits into `input`. Returns the bit after
 * it, or -1 if it is corrupt. A result past `bitEnd` means that the input ran out.
 */
export function readBzip2Block(decoder: Bzip2Decoder, input: usize, bit: u32, bitEnd: u32): i32 {
  decoder.input = input;
  decoder.bit = bit;
  decoder.bitEnd = bitEnd;
  return readBlock(decoder) || decoder.bit > bitEnd ? decoder.bit : CORRUPT;
}

/** Returns false if the block is corrupt. */
function readBlock(decoder: Bzip2Decoder): bool {
  const randomised = decoder.read(1) == 1;
  const origin = decoder.read(24);
  const symbols = readUsedBytes(decoder) + 2;
  const tables = decoder.read(3);
  const selectors = decoder.read(15);
  if (symbols == 2 || tables < 2 || tables > MAX_TABLES || !readSelectors(decoder, selectors, tables)) return false;
  for (let index: u32 = 0; index < tables; index++) {
    if (!readCodeLengths(decoder, symbols) || !buildTable(decoder.table(index), decoder.codeLengths, symbols)) {
      return false;
    }
  }
  const length = readSymbols(decoder, selectors, symbols - 1);
  if (length <= <i32>origin) return false;
  invertBurrowsWheeler(decoder, length);

  decoder.nextIndex = load<u32>(decoder.nextBytes + 4 * origin) >> 8;
  decoder.bytesLeft = length;
  decoder.lastByte = -1;
  decoder.gapIndex = 0;
  decoder.copiesLeft = 0;
  decoder.runLength = 0;
  decoder.bytesUntilFlip = randomised ? load<u16>(RANDOMISED_GAPS) - 1 : u32.MAX_VALUE;
  decoder.checksum = u32.MAX_VALUE;
  return true;
}

/** Reads the 16 by 16 bitmap of the byte values in the block into `recentBytes`, and returns their number. */
function readUsedBytes(decoder: Bzip2Decoder): u32 {
  const usedRows = decoder.read(16);
  let count: u32 = 0;
  for (let row: u32 = 0; row < 16; row++) {
    const used = usedRows & (0x8000 >> row) ? decoder.read(16) : 0;
    for (let column: u32 = 0; column < 16; column++) {
      if (used & (0x8000 >> column)) store<u8>(decoder.recentBytes + count++, 16 * row + column);
    }
  }
  return count;
}

/** Reads the selectors, which are move-to-front ranks written in unary. */
function readSelectors(decoder: Bzip2Decoder, selectors: u32, tables: u32): bool {
  const recentTables = decoder.codeLengths; // This buffer is free until the code lengths are read.
  for (let table: u32 = 0; table < tables; table++) store<u8>(recentTables + table, table);
  for (let index: u32 = 0; index < selectors; index++) {
    let rank: u32 = 0;
    while (decoder.read(1) == 1) {
      rank++;
      if (rank == tables) return false;
    }
    if (decoder.bit > decoder.bitEnd) return false;
    store<u8>(decoder.selectors + index, moveToFront(recentTables, rank));
  }
  return true;
}

/** Moves the item at index `rank` of a list of bytes to the front, and returns the item. */
// @inline
function moveToFront(list: usize, rank: u32): u32 {
  const item = load<u8>(list + rank);
  for (; rank >= 16; rank -= 16) v128.store(list + rank - 15, v128.load(list + rank - 16));
  const places = i8x16(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  const moved = i8x16.le_s(places, i8x16.splat(<i8>rank)); // -1 in each place that takes its left neighbour.
  v128.store(list, i8x16.replace_lane(i8x16.swizzle(v128.load(list), i8x16.add(places, moved)), 0, item));
  return item;
}

/** Reads one table's code lengths, each of which is written as steps up or down from the previous length. */
function readCodeLengths(decoder: Bzip2Decoder, symbols: u32): bool {
  let length = decoder.read(5);
  for (let symbol: u32 = 0; symbol < symbols; symbol++) {
    while (true) {
      if (length < 1 || length > MAX_CODE_BITS || decoder.bit > decoder.bitEnd) return false;
      if (decoder.read(1) == 0) break;
      length += decoder.read(1) == 0 ? 1 : -1;
    }
    store<u8>(decoder.codeLengths + symbol, length);
  }
  return true;
}

/** Assigns canonical codes to the symbols. Returns false if the lengths ask for more codes than there are. */
function buildTable(table: HuffmanTable, codeLengths: usize, symbols: u32): bool {
  memory.fill(table.lookup, 0, 2 << LOOKUP_BITS);
  let code: u32 = 0;
  let rank: u32 = 0;
  for (let length: u32 = 1; length <= MAX_CODE_BITS; length++) {
    store<u32>(table.rankOffsets + 4 * length, rank - code);
    for (let symbol: u32 = 0; symbol < symbols; symbol++) {
      if (load<u8>(codeLengths + symbol) != length) continue;
      if (code >> length != 0) return false;
      store<u16>(table.symbols + 2 * rank++, symbol);
      if (length <= LOOKUP_BITS) {
        const spare = LOOKUP_BITS - length;
        for (let i = code << spare; i < (code + 1) << spare; i++)
          store<u16>(table.lookup + 2 * i, 32 * symbol + length);
      }
      code++;
    }
    store<u32>(table.codeEnds + 4 * length, code);
    code <<= 1;
  }
  return true;
}

// @inline
function readSymbol(decoder: Bzip2Decoder, table: HuffmanTable): i32 {
  const bits = decoder.peek(MAX_CODE_BITS);
  const known = <u32>load<u16>(table.lookup + 2 * (bits >> (MAX_CODE_BITS - LOOKUP_BITS)));
  if (known != 0) {
    decoder.bit += known & 31;
    return known >> 5;
  }
  for (let length = LOOKUP_BITS + 1; length <= MAX_CODE_BITS; length++) {
    const code = bits >> (MAX_CODE_BITS - length);
    if (code < load<u32>(table.codeEnds + 4 * length)) {
      decoder.bit += length;
      return load<u16>(table.symbols + 2 * (code + load<u32>(table.rankOffsets + 4 * length)));
    }
  }
  return CORRUPT;
}

/**
 * Undoes the Huffman coding and the move-to-front into `nextBytes`, and returns the number of bytes. Symbols 0 and 1
 * (RUNA and RUNB) are the digits, in bijective base two, of how often to repeat the byte at the front of the list.
 */
function readSymbols(decoder: Bzip2Decoder, selectors: u32, endOfBlock: i32): i32 {
  const nextBytes = decoder.nextBytes;
  let length: u32 = 0;
  let runDigit: u32 = 1;
  for (let index: u32 = 0; index < selectors; index++) {
    const table = decoder.table(load<u8>(decoder.selectors + index));
    for (let left = SYMBOLS_PER_SELECTOR; left > 0; left--) {
      const symbol = readSymbol(decoder, table);
      if (symbol == CORRUPT || decoder.bit > decoder.bitEnd) return CORRUPT;
      if (symbol == endOfBlock) return length;
      const inRun = symbol < 2;
      const end = length + (inRun ? runDigit << symbol : 1);
      if (end > MAX_BLOCK_BYTES) return CORRUPT;
      const byte = moveToFront(decoder.recentBytes, inRun ? 0 : symbol - 1);
      for (; length < end; length += 4) v128.store(nextBytes + 4 * length, i32x4.splat(byte));
      length = end;
      runDigit = inRun ? 2 * runDigit : 1;
    }
  }
  return CORRUPT;
}

/**
 * Links each byte in `nextBytes` to the byte that follows it in the original order. This is a counting sort, because
 * the nth occurrence of a byte value in the transformed block is also its nth occurrence in the sorted block.
 */
function invertBurrowsWheeler(decoder: Bzip2Decoder, length: u32): void {
  const nextBytes = decoder.nextBytes;
  const counts = decoder.byteCounts;
  memory.fill(counts, 0, 4 * 256);
  for (let index: u32 = 0; index < length; index++) {
    const count = counts + 4 * load<u32>(nextBytes + 4 * index);
    store<u32>(count, load<u32>(count) + 4);
  }
  sizesToAddresses(counts, counts + 4 * 256, nextBytes);
  for (let index: u32 = 0; index < length; index++) {
    const slot = counts + 4 * <u32>load<u8>(nextBytes + 4 * index);
    const sorted = load<usize>(slot);
    store<u32>(sorted, load<u32>(sorted) | (index << 8));
    store<usize>(slot, sorted + 4);
  }
}

/** Writes more of the block that was read last. Returns the number of bytes, and 0 at its end. */
export function writeBzip2Block(decoder: Bzip2Decoder, output: usize, capacity: u32): u32 {
  let checksum = decoder.checksum;
  let nextIndex = decoder.nextIndex;
  let written: u32 = 0;
  while (written < capacity) {
    if (decoder.copiesLeft > 0) {
      decoder.copiesLeft--;
    } else {
      if (decoder.bytesLeft == 0) break;
      decoder.bytesLeft--;
      const entry = load<u32>(decoder.nextBytes + 4 * nextIndex);
      nextIndex = entry >> 8;
      let byte = <i32>(entry & 0xff);
      decoder.bytesUntilFlip--;
      if (decoder.bytesUntilFlip == 0) {
        byte ^= 1;
        decoder.gapIndex++;
        decoder.bytesUntilFlip = load<u16>(RANDOMISED_GAPS + 2 * (decoder.gapIndex & 511));
      }
      // Four equal bytes are followed by the number of further copies.
      if (decoder.runLength == 4) {
        decoder.copiesLeft = byte;
        decoder.runLength = 0;
        continue;
      }
      decoder.runLength = byte == decoder.lastByte ? decoder.runLength + 1 : 1;
      decoder.lastByte = byte;
    }
    store<u8>(output + written++, decoder.lastByte);
    checksum = (checksum << 8) ^ load<u32>(decoder.checksumTable + 4 * ((checksum >> 24) ^ decoder.lastByte));
  }
  decoder.checksum = checksum;
  decoder.nextIndex = nextIndex;
  return written;
}

export function bzip2BlockChecksum(decoder: Bzip2Decoder): u32 {
  return ~decoder.checksum;
}
