// Collects all that a commit will publish in one folder of its claim, laid out as the output will be.

import { cpSync, linkSync, lstatSync, renameSync } from "node:fs";
import { join } from "node:path";
import type { UncommittedFile } from "../../model/attempts/task-work.ts";
import { fileDamagedError } from "../commit/claim-errors.ts";
import type { CommitPlan } from "../commit/commit-plan.ts";
import { withheldNameOf, type OutputRecord, type RecordedFile } from "./output-record.ts";
import { parentFoldersOf } from "../output-inventory.ts";
import {
  checksumFile,
  flushToDisk,
  pathExists,
  tryMakeFolder,
  makeParentFolders,
  removeTree,
  writeTextFile,
} from "./file-operations.ts";
import { RECORD_FILE, SUCCESS_MARKER, WITHHELD_FOLDER } from "../output-layout.ts";
import { assert } from "../../util/assert.ts";

interface StagingPaths {
  output: string;
  claim: string;
  destination: string;
}

export function hasFileSize(path: string, size: number): boolean {
  return lstatSync(path, { throwIfNoEntry: false })?.size === size;
}

/** Checks the plan's files, gathers them and writes their record. Returns the staged files, record last. Idempotent. */
export function stageCommitFiles(
  { output, claim, destination }: StagingPaths,
  plan: CommitPlan,
  recordFields: Pick<OutputRecord, "jobs" | "isWhole">,
): RecordedFile[] {
  const isWithheld = plan.action === "withhold";
  const files: RecordedFile[] = [];
  const stagedFiles: RecordedFile[] = [];
  const add = (file: UncommittedFile, placeAt: (target: string) => void) => {
    const name = isWithheld ? withheldNameOf(files.length) : file.name;
    makeParentFolders(name, destination);
    placeAt(join(destination, name));
    const recorded = toRecordedFile(file, join(destination, name));
    files.push(recorded);
    stagedFiles.push({ ...recorded, name });
  };
  tryMakeFolder(destination);
  for (const [index, file] of plan.earlierFiles.entries()) {
    // Withheld files are linked, not moved, so that they are still there if this commit is undone.
    if (plan.areEarlierFilesWithheld)
      add(file, (target) => linkOrCopy(join(output, withheldNameOf(index)), target));
    else files.push(toRecordedFile(file, join(output, file.name)));
  }
  for (const file of plan.files) {
    assert(file.name !== SUCCESS_MARKER, "the success marker is published last, and never with the data");
    const source = join(claim, file.attempt, file.ticket ?? file.name);
    add(file, (target) => {
      if (hasFileSize(source, file.size)) renameSync(source, target);
      else if (!hasFileSize(target, file.size)) throw fileDamagedError(join(output, file.name), file.size);
    });
  }
  const recordName = isWithheld ? join(WITHHELD_FOLDER, RECORD_FILE) : RECORD_FILE;
  const recordPath = join(destination, recordName);
  makeParentFolders(recordName, destination);
  writeTextFile(recordPath, JSON.stringify({ version: 1, ...recordFields, files } satisfies OutputRecord));
  stagedFiles.push(toRecordedFile({ name: recordName, size: lstatSync(recordPath).size }, recordPath));
  for (const folder of new Set(stagedFiles.flatMap(({ name }) => parentFoldersOf(name))))
    flushToDisk(join(destination, folder));
  return stagedFiles;
}

function toRecordedFile({ name, size, checksum }: UncommittedFile, path: string): RecordedFile {
  return { name, size, checksum: checksum ?? checksumFile(path), modifiedMs: lstatSync(path).mtimeMs };
}

function linkOrCopy(source: string, target: string): void {
  if (pathExists(target)) removeTree(target);
  try {
    linkSync(source, target);
  } catch {
    // Some file systems have no hard links. Any other cause fails the copy too.
    cpSync(source, target, { verbatimSymlinks: true });
    if (lstatSync(target).isFile()) flushToDisk(target);
  }
}
