import type { Format } from "../../sdk/formats.ts";
import { FOLDER_COLUMNS_KEY } from "../../sdk/output/hive-folders.ts";
import type { Sink } from "../../sdk/task-calls.ts";
import type { Counters } from "../../model/counters.ts";
import type { Field } from "../../model/columns/data-type.ts";
import { digestOf } from "../../model/columns/infer-columns.ts";
import type { Inference, InferenceResult } from "../../model/columns/row-shape.ts";
import { rowFileOpener, suffixOf, type FileOpener, type Row } from "./file-writers.ts";
import type { PartFiles } from "./part-files.ts";

export interface OutputTask {
  format: Format<unknown>;
  index: number;
  files: PartFiles;
  /** The parts go to stdout, one after another. */
  isStream: boolean;
  /** Whether people may open the output in a spreadsheet. */
  isFinal: boolean;
  inference: Inference;
  spoolPath: string;
  counters: Counters;
}

export interface OutputWriter extends Pick<Sink, "write"> {
  finish(): Promise<InferenceResult | undefined>;
  close?(): void;
}

export const partNameOf = ({ index, format }: OutputTask): string =>
  `part-${String(index).padStart(5, "0")}${suffixOf(format)}`;

export const startsFile = ({ isStream, index }: OutputTask): boolean => !isStream || index === 0;

/** The columns that are in the files, and not in their folders' names. */
export function storedColumnsOf({ format }: OutputTask, columns: Field[]): Field[] {
  return columns.filter(({ name }) => !format.options.partitionBy?.includes(name));
}

/** `columns` are all of the output's. */
export function openerFor(task: OutputTask, columns: Field[]): Promise<FileOpener<Row>> {
  const { format, isFinal, counters } = task;
  const fields = storedColumnsOf(task, columns);
  const inFolders = columns.filter(({ name }) => format.options.partitionBy?.includes(name));
  const copied = task.inference.input?.copied;
  const metadata = {
    ...(copied && copied.digest === digestOf(fields) && copied.metadata),
    ...(inFolders.length > 0 && { [FOLDER_COLUMNS_KEY]: JSON.stringify(inFolders) }),
  };
  return rowFileOpener({ format, fields, metadata, isFinal, counters, startsFile: startsFile(task) });
}

/** Writes the task's part in each of the folders, one after another. `rowOf` takes what was spooled. */
export async function writeParts(
  task: OutputTask,
  columns: Field[],
  partitions: Iterable<[folders: string, rows: Iterable<unknown>]>,
  rowOf = (spooled: unknown) => spooled as Row,
): Promise<void> {
  const open = await openerFor(task, columns);
  for (const [folders, rows] of partitions) {
    const file = open(task.files.open(folders + partNameOf(task)));
    for (const row of rows) file.write(rowOf(row));
    file.finish();
    await task.files.finishFile();
  }
}
