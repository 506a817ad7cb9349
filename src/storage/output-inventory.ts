// What an output folder holds, compared with the record of which job wrote it. docs/internals/stored-data.md
// describes the record.

import type { UncommittedFile } from "../model/attempts/task-work.ts";

/** The contents of an output folder, without Howdah's bookkeeping: claims, withheld files and the record itself. */
export interface OutputInventory {
  /** The nonce of the job that the record names, which stands for its reruns too. Null if there is no record. */
  owner: string | null;
  files: InventoryFile[];
  /**
   * The output whose record covers this folder's files, if the folder is one of its partitions and has no record
   * itself.
   */
  enclosingOutput: string | null;
  /** The sub-folders, each before the folders inside it. */
  folders: string[];
  /** Whether the owner's tasks all succeeded, and each file that they wrote is there, unchanged. */
  isComplete: boolean;
  unfinished: UnfinishedOutput | null;
  /** The file or folder that holds the owner's record, on a store that keeps it in one. */
  recordFile: string | null;
}

export interface InventoryFile {
  /** The file's path, relative to the output folder. */
  name: string;
  /** Whether the owner wrote it under this name, and it has not changed since. */
  isRecorded: boolean;
}

/** What the successful indexes of a failed array wrote, which a rerun can complete. */
export interface UnfinishedOutput {
  /** The nonces of the array and of its reruns, oldest first. */
  jobs: string[];
  files: UncommittedFile[];
  /** Whether the files are kept out of the output, because an earlier output stays until they are complete. */
  isWithheld: boolean;
  /** The name of a file among `files` that has been removed or changed, if any has. */
  lostFile: string | null;
}

/** The folders that a file lies in, outermost first. */
export function parentFoldersOf(name: string): string[] {
  return [...name.matchAll(/\//g)].map(({ index }) => name.slice(0, index));
}
