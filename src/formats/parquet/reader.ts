import { conformerFor, type Conformer } from "../../values/conform.ts";
import { requiredTypeName, type DataType, type Field } from "../../model/columns/data-type.ts";
import { hasCode, HowdahError } from "../../model/errors.ts";
import type { InputFile, Split } from "../../model/work.ts";
import type { OpenInput } from "../input/chunks.ts";
import { RecordBatch, type BatchTaker } from "../input/record-batch.ts";
import { ParquetFile } from "./parquet-file.ts";
import { RowGroupReader, type SelectedColumn } from "./row-group-reader.ts";

export interface ParquetSchema {
  fields: Field[];
  /** The names of the columns that cannot be read, which are not among `fields`. */
  unsupported: string[];
  /** The footer's key-value metadata. */
  metadata: Record<string, string>;
}

/** Reads only the footer. */
export async function readParquetSchema(input: OpenInput, size: number): Promise<ParquetSchema> {
  const file = await ParquetFile.open(input, size);
  const schema: ParquetSchema = { fields: [], unsupported: [], metadata: file.metadata };
  for (const name of file.columnNames) {
    try {
      schema.fields.push({ name, type: file.layoutOf(name)!.type });
    } catch (error) {
      if (!hasCode(error, "UNSUPPORTED")) throw error;
      schema.unsupported.push(name);
    }
  }
  return schema;
}

/** Splits of about `splitBytes` that each start with a row group, so that none is without rows. */
export async function cutParquet(input: OpenInput, file: InputFile, splitBytes: number): Promise<Split[]> {
  const { rowGroups } = await ParquetFile.open(input, file.size);
  const starts = [0];
  for (const start of rowGroups
    .map((group) => group.start)
    .toSorted((a, b) => a - b)
    .slice(1))
    if (start - starts.at(-1)! >= splitBytes) starts.push(start);
  return starts.map((start, index) => ({
    file,
    start,
    length: (starts[index + 1] ?? file.size) - start,
    aligned: true,
  }));
}

/** A row group belongs to the split in which it starts. A record's place is its row in the whole file. */
export async function readParquet(
  input: OpenInput,
  split: Split,
  wanted: Field[] | undefined,
  take: BatchTaker,
): Promise<void> {
  const file = await ParquetFile.open(input, split.file.size);
  const names = wanted?.map(({ name }) => name) ?? file.columnNames;
  const columns = wanted
    ? wanted.flatMap((field) => declaredColumn(file, field) ?? [])
    : names.map((name) => ({ name, layout: file.layoutOf(name)!, conform: undefined }));

  let rowsBefore = 0;
  for (const { group, start } of file.rowGroups) {
    let place = rowsBefore;
    rowsBefore += group.rowCount;
    if (start < split.start || start >= split.start + split.length) continue;
    const reader = new RowGroupReader(file, group, names, columns);
    while (!reader.isAtEnd) {
      const batch = new RecordBatch(0);
      for (const row of await reader.nextRows()) {
        place++;
        batch.add(row, place);
      }
      if (!(await take(batch))) return;
    }
  }
}

/** Undefined for an optional column that the file does not have. */
function declaredColumn(file: ParquetFile, { name, type }: Field): SelectedColumn | undefined {
  const layout = file.layoutOf(name, type);
  if (layout) return { name, layout, conform: conformerBetween(layout.type, type) };
  if (type.optional) return undefined;
  throw new HowdahError("INPUT_UNCLEAR", `The input ${file.input.path} has no column ${name}.`, {
    remedy: `It has: ${file.columnNames.join(", ")}.`,
  });
}

function conformerBetween(stored: DataType, wanted: DataType): Conformer {
  const conform = conformerFor(wanted, "file");
  // These are read in their declared form, and parsing them again would take longer than reading them did.
  const isTemporal =
    stored.kind === "date" || stored.kind === "time" || (stored.kind === "timestamp" && !stored.int96);
  if (!isTemporal || requiredTypeName(stored) !== requiredTypeName(wanted)) return conform;
  return (value) => value ?? conform(value);
}
