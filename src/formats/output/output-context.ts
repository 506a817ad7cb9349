import type { Format } from "../descriptor/format.ts";
import { PARTITION_COLUMNS_KEY } from "../rows/hive-partitions.ts";
import type { RecordConverter } from "../rows/record-converters.ts";
import type { Counters } from "../../model/counters.ts";
import type { SchemaField } from "../../model/columns/data-type.ts";
import { hashSchema } from "../../model/columns/infer-columns.ts";
import type { SchemaInferenceState, SchemaInferenceResult } from "../../model/columns/row-shape.ts";
import { createRowFileOpener, partSuffixOf, type RecordFileOpener, type OutputRow } from "./file-writers.ts";
import type { PartFileManager } from "./part-file-manager.ts";

export interface OutputContext {
  format: Format<unknown>;
  index: number;
  files: PartFileManager;
  /** The parts go to stdout, one after another. */
  isStream: boolean;
  /** Whether people may open the output in a spreadsheet. */
  isFinal: boolean;
  inference: SchemaInferenceState;
  spoolPath: string;
  counters: Counters;
}

export interface OutputWriter {
  write: RecordConverter<void>;
  finish(): Promise<SchemaInferenceResult | undefined>;
  close?(): void;
}

export const partFileNameOf = ({ index, format }: OutputContext): string =>
  `part-${String(index).padStart(5, "0")}${partSuffixOf(format)}`;

export const startsFile = ({ isStream, index }: OutputContext): boolean => !isStream || index === 0;

/** The columns that are in the files, and not in their folders' names. */
export function storedColumnsOf({ format }: OutputContext, columns: SchemaField[]): SchemaField[] {
  return columns.filter(({ name }) => !format.options.partitionBy?.includes(name));
}

/** `columns` are all of the output's. */
export function createPartOpener(
  task: OutputContext,
  columns: SchemaField[],
): Promise<RecordFileOpener<OutputRow>> {
  const { format, isFinal, counters } = task;
  const fields = storedColumnsOf(task, columns);
  const inFolders = columns.filter(({ name }) => format.options.partitionBy?.includes(name));
  const copied = task.inference.input?.copied;
  const metadata = {
    ...(copied && copied.digest === hashSchema(fields) && copied.metadata),
    ...(inFolders.length > 0 && { [PARTITION_COLUMNS_KEY]: JSON.stringify(inFolders) }),
  };
  return createRowFileOpener({ format, fields, metadata, isFinal, counters, startsFile: startsFile(task) });
}

/** Writes the task's part in each of the folders, one after another. `rowOf` takes what was spooled. */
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
