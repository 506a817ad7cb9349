// The commit of an output on a file system. docs/internals/stored-data.md shows the layout.
//
// A job's claim is its folder under the output's `_temporary`. A commit gathers the winning attempts' files in a folder
// of the claim, moves any earlier output into the claim, moves the new files out, and moves `_SUCCESS` last. The
// folder's name says how far the commit got, so it can be resumed or undone from any point. Every rename starts or ends
// inside the claim, so taking the claim away fences a stale commit.

import { existsSync, lstatSync, readdirSync, readFileSync, renameSync, unlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import type { UncommittedFile, WinningAttempt } from "../../model/attempts/task-work.ts";
import { fileDamagedError, nameTakenError } from "../commit/claim-errors.ts";
import { foldersToRemove, planCommit, type OverwriteOptions } from "../commit/commit-plan.ts";
import { checkIsJobOutput } from "../commit/overwrite-rules.ts";
import { parentFoldersOf, type OutputInventory } from "../output-inventory.ts";
import { RECORD_FILE, RECORD_FOLDER, SUCCESS_MARKER, WITHHELD_FOLDER } from "../output-layout.ts";
import type { CommitOptions, CommitRequest } from "../store.ts";
import { flushToDisk, pathExists, removeIfEmpty, tryMakeFolder, writeTextFile } from "./file-operations.ts";
import {
  matchesRecordedFile,
  readLocalInventory,
  readOutputRecord,
  type OutputRecord,
  type RecordedFile,
} from "./output-record.ts";
import { hasFileSize, stageCommitFiles } from "./stage-commit-files.ts";
import { assertDefined } from "../../util/assert.ts";

/** The successive names of the folder that holds the new files. */
const GATHERING_FOLDER = "gathering";
const GATHERED_FOLDER = "gathered";
const PUBLISHING_FOLDER = "publishing";
const WITHDRAWN_FOLDER = "withdrawn";
/** Holds the earlier output until the commit is complete. */
const REPLACED_FOLDER = "replaced";
const PUBLISHED_NAMES_FILE = "names.json";

/** A file that the commit moves into the output. Release 0.1.0 listed only the names at the top of the output. */
type PublishedFile = RecordedFile | string;

const nameOf = (file: PublishedFile) => (typeof file === "string" ? file : file.name);

export class LocalCommitter {
  readonly #output: string;
  readonly #claimFolder: string;
  readonly #nonce: string;

  constructor(output: string, claimFolder: string, nonce: string) {
    this.#output = output;
    this.#claimFolder = claimFolder;
    this.#nonce = nonce;
  }

  /** Runs the commit, or resumes it. */
  commit(claimOptions: OverwriteOptions, winners: WinningAttempt[], options: CommitOptions): void {
    const output = this.#output;
    const isResumed = [GATHERED_FOLDER, PUBLISHING_FOLDER].some((name) => existsSync(this.#pathInClaim(name)));
    const inventory = isResumed ? null : this.#gatherFiles(claimOptions, winners, options);
    this.#moveEarlierOutputIntoClaim(claimOptions, inventory);
    const [takenName] = mergeFolder(this.#pathInClaim(PUBLISHING_FOLDER), output);
    if (takenName !== undefined) throw nameTakenError(output, takenName);
    // On a journaling file system, flushing the record leaves little for the folder's flush to do.
    if (pathExists(join(output, RECORD_FILE))) flushToDisk(join(output, RECORD_FILE));
    flushToDisk(output);

    const marker = this.#pathInClaim(SUCCESS_MARKER);
    if (!existsSync(marker)) return;
    if (isResumed) this.#checkPublishedFiles();
    utimesSync(marker, new Date(), new Date());
    if (options.successMarker) renameSync(marker, join(output, SUCCESS_MARKER));
    else unlinkSync(marker);
    flushToDisk(output);
  }

  /** Takes back the files that an incomplete commit has published, and restores the earlier output. */
  undo(): void {
    const publishing = this.#pathInClaim(PUBLISHING_FOLDER);
    if (existsSync(publishing)) {
      const folders = new Set<string>();
      for (const [index, file] of this.#readPublishedFiles().entries()) {
        const name = nameOf(file);
        const path = join(this.#output, name);
        for (const folder of parentFoldersOf(name)) folders.add(folder);
        if (pathExists(join(publishing, name))) continue;
        const isOurs = typeof file === "string" ? pathExists(path) : matchesRecordedFile(path, file);
        // This rename needs no new folder, so it works on a full disk.
        if (isOurs) renameSync(path, this.#pathInClaim(`${WITHDRAWN_FOLDER}.${index}`));
      }
      for (const folder of [...folders].toReversed()) removeIfEmpty(join(this.#output, folder));
      renameSync(publishing, this.#pathInClaim(WITHDRAWN_FOLDER));
    }
    const replaced = this.#pathInClaim(REPLACED_FOLDER);
    if (existsSync(replaced)) mergeFolder(replaced, this.#output);
  }

  /** Whether the output holds the result of this commit. The claim need not exist any more. */
  wasPublished({ winners, successMarker }: CommitRequest): boolean {
    if (successMarker && !hasFileSize(join(this.#output, SUCCESS_MARKER), 0)) return false;
    if (this.#readOwnRecord()) return true;
    // Release 0.1.0 took no checksums and wrote no record, so only the sizes show its commit.
    const files = winners.flatMap((winner) => winner.files);
    const isLegacyFile = ({ name, size, checksum }: UncommittedFile) =>
      checksum === undefined && hasFileSize(join(this.#output, name), size);
    return files.length > 0 && files.every(isLegacyFile);
  }

  #pathInClaim(name: string): string {
    return join(this.#claimFolder, name);
  }

  /**
   * Plans the commit, gathers its files in the claim, and returns the output's inventory. The output is checked again,
   * because hours may have passed since the job claimed it.
   */
  #gatherFiles(claimOptions: OverwriteOptions, winners: WinningAttempt[], options: CommitOptions): OutputInventory {
    const inventory = readLocalInventory(this.#output);
    const plan = planCommit(this.#output, inventory, claimOptions, winners, options);
    const destination = this.#pathInClaim(GATHERING_FOLDER);
    const files = stageCommitFiles({ output: this.#output, claim: this.#claimFolder, destination }, plan, {
      jobs: [...(claimOptions.earlierJobs ?? []), this.#nonce],
      isWhole: options.isWhole ?? true,
    });
    writeTextFile(this.#pathInClaim(PUBLISHED_NAMES_FILE), JSON.stringify(files));
    // An undo after a power cut needs the list and the record, but matters only if there is an output to restore.
    if (inventory.files.length > 0 || inventory.unfinished) {
      const record = assertDefined(files.at(-1), "the staged files end with the record");
      flushToDisk(this.#pathInClaim(PUBLISHED_NAMES_FILE));
      flushToDisk(join(destination, record.name));
    }
    renameSync(destination, this.#pathInClaim(GATHERED_FOLDER));
    return inventory;
  }

  /**
   * Moves whatever the commit replaces into the claim, `_SUCCESS` first. The record and the withheld files move last,
   * because a resumed commit reads them to decide what is left to move.
   */
  #moveEarlierOutputIntoClaim({ overwrite }: OverwriteOptions, checkedInventory: OutputInventory | null): void {
    if (existsSync(this.#pathInClaim(PUBLISHING_FOLDER))) return;
    const output = this.#output;
    const replaced = this.#pathInClaim(REPLACED_FOLDER);
    const moveIntoClaim = (name: string) => renameSync(join(output, name), join(replaced, name));
    const moveIntoClaimIfPresent = (name: string) => {
      if (!pathExists(join(output, name))) return;
      tryMakeFolder(replaced);
      moveIntoClaim(name);
    };
    const withholds = existsSync(join(this.#pathInClaim(GATHERED_FOLDER), WITHHELD_FOLDER));
    if (!withholds && (overwrite || pathExists(join(output, WITHHELD_FOLDER)))) {
      const inventory = checkedInventory ?? readLocalInventory(output);
      if (!checkedInventory) checkIsJobOutput(output, inventory);
      const names = inventory.files.map(({ name }) => name).filter((name) => name !== SUCCESS_MARKER);
      for (const folder of new Set(["", ...names.flatMap(parentFoldersOf)])) tryMakeFolder(join(replaced, folder));
      moveIntoClaimIfPresent(SUCCESS_MARKER);
      for (const name of names) moveIntoClaim(name);
      const newNames = this.#readPublishedFiles().map(nameOf);
      for (const folder of foldersToRemove(inventory, newNames)) removeIfEmpty(join(output, folder));
    }
    if (!withholds) moveIntoClaimIfPresent(RECORD_FOLDER);
    moveIntoClaimIfPresent(WITHHELD_FOLDER);
    renameSync(this.#pathInClaim(GATHERED_FOLDER), this.#pathInClaim(PUBLISHING_FOLDER));
  }

  #readPublishedFiles(): PublishedFile[] {
    // A power cut may have emptied the file.
    const text = readFileSync(this.#pathInClaim(PUBLISHED_NAMES_FILE), "utf8") || "[]";
    return JSON.parse(text) as PublishedFile[];
  }

  /** Between two tries of a commit, a user may have changed the files that the first try moved. */
  #checkPublishedFiles(): void {
    const record = this.#readOwnRecord();
    const changed = record?.files.find((file) => !matchesRecordedFile(join(this.#output, file.name), file));
    if (changed && record?.isWhole) throw fileDamagedError(join(this.#output, changed.name), changed.size);
  }

  #readOwnRecord(): OutputRecord | undefined {
    const records = [readOutputRecord(this.#output), readOutputRecord(join(this.#output, WITHHELD_FOLDER))];
    return records.find((record) => record?.jobs.at(-1) === this.#nonce) ?? undefined;
  }
}

/**
 * Moves the contents of one folder into another, and returns the names that were taken there. The record follows the
 * files, so that no file seems to have changed after it. The marker moves last, and only if everything else did.
 */
function mergeFolder(from: string, to: string): string[] {
  const names = readdirSync(from);
  const takenNames: string[] = [];
  for (const name of names)
    if (name !== RECORD_FOLDER && name !== SUCCESS_MARKER) takenNames.push(...mergeEntry(name, from, to));
  if (names.includes(RECORD_FOLDER)) takenNames.push(...mergeEntry(RECORD_FOLDER, from, to));
  if (names.includes(SUCCESS_MARKER) && takenNames.length === 0) mergeEntry(SUCCESS_MARKER, from, to);
  return takenNames;
}

/** Moves one file or folder, and returns the names that were taken. Folders are merged, and nothing is replaced. */
function mergeEntry(name: string, from: string, to: string): string[] {
  const source = join(from, name);
  const target = lstatSync(join(to, name), { throwIfNoEntry: false });
  if (!target) {
    renameSync(source, join(to, name));
    return [];
  }
  if (!target.isDirectory() || !lstatSync(source).isDirectory()) return [name];
  const takenNames = readdirSync(source).flatMap((child) => mergeEntry(join(name, child), from, to));
  flushToDisk(join(to, name));
  return takenNames;
}
