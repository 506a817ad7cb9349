// The description of a record format, which a TypeScript job makes by calling `csv()`, `parquet()` and the like.

import type { Columns } from "./columns.ts";

export interface TextOptions {
  /** Of input, such as `windows-1252`. A byte order mark wins over it. UTF-8 by default. */
  encoding?: string;
  /** Of output. Input is decompressed by its suffix. */
  compress?: "gzip" | "zstd";
}

export interface PartitionOptions<Name extends string = string> {
  /** Of output: columns that become `name=value` folders, as in Hive. */
  partitionBy?: readonly Name[];
}

export interface JsonLinesOptions<Name extends string = string> extends TextOptions, PartitionOptions<Name> {}

export interface ParquetOptions<Name extends string = string> extends PartitionOptions<Name> {
  /** Of output. Snappy by default. */
  compress?: "snappy" | "gzip" | "zstd" | "none";
}

export interface CsvOptions<Name extends string = string> extends TextOptions, PartitionOptions<Name> {
  /** By default, whichever of comma, semicolon, tab and bar each input file uses. */
  delimiter?: string;
  /** With false there is no header, and `columns` are taken in order. */
  header?: boolean;
  /** How many rows stand above the header, where that cannot be told. */
  skipRows?: number;
  /** The decimal mark of number columns, where that cannot be told. */
  decimal?: "." | ",";
  /** The order of a date such as 01/02/2024, where that cannot be told. */
  dateOrder?: "dmy" | "mdy" | "ymd";
  /** Whether a cell may be in quotes. In `tsv()` that is worked out by default. */
  quotes?: boolean;
  /** What stands before a quote inside quotes: another quote, or a backslash as Spark writes it. */
  escape?: '"' | "\\";
  /** With false, text that a spreadsheet would run as a formula is written as it is. */
  escapeFormulas?: boolean;
}

export interface WholeFile {
  path: string;
  bytes: Uint8Array;
  /** The bytes, decoded. */
  readonly text: string;
}

export type FormatKind = "lines" | "jsonLines" | "csv" | "tsv" | "parquet" | "wholeFiles";

/** A format's kind, with the options that decide which steps of a pipeline it can read. Only the compiler sees it. */
export type FormatVariant =
  FormatKind | `${"csv" | "tsv"} without a header` | `${"jsonLines" | "parquet"} with columns`;

declare const formatTypes: unique symbol;

/** `Read` is a record as `map` is given it, and `Written` a record as `emit` takes it. */
export interface Format<Read, Written = Read, Variant extends FormatVariant = FormatVariant> {
  readonly kind: FormatKind;
  /** @internal */
  readonly options: FormatOptions;
  /** `write` is a method so that a job may declare an output type that is either narrower or wider than `Written`. */
  readonly [formatTypes]?: { read: Read; write(record: Written): void; variant: Variant };
}

/** The type of the records that a format reads, as in `RowOf<typeof orders>`. */
export type RowOf<F extends Format<unknown>> = NonNullable<F[typeof formatTypes]>["read"];

/** @internal */
export type FormatOptions = Omit<CsvOptions, "compress"> & ParquetOptions & { columns?: Columns };
