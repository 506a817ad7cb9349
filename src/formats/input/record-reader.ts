import type { InputFile, InputSplit } from "../../model/attempts/task-work.ts";
import type { SchemaField } from "../../model/columns/data-type.ts";
import type { Format, FormatKind } from "../descriptor/format.ts";
import { parseColumns } from "../descriptor/parse-columns.ts";
import { loadRecordFormat } from "../format-table.ts";
import type { FileSchema, FormatReader, FormatReaderContext, RecordLocation } from "../interfaces/record-format.ts";
import { addFolderValues, resolveFolderValues } from "../rows/folder-columns.ts";
import type { BatchConsumer } from "../rows/record-batch.ts";
import type { ReadContext } from "../splits/read-context.ts";
import { SplitOpener } from "../splits/split-opener.ts";
import { SPLIT_SLOP } from "../splits/split-planning.ts";
import { wholeFileSplit } from "../streams/split-stream.ts";

/**
 * Plans and reads the input of a TypeScript job, in any format. The `folderColumns` that its methods take are the
 * columns that the plan found in the `name=value` folders of the file's input.
 */
export class RecordReader {
  readonly opener: SplitOpener;
  readonly #context: FormatReaderContext;
  readonly #readers = new Map<FormatKind, Promise<FormatReader>>();

  constructor(context: ReadContext) {
    this.opener = new SplitOpener(context);
    this.#context = { wasm: context.wasm, opener: this.opener, metadataOpener: new SplitOpener(context) };
  }

  /** Cuts a file into splits of about `splitBytes` stored bytes, if its format and its codec allow that. */
  async planSplits(
    file: InputFile,
    format: Format<unknown>,
    folderColumns: SchemaField[],
    splitBytes: number,
  ): Promise<InputSplit[]> {
    if (file.size <= SPLIT_SLOP * splitBytes) return [wholeFileSplit(file)];
    const reader = await this.#readerFor(format);
    const resolveFields = async () => (await this.#resolveColumns(file, format, folderColumns)).fields;
    return reader.planSplits({ file, options: format.options, splitBytes, resolveFields });
  }

  async read(
    split: InputSplit,
    format: Format<unknown>,
    onBatch: BatchConsumer,
    folderColumns: SchemaField[] = [],
  ): Promise<void> {
    const { options } = format;
    const reader = await this.#readerFor(format);
    const { fields, folderValues } = await this.#resolveColumns(split.file, format, folderColumns);
    const rowsAreLists = options.header === false && !fields;
    await reader.read(split, options, fields, (batch) => {
      if (folderValues.size > 0) addFolderValues(batch, folderValues, rowsAreLists);
      if (fields) reader.conformBatch?.(batch, fields);
      return onBatch(batch);
    });
  }

  /** Reads the columns that a file states. Calls for Parquet files may overlap. */
  async readSchema(file: InputFile, format: Format<unknown>): Promise<FileSchema> {
    const reader = await this.#readerFor(format);
    return reader.readSchema?.(file, format.options) ?? { fields: [], metadata: {} };
  }

  /** Says where a record is, given its number in a `RecordBatch`. */
  async locate(split: InputSplit, format: Format<unknown>, recordNumber: number): Promise<RecordLocation> {
    const reader = await this.#readerFor(format);
    return reader.locate(split, format.options, recordNumber);
  }

  #readerFor({ kind }: Format<unknown>): Promise<FormatReader> {
    const reader =
      this.#readers.get(kind) ?? loadRecordFormat(kind).then((format) => format.createReader(this.#context));
    this.#readers.set(kind, reader);
    return reader;
  }

  /**
   * Divides a format's declared columns between a file and its folders. A column that both have comes from the
   * file.
   */
  async #resolveColumns(
    file: InputFile,
    format: Format<unknown>,
    folderColumns: SchemaField[],
  ): Promise<{ fields: SchemaField[] | undefined; folderValues: Map<string, unknown> }> {
    const declared = format.options.columns && parseColumns(format.options.columns);
    const folderValues = resolveFolderValues(file.path, folderColumns, declared);
    const reader = await this.#readerFor(format);
    if (!declared || folderValues.size === 0 || !reader.findStoredColumns)
      return { fields: declared, folderValues };
    // The file need not have a column that its folders give.
    const candidates = declared.map(({ name, type }) => ({
      name,
      type: { ...type, optional: type.optional || folderValues.has(name) },
    }));
    for (const name of await reader.findStoredColumns(file, format.options, candidates)) folderValues.delete(name);
    return { fields: declared.filter(({ name }) => !folderValues.has(name)), folderValues };
  }
}
