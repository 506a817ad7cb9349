// An output record lists the files that a job wrote. It is a file on a local disk, and tags on S3 and HDFS. A copy of
// an output gets the record in the form of its own store, so that jobs treat the copy as they would the original.

import { lstatSync } from "node:fs";
import { join } from "node:path";
import { joinLocation } from "../../model/files/locations.ts";
import { generateJobNonce } from "../../model/job-nonce.ts";
import { contentFromBytes } from "../../storage/file-content.ts";
import type { OutputRecord } from "../../storage/local-fs/output-record.ts";
import {
  checksumFile,
  flushToDisk,
  pathExists,
  makeParentFolders,
  writeTextFile,
} from "../../storage/local-fs/file-operations.ts";
import { formatRecordTag, UNFINISHED_MARKER, type UnfinishedMarker } from "../../storage/remote/remote-record.ts";
import { CLAIMS_FOLDER, RECORD_FILE, SUCCESS_MARKER, WITHHELD_FOLDER } from "../../storage/output-layout.ts";
import { isHowdahClaimName } from "../../storage/listing/unfinished-output-guard.ts";
import type { ShellPath } from "./shell-path.ts";

/**
 * A file or a folder, and its name from the top of the folder that is being copied. A folder's name ends in a slash.
 */
export interface CopyEntry {
  name: string;
  item: ShellPath;
}

/** A job's output folder among the entries that are being copied. */
export interface RecordedOutput {
  /** The name of the folder's entry. */
  folder: string;
  owner: string;
  /** False for the partial output of an array job in which some indexes failed. */
  isWhole: boolean;
  /** The unchanged files that its job wrote, less the marker, by their names in the output. */
  files: { name: string; size: number }[];
}

/** Filters a complete output's children, leaving out the claims and withheld files of jobs that are to replace it. */
export async function withoutClaimFiles(children: ShellPath[]): Promise<ShellPath[]> {
  if (!children.some(({ name }) => name === SUCCESS_MARKER)) return children;
  const claims = children.find(({ name, isFolder }) => name === CLAIMS_FOLDER && isFolder);
  const isHowdahClaim = claims && (await claims.allChildren()).every(({ name }) => isHowdahClaimName(name));
  return children.filter((child) => child.name !== WITHHELD_FOLDER && !(child === claims && isHowdahClaim));
}

export async function findRecordedOutputs(entries: CopyEntry[]): Promise<RecordedOutput[]> {
  const items = new Map(entries.map(({ name, item }) => [name, item]));
  const mayHaveRecord = ({ name, item }: CopyEntry) =>
    item.isLocal
      ? pathExists(join(item.location, RECORD_FILE))
      : items.has(name + SUCCESS_MARKER) || items.has(name + UNFINISHED_MARKER);
  const outputs: RecordedOutput[] = [];
  const candidates = entries.filter((copyEntry) => copyEntry.item.isFolder && mayHaveRecord(copyEntry));
  for (const { name: folder, item } of candidates) {
    const { owner, isComplete, unfinished, files } = await item.store.inventory(item.location);
    if (owner === null) continue;
    const recorded = files.filter(
      ({ name, isRecorded }) => isRecorded && name !== SUCCESS_MARKER && items.has(folder + name),
    );
    outputs.push({
      folder,
      // An incomplete output gets a new owner, so that no rerun or resubmission takes the copy for its job's output.
      owner: isComplete ? owner : generateJobNonce(),
      isWhole: unfinished?.isWithheld !== false,
      files: recorded.map(({ name }) => ({ name, size: items.get(folder + name)!.size })),
    });
  }
  return outputs;
}

/** Returns the names of the files that mark outputs as unfinished on S3 and HDFS. */
export function unfinishedMarkerNamesOf(outputs: RecordedOutput[]): string[] {
  return outputs.filter(({ isWhole }) => !isWhole).map(({ folder }) => folder + UNFINISHED_MARKER);
}

/**
 * Leaves out the source's unfinished markers, which `writeCopiedRecord` replaces, and folders that hold nothing else.
 */
export function withoutUnfinishedMarkers(entries: CopyEntry[], outputs: RecordedOutput[]): CopyEntry[] {
  const markerNames = new Set(unfinishedMarkerNamesOf(outputs));
  const others = entries.filter(({ name }) => !markerNames.has(name));
  const claimFolders = new Set([...markerNames].map((marker) => marker.slice(0, marker.lastIndexOf("/") + 1)));
  return others.filter(({ name }, index) => !claimFolders.has(name) || others[index + 1]?.name.startsWith(name));
}

/** Returns the tags that form the record on S3 and HDFS, by the names of the entries. */
export function buildRecordTags(outputs: RecordedOutput[]): Map<string, string> {
  const tags = new Map<string, string>();
  for (const { folder, owner, files } of outputs) {
    for (const file of files) tags.set(folder + file.name, formatRecordTag(owner, owner, file));
    tags.set(folder + SUCCESS_MARKER, formatRecordTag(owner, owner, { name: SUCCESS_MARKER, size: 0 }, files));
  }
  return tags;
}

/** Writes the part of a record that is not in tags, once the files have been copied to `top`. */
export async function writeCopiedRecord(top: ShellPath, output: RecordedOutput): Promise<void> {
  const { folder, owner, isWhole, files } = output;
  if (top.isLocal) return writeRecordFile(join(top.location, folder), output);
  if (isWhole) return;
  const marker: UnfinishedMarker = { version: 1, jobs: [owner], isWithheld: false, files };
  await top.store.put(
    joinLocation(top.location, folder + UNFINISHED_MARKER),
    contentFromBytes(JSON.stringify(marker)),
  );
}

function writeRecordFile(folder: string, { owner, isWhole, files }: RecordedOutput): void {
  const recorded = files.map(({ name, size }) => {
    const path = join(folder, name);
    return { name, size, checksum: checksumFile(path), modifiedMs: lstatSync(path).mtimeMs };
  });
  const record: OutputRecord = { version: 1, jobs: [owner], isWhole, files: recorded };
  makeParentFolders(RECORD_FILE, folder);
  writeTextFile(join(folder, RECORD_FILE), JSON.stringify(record));
  flushToDisk(join(folder, RECORD_FILE));
}
