// What the writers of a TypeScript task's output share: the task's settings, and the naming and opening of its files.

import { CODECS } from "../../model/codecs.ts";
import type { SchemaField } from "../../model/columns/data-type.ts";
import { hashSchema } from "../../model/columns/infer-columns.ts";
import type { SchemaInferenceState, SchemaInferenceResult } from "../../model/columns/row-shape.ts";
import type { Counters } from "../../model/counters.ts";
import { assert, assertDefined } from "../../util/assert.ts";
import { formatTraitsOf } from "../descriptor/format-traits.ts";
import type { Format } from "../descriptor/format.ts";
import { loadRecordFormat } from "../format-table.ts";
import type { OutputRow, RecordFileOpener } from "../interfaces/record-format.ts";
import { PARTITION_COLUMNS_KEY } from "../rows/hive-partitions.ts";
import type { RecordConverter } from "../rows/record-converters.ts";
import { textCodecOf } from "../text/writer.ts";
import type { PartFileManager } from "./part-file-manager.ts";
import { partNameOf } from "./part-name.ts";

export interface OutputContext {
  format: Format<unknown>;
  /** The task's index, which names its part. */
  index: number;
  files: PartFileManager;
  /** Whether the parts go to stdout, one after another. */
  isStream: boolean;
  /** Whether the job's output is a final one, which people may open in a spreadsheet. */
  isFinal: boolean;
  inference: SchemaInferenceState;
  /** The scratch file for rows that must wait and do not fit in memory. */
  spoolPath: string;
  counters: Counters;
}

export interface OutputWriter {
  write: RecordConverter<void>;
  /** Completes the task's files. Returns what the task learned about the columns, if they are inferred. */
  finish(): Promise<SchemaInferenceResult | undefined>;
  close?(): void;
}

export function partFileNameOf({ index, format }: OutputContext): string {
  const { partSuffix, compressesInternally } = formatTraitsOf(format);
  const formatSuffix = assertDefined(partSuffix, "a job's output has a format that can be written");
  const codec = compressesInternally ? undefined : textCodecOf(format.options);
  return partNameOf(index) + formatSuffix + (codec ? CODECS[codec].suffix : "");
}

/** False for a later part on stdout, which continues the first part. */
export const startsFile = ({ isStream, index }: OutputContext): boolean => !isStream || index === 0;

/** Returns the columns that are stored in the files, as opposed to the names of their folders. */
export function storedColumnsOf({ format }: OutputContext, columns: SchemaField[]): SchemaField[] {
  return columns.filter(({ name }) => !format.options.partitionBy?.includes(name));
}

/** `columns` are all of the output's columns, including those by which it is partitioned. */
export async function createPartOpener(
  task: OutputContext,
  columns: SchemaField[],
): Promise<RecordFileOpener<OutputRow>> {
  const { isFinal, counters } = task;
  const { kind, options } = task.format;
  const fields = storedColumnsOf(task, columns);
  const folderColumns = columns.filter(({ name }) => options.partitionBy?.includes(name));
  const copied = task.inference.input?.copied;
  // The input's metadata describes its columns, so it is kept only if the output has the same ones.
  const metadata = copied?.digest === hashSchema(fields) ? { ...copied.metadata } : {};
  if (folderColumns.length > 0) metadata[PARTITION_COLUMNS_KEY] = JSON.stringify(folderColumns);
  const { createRowFileOpener } = await loadRecordFormat(kind);
  assert(createRowFileOpener, "a format with columns can write rows");
  return createRowFileOpener({ options, fields, metadata, isFinal, counters, startsFile: startsFile(task) });
}

/** Writes the task's part file in each partition's folder, one after another. `toRow` converts a spooled row. */
export async function writeParts(
  task: OutputContext,
  columns: SchemaField[],
  partitions: Iterable<[folders: string, rows: Iterable<unknown>]>,
  toRow = (spooled: unknown) => spooled as OutputRow,
): Promise<void> {
  const open = await createPartOpener(task, columns);
  for (const [folders, rows] of partitions) {
    const file = open(task.files.open(folders + partFileNameOf(task)));
    for (const row of rows) file.write(toRow(row));
    file.finish();
    await task.files.finishFile();
  }
}
