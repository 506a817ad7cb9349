// The functions by which a job names the formats of its input and output, such as `csv()`.

import type { Columns, ReadRow, WrittenRow } from "../formats/descriptor/columns.ts";
import type {
  CsvOptions,
  Format,
  FormatOptions,
  JsonLinesOptions,
  ParquetOptions,
  TextOptions,
  WholeFile,
} from "../formats/descriptor/format.ts";

/** A row whose fields are not known. Only `any` lets a value of an interface type be one. */
// oxlint-disable-next-line typescript/no-explicit-any
type AnyRow = Record<string, any>;

/** A row type that names no fields puts no limit on what may be written. */
type WrittenAs<Row> = string extends keyof Row ? AnyRow : Row;

type FieldName<Row> = unknown extends Row ? string : Row extends unknown ? keyof Row & string : never;

type TextCells<Row> = { [Name in keyof Row]: Row[Name] extends string | undefined ? Row[Name] : string } & {};

/** The cells of a CSV file without `columns` are text, whatever the row type says. */
type TextRow<Row> = Row extends TextCells<Row> ? Row : TextCells<Row>;

/** The signatures of `csv` and `tsv`. */
interface DelimitedFormat<Kind extends "csv" | "tsv"> {
  /** Rows have just these columns, of these types. */
  <const C extends Columns, Header extends boolean = boolean>(
    options: CsvOptions<NoInfer<keyof C & string>> & { columns: C; header?: Header },
  ): Format<ReadRow<C>, WrittenRow<C>, [Header] extends [false] ? `${Kind} without a header` : Kind>;
  /** Each row is a list of its cells. */
  (options: CsvOptions & { header: false }): Format<string[], string[], `${Kind} without a header`>;
  /** Rows have every column. Each cell is read as text, even where `T` gives it another type for writing. */
  <T extends object = Record<string, string>, Written = WrittenAs<T>>(
    options?: CsvOptions<NoInfer<FieldName<Written>>>,
  ): Format<TextRow<T>, Written, Kind>;
}

/** Each line is a string. This is the default format, for input and for output. */
export const lines = (options: TextOptions = {}): Format<string, string, "lines"> => ({ kind: "lines", options });

/** Each line is a JSON object, which is checked against these columns and converted to their types. */
export function jsonLines<const C extends Columns>(
  options: JsonLinesOptions<NoInfer<keyof C & string>> & { columns: C },
): Format<ReadRow<C>, WrittenRow<C>, "jsonLines with columns">;
/** Each line is a JSON value. Nothing checks that the value is a `T`. */
export function jsonLines<T = unknown, Written = T>(
  options?: JsonLinesOptions<NoInfer<FieldName<Written>>>,
): Format<T, Written, "jsonLines">;
export function jsonLines(options: FormatOptions = {}): Format<unknown> {
  return { kind: "jsonLines", options };
}

/** Comma-separated values. */
export const csv = ((options: FormatOptions = {}) => ({ kind: "csv", options })) as DelimitedFormat<"csv">;

/** Tab-separated values. */
export const tsv = ((options: FormatOptions = {}) => ({
  kind: "tsv",
  options: { delimiter: "\t", ...options },
})) as DelimitedFormat<"tsv">;

/** Rows have just these columns, of these types. No other column is read. */
export function parquet<const C extends Columns>(
  options: ParquetOptions<NoInfer<keyof C & string>> & { columns: C },
): Format<ReadRow<C>, WrittenRow<C>, "parquet with columns">;
/** Rows have every column, of the type that the file gives it. Nothing checks that a row is a `T`. */
export function parquet<T extends object = Record<string, unknown>, Written = WrittenAs<T>>(
  options?: ParquetOptions<NoInfer<FieldName<Written>>>,
): Format<T, Written, "parquet">;
export function parquet(options: FormatOptions = {}): Format<unknown> {
  return { kind: "parquet", options };
}

/** Each file is one record. This format is for input only. */
export const wholeFiles = (
  options: Pick<TextOptions, "encoding"> = {},
): Format<WholeFile, WholeFile, "wholeFiles"> => ({
  kind: "wholeFiles",
  options,
});
