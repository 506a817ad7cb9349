// Takes what a task emits, and writes its part. Rows go straight to the file if its columns are declared and it is not
// partitioned. Otherwise they wait in a spool until the task ends.

import { foldersOf, needsTypeRecorded } from "../../sdk/output/hive-folders.ts";
import {
  hasColumns,
  infersColumns,
  rowMakerFor,
  toJsonLine,
  toLine,
  type RecordMaker,
} from "../../sdk/output/records.ts";
import { parseColumns } from "../../sdk/parse-columns.ts";
import type { PlainObject } from "../../values/objects.ts";
import type { Field } from "../../model/columns/data-type.ts";
import { textFileOpener, type FileOpener } from "./file-writers.ts";
import { InferringWriter } from "./inferring-writer.ts";
import {
  openerFor,
  partNameOf,
  startsFile,
  writeParts,
  type OutputTask,
  type OutputWriter,
} from "./output-task.ts";
import { RowSpool } from "./row-spool.ts";

export async function outputWriter(task: OutputTask): Promise<OutputWriter> {
  const { format } = task;
  if (!hasColumns(format)) {
    const open = await textFileOpener<string>(format, (line) => line, startsFile(task));
    return directWriter(task, open, format.kind === "lines" ? toLine : toJsonLine);
  }
  if (infersColumns(format)) return new InferringWriter(task);
  const { columns, partitionBy } = format.options;
  const fields = columns && parseColumns(columns);
  if (partitionBy) return partitioningWriter(task, partitionBy, fields);
  return directWriter(task, await openerFor(task, fields ?? []), rowMakerFor(format, fields));
}

function directWriter<T>(task: OutputTask, open: FileOpener<T>, recordOf: RecordMaker<T>): OutputWriter {
  const file = open(task.files.open(partNameOf(task)));
  return {
    write: (keyOrRecord, value, isPair) => file.write(recordOf(keyOrRecord, value, isPair)),
    async finish() {
      file.finish();
      await task.files.finishFile();
      return undefined;
    },
  };
}

/** Only JSON Lines comes here without `fields`. */
function partitioningWriter(
  task: OutputTask,
  partitionBy: readonly string[],
  fields: Field[] | undefined,
): OutputWriter {
  const rowOf = rowMakerFor(task.format, fields);
  const spool = new RowSpool(task.spoolPath, (error) => task.files.fail(error));
  return {
    write(keyOrRecord, value, isPair) {
      const row = rowOf(keyOrRecord, value, isPair) as PlainObject;
      const folders = foldersOf(row, partitionBy);
      // Without types, only the row can record that a folder such as zip=10 stands for text.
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
