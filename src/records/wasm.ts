// Loads the kernels in `./kernels`, and declares what they export.

import { readFileSync } from "node:fs";
import { MAX_LINE_BYTES, MiB } from "../model/limits.ts";
import { packageFile } from "../system/package-files.ts";

/** A place in the kernels' memory. It comes back negative above 2 GiB, so read through `view`. */
export type Address = number;

/** Why a source of records returned. */
export const PAUSE = { done: -1, sinkFull: -2, tooLong: -3 } as const;
export const KEYING = { none: 0, offset: 1, line: 2, fields: 3 } as const;
export const HASHING = { bytes: 0, ranges: 1, javaString: 2, integer: 3, float: 4, slice: 5 } as const;
export const FRAMING = { none: 0, lengths: 1, lengthsAndRepeats: 2 } as const;
export const NULL: Address = 0;

export interface Kernels {
  setMaxLineBytes(bytes: number): void;
  allocate(bytes: number): Address;
  allocationMark(): Address;
  releaseTo(mark: Address): void;
  newBytes(start: Address, length: number): Address;

  newTextSink(capacity: number, separator: Address, withKey: boolean, withValue: boolean): Address;
  newBlockSink(capacity: number): Address;
  newFrameSink(capacity: number, framing: number): Address;
  sinkStart(sink: Address): Address;
  takeBytes(sink: Address): number;
  sinkRecords(sink: Address): number;
  putRecord(sink: Address, key: Address, keyLength: number, value: Address, valueLength: number): number;
  pourFrames(start: Address, done: number, length: number, sink: Address): number;

  newLineParser(
    readBytes: number,
    delimiter: Address,
    keying: number,
    separator: Address,
    keyFields: number,
    skipFrom: number,
  ): Address;
  resetParser(parser: Address): void;
  setParserPosition(parser: Address, position: number, dropped: number): void;
  parserSpace(parser: Address): Address;
  parserAdd(parser: Address, length: number): void;
  parseLines(parser: Address, sink: Address, streamEnded: boolean): number;
  parsedLines(parser: Address): number;
  skippedLines(parser: Address): number;

  newKeyRange(
    next: Address,
    separator: Address,
    startField: number,
    startByte: number,
    endField: number,
    endByte: number,
    numeric: boolean,
    reverse: boolean,
  ): Address;
  newPartitioner(partitions: number, hashing: number, ranges: Address): Address;
  setHashedSlice(partitioner: Address, firstByte: number, lastByte: number): void;
  newSortKeys(ranges: Address, ordersDistinctValues: boolean): Address;
  distinctValueLength(key: Address, keyLength: number, value: Address, valueLength: number): number;

  newSortBuffer(capacity: number, partitioner: Address, sortKeys: Address): Address;
  fixPartition(buffer: Address, partition: number): void;
  bufferedRecords(buffer: Address): number;
  payloadBytes(buffer: Address): number;
  sortRecords(buffer: Address): void;
  selectPartition(buffer: Address, partition: number): number;
  pourSorted(buffer: Address, sink: Address): number;
  clearSortBuffer(buffer: Address): void;

  newMerge(runs: number, wrapped: boolean): Address;
  supplyBlock(merge: Address, run: number, block: Address, length: number): void;
  pourMerged(merge: Address, sink: Address): number;
  mergedGroups(merge: Address): number;
  mergedRecords(merge: Address): number;

  newBzip2Decoder(): Address;
  readBzip2Block(decoder: Address, input: Address, bit: number, bitEnd: number): number;
  writeBzip2Block(decoder: Address, output: Address, capacity: number): number;
  bzip2BlockChecksum(decoder: Address): number;

  mayHaveLongNumber(start: Address, length: number): number;

  matchTableBytes(): number;
  compressLz4(table: Address, input: Address, length: number, output: Address): number;
  compressSnappy(table: Address, input: Address, length: number, output: Address): number;
  decompressLz4(input: Address, length: number, output: Address, capacity: number): number;
  decompressSnappy(input: Address, length: number, output: Address, capacity: number): number;
}

const PAGE_BYTES = 64 * 1024;
/** A map with a combiner has the most buffers that must each be able to take the longest line. */
const LINE_SIZED_BUFFERS = 36;

let compiled: WebAssembly.Module | undefined;

export function loadKernels(): WebAssembly.Module {
  return (compiled ??= new WebAssembly.Module(readFileSync(packageFile("kernels.wasm"))));
}

/** One instance of the kernels, with its memory. Only address space is reserved: RAM is used as pages are touched. */
export class Wasm {
  readonly kernels: Kernels;
  readonly memory: Buffer;
  readonly maxLineBytes: number;

  constructor(sortBufferBytes: number, maxLineBytes = MAX_LINE_BYTES) {
    const pages = Math.ceil((1.25 * sortBufferBytes + LINE_SIZED_BUFFERS * maxLineBytes + 256 * MiB) / PAGE_BYTES);
    const memory = new WebAssembly.Memory({ initial: pages, maximum: pages });
    this.kernels = new WebAssembly.Instance(loadKernels(), { env: { memory } }).exports as Kernels;
    this.kernels.setMaxLineBytes(maxLineBytes);
    this.memory = Buffer.from(memory.buffer);
    this.maxLineBytes = maxLineBytes;
  }

  view(address: Address, length: number): Buffer {
    return this.memory.subarray(address >>> 0, (address >>> 0) + length);
  }

  /** Places text in memory, as the kernels' `Bytes`. */
  text(text: string): Address {
    const length = Buffer.byteLength(text);
    const start = this.kernels.allocate(length);
    this.view(start, length).write(text);
    return this.kernels.newBytes(start, length);
  }

  /** Frees all that is allocated while `work` runs, by anyone. So nothing else may allocate in that time. */
  async scoped<T>(work: () => Promise<T>): Promise<T> {
    const mark = this.kernels.allocationMark();
    try {
      return await work();
    } finally {
      this.kernels.releaseTo(mark);
    }
  }
}
