// Reads and writes Parquet in memory, with Howdah's own reader and writer.

import { inspect } from "node:util";
import { selectMetadataToCopy } from "../../src/formats/parquet/write/copied-metadata.ts";
import { readParquet, readParquetSchema } from "../../src/formats/parquet/reader.ts";
import { createParquetFileOpener } from "../../src/formats/parquet/writer.ts";
import { parseColumns } from "../../src/formats/descriptor/parse-columns.ts";
import { createRowConformer } from "../../src/values/conform.ts";

const fieldsOf = (columns) => (Array.isArray(columns) ? columns : parseColumns(columns));

export const inputOf = (bytes) => ({
  path: "in.parquet",
  read: async (into, position) => bytes.copy(into, 0, Math.min(position, bytes.length)),
});

export const schemaOf = (bytes) => readParquetSchema(inputOf(bytes), bytes.length);

/** Reads a file's rows and bad records. `columns` are a format's, or fields. */
export async function rowsOf(bytes, columns, { start = 0, length = bytes.length } = {}) {
  const rows = [];
  const split = { file: { path: "in.parquet", size: bytes.length }, start, length };
  await readParquet(inputOf(bytes), split, columns && fieldsOf(columns), async (batch) => {
    rows.push(...batch.records);
    return true;
  });
  return rows;
}

export async function parquetOf(columns, rows, options) {
  const fields = fieldsOf(columns);
  const conform = createRowConformer(fields, "job");
  const pieces = [];
  const open = await createParquetFileOpener(fields, options);
  const file = open((bytes) => pieces.push(bytes));
  for (const row of rows) file.write(conform(row));
  file.finish();
  return Buffer.concat(pieces);
}

/** Copies a file as an identity job would. */
export async function copyOf(bytes, options) {
  const { fields, metadata } = await schemaOf(bytes);
  return parquetOf(fields, await rowsOf(bytes), { ...options, metadata: selectMetadataToCopy(metadata) });
}

const IN_FULL = { depth: null, maxArrayLength: null, maxStringLength: null, breakLength: Infinity };

/** Formats rows as text, so that a comparison notices the order of a map's keys, and works for any field name. */
export const shown = (rows) => rows.map((row) => inspect(row, IN_FULL));
