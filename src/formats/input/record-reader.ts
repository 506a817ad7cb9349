import type { Format, WholeFile } from "../../sdk/formats.ts";
import { parseColumns } from "../../sdk/parse-columns.ts";
import type { Field } from "../../model/columns/data-type.ts";
import { MAX_LINE_BYTES, MiB } from "../../model/limits.ts";
import type { InputFile, Split } from "../../model/work.ts";
import { SplitOpener } from "./split-opener.ts";
import type { Wasm } from "../../records/wasm.ts";
import { addFolderValues, folderValuesFor } from "./folder-columns.ts";
import { conformJsonLines, JsonLinesParser } from "../json-lines/reader.ts";
import { RecordBatch, type BatchTaker } from "./record-batch.ts";
import {
  countLines,
  notUtf8,
  readLines,
  recordTooLong,
  textOfFile,
  wholeOf,
  type TextPiece,
} from "../text/text.ts";

/** Reads splits as the records of a format. */
export class RecordReader {
  readonly opener: SplitOpener;
  /** For what is read beside the split, and is no progress. */
  readonly #sideOpener: SplitOpener;
  readonly #json: JsonLinesParser;
  readonly #linesBefore = new WeakMap<Split, Promise<number>>();

  constructor(wasm: Wasm, onRead: () => void) {
    this.opener = new SplitOpener(wasm, onRead);
    this.#sideOpener = new SplitOpener(wasm, onRead);
    this.#json = new JsonLinesParser(wasm);
  }

  /** `folderColumns` are those that the plan found in the `name=value` folders of the split's input. */
  async read(split: Split, format: Format<unknown>, take: BatchTaker, folderColumns: Field[] = []): Promise<void> {
    const { opener } = this;
    const { kind, options } = format;
    if (kind === "wholeFiles") {
      await take(await this.#readWhole(split, options.encoding));
      return;
    }
    const { fields, folderValues } = await this.columnsOf(split.file, format, folderColumns);
    const rowsAreLists = options.header === false && !fields;
    const takeRows: BatchTaker = (batch) => {
      if (folderValues.size > 0) addFolderValues(batch, folderValues, rowsAreLists);
      if (kind === "jsonLines" && fields) conformJsonLines(batch, fields);
      return take(batch);
    };
    if (kind === "csv" || kind === "tsv")
      return (await import("../csv/reader.ts")).readCsv(opener, this.#sideOpener, split, options, fields, takeRows);
    if (kind === "parquet") {
      const { readParquet } = await import("../parquet/reader.ts");
      return opener.withFile(split, (input) => readParquet(input, split, fields, takeRows));
    }
    let line = 1;
    return readLines(opener, split, options.encoding, (piece) => {
      const lines = piece.text.split("\n");
      if (lines.at(-1) === "") lines.pop();
      const batch = kind === "lines" ? asLines(lines, piece, line) : this.#json.parse(lines, piece, line);
      line += lines.length;
      return takeRows(batch);
    });
  }

  /** Divides a format's declared columns between a file and its folders. */
  async columnsOf(
    file: InputFile,
    format: Format<unknown>,
    folderColumns: Field[],
  ): Promise<{ fields: Field[] | undefined; folderValues: Map<string, unknown> }> {
    const declared = format.options.columns && parseColumns(format.options.columns);
    const folderValues = folderValuesFor(file.path, folderColumns, declared);
    // Each line of JSON has fields of its own.
    if (!declared || folderValues.size === 0 || format.kind === "jsonLines")
      return { fields: declared, folderValues };
    const mayBeStored = declared.map(({ name, type }) => ({
      name,
      type: { ...type, optional: type.optional || folderValues.has(name) },
    }));
    const stored =
      format.kind === "parquet"
        ? (await this.schemaOf(file, format)).fields.map(({ name }) => name)
        : await (await import("../csv/reader.ts")).csvColumnNames(this.#sideOpener, file, format, mayBeStored);
    for (const name of stored) folderValues.delete(name);
    return { fields: declared.filter(({ name }) => !folderValues.has(name)), folderValues };
  }

  /** The columns that a file states. Calls for Parquet files may overlap. */
  async schemaOf(
    file: InputFile,
    format: Format<unknown>,
  ): Promise<{ fields: Field[]; metadata: Record<string, string> }> {
    if (format.kind === "parquet") {
      const { readParquetSchema } = await import("../parquet/reader.ts");
      return this.#sideOpener.withFile(wholeOf(file), (input) => readParquetSchema(input, file.size));
    }
    if (format.kind !== "csv" && format.kind !== "tsv") return { fields: [], metadata: {} };
    const names = await (await import("../csv/reader.ts")).csvColumnNames(this.#sideOpener, file, format);
    return { fields: names.map((name) => ({ name, type: { kind: "string", optional: true } })), metadata: {} };
  }

  /** A split does not know at which line it starts, so that is counted when it is first asked. */
  async locate(
    split: Split,
    { kind, options }: Format<unknown>,
    place: number,
  ): Promise<{ text: string; line: number }> {
    const { path } = split.file;
    if (kind === "wholeFiles") return { text: path, line: 1 };
    if (kind === "parquet") return { text: `row ${place} of ${path}`, line: place };
    const count = async () => {
      if (split.linesBefore !== undefined) return split.linesBefore;
      let lines = 0;
      if (split.start > 0)
        await readLines(
          this.#sideOpener,
          { ...split, start: 0, length: split.start },
          options.encoding,
          ({ text }) => (lines += countLines(text)) >= 0,
        );
      return lines;
    };
    if (!this.#linesBefore.has(split)) this.#linesBefore.set(split, count());
    const line = (await this.#linesBefore.get(split)!) + place;
    return { text: `line ${line} of ${path}`, line };
  }

  #readWhole(split: Split, encoding: string | undefined): Promise<RecordBatch> {
    const { path, size } = split.file;
    return this.opener.withBytes(split, async (source) => {
      const pieces = [];
      for (let total = 0, length = 1; length > 0; total += length) {
        if (Math.max(total, size) > MAX_LINE_BYTES)
          throw recordTooLong(path, "Read it by lines, or have a command do it with `howdah exec --each-file`.");
        const piece = Buffer.allocUnsafe(Math.min(4 * size + 1, MiB));
        pieces.push(piece.subarray(0, (length = await source.read(piece))));
      }
      const bytes = Buffer.concat(pieces);
      const file: WholeFile = {
        path,
        bytes,
        get text() {
          return textOfFile(path, bytes, encoding);
        },
      };
      return Object.assign(new RecordBatch(1), { records: [file] });
    });
  }
}

function asLines(lines: string[], { isSuspect }: TextPiece, firstLine: number): RecordBatch {
  const records = isSuspect ? lines.map((line) => (line.includes("\ufffd") ? notUtf8(line) : line)) : lines;
  return Object.assign(new RecordBatch(firstLine), { records, hasBad: isSuspect });
}
