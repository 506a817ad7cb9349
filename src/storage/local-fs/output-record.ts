// The record of an output on this machine's disks: a file in a hidden folder that lists what its jobs wrote.

import { lstatSync, readdirSync, readFileSync, type Stats } from "node:fs";
import { dirname, join, relative } from "node:path";
import { systemErrorCode } from "../../model/errors.ts";
import type { OutputInventory, UnfinishedOutput } from "../output-inventory.ts";
import { checksumFile } from "./file-operations.ts";
import { BOOKKEEPING_NAMES, RECORD_FILE, RECORD_FOLDER, WITHHELD_FOLDER } from "../output-layout.ts";

export interface OutputRecord {
  version: 1;
  /** The nonces of the job and of its reruns, oldest first. */
  jobs: string[];
  /** False if indexes of an array have yet to succeed. */
  isWhole: boolean;
  files: RecordedFile[];
}

export interface RecordedFile {
  name: string;
  size: number;
  checksum: number;
  modifiedMs: number;
}

/** A record, with the time at which it was moved into the output. */
type StoredOutputRecord = OutputRecord & { placedMs: number };

/** Returns null if the folder has no record, or if the record was cut short. */
export function readOutputRecord(folder: string): StoredOutputRecord | null {
  const path = join(folder, RECORD_FILE);
  try {
    const record = JSON.parse(readFileSync(path, "utf8")) as OutputRecord | null;
    return record?.version === 1 ? { ...record, placedMs: lstatSync(dirname(path)).ctimeMs } : null;
  } catch (error) {
    if (error instanceof SyntaxError || isNotFoundError(error)) return null;
    throw error;
  }
}

/** Like `readOutputRecord`, for a folder that may belong to another user. Returns null if the record cannot be read. */
export function tryReadOutputRecord(folder: string): OutputRecord | null {
  try {
    return readOutputRecord(folder);
  } catch {
    return null;
  }
}

/** Returns a withheld file's path. Its name is its index in the record, so that no glob like `*.parquet` matches. */
export const withheldNameOf = (index: number): string => join(WITHHELD_FOLDER, String(index));

/**
 * Whether `path` has the recorded bytes. The file is read only if it is a copy, or may have changed since `placedMs`.
 * No program can set a change time back, as it can a modification time.
 */
export function matchesRecordedFile(path: string, file: RecordedFile, placedMs = Infinity): boolean {
  const stats = lstatIfExists(path);
  if (!stats || stats.isDirectory() || stats.size !== file.size) return false;
  const isUntouched = stats.mtimeMs === file.modifiedMs && stats.ctimeMs <= placedMs;
  return isUntouched || checksumFile(path) === file.checksum;
}

export function readLocalInventory(output: string): OutputInventory {
  const record = readOutputRecord(output);
  const recorded = record?.files ?? [];
  const unchanged = new Set(
    recorded
      .filter((file) => matchesRecordedFile(join(output, file.name), file, record?.placedMs))
      .map(({ name }) => name),
  );
  const lostFile = recorded.find(({ name }) => !unchanged.has(name))?.name ?? null;
  const { files, folders } = listOutputTree(output);
  const published = record && !record.isWhole ? { ...record, isWithheld: false, lostFile } : null;
  return {
    owner: record?.jobs[0] ?? null,
    files: files.map((name) => ({ name, isRecorded: unchanged.has(name) })),
    enclosingOutput: record || files.length === 0 ? null : findEnclosingOutput(output),
    folders,
    isComplete: Boolean(record?.isWhole) && lostFile === null,
    unfinished: readWithheldOutput(output) ?? published,
    recordFile: record && RECORD_FOLDER,
  };
}

function findEnclosingOutput(folder: string): string | null {
  for (let ancestor = dirname(folder); ancestor !== dirname(ancestor); ancestor = dirname(ancestor)) {
    const prefix = `${relative(ancestor, folder)}/`;
    if (tryReadOutputRecord(ancestor)?.files.some(({ name }) => name.startsWith(prefix))) return ancestor;
  }
  return null;
}

function readWithheldOutput(output: string): UnfinishedOutput | null {
  const record = readOutputRecord(join(output, WITHHELD_FOLDER));
  if (!record) return null;
  const lost = record.files.find((file, index) => !matchesRecordedFile(join(output, withheldNameOf(index)), file));
  return { jobs: record.jobs, files: record.files, isWithheld: true, lostFile: lost?.name ?? null };
}

/** A link counts as a file, and is not followed. */
function listOutputTree(output: string): { files: string[]; folders: string[] } {
  const files: string[] = [];
  const folders = [""];
  for (const folder of folders) {
    for (const entry of readdirSync(join(output, folder), { withFileTypes: true })) {
      const name = join(folder, entry.name);
      if (BOOKKEEPING_NAMES.includes(name)) continue;
      if (entry.isDirectory()) folders.push(name);
      else files.push(name);
    }
  }
  return { files, folders: folders.slice(1) };
}

function lstatIfExists(path: string): Stats | null {
  try {
    return lstatSync(path);
  } catch (error) {
    if (isNotFoundError(error)) return null;
    throw error;
  }
}

const isNotFoundError = (error: unknown) =>
  systemErrorCode(error) === "ENOENT" || systemErrorCode(error) === "ENOTDIR";
