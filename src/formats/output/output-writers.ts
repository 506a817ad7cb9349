// Writes what a TypeScript task emits as its part. Rows go straight to the file if the columns are declared and the
// output is not partitioned. Otherwise they wait in a spool until the task ends.

import { toPartitionPath, needsTypeRecorded } from "../rows/hive-partitions.ts";
import { createRowConverter, lineConverterFor, type RecordConverter } from "../rows/record-converters.ts";
import { hasColumns, infersColumns } from "../descriptor/format-traits.ts";
import { parseColumns } from "../descriptor/parse-columns.ts";
import type { PlainObject } from "../../values/plain-objects.ts";
import type { SchemaField } from "../../model/columns/data-type.ts";
import type { RecordFileOpener } from "../interfaces/record-format.ts";
import { createTextFileOpener } from "../text/writer.ts";
import { SchemaInferringWriter } from "./schema-inferring-writer.ts";
import {
  createPartOpener,
  partFileNameOf,
  startsFile,
  writeParts,
  type OutputContext,
  type OutputWriter,
} from "./output-context.ts";
import { RowSpool } from "./row-spool.ts";

export async function createOutputWriter(task: OutputContext): Promise<OutputWriter> {
  const { format } = task;
  if (!hasColumns(format)) {
    const open = await createTextFileOpener<string>(format.options, (line) => line, startsFile(task));
    return createDirectWriter(task, open, lineConverterFor(format));
  }
  if (infersColumns(format)) return new SchemaInferringWriter(task);
  const { columns, partitionBy } = format.options;
  const fields = columns && parseColumns(columns);
  if (partitionBy) return createPartitioningWriter(task, partitionBy, fields);
  return createDirectWriter(task, await createPartOpener(task, fields ?? []), createRowConverter(format, fields));
}

function createDirectWriter<T>(
  task: OutputContext,
  open: RecordFileOpener<T>,
  makeRecord: RecordConverter<T>,
): OutputWriter {
  const file = open(task.files.open(partFileNameOf(task)));
  return {
    write: (keyOrRecord, value, isPair) => file.write(makeRecord(keyOrRecord, value, isPair)),
    async finish() {
      file.finish();
      await task.files.finishFile();
      return undefined;
    },
  };
}

/** `fields` are undefined only for JSON Lines, because the other formats infer their columns. */
function createPartitioningWriter(
  task: OutputContext,
  partitionBy: readonly string[],
  fields: SchemaField[] | undefined,
): OutputWriter {
  const makeRow = createRowConverter(task.format, fields);
  const spool = new RowSpool(task.spoolPath, (error) => task.files.fail(error));
  return {
    write(keyOrRecord, value, isPair) {
      const row = makeRow(keyOrRecord, value, isPair) as PlainObject;
      const folders = toPartitionPath(row, partitionBy);
      // A folder such as zip=10 does not say that its value is text. Without declared types, the row keeps such a
      // value.
      for (const name of partitionBy) if (fields || !needsTypeRecorded(row[name])) delete row[name];
      spool.add(folders, row);
    },
    async finish() {
      await writeParts(task, fields ?? [], spool.partitions());
      return undefined;
    },
    close: () => spool.close(),
  };
}
