// The description of a record format, which a TypeScript job makes by calling `csv()`, `parquet()` and the like.

import type { Codec } from "../../model/codecs.ts";
import type { Columns } from "./columns.ts";

/** The codecs in which a TypeScript job can write text. Each must compress synchronously, since `emit` cannot wait. */
export const TEXT_CODECS = ["gzip", "zstd"] as const satisfies Codec[];
export type TextCodec = (typeof TEXT_CODECS)[number];

/** The codecs in which a TypeScript job can write Parquet. */
export const PARQUET_CODECS = ["snappy", "gzip", "zstd", "none"] as const satisfies (Codec | "none")[];
export type ParquetCodec = (typeof PARQUET_CODECS)[number];

export interface TextOptions {
  /** The encoding of input files, such as `windows-1252`. A byte order mark overrides it. UTF-8 by default. */
  encoding?: string;
  /** The codec for output files. An input file is decompressed according to its suffix. */
  compress?: TextCodec;
}

export interface PartitionOptions<Name extends string = string> {
  /** The columns of the output that become `name=value` folders, as in Hive. */
  partitionBy?: readonly Name[];
}

export interface JsonLinesOptions<Name extends string = string> extends TextOptions, PartitionOptions<Name> {}

export interface ParquetOptions<Name extends string = string> extends PartitionOptions<Name> {
  /** The codec for output files. Snappy by default. */
  compress?: ParquetCodec;
}

export interface CsvOptions<Name extends string = string> extends TextOptions, PartitionOptions<Name> {
  /** The character between cells. By default, each input file may use a comma, a semicolon, a tab or a bar. */
  delimiter?: string;
  /** With false, files have no header, and `columns` are taken in order. */
  header?: boolean;
  /** The number of rows above the header, for files in which that cannot be detected. */
  skipRows?: number;
  /** The decimal mark of number columns, for files in which it cannot be detected. */
  decimal?: "." | ",";
  /** The order of a date such as 01/02/2024, for files in which it cannot be detected. */
  dateOrder?: "dmy" | "mdy" | "ymd";
  /** Whether a cell may be in quotes. By default, `tsv()` detects this for each file. */
  quotes?: boolean;
  /** The character that escapes a quote inside quotes: another quote, or a backslash as Spark writes it. */
  escape?: '"' | "\\";
  /** With false, text that a spreadsheet would run as a formula is written unchanged. */
  escapeFormulas?: boolean;
}

/** The record that `wholeFiles()` gives for each file. */
export interface WholeFile {
  path: string;
  bytes: Uint8Array;
  /** The bytes, decoded as text. */
  readonly text: string;
}

export type FormatKind = "lines" | "jsonLines" | "csv" | "tsv" | "parquet" | "wholeFiles";

/** A format's kind, refined by the options that decide which pipeline steps it can read. Used only in types. */
export type FormatVariant =
  FormatKind | `${"csv" | "tsv"} without a header` | `${"jsonLines" | "parquet"} with columns`;

declare const formatTypes: unique symbol;

/** A record format. `Read` is the type of the records that `map` gets, and `Written` the type that `emit` takes. */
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
