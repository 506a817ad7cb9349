// The rows of one row group, a batch at a time. Each column holds one page, its dictionary and what it read ahead.

import { BadRecord } from "../../../values/bad-record.ts";
import type { Conformer } from "../../../values/conform.ts";
import type { PlainObject } from "../../../values/plain-objects.ts";
import { ValueError, prependErrorPath } from "../../../values/value-error.ts";
import { MiB } from "../../../model/limits.ts";
import { ColumnAssembler, createRowTemplate } from "./assembly.ts";
import { ColumnReader } from "./column-reader.ts";
import { toParquetInputError } from "../errors.ts";
import { MalformedDataError } from "../../../records/byte-strings.ts";
import { leavesOf, type ColumnLayout, type LeafLayout } from "../column-layout.ts";
import type { RowGroup } from "../metadata.ts";
import { PageReader } from "./page-reader.ts";
import { getColumnChunk, type ParquetFile } from "./parquet-file.ts";

const BATCH_ROWS = 1000;
/** The read-ahead that all columns share. Large reads matter on S3 and HDFS, where each read is a request. */
const READ_AHEAD_BYTES = 32 * MiB;
const DEFAULT_REMEDY = "Correct `columns`, or leave it out to take values as they are.";

export interface SelectedColumn {
  name: string;
  layout: ColumnLayout;
  /** Converts values to the declared type. Undefined if no type is declared. */
  conform: Conformer | undefined;
}

export class RowGroupReader {
  readonly #path: string;
  readonly #template: PlainObject;
  readonly #readers = new Map<LeafLayout, ColumnReader>();
  readonly #columns: (SelectedColumn & { assembler: ColumnAssembler })[];
  #rowsLeft: number;

  /** Each row has a field for each of `names`. A field that is not among `columns` is null. */
  constructor(file: ParquetFile, group: RowGroup, names: string[], columns: SelectedColumn[]) {
    this.#path = file.input.path;
    this.#template = createRowTemplate(names);
    this.#rowsLeft = group.rowCount;

    const leaves = columns.flatMap(({ layout }) =>
      leavesOf(layout).map((leaf) => ({ leaf, isNested: leaf !== layout })),
    );
    const readAheadBytes = Math.floor(READ_AHEAD_BYTES / leaves.length);
    for (const { leaf, isNested } of leaves) {
      try {
        const chunk = getColumnChunk(group, leaf);
        const pages = new PageReader(file.input, file.size, leaf, chunk, readAheadBytes);
        this.#readers.set(leaf, new ColumnReader(leaf, pages, chunk.valueCount, isNested));
      } catch (error) {
        throw toParquetInputError(error, this.#path, leaf.path);
      }
    }
    this.#columns = columns.map((column) => ({
      ...column,
      assembler: new ColumnAssembler(column.layout, this.#readers),
    }));
  }

  get isAtEnd(): boolean {
    return this.#rowsLeft === 0;
  }

  async nextRows(): Promise<(PlainObject | BadRecord)[]> {
    let count = Math.min(this.#rowsLeft, BATCH_ROWS);
    for (const reader of this.#readers.values()) {
      try {
        count = Math.min(count, await reader.fill(count));
      } catch (error) {
        throw toParquetInputError(error, this.#path, reader.leaf.path);
      }
    }
    const rows = this.#assemble(count);
    this.#rowsLeft -= count;
    const unfinished = this.isAtEnd && [...this.#readers.values()].find((reader) => !reader.isAtEnd);
    if (unfinished)
      throw toParquetInputError(
        new MalformedDataError("there are more values than rows"),
        this.#path,
        unfinished.leaf.path,
      );
    return rows;
  }

  #assemble(count: number): (PlainObject | BadRecord)[] {
    const rows: PlainObject[] = [];
    while (rows.length < count) rows.push({ ...this.#template });
    const badRecords = new Map<number, BadRecord>();
    for (const { name, assembler, conform } of this.#columns) {
      let values: unknown[];
      try {
        values = assembler.next(count);
      } catch (error) {
        throw toParquetInputError(error, this.#path, name);
      }
      for (let index = 0; index < count; index++) {
        const value = conform ? conformOrError(values[index], conform, name) : values[index];
        if (!(value instanceof ValueError)) rows[index]![name] = value;
        else if (!badRecords.has(index)) badRecords.set(index, toBadRecord(value, conform !== undefined));
      }
    }
    return badRecords.size === 0 ? rows : rows.map((row, index) => badRecords.get(index) ?? row);
  }
}

function conformOrError(value: unknown, conform: Conformer, name: string): unknown {
  try {
    return value instanceof ValueError ? value : conform(value);
  } catch (error) {
    if (error instanceof ValueError) return prependErrorPath(error, name);
    throw error;
  }
}

function toBadRecord(error: ValueError, isDeclared: boolean): BadRecord {
  return new BadRecord(error.reason(), undefined, error.remedy ?? (isDeclared ? DEFAULT_REMEDY : undefined));
}
