import type { Format, WholeFile } from "../descriptor/format.ts";
import { parseColumns } from "../descriptor/parse-columns.ts";
import type { SchemaField } from "../../model/columns/data-type.ts";
import { MAX_LINE_BYTES, MiB } from "../../model/limits.ts";
import type { InputFile, InputSplit } from "../../model/attempts/task-work.ts";
import { SplitOpener } from "../splits/split-opener.ts";
import type { ReadContext } from "../splits/read-context.ts";
import { addFolderValues, resolveFolderValues } from "./folder-columns.ts";
import { conformJsonLines, JsonLinesParser } from "../json-lines/reader.ts";
import { RecordBatch, type BatchConsumer } from "../rows/record-batch.ts";
import {
  countLines,
  invalidUtf8Record,
  readLineChunks,
  recordTooLongError,
  decodeWholeFile,
  type TextChunk,
} from "../text/reader.ts";
import { wholeFileSplit } from "../streams/split-stream.ts";

/** Reads splits as the records of a format. */
export class RecordReader {
  readonly opener: SplitOpener;
  /** For what is read beside the split, and is no progress. */
  readonly #metadataOpener: SplitOpener;
  readonly #jsonLinesParser: JsonLinesParser;
  readonly #linesBefore = new WeakMap<InputSplit, Promise<number>>();

  constructor(context: ReadContext) {
    this.opener = new SplitOpener(context);
    this.#metadataOpener = new SplitOpener(context);
    this.#jsonLinesParser = new JsonLinesParser(context.wasm);
  }

  /** `folderColumns` are those that the plan found in the `name=value` folders of the split's input. */
  async read(
    split: InputSplit,
    format: Format<unknown>,
    onBatch: BatchConsumer,
    folderColumns: SchemaField[] = [],
  ): Promise<void> {
    const { opener } = this;
    const { kind, options } = format;
    if (kind === "wholeFiles") {
      await onBatch(await this.#readWholeFile(split, options.encoding));
      return;
    }
    const { fields, folderValues } = await this.resolveColumns(split.file, format, folderColumns);
    const rowsAreLists = options.header === false && !fields;
    const onRows: BatchConsumer = (batch) => {
      if (folderValues.size > 0) addFolderValues(batch, folderValues, rowsAreLists);
      if (kind === "jsonLines" && fields) conformJsonLines(batch, fields);
      return onBatch(batch);
    };
    if (kind === "csv" || kind === "tsv")
      return (await import("../csv/reader.ts")).readCsv(
        opener,
        this.#metadataOpener,
        split,
        options,
        fields,
        onRows,
      );
    if (kind === "parquet") {
      const { readParquet } = await import("../parquet/reader.ts");
      return opener.withFile(split, (input) => readParquet(input, split, fields, onRows));
    }
    let line = 1;
    return readLineChunks(opener, split, options.encoding, (chunk) => {
      const lines = chunk.text.split("\n");
      if (lines.at(-1) === "") lines.pop();
      const batch =
        kind === "lines" ? toLineBatch(lines, chunk, line) : this.#jsonLinesParser.parse(lines, chunk, line);
      line += lines.length;
      return onRows(batch);
    });
  }

  /** Divides a format's declared columns between a file and its folders. */
  async resolveColumns(
    file: InputFile,
    format: Format<unknown>,
    folderColumns: SchemaField[],
  ): Promise<{ fields: SchemaField[] | undefined; folderValues: Map<string, unknown> }> {
    const declared = format.options.columns && parseColumns(format.options.columns);
    const folderValues = resolveFolderValues(file.path, folderColumns, declared);
    // Each line of JSON has fields of its own.
    if (!declared || folderValues.size === 0 || format.kind === "jsonLines")
      return { fields: declared, folderValues };
    const mayBeStored = declared.map(({ name, type }) => ({
      name,
      type: { ...type, optional: type.optional || folderValues.has(name) },
    }));
    const stored =
      format.kind === "parquet"
        ? (await this.readSchema(file, format)).fields.map(({ name }) => name)
        : await (
            await import("../csv/reader.ts")
          ).readCsvColumnNames(this.#metadataOpener, file, format, mayBeStored);
    for (const name of stored) folderValues.delete(name);
    return { fields: declared.filter(({ name }) => !folderValues.has(name)), folderValues };
  }

  /** The columns that a file states. Calls for Parquet files may overlap. */
  async readSchema(
    file: InputFile,
    format: Format<unknown>,
  ): Promise<{ fields: SchemaField[]; metadata: Record<string, string> }> {
    if (format.kind === "parquet") {
      const { readParquetSchema } = await import("../parquet/reader.ts");
      return this.#metadataOpener.withFile(wholeFileSplit(file), (input) => readParquetSchema(input, file.size));
    }
    if (format.kind !== "csv" && format.kind !== "tsv") return { fields: [], metadata: {} };
    const names = await (await import("../csv/reader.ts")).readCsvColumnNames(this.#metadataOpener, file, format);
    return { fields: names.map((name) => ({ name, type: { kind: "string", optional: true } })), metadata: {} };
  }

  /** A split does not know at which line it starts, so that is counted when it is first asked. */
  async locate(
    split: InputSplit,
    { kind, options }: Format<unknown>,
    recordNumber: number,
  ): Promise<{ text: string; line: number }> {
    const { path } = split.file;
    if (kind === "wholeFiles") return { text: path, line: 1 };
    if (kind === "parquet") return { text: `row ${recordNumber} of ${path}`, line: recordNumber };
    const count = async () => {
      if (split.linesBefore !== undefined) return split.linesBefore;
      let lines = 0;
      if (split.start > 0)
        await readLineChunks(
          this.#metadataOpener,
          { ...split, start: 0, length: split.start },
          options.encoding,
          ({ text }) => (lines += countLines(text)) >= 0,
        );
      return lines;
    };
    if (!this.#linesBefore.has(split)) this.#linesBefore.set(split, count());
    const line = (await this.#linesBefore.get(split)!) + recordNumber;
    return { text: `line ${line} of ${path}`, line };
  }

  #readWholeFile(split: InputSplit, encoding: string | undefined): Promise<RecordBatch> {
    const { path, size } = split.file;
    return this.opener.withStream(split, async (source) => {
      const chunks = [];
      for (let total = 0, length = 1; length > 0; total += length) {
        if (Math.max(total, size) > MAX_LINE_BYTES)
          throw recordTooLongError(
            path,
            "Read it by lines, or have a command do it with `howdah exec --each-file`.",
          );
        const chunk = Buffer.allocUnsafe(Math.min(4 * size + 1, MiB));
        chunks.push(chunk.subarray(0, (length = await source.read(chunk))));
      }
      const bytes = Buffer.concat(chunks);
      const file: WholeFile = {
        path,
        bytes,
        get text() {
          return decodeWholeFile(path, bytes, encoding);
        },
      };
      return Object.assign(new RecordBatch(1), { records: [file] });
    });
  }
}

function toLineBatch(lines: string[], { hasInvalidUtf8 }: TextChunk, firstLine: number): RecordBatch {
  const records = hasInvalidUtf8
    ? lines.map((line) => (line.includes("\ufffd") ? invalidUtf8Record(line) : line))
    : lines;
  return Object.assign(new RecordBatch(firstLine), { records, hasBad: hasInvalidUtf8 });
}
