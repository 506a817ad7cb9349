// The facts about each record format of TypeScript jobs. The SDK and the planner use them without loading a reader or a
// writer. `../format-table.ts` maps each kind to the code that reads and writes it.

import { PARQUET_CODECS, TEXT_CODECS, type Format, type FormatKind } from "./format.ts";

export interface FormatTraits {
  /**
   * What a file says about the columns of its records.
   * - `none`: records are not rows.
   * - `perRecord`: each record has its own fields, or is any other JSON value.
   * - `named`: a file names its columns, and every cell is text.
   * - `typed`: a file has a schema with names and types.
   */
  columns: "none" | "perRecord" | "named" | "typed";
  /** The suffix of a part file, before any codec's suffix. Null for a format that is only for input. */
  partSuffix: string | null;
  /** The values that the `compress` option may have. */
  codecs: readonly string[];
  /** Whether the format compresses the data inside a file, so that the file's name has no codec's suffix. */
  compressesInternally: boolean;
}

export const FORMAT_TRAITS: Record<FormatKind, FormatTraits> = {
  lines: { columns: "none", partSuffix: "", codecs: TEXT_CODECS, compressesInternally: false },
  jsonLines: { columns: "perRecord", partSuffix: ".jsonl", codecs: TEXT_CODECS, compressesInternally: false },
  csv: { columns: "named", partSuffix: ".csv", codecs: TEXT_CODECS, compressesInternally: false },
  tsv: { columns: "named", partSuffix: ".tsv", codecs: TEXT_CODECS, compressesInternally: false },
  parquet: { columns: "typed", partSuffix: ".parquet", codecs: PARQUET_CODECS, compressesInternally: true },
  wholeFiles: { columns: "none", partSuffix: null, codecs: TEXT_CODECS, compressesInternally: false },
};

export const formatTraitsOf = ({ kind }: Format<unknown>): FormatTraits => FORMAT_TRAITS[kind];

/** Whether all the rows of one of the format's files have the same columns. */
export function isTabular(format: Format<unknown>): boolean {
  const { columns } = formatTraitsOf(format);
  return columns === "named" || columns === "typed";
}

/** Whether the format's files record the types of their columns. */
export const storesTypes = (format: Format<unknown>): boolean => formatTraitsOf(format).columns === "typed";

/** Whether an output's records are rows with columns, as opposed to lines or arbitrary JSON values. */
export function hasColumns(format: Format<unknown>): boolean {
  if (formatTraitsOf(format).columns !== "perRecord") return isTabular(format);
  return format.options.columns !== undefined || format.options.partitionBy !== undefined;
}

/** Whether an output's columns are inferred from its rows, because the job declares none. */
export const infersColumns = (format: Format<unknown>): boolean =>
  isTabular(format) && format.options.columns === undefined;
