// An output's record has another form on each store. A copy gets it in its own store's form, so that jobs treat the copy
// as they would treat the original.

import { lstatSync } from "node:fs";
import { join } from "node:path";
import { childOf } from "../../model/locations.ts";
import { newNonce } from "../../util/nonces.ts";
import { contentOf } from "../../storage/content.ts";
import type { OutputRecord } from "../../storage/file-record.ts";
import { checksumOf, flushToDisk, isPresent, makeFoldersOf, writeText } from "../../storage/local-files.ts";
import { formatTag, UNFINISHED_NOTE, type UnfinishedNote } from "../../storage/remote/remote-record.ts";
import { CLAIMS_FOLDER, RECORD_FILE, SUCCESS_MARKER, WITHHELD_FOLDER } from "../../storage/replaceable.ts";
import { isHowdahsClaimName } from "../../storage/unfinished-outputs.ts";
import type { Item } from "./item.ts";

/** A file or a folder, and its name from the top of the folder that is being copied. A folder's name ends in a slash. */
export interface Member {
  name: string;
  item: Item;
}

/** An output among the members. */
export interface RecordedOutput {
  /** The member's name. */
  folder: string;
  owner: string;
  /** False for what an array with failed indexes left. */
  isWhole: boolean;
  /** The unchanged files that its job wrote, less the marker, by their names in the output. */
  files: { name: string; size: number }[];
}

/** A complete output's children, less the claims and the withheld files of the jobs that are to replace it. */
export async function withoutPendingWork(children: Item[]): Promise<Item[]> {
  if (!children.some(({ name }) => name === SUCCESS_MARKER)) return children;
  const claims = children.find(({ name, isFolder }) => name === CLAIMS_FOLDER && isFolder);
  const isHowdahs = claims && (await claims.allChildren()).every(({ name }) => isHowdahsClaimName(name));
  return children.filter((child) => child.name !== WITHHELD_FOLDER && !(child === claims && isHowdahs));
}

export async function recordedOutputsAmong(members: Member[]): Promise<RecordedOutput[]> {
  const items = new Map(members.map(({ name, item }) => [name, item]));
  const mayHaveRecord = ({ name, item }: Member) =>
    item.isLocal
      ? isPresent(join(item.location, RECORD_FILE))
      : items.has(name + SUCCESS_MARKER) || items.has(name + UNFINISHED_NOTE);
  const outputs: RecordedOutput[] = [];
  for (const { name: folder, item } of members.filter((member) => member.item.isFolder && mayHaveRecord(member))) {
    const { owner, isComplete, unfinished, files } = await item.store.inventory(item.location);
    if (owner === null) continue;
    const recorded = files.filter(
      ({ name, isRecorded }) => isRecorded && name !== SUCCESS_MARKER && items.has(folder + name),
    );
    outputs.push({
      folder,
      // The new record omits lost files, so no rerun or key may take it for its own job's.
      owner: isComplete ? owner : newNonce(),
      isWhole: unfinished?.isWithheld !== false,
      files: recorded.map(({ name }) => ({ name, size: items.get(folder + name)!.size })),
    });
  }
  return outputs;
}

/** The names of the notes that stand in place of a marker on S3 and HDFS. */
export function unfinishedNotesOf(outputs: RecordedOutput[]): string[] {
  return outputs.filter(({ isWhole }) => !isWhole).map(({ folder }) => folder + UNFINISHED_NOTE);
}

/** The source's notes are left out, with the folders that hold nothing else, since `writeRecord` replaces them. */
export function withoutUnfinishedNotes(members: Member[], outputs: RecordedOutput[]): Member[] {
  const notes = new Set(unfinishedNotesOf(outputs));
  const others = members.filter(({ name }) => !notes.has(name));
  const claimFolders = new Set([...notes].map((note) => note.slice(0, note.lastIndexOf("/") + 1)));
  return others.filter(({ name }, index) => !claimFolders.has(name) || others[index + 1]?.name.startsWith(name));
}

/** For S3 and HDFS, by the members' names. */
export function tagsOf(outputs: RecordedOutput[]): Map<string, string> {
  const tags = new Map<string, string>();
  for (const { folder, owner, files } of outputs) {
    for (const file of files) tags.set(folder + file.name, formatTag(owner, owner, file));
    tags.set(folder + SUCCESS_MARKER, formatTag(owner, owner, { name: SUCCESS_MARKER, size: 0 }, files));
  }
  return tags;
}

/** Writes the part of a record that is not in tags, once the files have been copied to `top`. */
export async function writeRecord(top: Item, output: RecordedOutput): Promise<void> {
  const { folder, owner, isWhole, files } = output;
  if (top.isLocal) return writeRecordFile(join(top.location, folder), output);
  if (isWhole) return;
  const note: UnfinishedNote = { version: 1, jobs: [owner], isWithheld: false, files };
  await top.store.put(childOf(top.location, folder + UNFINISHED_NOTE), contentOf(JSON.stringify(note)));
}

function writeRecordFile(folder: string, { owner, isWhole, files }: RecordedOutput): void {
  const recorded = files.map(({ name, size }) => {
    const path = join(folder, name);
    return { name, size, checksum: checksumOf(path), modifiedMs: lstatSync(path).mtimeMs };
  });
  const record: OutputRecord = { version: 1, jobs: [owner], isWhole, files: recorded };
  makeFoldersOf(RECORD_FILE, folder);
  writeText(join(folder, RECORD_FILE), JSON.stringify(record));
  flushToDisk(join(folder, RECORD_FILE));
}
