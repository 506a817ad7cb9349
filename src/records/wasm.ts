// Loads the WebAssembly that is built from src/kernels, and declares its exports. The constants here repeat the numbers
// of the kernels' enums.

import { readFileSync } from "node:fs";
import { MAX_LINE_BYTES, MiB } from "../model/limits.ts";
import { packageFilePath } from "../system/package-files.ts";

/**
 * An address in the kernels' memory. Addresses above 2 GiB reach JavaScript as negative numbers, so use `Wasm.view`.
 */
export type WasmAddress = number;

/** Why a kernel that writes records to a sink has returned. */
export const STOP_REASON = { done: -1, sinkFull: -2, tooLong: -3 } as const;
export const KEY_MODE = { none: 0, offset: 1, line: 2, fields: 3 } as const;
export const HASH_MODE = { bytes: 0, ranges: 1, javaString: 2, integer: 3, float: 4, slice: 5 } as const;
export const FRAMING = { none: 0, lengths: 1, lengthsAndRepeats: 2 } as const;
export const NULL_ADDRESS: WasmAddress = 0;

/** The functions that src/kernels/index.ts exports. Each is documented where it is defined. */
export interface Kernels {
  setMaxLineBytes(bytes: number): void;
  allocate(bytes: number): WasmAddress;
  allocationMark(): WasmAddress;
  releaseTo(mark: WasmAddress): void;
  newByteSlice(start: WasmAddress, length: number): WasmAddress;

  newTextSink(capacity: number, separator: WasmAddress, withKey: boolean, withValue: boolean): WasmAddress;
  newBlockSink(capacity: number): WasmAddress;
  newFrameSink(capacity: number, framing: number): WasmAddress;
  sinkStart(sink: WasmAddress): WasmAddress;
  takeSinkBytes(sink: WasmAddress): number;
  sinkRecords(sink: WasmAddress): number;
  putRecord(
    sink: WasmAddress,
    key: WasmAddress,
    keyLength: number,
    value: WasmAddress,
    valueLength: number,
  ): number;
  writeFrames(start: WasmAddress, done: number, length: number, sink: WasmAddress): number;

  newLineParser(
    readBytes: number,
    delimiter: WasmAddress,
    keyMode: number,
    separator: WasmAddress,
    keyFields: number,
    skipFromBytes: number,
  ): WasmAddress;
  resetParser(parser: WasmAddress): void;
  setParserPosition(parser: WasmAddress, position: number, droppedBytes: number): void;
  prepareParserRead(parser: WasmAddress): WasmAddress;
  commitParserRead(parser: WasmAddress, length: number): void;
  parseLines(parser: WasmAddress, sink: WasmAddress, streamEnded: boolean): number;
  parsedLines(parser: WasmAddress): number;
  skippedLines(parser: WasmAddress): number;

  newKeyRange(
    next: WasmAddress,
    separator: WasmAddress,
    startField: number,
    startByte: number,
    endField: number,
    endByte: number,
    numeric: boolean,
    reverse: boolean,
  ): WasmAddress;
  newPartitioner(partitions: number, hashMode: number, ranges: WasmAddress): WasmAddress;
  setHashedSlice(partitioner: WasmAddress, firstByte: number, lastByte: number): void;
  newSortKeyEncoder(ranges: WasmAddress, ordersDistinctValues: boolean): WasmAddress;
  distinctValueLength(key: WasmAddress, keyLength: number, value: WasmAddress, valueLength: number): number;

  newSortBuffer(capacity: number, partitioner: WasmAddress, sortKeys: WasmAddress): WasmAddress;
  setFixedPartition(buffer: WasmAddress, partition: number): void;
  bufferedRecords(buffer: WasmAddress): number;
  payloadBytes(buffer: WasmAddress): number;
  sortRecords(buffer: WasmAddress): void;
  selectPartition(buffer: WasmAddress, partition: number): number;
  writeSorted(buffer: WasmAddress, sink: WasmAddress): number;
  clearSortBuffer(buffer: WasmAddress): void;

  newMerge(runs: number, wrapped: boolean): WasmAddress;
  supplyBlock(merge: WasmAddress, run: number, block: WasmAddress, length: number): void;
  writeMerged(merge: WasmAddress, sink: WasmAddress): number;
  mergedGroups(merge: WasmAddress): number;
  mergedRecords(merge: WasmAddress): number;

  newBzip2Decoder(): WasmAddress;
  readBzip2Block(decoder: WasmAddress, input: WasmAddress, bit: number, bitEnd: number): number;
  writeBzip2Block(decoder: WasmAddress, output: WasmAddress, capacity: number): number;
  bzip2BlockChecksum(decoder: WasmAddress): number;

  mayHaveLongNumber(start: WasmAddress, length: number): number;

  matchTableBytes(): number;
  compressLz4(table: WasmAddress, input: WasmAddress, length: number, output: WasmAddress): number;
  compressSnappy(table: WasmAddress, input: WasmAddress, length: number, output: WasmAddress): number;
  decompressLz4(input: WasmAddress, length: number, output: WasmAddress, capacity: number): number;
  decompressSnappy(input: WasmAddress, length: number, output: WasmAddress, capacity: number): number;
}

const PAGE_BYTES = 64 * 1024;
/** The room for a task's buffers, in multiples of the longest line. A map with a combiner needs the most. */
const LINE_SIZED_BUFFERS = 36;

let compiledModule: WebAssembly.Module | undefined;

/** Reads and compiles the kernels, the first time that it is called. */
export function loadKernels(): WebAssembly.Module {
  compiledModule ??= new WebAssembly.Module(readFileSync(packageFilePath("kernels.wasm")));
  return compiledModule;
}

/** One instance of the kernels, with its memory. Only address space is reserved: RAM is used as pages are touched. */
export class Wasm {
  readonly kernels: Kernels;
  readonly memory: Buffer;
  readonly maxLineBytes: number;

  constructor(sortBufferBytes: number, maxLineBytes = MAX_LINE_BYTES) {
    // A combiner has a second sort buffer, a quarter of the size of the first.
    const bytes = 1.25 * sortBufferBytes + LINE_SIZED_BUFFERS * maxLineBytes + 256 * MiB;
    const pages = Math.ceil(bytes / PAGE_BYTES);
    const memory = new WebAssembly.Memory({ initial: pages, maximum: pages });
    this.kernels = new WebAssembly.Instance(loadKernels(), { env: { memory } }).exports as Kernels;
    this.kernels.setMaxLineBytes(maxLineBytes);
    this.memory = Buffer.from(memory.buffer);
    this.maxLineBytes = maxLineBytes;
  }

  /**
   * Returns a Buffer over part of the memory, without copying. The memory never grows, so the Buffer stays attached.
   */
  view(address: WasmAddress, length: number): Buffer {
    return this.memory.subarray(address >>> 0, (address >>> 0) + length);
  }

  /** Copies text into the memory as UTF-8, and returns the address of a `ByteSlice` for it. */
  allocateText(text: string): WasmAddress {
    const length = Buffer.byteLength(text);
    const start = this.kernels.allocate(length);
    this.view(start, length).write(text);
    return this.kernels.newByteSlice(start, length);
  }

  /**
   * Runs `work`, and then frees everything that was allocated meanwhile. No unrelated code may allocate in that time.
   */
  async withAllocationScope<T>(work: () => Promise<T>): Promise<T> {
    const mark = this.kernels.allocationMark();
    try {
      return await work();
    } finally {
      this.kernels.releaseTo(mark);
    }
  }
}
