// Holds a task's rows until their columns are known, or until each partition's file has its turn. What does not fit in
// memory goes to one scratch file, in extents:
//
//     extent = f64 position of the partition's previous extent, or -1   u32 length of its rows   row…
//     row    = u32 length   an encoded value
//
// So memory holds one position for each partition, however many rows there are.

import { closeSync, openSync, readSync, rmSync } from "node:fs";
import { ByteSpace } from "../../values/serialization/byte-space.ts";
import { decodeValue } from "../../values/serialization/value-decoder.ts";
import { ValueEncoder } from "../../values/serialization/value-encoder.ts";
import { badJob, withPath } from "../../model/errors.ts";
import { MAX_LINE_BYTES, MAX_PARTITIONS_PER_TASK, MiB } from "../../model/limits.ts";
import { formatCount } from "../../util/text.ts";
import { writeFully, type OpenFile } from "../../storage/local-files.ts";

const HELD_BYTES = 16 * MiB;
const LENGTH_BYTES = 4;
const EXTENT_HEADER_BYTES = 12;
const NO_EXTENT = -1;

interface Partition {
  /** The start and the end of each run of its rows in memory. */
  ranges: number[];
  lastExtent: number;
}

export class RowSpool {
  readonly #path: string;
  readonly #explain: (error: unknown) => Error;
  /** Pages that are never written cost no memory. */
  readonly #held = Buffer.allocUnsafeSlow(HELD_BYTES + MAX_LINE_BYTES);
  readonly #encoder = new ValueEncoder(new ByteSpace(this.#held));
  readonly #partitions = new Map<string, Partition>();
  #heldBytes = 0;
  #file: OpenFile | undefined;
  #fileBytes = 0;

  /** `explain` makes the error to throw from one that leaves the spool unusable. */
  constructor(path: string, explain: (error: unknown) => Error) {
    this.#path = path;
    this.#explain = explain;
  }

  get isEmpty(): boolean {
    return this.#partitions.size === 0;
  }

  add(partitionName: string, row: unknown): void {
    const start = this.#heldBytes;
    const end = this.#encoder.encode(row, start + LENGTH_BYTES);
    this.#held.writeUInt32LE(end - start - LENGTH_BYTES, start);
    this.#heldBytes = end;
    const { ranges } = this.#partitions.get(partitionName) ?? this.#addPartition(partitionName);
    if (ranges.at(-1) === start) ranges[ranges.length - 1] = end;
    else ranges.push(start, end);
    try {
      if (end >= HELD_BYTES) this.#spill();
    } catch (error) {
      throw this.#explain(error);
    }
  }

  /** Once every row has been added. */
  *partitions(): Generator<[name: string, rows: Iterable<unknown>]> {
    if (this.#file) this.#spill();
    for (const [name, partition] of this.#partitions) yield [name, this.#rowsOf(partition)];
  }

  close(): void {
    if (!this.#file) return;
    closeSync(this.#file.fd);
    rmSync(this.#path);
  }

  #addPartition(name: string): Partition {
    if (this.#partitions.size === MAX_PARTITIONS_PER_TASK) throw this.#explain(tooManyPartitions());
    const partition = { ranges: [], lastExtent: NO_EXTENT };
    this.#partitions.set(name, partition);
    return partition;
  }

  #spill(): void {
    this.#file ??= { fd: openSync(this.#path, "wx+"), path: this.#path };
    const extents = Buffer.allocUnsafeSlow(this.#heldBytes + EXTENT_HEADER_BYTES * this.#partitions.size);
    let end = 0;
    for (const partition of this.#partitions.values()) {
      const { ranges } = partition;
      if (ranges.length === 0) continue;
      const start = end;
      end += EXTENT_HEADER_BYTES;
      for (let at = 0; at < ranges.length; at += 2)
        end += this.#held.copy(extents, end, ranges[at], ranges[at + 1]);
      extents.writeDoubleLE(partition.lastExtent, start);
      extents.writeUInt32LE(end - start - EXTENT_HEADER_BYTES, start + 8);
      partition.lastExtent = this.#fileBytes + start;
      partition.ranges = [];
    }
    writeFully(this.#file, extents.subarray(0, end));
    this.#fileBytes += end;
    this.#heldBytes = 0;
  }

  *#rowsOf({ ranges, lastExtent }: Partition): Generator<unknown> {
    for (let at = 0; at < ranges.length; at += 2) yield* this.#heldRows(ranges[at]!, ranges[at + 1]!);
    const extents = [];
    for (let position = lastExtent; position !== NO_EXTENT; position = this.#held.readDoubleLE(0)) {
      this.#read(position, EXTENT_HEADER_BYTES);
      extents.push({ position: position + EXTENT_HEADER_BYTES, length: this.#held.readUInt32LE(8) });
    }
    for (const { position, length } of extents.toReversed()) {
      this.#read(position, length);
      yield* this.#heldRows(0, length);
    }
  }

  *#heldRows(start: number, end: number): Generator<unknown> {
    for (let at = start; at < end;) {
      const next = at + LENGTH_BYTES + this.#held.readUInt32LE(at);
      yield decodeValue(this.#held, at + LENGTH_BYTES, next);
      at = next;
    }
  }

  #read(position: number, length: number): void {
    try {
      const read = readSync(this.#file!.fd, this.#held, 0, length, position);
      if (read < length) throw new Error(`the scratch file ${this.#path} is shorter than what was written to it`);
    } catch (error) {
      throw withPath(error, this.#path);
    }
  }
}

function tooManyPartitions(): Error {
  return badJob(
    `A task writes to more than the limit of ${formatCount(MAX_PARTITIONS_PER_TASK)} partitions.`,
    "Partition by columns that have fewer different values.",
  );
}
