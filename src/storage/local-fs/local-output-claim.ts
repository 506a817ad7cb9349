// A claim on an output folder, and the commit that publishes under it. docs/internals/stored-data.md has the layout.
//
// Every rename of a commit starts or ends inside the claim, so taking the claim away disarms a stale step.
// The claim's own contents say how far a commit got, so it can be finished or undone from any point.

import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  statSync,
  unlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, relative } from "node:path";
import { HowdahError, systemErrorCode } from "../../model/errors.ts";
import type { AttemptId } from "../../model/ids.ts";
import type { UncommittedFile, WinningAttempt } from "../../model/attempts/task-work.ts";
import { hasRebootedSince } from "../boot-identity.ts";
import {
  cannotCompleteError,
  claimRemovedError,
  fileDamagedError,
  nameTakenError,
  outputExistsError,
  outputClaimedError,
} from "../commit/claim-errors.ts";
import { checkOutputIsWritable, foldersToRemove, planCommit } from "../commit/commit-plan.ts";
import { createLocalPendingOutput } from "./pending-output.ts";
import {
  matchesRecordedFile,
  readLocalInventory,
  readOutputRecord,
  type OutputRecord,
  type RecordedFile,
} from "./output-record.ts";
import { stageCommitFiles, hasFileSize } from "./stage-commit-files.ts";
import { parentFoldersOf, type OutputInventory } from "../output-inventory.ts";
import {
  flushInBackground,
  flushToDisk,
  pathExists,
  tryMakeFolder,
  removeIfEmpty,
  removeTree,
  writeTextFile,
} from "./file-operations.ts";
import { isWithin } from "../../util/paths.ts";
import { checkContainsNoInput, checkIsJobOutput, notReplaceableError } from "../commit/overwrite-rules.ts";
import { CLAIMS_FOLDER, RECORD_FILE, RECORD_FOLDER, SUCCESS_MARKER, WITHHELD_FOLDER } from "../output-layout.ts";
import type { OutputClaim, ClaimOptions, CommitRequest, CommitOptions, PendingOutput } from "../store.ts";

interface ClaimFile extends Omit<ClaimOptions, "protectedPaths"> {
  version: 1;
  /** The topmost folder that the job made, if any. */
  madeFolder: string | null;
}

const CLAIM_FILE = "claim.json";
const PUBLISHED_NAMES_FILE = "names.json";
const TEMPORARY_CLAIM_PREFIX = ".howdah-claim-";

export class LocalOutputClaim implements OutputClaim {
  readonly #output: string;
  readonly #claimsFolder: string;
  readonly #nonce: string;
  readonly #claimFolder: string;

  constructor(output: string, nonce: string) {
    this.#output = output;
    this.#claimsFolder = join(output, CLAIMS_FOLDER);
    this.#nonce = nonce;
    this.#claimFolder = join(this.#claimsFolder, nonce);
  }

  async acquire(claimOptions: ClaimOptions): Promise<void> {
    const { overwrite, completes, earlierJobs, boot } = claimOptions;
    this.#removeTemporaryClaims();
    await this.#abortJobsOfEarlierBoots();
    while (!this.#isHeld) {
      const top = this.#findTopmostMissingFolder();
      if (top === null) throw outputClaimedError(this.#output);
      const outputExistsAlready = top === this.#claimsFolder;
      if (outputExistsAlready) this.#checkMayWrite(claimOptions);
      else if (completes && earlierJobs) throw cannotCompleteError(this.#output, "it has been removed");
      this.#tryToCreateClaim(top, {
        version: 1,
        overwrite,
        completes,
        earlierJobs,
        boot,
        madeFolder: outputExistsAlready ? null : top,
      });
    }
  }

  async begin(attempt: AttemptId): Promise<PendingOutput> {
    if (!this.#isHeld) throw claimRemovedError(this.#output);
    return this.#whileHeld(() => createLocalPendingOutput(this.#pathInClaim(attempt)));
  }

  async publish(winners: WinningAttempt[], options: CommitOptions): Promise<void> {
    const claimFile = readClaimFile(this.#claimFolder);
    if (!claimFile) {
      if (!this.#wasPublished({ winners, ...options })) throw claimRemovedError(this.#output);
      return this.#release(null);
    }
    this.#whileHeld(() => {
      const isResumed = existsSync(this.#pathInClaim("gathered")) || existsSync(this.#pathInClaim("publishing"));
      const inventory = isResumed ? null : this.#stageFiles(claimFile, winners, options);
      this.#moveEarlierOutputIntoClaim(claimFile, inventory);
      const [taken] = mergeFolder(this.#pathInClaim("publishing"), this.#output);
      if (taken !== undefined) throw nameTakenError(this.#output, taken);
      // On a journaling file system, this flush leaves little for the folder's to do.
      if (pathExists(join(this.#output, RECORD_FILE))) flushToDisk(join(this.#output, RECORD_FILE));
      flushToDisk(this.#output);
      const marker = this.#pathInClaim(SUCCESS_MARKER);
      if (existsSync(marker)) {
        if (isResumed) this.#checkPublishedFiles();
        utimesSync(marker, new Date(), new Date());
        if (options.successMarker) renameSync(marker, join(this.#output, SUCCESS_MARKER));
        else unlinkSync(marker);
        flushToDisk(this.#output);
      }
      this.#release(null);
    });
  }

  async discard(commit?: CommitRequest | null): Promise<boolean> {
    const isCommitComplete = () => (commit ? this.#wasPublished(commit) : false);
    // Taking the claim away comes first, so that a commit which still runs somewhere cannot race with its undoing.
    const aborted = new LocalOutputClaim(this.#output, `${this.#nonce}.aborted`);
    if (existsSync(this.#claimFolder) && !existsSync(aborted.#claimFolder))
      renameSync(this.#claimFolder, aborted.#claimFolder);
    const heldFolder = [aborted.#claimFolder, aborted.#releasedFolder, this.#releasedFolder].find((folder) =>
      existsSync(folder),
    );
    if (!heldFolder) {
      this.#removeTemporaryClaims();
      if (existsSync(this.#claimsFolder)) removeIfEmpty(this.#claimsFolder); // A commit died as it let go.
      return isCommitComplete();
    }
    // The marker leaves the claim last. Without it, the commit is complete and there is nothing to undo.
    const isComplete = heldFolder === this.#releasedFolder || !existsSync(join(heldFolder, SUCCESS_MARKER));
    // A claim with no note is one that a task's `mkdir -p` made again, with the output, after a user removed it.
    const claimFile = readClaimFile(heldFolder);
    const madeFolder = claimFile ? claimFile.madeFolder : heldFolder === aborted.#claimFolder ? this.#output : null;
    if (!isComplete && heldFolder === aborted.#claimFolder) aborted.#undoCommit();
    const wasPublished = isComplete && isCommitComplete();
    for (const claim of [aborted, this]) claim.#release(wasPublished ? null : madeFolder);
    return wasPublished;
  }

  /** The claim's folder alone proves nothing, since any task can make it again. */
  get #isHeld(): boolean {
    return existsSync(this.#pathInClaim(CLAIM_FILE));
  }

  get #releasedFolder(): string {
    return `${this.#claimFolder}.released`;
  }

  get #temporaryName(): string {
    return `${TEMPORARY_CLAIM_PREFIX}${this.#nonce}`;
  }

  #pathInClaim(name: string): string {
    return join(this.#claimFolder, name);
  }

  #checkMayWrite(claimOptions: ClaimOptions): void {
    const output = this.#output;
    if (!claimOptions.overwrite && !claimOptions.completes) throw outputExistsError(output);
    if (!statSync(output).isDirectory())
      throw claimOptions.overwrite ? notReplaceableError(output, "it is not a folder") : outputExistsError(output);
    if (claimOptions.overwrite || pathExists(join(output, WITHHELD_FOLDER)))
      checkContainsNoInput(output, claimOptions.protectedPaths);
    checkOutputIsWritable(output, readLocalInventory(output), claimOptions);
  }

  async #abortJobsOfEarlierBoots(): Promise<void> {
    for (const nonce of findHoldersFromEarlierBoots(this.#claimsFolder))
      await new LocalOutputClaim(this.#output, nonce).discard();
  }

  /** The first folder on the way down to the claims that is not there. */
  #findTopmostMissingFolder(): string | null {
    let top = null;
    for (let path = this.#claimsFolder; !existsSync(path); path = dirname(path)) top = path;
    if (top === null) return null;
    const isInFolder = statSync(dirname(top)).isDirectory();
    // An output that is a file is refused later, as one.
    if (isInFolder ? !pathExists(top) : top === this.#claimsFolder) return top;
    if (existsSync(top)) return this.#findTopmostMissingFolder(); // Another job has just made it.
    const message = `The output ${this.#output} cannot be made: part of its path is a file.`;
    throw new HowdahError("OUTPUT_EXISTS", message, { remedy: "Choose another output folder." });
  }

  /** All from `top` down is built aside and appears at once, so a step that is killed leaves no claim that is nobody's. */
  #tryToCreateClaim(top: string, claimFile: ClaimFile): void {
    const temporaryFolder = join(dirname(top), this.#temporaryName);
    const claim = join(temporaryFolder, relative(top, this.#claimFolder));
    try {
      mkdirSync(claim, { recursive: true });
      writeFileSync(join(claim, SUCCESS_MARKER), "");
      writeTextFile(join(claim, CLAIM_FILE), JSON.stringify(claimFile));
      flushInBackground(join(claim, CLAIM_FILE));
      renameSync(temporaryFolder, top);
    } catch (error) {
      if (pathExists(temporaryFolder)) removeTree(temporaryFolder);
      if (systemErrorCode(error) === "ENOTEMPTY" || systemErrorCode(error) === "EEXIST") return; // Another job was first.
      throw Object.assign(error as Error, { path: top });
    }
  }

  #removeTemporaryClaims(): void {
    for (let folder = this.#claimsFolder; folder !== dirname(folder);) {
      const temporaryFolder = join((folder = dirname(folder)), this.#temporaryName);
      if (existsSync(temporaryFolder)) removeTree(temporaryFolder);
    }
  }

  /** Returns what it found in the output, which it checks again, since hours may have passed. */
  #stageFiles(claimFile: ClaimFile, winners: WinningAttempt[], { isWhole = true }: CommitOptions): OutputInventory {
    const inventory = readLocalInventory(this.#output);
    const plan = planCommit(this.#output, inventory, claimFile, winners, isWhole);
    const paths = { output: this.#output, claim: this.#claimFolder, destination: this.#pathInClaim("gathering") };
    const files = stageCommitFiles(paths, plan, { jobs: [...(claimFile.earlierJobs ?? []), this.#nonce], isWhole });
    writeTextFile(this.#pathInClaim(PUBLISHED_NAMES_FILE), JSON.stringify(files));
    // Undoing the commit after a power cut needs these two, and matters only if there is an earlier output to restore.
    if (inventory.files.length > 0 || inventory.unfinished) {
      flushToDisk(this.#pathInClaim(PUBLISHED_NAMES_FILE));
      flushToDisk(join(paths.destination, files.at(-1)!.name));
    }
    renameSync(paths.destination, this.#pathInClaim("gathered"));
    return inventory;
  }

  /** The marker goes first. The record and the withheld files go last, since a commit that resumes decides by them. */
  #moveEarlierOutputIntoClaim(claimFile: ClaimFile, checkedInventory: OutputInventory | null): void {
    if (existsSync(this.#pathInClaim("publishing"))) return;
    const output = this.#output;
    const replaced = this.#pathInClaim("replaced");
    const moveIntoClaim = (name: string) => renameSync(join(output, name), join(replaced, name));
    const moveIntoClaimIfPresent = (name: string) => {
      if (!pathExists(join(output, name))) return;
      tryMakeFolder(replaced);
      moveIntoClaim(name);
    };
    const withholds = existsSync(join(this.#pathInClaim("gathered"), WITHHELD_FOLDER));
    if (!withholds && (claimFile.overwrite || pathExists(join(output, WITHHELD_FOLDER)))) {
      const inventory = checkedInventory ?? readLocalInventory(output);
      if (!checkedInventory) checkIsJobOutput(output, inventory);
      const names = inventory.files.map(({ name }) => name).filter((name) => name !== SUCCESS_MARKER);
      for (const folder of new Set(["", ...names.flatMap(parentFoldersOf)])) tryMakeFolder(join(replaced, folder));
      moveIntoClaimIfPresent(SUCCESS_MARKER);
      for (const name of names) moveIntoClaim(name);
      const newNames = this.#readPublishedFiles().map((file) => (typeof file === "string" ? file : file.name));
      for (const folder of foldersToRemove(inventory, newNames)) removeIfEmpty(join(output, folder));
    }
    if (!withholds) moveIntoClaimIfPresent(RECORD_FOLDER);
    moveIntoClaimIfPresent(WITHHELD_FOLDER);
    renameSync(this.#pathInClaim("gathered"), this.#pathInClaim("publishing"));
  }

  /** The first release listed only the names in the output folder itself. A power cut may have emptied the list. */
  #readPublishedFiles(): (RecordedFile | string)[] {
    return JSON.parse(readFileSync(this.#pathInClaim(PUBLISHED_NAMES_FILE), "utf8") || "[]") as (
      RecordedFile | string
    )[];
  }

  /** Between two tries of a commit, a user may have changed the files that the first one moved. */
  #checkPublishedFiles(): void {
    const record = this.#readOwnRecord();
    const changed = record?.files.find((file) => !matchesRecordedFile(join(this.#output, file.name), file));
    if (changed && record?.isWhole) throw fileDamagedError(join(this.#output, changed.name), changed.size);
  }

  #undoCommit(): void {
    const publishing = this.#pathInClaim("publishing");
    if (existsSync(publishing)) {
      const folders = new Set<string>();
      for (const [index, file] of this.#readPublishedFiles().entries()) {
        const name = typeof file === "string" ? file : file.name;
        const path = join(this.#output, name);
        for (const folder of parentFoldersOf(name)) folders.add(folder);
        if (pathExists(join(publishing, name))) continue;
        if (typeof file === "string" ? !pathExists(path) : !matchesRecordedFile(path, file)) continue;
        renameSync(path, this.#pathInClaim(`withdrawn.${index}`)); // It needs no new folder, so a full disk allows it.
      }
      for (const folder of [...folders].toReversed()) removeIfEmpty(join(this.#output, folder));
      renameSync(publishing, this.#pathInClaim("withdrawn"));
    }
    if (existsSync(this.#pathInClaim("replaced"))) mergeFolder(this.#pathInClaim("replaced"), this.#output);
  }

  #release(madeFolder: string | null): void {
    if (existsSync(this.#claimFolder)) renameSync(this.#claimFolder, this.#releasedFolder);
    removeTree(this.#releasedFolder);
    removeIfEmpty(this.#claimsFolder);
    if (madeFolder === null) return;
    for (let folder = this.#output; isWithin(folder, madeFolder) && removeIfEmpty(folder);)
      folder = dirname(folder);
  }

  #readOwnRecord(): OutputRecord | undefined {
    const records = [readOutputRecord(this.#output), readOutputRecord(join(this.#output, WITHHELD_FOLDER))];
    return records.find((record) => record?.jobs.at(-1) === this.#nonce) ?? undefined;
  }

  #wasPublished({ winners, successMarker }: CommitRequest): boolean {
    if (successMarker && !hasFileSize(join(this.#output, SUCCESS_MARKER), 0)) return false;
    if (this.#readOwnRecord()) return true;
    // The first release took no checksums and wrote no record, so only sizes show its commit.
    const files = winners.flatMap((winner) => winner.files);
    const isLegacyFile = ({ name, size, checksum }: UncommittedFile) =>
      checksum === undefined && hasFileSize(join(this.#output, name), size);
    return files.length > 0 && files.every(isLegacyFile);
  }

  #whileHeld<T>(action: () => T): T {
    try {
      return action();
    } catch (error) {
      if (systemErrorCode(error) !== "ENOENT" || this.#isHeld) throw error;
      throw claimRemovedError(this.#output);
    }
  }
}

/** Null if there is none, or if a power cut emptied it. */
function readClaimFile(claim: string): ClaimFile | null {
  const path = join(claim, CLAIM_FILE);
  const text = existsSync(path) ? readFileSync(path, "utf8") : "";
  return text ? (JSON.parse(text) as ClaimFile) : null;
}

/** The nonces of the jobs whose machine has restarted since they took their claims. */
function findHoldersFromEarlierBoots(claims: string): string[] {
  try {
    const names = existsSync(claims) ? readdirSync(claims) : [];
    return names
      .filter((name) => hasRebootedSince(readClaimFile(join(claims, name))?.boot))
      .map((name) => name.split(".")[0]!);
  } catch {
    return []; // A claim that changes has a live holder, and one that cannot be read is another user's.
  }
}

/** A folder that is there already gains the files. Nothing is replaced: returns the names that something else has taken. */
function mergeEntry(name: string, from: string, to: string): string[] {
  const source = join(from, name);
  const target = lstatSync(join(to, name), { throwIfNoEntry: false });
  if (!target) {
    renameSync(source, join(to, name));
    return [];
  }
  if (!target.isDirectory() || !lstatSync(source).isDirectory()) return [name];
  const taken = readdirSync(source).flatMap((child) => mergeEntry(join(name, child), from, to));
  flushToDisk(join(to, name));
  return taken;
}

/** The record follows the files, so that none seems to have changed after it. The marker moves last, and only if all else did. */
function mergeFolder(from: string, to: string): string[] {
  const names = readdirSync(from);
  const taken = names.flatMap((name) =>
    name === RECORD_FOLDER || name === SUCCESS_MARKER ? [] : mergeEntry(name, from, to),
  );
  if (names.includes(RECORD_FOLDER)) taken.push(...mergeEntry(RECORD_FOLDER, from, to));
  if (names.includes(SUCCESS_MARKER) && taken.length === 0) mergeEntry(SUCCESS_MARKER, from, to);
  return taken;
}
