// The interface that each record format of TypeScript jobs implements.

import type { InputFile, InputSplit } from "../../model/attempts/task-work.ts";
import type { SchemaField } from "../../model/columns/data-type.ts";
import type { Counters } from "../../model/counters.ts";
import type { Wasm } from "../../records/wasm.ts";
import type { PlainObject } from "../../values/plain-objects.ts";
import type { FormatOptions } from "../descriptor/format.ts";
import type { BatchConsumer, RecordBatch } from "../rows/record-batch.ts";
import type { SplitOpener } from "../splits/split-opener.ts";

export interface RecordFormat {
  /** A task creates one reader, and uses it for all of its splits in this format. */
  createReader(context: FormatReaderContext): FormatReader;
  /** Writes rows. Absent if the format's records are not rows: its lines go through `text/writer.ts`. */
  createRowFileOpener?: (file: RowFileOptions) => Promise<RecordFileOpener<OutputRow>>;
}

export interface FormatReaderContext {
  wasm: Wasm;
  /** The opener for the split itself. Its reads count as the task's progress through its input. */
  opener: SplitOpener;
  /** The opener for other parts of a file, such as its header. It can be used while a split is open. */
  metadataOpener: SplitOpener;
}

export interface FormatReader {
  /** `fields` are the declared columns, without those that come from the names of folders. */
  read(
    split: InputSplit,
    options: FormatOptions,
    fields: SchemaField[] | undefined,
    onBatch: BatchConsumer,
  ): Promise<void>;
  /** Cuts a file that is too large for one map. Returns one split if the file cannot be cut. */
  planSplits(request: SplitRequest): Promise<InputSplit[]>;
  /** Says where a record is, given its number in a `RecordBatch`. */
  locate(split: InputSplit, options: FormatOptions, recordNumber: number): Promise<RecordLocation>;
  /** Reads the columns in a file's header or footer. Only for tabular formats. */
  readSchema?(file: InputFile, options: FormatOptions): Promise<FileSchema>;
  /** Returns which of the `declared` columns the file stores, perhaps among other names. Only for tabular formats. */
  findStoredColumns?(file: InputFile, options: FormatOptions, declared: SchemaField[]): Promise<string[]>;
  /** Converts rows to the declared types after the folders' values have been added, if `read` could not. */
  conformBatch?(batch: RecordBatch, fields: SchemaField[]): void;
}

export interface SplitRequest {
  file: InputFile;
  options: FormatOptions;
  /** The target size of a split, in stored bytes. */
  splitBytes: number;
  /** Returns the `fields` that `read` will get for this file. It may have to read the file's header. */
  resolveFields: () => Promise<SchemaField[] | undefined>;
}

export interface RecordLocation {
  /** A phrase for messages, such as "line 7 of /data/a.csv". */
  text: string;
  /** The line or row in the whole file, counting from 1. */
  line: number;
}

export interface FileSchema {
  fields: SchemaField[];
  /** The file's key-value metadata, if its format has any. */
  metadata: Record<string, string>;
}

/** A row with named fields, or the list of cells of a row that has no names. */
export type OutputRow = PlainObject | unknown[];

/** Writes one file. Neither method waits, because a job's `emit` cannot. */
export interface RecordFileWriter<T> {
  write(record: T): void;
  finish(): void;
}

/** Starts a file, whose bytes are passed to `writeBytes` as they become ready and are never reused. */
export type RecordFileOpener<T> = (writeBytes: (bytes: Uint8Array) => void) => RecordFileWriter<T>;

export interface RowFileOptions {
  options: FormatOptions;
  /** The file's columns. In a CSV file only their names matter, unless the job declared them. */
  fields: SchemaField[];
  /** Key-value metadata, for a format that can store it. */
  metadata: Record<string, string>;
  /** False for a later part on stdout, which continues the first part and so has no header. */
  startsFile: boolean;
  /** Whether the file is part of a final output, which people may open in a spreadsheet. */
  isFinal: boolean;
  counters: Counters;
}
