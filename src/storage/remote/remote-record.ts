// The record of an output on S3 or HDFS. A file of its own would show in listings and in `-cat out/*`, so each of the
// job's files carries a tag: metadata on S3, and an extended attribute on HDFS. docs/internals/stored-data.md has the
// format.

import { createHash } from "node:crypto";
import { mapConcurrently } from "../../util/concurrency.ts";
import { joinLocation, parentLocation, pathInStore } from "../../model/files/locations.ts";
import type { UncommittedFile } from "../../model/attempts/task-work.ts";
import type { OutputInventory, UnfinishedOutput } from "../output-inventory.ts";
import { CLAIMS_FOLDER, SUCCESS_MARKER } from "../output-layout.ts";
import { MAX_CONCURRENT_STORE_REQUESTS, type Store } from "../store.ts";
import { compareByName, listRecursively } from "../list-recursively.ts";
import { readJsonControlFile, type PendingFileStore, type RemotePendingFile } from "./pending-file-store.ts";

/** The file that an array job with failed indexes publishes in place of `_SUCCESS`. */
export const UNFINISHED_MARKER = `${CLAIMS_FOLDER}/unfinished.json`;

export interface UnfinishedMarker {
  version: 1;
  jobs: string[];
  isWithheld: boolean;
  files: RemotePendingFile[];
}

export interface RecordTag {
  /** The nonce of the first job, which stands for its reruns too. */
  owner: string;
  /** The nonce of the job that wrote the file. */
  job: string;
  /** A digest of the file's name and size, so that a copy under another name is not taken for the job's file. */
  file: string;
  /** On the marker: the same digest over all of the output's other files. */
  output?: string;
}

export interface RemoteInventory extends OutputInventory {
  files: (OutputInventory["files"][number] & { version: string })[];
  unfinished: (UnfinishedOutput & UnfinishedMarker) | null;
}

type FileNameAndSize = Pick<UncommittedFile, "name" | "size">;

function digestFiles(files: FileNameAndSize[]): string {
  const hash = createHash("sha256");
  for (const { name, size } of files.toSorted(compareByName)) hash.update(`${name}\0${size}\0`);
  return hash.digest("hex").slice(0, 32);
}

export function formatRecordTag(
  owner: string,
  job: string,
  file: FileNameAndSize,
  outputFiles?: FileNameAndSize[],
): string {
  return [owner, job, digestFiles([file]), ...(outputFiles ? [digestFiles(outputFiles)] : [])].join(" ");
}

export function parseRecordTag(text: string | null): RecordTag | null {
  const [owner, job, file, output] = text?.split(" ") ?? [];
  return owner && job && file ? { owner, job, file, output } : null;
}

/** Finds the output of which `folder` is a partition. A tag's digest covers its file's path from the output's top. */
function findEnclosingOutput(
  folder: string,
  files: FileNameAndSize[],
  tags: Map<string, RecordTag | null>,
): string | null {
  for (let ancestor = parentLocation(folder); pathInStore(ancestor) !== "/"; ancestor = parentLocation(ancestor)) {
    const prefix = `${folder.slice(ancestor.length + 1)}/`;
    if (files.some(({ name, size }) => tags.get(name)?.file === digestFiles([{ name: prefix + name, size }])))
      return ancestor;
  }
  return null;
}

/** Lists an output and reads its tags. `unfinished.lostFile` is left null, because only a rerun needs it. */
export async function readRemoteInventory(
  store: Store,
  reader: Pick<PendingFileStore, "readControlFile" | "readTag">,
  output: string,
): Promise<RemoteInventory> {
  const listed: (FileNameAndSize & { version: string })[] = [];
  const folders: string[] = [];
  for await (const { name, entry } of listRecursively(store, output, (each) => each === CLAIMS_FOLDER)) {
    if (entry.kind === "folder") folders.push(name);
    else if (entry.kind === "file") listed.push({ name, size: entry.size, version: entry.version });
    else listed.push({ name, size: 0, version: "" });
  }
  const unfinishedMarker = await readJsonControlFile<UnfinishedMarker>(
    reader,
    joinLocation(output, UNFINISHED_MARKER),
  );
  const tags = new Map<string, RecordTag | null>();
  const readTags = (filesToRead: FileNameAndSize[]) =>
    mapConcurrently(filesToRead, MAX_CONCURRENT_STORE_REQUESTS, async ({ name }) => {
      if (!tags.has(name)) tags.set(name, parseRecordTag(await reader.readTag(joinLocation(output, name))));
      return tags.get(name);
    });
  // A few files show whether there is a record, so a large folder without one does not cost a request for each file.
  const sample = [
    ...listed.filter(({ name }) => name === SUCCESS_MARKER),
    ...listed.slice(0, MAX_CONCURRENT_STORE_REQUESTS),
  ];
  const taggedOwner = (await readTags(sample)).find(Boolean)?.owner;
  const owner = (unfinishedMarker && !unfinishedMarker.isWithheld ? unfinishedMarker.jobs[0] : taggedOwner) ?? null;
  if (owner !== null) await readTags(listed);
  const files = listed.map((file) => {
    const tag = tags.get(file.name);
    return { ...file, isRecorded: tag?.owner === owner && tag.file === digestFiles([file]) };
  });
  const recorded = files.filter(({ name, isRecorded }) => isRecorded && name !== SUCCESS_MARKER);
  const marker = tags.get(SUCCESS_MARKER);
  return {
    owner,
    files,
    enclosingOutput: findEnclosingOutput(output, sample, tags),
    folders,
    isComplete: marker?.owner === owner && marker.output === digestFiles(recorded),
    unfinished: unfinishedMarker && { ...unfinishedMarker, lostFile: null },
    recordFile: unfinishedMarker && !unfinishedMarker.isWithheld ? UNFINISHED_MARKER : null,
  };
}
