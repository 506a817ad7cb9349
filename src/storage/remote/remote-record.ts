// The record of an output on S3 or HDFS. A file of its own would show in listings and in `-cat out/*`, so each of the
// job's files carries a tag: metadata on S3, and an extended attribute on HDFS. docs/internals/stored-data.md has the format.

import { createHash } from "node:crypto";
import { mapAtOnce } from "../../util/deferred.ts";
import { childOf, parentOf, pathIn } from "../../model/locations.ts";
import type { PendingFile } from "../../model/work.ts";
import type { Inventory, UnfinishedOutput } from "../inventory.ts";
import { CLAIMS_FOLDER, SUCCESS_MARKER } from "../replaceable.ts";
import type { Store } from "../store.ts";
import { byName, entriesBelow } from "../tree.ts";
import { readJsonNote, REQUESTS_AT_ONCE, type PendingFiles, type RemoteFile } from "./pending-files.ts";

/** An array with failed indexes publishes this in place of the marker. */
export const UNFINISHED_NOTE = `${CLAIMS_FOLDER}/unfinished.json`;

export interface UnfinishedNote {
  version: 1;
  jobs: string[];
  isWithheld: boolean;
  files: RemoteFile[];
}

export interface Tag {
  owner: string;
  job: string;
  /** A digest of the file's name and size, so that a copy under another name is not taken for the job's file. */
  file: string;
  /** On the marker: the same digest over all of the output's other files. */
  output?: string;
}

export interface RemoteInventory extends Inventory {
  files: (Inventory["files"][number] & { version: string })[];
  unfinished: (UnfinishedOutput & UnfinishedNote) | null;
}

type NamedSize = Pick<PendingFile, "name" | "size">;

function digestOf(files: NamedSize[]): string {
  const hash = createHash("sha256");
  for (const { name, size } of files.toSorted(byName)) hash.update(`${name}\0${size}\0`);
  return hash.digest("hex").slice(0, 32);
}

export function formatTag(owner: string, job: string, file: NamedSize, outputFiles?: NamedSize[]): string {
  return [owner, job, digestOf([file]), ...(outputFiles ? [digestOf(outputFiles)] : [])].join(" ");
}

export function parseTag(text: string | null): Tag | null {
  const [owner, job, file, output] = text?.split(" ") ?? [];
  return owner && job && file ? { owner, job, file, output } : null;
}

/** A tag covers its file's name in the output, and so shows which folder that output is. */
function enclosingOutputOf(folder: string, files: NamedSize[], tags: Map<string, Tag | null>): string | null {
  for (let above = parentOf(folder); pathIn(above) !== "/"; above = parentOf(above)) {
    const prefix = `${folder.slice(above.length + 1)}/`;
    if (files.some(({ name, size }) => tags.get(name)?.file === digestOf([{ name: prefix + name, size }])))
      return above;
  }
  return null;
}

/** `unfinished.lostFile` is not looked for, since only a rerun needs it. */
export async function readInventory(
  store: Store,
  reader: Pick<PendingFiles, "readNote" | "readTag">,
  output: string,
): Promise<RemoteInventory> {
  const listed: (NamedSize & { version: string })[] = [];
  const folders: string[] = [];
  for await (const { name, entry } of entriesBelow(store, output, (each) => each === CLAIMS_FOLDER)) {
    if (entry.kind === "folder") folders.push(name);
    else
      listed.push({
        name,
        size: 0,
        version: "",
        ...(entry.kind === "file" && { size: entry.size, version: entry.version }),
      });
  }
  const note = await readJsonNote<UnfinishedNote>(reader, childOf(output, UNFINISHED_NOTE));
  const tags = new Map<string, Tag | null>();
  const readTags = (some: NamedSize[]) =>
    mapAtOnce(some, REQUESTS_AT_ONCE, async ({ name }) => {
      if (!tags.has(name)) tags.set(name, parseTag(await reader.readTag(childOf(output, name))));
      return tags.get(name);
    });
  // A few files show whether there is a record, so a large folder that is no job's costs no request for each file.
  const sample = [...listed.filter(({ name }) => name === SUCCESS_MARKER), ...listed.slice(0, REQUESTS_AT_ONCE)];
  const taggedOwner = (await readTags(sample)).find(Boolean)?.owner;
  const owner = (note && !note.isWithheld ? note.jobs[0] : taggedOwner) ?? null;
  if (owner !== null) await readTags(listed);
  const files = listed.map((file) => {
    const tag = tags.get(file.name);
    return { ...file, isRecorded: tag?.owner === owner && tag.file === digestOf([file]) };
  });
  const recorded = files.filter(({ name, isRecorded }) => isRecorded && name !== SUCCESS_MARKER);
  const marker = tags.get(SUCCESS_MARKER);
  return {
    owner,
    files,
    enclosingOutput: enclosingOutputOf(output, sample, tags),
    folders,
    isComplete: marker?.owner === owner && marker.output === digestOf(recorded),
    unfinished: note && { ...note, lostFile: null },
    recordFile: note && !note.isWithheld ? UNFINISHED_NOTE : null,
  };
}
