// Writes one file of each format. No write waits, since `emit` cannot.

import type { Format } from "../descriptor/format.ts";
import { toJson } from "../../values/json.ts";
import { getField, type PlainObject } from "../../values/plain-objects.ts";
import type { Counters } from "../../model/counters.ts";
import type { SchemaField } from "../../model/columns/data-type.ts";
import { KiB } from "../../model/limits.ts";
import { CODEC_SUFFIXES } from "../../model/record-formats.ts";
import { createBufferCompressor } from "../codecs/compressors.ts";

const FLUSH_CHARACTERS = { plain: 128 * KiB, compressed: 1024 * KiB };

export interface RecordFileWriter<T> {
  write(record: T): void;
  finish(): void;
}

/** Starts a file, whose bytes go to `give` as they are ready. */
export type RecordFileOpener<T> = (writeBytes: (bytes: Uint8Array) => void) => RecordFileWriter<T>;

export type OutputRow = PlainObject | unknown[];

export interface RowFileOptions {
  format: Format<unknown>;
  /** The file's columns. Those of a CSV file have only names, unless the job declared them. */
  fields: SchemaField[];
  /** For Parquet's footer. */
  metadata: Record<string, string>;
  /** False for a later part on stdout, which has no header. */
  startsFile: boolean;
  /** Whether people may open it in a spreadsheet. */
  isFinal: boolean;
  counters: Counters;
}

export function partSuffixOf({ kind, options: { compress } }: Format<unknown>): string {
  if (kind === "parquet") return ".parquet";
  const own = kind === "lines" ? "" : kind === "jsonLines" ? ".jsonl" : `.${kind}`;
  return compress === "gzip" || compress === "zstd" ? own + CODEC_SUFFIXES[compress] : own;
}

/** `start` is the text before the first record. `startsFile` is false for a later part on stdout. */
export async function createTextFileOpener<T>(
  { options: { compress, encoding = "utf-8" } }: Format<unknown>,
  formatLine: (record: T) => string,
  startsFile: boolean,
  start = "",
): Promise<RecordFileOpener<T>> {
  const namesOtherEncoding = new TextDecoder(encoding).encoding !== "utf-8";
  // Compressed pieces, one after another, are one file.
  const encode =
    compress === "gzip" || compress === "zstd" ? await createBufferCompressor(compress, undefined) : undefined;
  const flushCharacters = FLUSH_CHARACTERS[encode ? "compressed" : "plain"];
  return (writeBytes) => {
    let text = start;
    let isAtStart = startsFile;
    const flush = () => {
      // Output is UTF-8. Without a mark, this format would read it in its `encoding`, or drop a first U+FEFF as one.
      if (isAtStart && text !== "" && (namesOtherEncoding || text.startsWith("\ufeff"))) text = `\ufeff${text}`;
      isAtStart = false;
      const bytes = Buffer.from(text);
      writeBytes(encode ? (encode(bytes) as Buffer) : bytes);
      text = "";
    };
    return {
      write(record) {
        text += `${formatLine(record)}\n`;
        if (text.length >= flushCharacters) flush();
      },
      finish: flush,
    };
  };
}

export async function createRowFileOpener(file: RowFileOptions): Promise<RecordFileOpener<OutputRow>> {
  const { format, fields, metadata } = file;
  if (format.kind === "jsonLines") return createTextFileOpener(format, toJson, file.startsFile);
  if (format.kind === "parquet") {
    const { createParquetFileOpener: parquetWriter } = await import("../parquet/writer.ts");
    return parquetWriter(fields, { compress: format.options.compress, metadata });
  }
  const { createCsvFormatter: csvFormatter } = await import("../csv/writer.ts");
  const names = fields.map(({ name }) => name);
  const formatter = csvFormatter(format, {
    ...(format.options.columns ? { fields } : { names }),
    escapesFormulas: file.isFinal,
    counters: file.counters,
  });
  const formatLine = (row: OutputRow) =>
    formatter.line(Array.isArray(row) ? row : names.map((name) => getField(row, name)));
  const hasHeader = file.startsFile && format.options.header !== false && names.length > 0;
  return createTextFileOpener(format, formatLine, file.startsFile, hasHeader ? `${formatter.header()}\n` : "");
}
