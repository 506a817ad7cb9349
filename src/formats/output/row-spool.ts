// Holds a task's rows until their columns are known, or until their partition's file is written. Rows that do not fit
// in memory go to one scratch file, in extents:
//
//     extent = f64 position of the partition's previous extent, or -1   u32 length of its rows   row…
//     row    = u32 length   an encoded value
//
// Memory therefore holds one position for each partition, however many rows there are.

import { closeSync, openSync, readSync, rmSync } from "node:fs";
import { EncodeBuffer } from "../../values/serialization/encode-buffer.ts";
import { decodeValue } from "../../values/serialization/value-decoder.ts";
import { ValueEncoder } from "../../values/serialization/value-encoder.ts";
import { badJobError, withErrorPath } from "../../model/errors.ts";
import { MAX_LINE_BYTES, MAX_PARTITIONS_PER_TASK, MiB } from "../../model/limits.ts";
import { assertDefined } from "../../util/assert.ts";
import { formatCount } from "../../util/text.ts";
import { writeFully, type OpenFile } from "../../storage/local-fs/file-operations.ts";

const SPILL_THRESHOLD_BYTES = 16 * MiB;
const LENGTH_BYTES = 4;
const EXTENT_HEADER_BYTES = 12;
const NO_EXTENT = -1;

interface SpooledPartition {
  /** The start and the end of each run of the partition's rows in the buffer. */
  ranges: number[];
  /** The position of the partition's last extent in the scratch file, or `NO_EXTENT`. */
  lastExtent: number;
}

export class RowSpool {
  readonly #path: string;
  readonly #toFatalError: (error: unknown) => Error;
  /** The buffer has room for one largest row past the threshold. Pages that are never written cost no memory. */
  readonly #buffer = Buffer.allocUnsafeSlow(SPILL_THRESHOLD_BYTES + MAX_LINE_BYTES);
  readonly #encoder = new ValueEncoder(new EncodeBuffer(this.#buffer));
  readonly #partitions = new Map<string, SpooledPartition>();
  #bufferedBytes = 0;
  #file: OpenFile | undefined;
  #fileBytes = 0;

  /** `toFatalError` takes an error that leaves the spool unusable, and returns the error to throw. */
  constructor(path: string, toFatalError: (error: unknown) => Error) {
    this.#path = path;
    this.#toFatalError = toFatalError;
  }

  get isEmpty(): boolean {
    return this.#partitions.size === 0;
  }

  add(partitionName: string, row: unknown): void {
    const start = this.#bufferedBytes;
    const end = this.#encoder.encode(row, start + LENGTH_BYTES);
    this.#buffer.writeUInt32LE(end - start - LENGTH_BYTES, start);
    this.#bufferedBytes = end;
    const { ranges } = this.#partitions.get(partitionName) ?? this.#addPartition(partitionName);
    if (ranges.at(-1) === start) ranges[ranges.length - 1] = end;
    else ranges.push(start, end);
    try {
      if (end >= SPILL_THRESHOLD_BYTES) this.#spill();
    } catch (error) {
      throw this.#toFatalError(error);
    }
  }

  /** Yields each partition with its rows in order. No row may be added afterwards. */
  *partitions(): Generator<[name: string, rows: Iterable<unknown>]> {
    if (this.#file) this.#spill();
    for (const [name, partition] of this.#partitions) yield [name, this.#readPartitionRows(partition)];
  }

  close(): void {
    if (!this.#file) return;
    closeSync(this.#file.fd);
    rmSync(this.#path);
  }

  #addPartition(name: string): SpooledPartition {
    if (this.#partitions.size === MAX_PARTITIONS_PER_TASK) throw this.#toFatalError(tooManyPartitionsError());
    const partition = { ranges: [], lastExtent: NO_EXTENT };
    this.#partitions.set(name, partition);
    return partition;
  }

  #spill(): void {
    this.#file ??= { fd: openSync(this.#path, "wx+"), path: this.#path };
    const extents = Buffer.allocUnsafeSlow(this.#bufferedBytes + EXTENT_HEADER_BYTES * this.#partitions.size);
    let end = 0;
    for (const partition of this.#partitions.values()) {
      const { ranges } = partition;
      if (ranges.length === 0) continue;
      const start = end;
      end += EXTENT_HEADER_BYTES;
      for (let at = 0; at < ranges.length; at += 2)
        end += this.#buffer.copy(extents, end, ranges[at], ranges[at + 1]);
      extents.writeDoubleLE(partition.lastExtent, start);
      extents.writeUInt32LE(end - start - EXTENT_HEADER_BYTES, start + 8);
      partition.lastExtent = this.#fileBytes + start;
      partition.ranges = [];
    }
    writeFully(this.#file, extents.subarray(0, end));
    this.#fileBytes += end;
    this.#bufferedBytes = 0;
  }

  *#readPartitionRows({ ranges, lastExtent }: SpooledPartition): Generator<unknown> {
    for (let at = 0; at < ranges.length; at += 2) yield* this.#decodeBufferedRows(ranges[at]!, ranges[at + 1]!);
    // Each extent points to the one before it, so they are found last to first.
    const extents = [];
    for (let position = lastExtent; position !== NO_EXTENT; position = this.#buffer.readDoubleLE(0)) {
      this.#readIntoBuffer(position, EXTENT_HEADER_BYTES);
      extents.push({ position: position + EXTENT_HEADER_BYTES, length: this.#buffer.readUInt32LE(8) });
    }
    for (const { position, length } of extents.toReversed()) {
      this.#readIntoBuffer(position, length);
      yield* this.#decodeBufferedRows(0, length);
    }
  }

  *#decodeBufferedRows(start: number, end: number): Generator<unknown> {
    for (let at = start; at < end;) {
      const next = at + LENGTH_BYTES + this.#buffer.readUInt32LE(at);
      yield decodeValue(this.#buffer, at + LENGTH_BYTES, next);
      at = next;
    }
  }

  #readIntoBuffer(position: number, length: number): void {
    const { fd } = assertDefined(this.#file, "a spool with extents has a scratch file");
    try {
      const read = readSync(fd, this.#buffer, 0, length, position);
      if (read < length) throw new Error(`the scratch file ${this.#path} is shorter than what was written to it`);
    } catch (error) {
      throw withErrorPath(error, this.#path);
    }
  }
}

function tooManyPartitionsError(): Error {
  return badJobError(
    `A task writes to more than the limit of ${formatCount(MAX_PARTITIONS_PER_TASK)} partitions.`,
    "Partition by columns that have fewer different values.",
  );
}
