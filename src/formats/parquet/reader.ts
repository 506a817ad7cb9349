// Reads the schema and the rows of a Parquet file, and cuts the file into splits.

import { assertDefined } from "../../util/assert.ts";
import { createConformer, type Conformer } from "../../values/conform.ts";
import { formatNonNullType, type DataType, type SchemaField } from "../../model/columns/data-type.ts";
import { hasErrorCode, HowdahError } from "../../model/errors.ts";
import type { InputFile, InputSplit } from "../../model/attempts/task-work.ts";
import type { OpenInputFile } from "../streams/split-stream.ts";
import { RecordBatch, type BatchConsumer } from "../rows/record-batch.ts";
import { ParquetFile } from "./read/parquet-file.ts";
import { RowGroupReader, type SelectedColumn } from "./read/row-group-reader.ts";

export interface ParquetSchema {
  fields: SchemaField[];
  /** The names of the columns that cannot be read, which are not among `fields`. */
  unsupported: string[];
  /** The footer's key-value metadata. */
  metadata: Record<string, string>;
}

/** Reads only the footer. */
export async function readParquetSchema(input: OpenInputFile, size: number): Promise<ParquetSchema> {
  const file = await ParquetFile.open(input, size);
  const schema: ParquetSchema = { fields: [], unsupported: [], metadata: file.metadata };
  for (const name of file.columnNames) {
    try {
      schema.fields.push({ name, type: layoutOfStoredColumn(file, name).type });
    } catch (error) {
      if (!hasErrorCode(error, "UNSUPPORTED")) throw error;
      schema.unsupported.push(name);
    }
  }
  return schema;
}

function layoutOfStoredColumn(file: ParquetFile, name: string) {
  return assertDefined(file.buildLayout(name), "a file has each column that it lists");
}

/** Cuts a file into splits of about `splitBytes`. Each split starts at a row group, so that none is without rows. */
export async function planParquetSplits(
  input: OpenInputFile,
  file: InputFile,
  splitBytes: number,
): Promise<InputSplit[]> {
  const { rowGroups } = await ParquetFile.open(input, file.size);
  const groupStarts = rowGroups.map((group) => group.start).toSorted((a, b) => a - b);
  const starts = [0];
  let lastStart = 0;
  for (const start of groupStarts.slice(1)) {
    if (start - lastStart < splitBytes) continue;
    starts.push(start);
    lastStart = start;
  }
  return starts.map((start, index) => ({
    file,
    start,
    length: (starts[index + 1] ?? file.size) - start,
    aligned: true,
  }));
}

/** A row group belongs to the split in which it starts. A record's number is its row in the whole file. */
export async function readParquet(
  input: OpenInputFile,
  split: InputSplit,
  declared: SchemaField[] | undefined,
  onBatch: BatchConsumer,
): Promise<void> {
  const file = await ParquetFile.open(input, split.file.size);
  const names = declared?.map(({ name }) => name) ?? file.columnNames;
  const columns = declared
    ? declared.flatMap((field) => selectDeclaredColumn(file, field) ?? [])
    : names.map((name) => ({ name, layout: layoutOfStoredColumn(file, name), conform: undefined }));

  let rowsBefore = 0;
  for (const { group, start } of file.rowGroups) {
    let rowNumber = rowsBefore;
    rowsBefore += group.rowCount;
    if (start < split.start || start >= split.start + split.length) continue;
    const reader = new RowGroupReader(file, group, names, columns);
    while (!reader.isAtEnd) {
      const batch = new RecordBatch(0);
      for (const row of await reader.nextRows()) {
        rowNumber++;
        batch.add(row, rowNumber);
      }
      if (!(await onBatch(batch))) return;
    }
  }
}

/** Returns undefined for an optional column that the file does not have. */
function selectDeclaredColumn(file: ParquetFile, { name, type }: SchemaField): SelectedColumn | undefined {
  const layout = file.buildLayout(name, type);
  if (layout) return { name, layout, conform: conformerBetween(layout.type, type) };
  if (type.optional) return undefined;
  throw new HowdahError("INPUT_UNCLEAR", `The input ${file.input.path} has no column ${name}.`, {
    remedy: `It has: ${file.columnNames.join(", ")}.`,
  });
}

function conformerBetween(stored: DataType, declared: DataType): Conformer {
  const conform = createConformer(declared, "file");
  // Dates and times are read in their declared form, and parsing them again would take longer than reading them did.
  const isTemporal =
    stored.kind === "date" || stored.kind === "time" || (stored.kind === "timestamp" && !stored.int96);
  if (!isTemporal || formatNonNullType(stored) !== formatNonNullType(declared)) return conform;
  return (value) => value ?? conform(value);
}
