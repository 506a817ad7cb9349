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
import { HowdahError, systemCode } from "../model/errors.ts";
import type { AttemptId } from "../model/ids.ts";
import type { PendingFile, Winner } from "../model/work.ts";
import { hasEnded } from "./boot.ts";
import { cannotComplete, claimRemoved, fileDamaged, nameTaken, outputExists, outputHeld } from "./claim-errors.ts";
import { checkTerms, foldersToRemove, planCommit } from "./commit-plan.ts";
import { beginPendingOutput } from "./file-pending.ts";
import { isUnchanged, readInventory, readRecord, type OutputRecord, type RecordedFile } from "./file-record.ts";
import { gather, hasSize } from "./gather.ts";
import { foldersOf, type Inventory } from "./inventory.ts";
import {
  flushInBackground,
  flushToDisk,
  isPresent,
  isWithin,
  makeExclusively,
  removeIfEmpty,
  removeTree,
  writeText,
} from "./local-files.ts";
import {
  checkHoldsNoneOf,
  checkIsJobOutput,
  CLAIMS_FOLDER,
  notReplaceable,
  RECORD_FILE,
  RECORD_FOLDER,
  SUCCESS_MARKER,
  WITHHELD_FOLDER,
} from "./replaceable.ts";
import type { Claim, ClaimTerms, Commit, CommitOptions, PendingOutput } from "./store.ts";

interface ClaimNote extends Omit<ClaimTerms, "keep"> {
  version: 1;
  /** The topmost folder that the job made, if any. */
  madeFolder: string | null;
}

const NOTE = "claim.json";
const PUBLISHED_NAMES = "names.json";
const DRAFT_PREFIX = ".howdah-claim-";

export class FileClaim implements Claim {
  readonly #output: string;
  readonly #claims: string;
  readonly #nonce: string;
  readonly #claim: string;

  constructor(output: string, nonce: string) {
    this.#output = output;
    this.#claims = join(output, CLAIMS_FOLDER);
    this.#nonce = nonce;
    this.#claim = join(this.#claims, nonce);
  }

  async acquire(terms: ClaimTerms): Promise<void> {
    const { overwrite, completes, earlierJobs, boot } = terms;
    this.#removeDrafts();
    await this.#abortJobsOfEarlierBoots();
    while (!this.#isHeld) {
      const top = this.#topmostMissing();
      if (top === null) throw outputHeld(this.#output);
      const outputIsThere = top === this.#claims;
      if (outputIsThere) this.#checkMayWrite(terms);
      else if (completes && earlierJobs) throw cannotComplete(this.#output, "it has been removed");
      this.#tryToMake(top, {
        version: 1,
        overwrite,
        completes,
        earlierJobs,
        boot,
        madeFolder: outputIsThere ? null : top,
      });
    }
  }

  async begin(attempt: AttemptId): Promise<PendingOutput> {
    if (!this.#isHeld) throw claimRemoved(this.#output);
    return this.#whileHeld(() => beginPendingOutput(this.#inClaim(attempt)));
  }

  async publish(winners: Winner[], options: CommitOptions): Promise<void> {
    const note = readNote(this.#claim);
    if (!note) {
      if (!this.#wasPublished({ winners, ...options })) throw claimRemoved(this.#output);
      return this.#release(null);
    }
    this.#whileHeld(() => {
      const isResumed = existsSync(this.#inClaim("gathered")) || existsSync(this.#inClaim("publishing"));
      const found = isResumed ? null : this.#gather(note, winners, options);
      this.#setAsideEarlierOutput(note, found);
      const [taken] = moveAll(this.#inClaim("publishing"), this.#output);
      if (taken !== undefined) throw nameTaken(this.#output, taken);
      // On a journaling file system, this flush leaves little for the folder's to do.
      if (isPresent(join(this.#output, RECORD_FILE))) flushToDisk(join(this.#output, RECORD_FILE));
      flushToDisk(this.#output);
      const marker = this.#inClaim(SUCCESS_MARKER);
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

  async discard(commit?: Commit | null): Promise<boolean> {
    const showsCommit = () => (commit ? this.#wasPublished(commit) : false);
    // Taking the claim away comes first, so that a commit which still runs somewhere cannot race with its undoing.
    const taken = new FileClaim(this.#output, `${this.#nonce}.aborted`);
    if (existsSync(this.#claim) && !existsSync(taken.#claim)) renameSync(this.#claim, taken.#claim);
    const held = [taken.#claim, taken.#released, this.#released].find((folder) => existsSync(folder));
    if (!held) {
      this.#removeDrafts();
      if (existsSync(this.#claims)) removeIfEmpty(this.#claims); // A commit died as it let go.
      return showsCommit();
    }
    // The marker leaves the claim last. Without it, the commit is complete and there is nothing to undo.
    const isComplete = held === this.#released || !existsSync(join(held, SUCCESS_MARKER));
    // A claim with no note is one that a task's `mkdir -p` made again, with the output, after a user removed it.
    const note = readNote(held);
    const madeFolder = note ? note.madeFolder : held === taken.#claim ? this.#output : null;
    if (!isComplete && held === taken.#claim) taken.#undoCommit();
    const wasPublished = isComplete && showsCommit();
    for (const claim of [taken, this]) claim.#release(wasPublished ? null : madeFolder);
    return wasPublished;
  }

  /** The claim's folder alone proves nothing, since any task can make it again. */
  get #isHeld(): boolean {
    return existsSync(this.#inClaim(NOTE));
  }

  get #released(): string {
    return `${this.#claim}.released`;
  }

  get #draftName(): string {
    return `${DRAFT_PREFIX}${this.#nonce}`;
  }

  #inClaim(name: string): string {
    return join(this.#claim, name);
  }

  #checkMayWrite(terms: ClaimTerms): void {
    const output = this.#output;
    if (!terms.overwrite && !terms.completes) throw outputExists(output);
    if (!statSync(output).isDirectory())
      throw terms.overwrite ? notReplaceable(output, "it is not a folder") : outputExists(output);
    if (terms.overwrite || isPresent(join(output, WITHHELD_FOLDER))) checkHoldsNoneOf(output, terms.keep);
    checkTerms(output, readInventory(output), terms);
  }

  async #abortJobsOfEarlierBoots(): Promise<void> {
    for (const nonce of deadHoldersOf(this.#claims)) await new FileClaim(this.#output, nonce).discard();
  }

  /** The first folder on the way down to the claims that is not there. */
  #topmostMissing(): string | null {
    let top = null;
    for (let path = this.#claims; !existsSync(path); path = dirname(path)) top = path;
    if (top === null) return null;
    const isInFolder = statSync(dirname(top)).isDirectory();
    // An output that is a file is refused later, as one.
    if (isInFolder ? !isPresent(top) : top === this.#claims) return top;
    if (existsSync(top)) return this.#topmostMissing(); // Another job has just made it.
    const message = `The output ${this.#output} cannot be made: part of its path is a file.`;
    throw new HowdahError("OUTPUT_EXISTS", message, { remedy: "Choose another output folder." });
  }

  /** All from `top` down is built aside and appears at once, so a step that is killed leaves no claim that is nobody's. */
  #tryToMake(top: string, note: ClaimNote): void {
    const draft = join(dirname(top), this.#draftName);
    const claim = join(draft, relative(top, this.#claim));
    try {
      mkdirSync(claim, { recursive: true });
      writeFileSync(join(claim, SUCCESS_MARKER), "");
      writeText(join(claim, NOTE), JSON.stringify(note));
      flushInBackground(join(claim, NOTE));
      renameSync(draft, top);
    } catch (error) {
      if (isPresent(draft)) removeTree(draft);
      if (systemCode(error) === "ENOTEMPTY" || systemCode(error) === "EEXIST") return; // Another job was first.
      throw Object.assign(error as Error, { path: top });
    }
  }

  #removeDrafts(): void {
    for (let folder = this.#claims; folder !== dirname(folder);) {
      const draft = join((folder = dirname(folder)), this.#draftName);
      if (existsSync(draft)) removeTree(draft);
    }
  }

  /** Returns what it found in the output, which it checks again, since hours may have passed. */
  #gather(note: ClaimNote, winners: Winner[], { isWhole = true }: CommitOptions): Inventory {
    const found = readInventory(this.#output);
    const plan = planCommit(this.#output, found, note, winners, isWhole);
    const places = { output: this.#output, claim: this.#claim, destination: this.#inClaim("gathering") };
    const files = gather(places, plan, { jobs: [...(note.earlierJobs ?? []), this.#nonce], isWhole });
    writeText(this.#inClaim(PUBLISHED_NAMES), JSON.stringify(files));
    // Undoing the commit after a power cut needs these two, and matters only if there is an earlier output to restore.
    if (found.files.length > 0 || found.unfinished) {
      flushToDisk(this.#inClaim(PUBLISHED_NAMES));
      flushToDisk(join(places.destination, files.at(-1)!.name));
    }
    renameSync(places.destination, this.#inClaim("gathered"));
    return found;
  }

  /** The marker goes first. The record and the withheld files go last, since a commit that resumes decides by them. */
  #setAsideEarlierOutput(note: ClaimNote, checked: Inventory | null): void {
    if (existsSync(this.#inClaim("publishing"))) return;
    const output = this.#output;
    const replaced = this.#inClaim("replaced");
    const setAside = (name: string) => renameSync(join(output, name), join(replaced, name));
    const setAsideIfPresent = (name: string) => {
      if (!isPresent(join(output, name))) return;
      makeExclusively(replaced);
      setAside(name);
    };
    const withholds = existsSync(join(this.#inClaim("gathered"), WITHHELD_FOLDER));
    if (!withholds && (note.overwrite || isPresent(join(output, WITHHELD_FOLDER)))) {
      const found = checked ?? readInventory(output);
      if (!checked) checkIsJobOutput(output, found);
      const names = found.files.map(({ name }) => name).filter((name) => name !== SUCCESS_MARKER);
      for (const folder of new Set(["", ...names.flatMap(foldersOf)])) makeExclusively(join(replaced, folder));
      setAsideIfPresent(SUCCESS_MARKER);
      for (const name of names) setAside(name);
      const newNames = this.#publishedFiles().map((file) => (typeof file === "string" ? file : file.name));
      for (const folder of foldersToRemove(found, newNames)) removeIfEmpty(join(output, folder));
    }
    if (!withholds) setAsideIfPresent(RECORD_FOLDER);
    setAsideIfPresent(WITHHELD_FOLDER);
    renameSync(this.#inClaim("gathered"), this.#inClaim("publishing"));
  }

  /** The first release listed only the names in the output folder itself. A power cut may have emptied the list. */
  #publishedFiles(): (RecordedFile | string)[] {
    return JSON.parse(readFileSync(this.#inClaim(PUBLISHED_NAMES), "utf8") || "[]") as (RecordedFile | string)[];
  }

  /** Between two tries of a commit, a user may have changed the files that the first one moved. */
  #checkPublishedFiles(): void {
    const record = this.#ownRecord();
    const changed = record?.files.find((file) => !isUnchanged(join(this.#output, file.name), file));
    if (changed && record?.isWhole) throw fileDamaged(join(this.#output, changed.name), changed.size);
  }

  #undoCommit(): void {
    const publishing = this.#inClaim("publishing");
    if (existsSync(publishing)) {
      const folders = new Set<string>();
      for (const [index, file] of this.#publishedFiles().entries()) {
        const name = typeof file === "string" ? file : file.name;
        const path = join(this.#output, name);
        for (const folder of foldersOf(name)) folders.add(folder);
        if (isPresent(join(publishing, name))) continue;
        if (typeof file === "string" ? !isPresent(path) : !isUnchanged(path, file)) continue;
        renameSync(path, this.#inClaim(`withdrawn.${index}`)); // It needs no new folder, so a full disk allows it.
      }
      for (const folder of [...folders].toReversed()) removeIfEmpty(join(this.#output, folder));
      renameSync(publishing, this.#inClaim("withdrawn"));
    }
    if (existsSync(this.#inClaim("replaced"))) moveAll(this.#inClaim("replaced"), this.#output);
  }

  #release(madeFolder: string | null): void {
    if (existsSync(this.#claim)) renameSync(this.#claim, this.#released);
    removeTree(this.#released);
    removeIfEmpty(this.#claims);
    if (madeFolder === null) return;
    for (let folder = this.#output; isWithin(folder, madeFolder) && removeIfEmpty(folder);)
      folder = dirname(folder);
  }

  #ownRecord(): OutputRecord | undefined {
    const records = [readRecord(this.#output), readRecord(join(this.#output, WITHHELD_FOLDER))];
    return records.find((record) => record?.jobs.at(-1) === this.#nonce) ?? undefined;
  }

  #wasPublished({ winners, successMarker }: Commit): boolean {
    if (successMarker && !hasSize(join(this.#output, SUCCESS_MARKER), 0)) return false;
    if (this.#ownRecord()) return true;
    // The first release took no checksums and wrote no record, so only sizes show its commit.
    const files = winners.flatMap((winner) => winner.files);
    const isFirstReleases = ({ name, size, checksum }: PendingFile) =>
      checksum === undefined && hasSize(join(this.#output, name), size);
    return files.length > 0 && files.every(isFirstReleases);
  }

  #whileHeld<T>(action: () => T): T {
    try {
      return action();
    } catch (error) {
      if (systemCode(error) !== "ENOENT" || this.#isHeld) throw error;
      throw claimRemoved(this.#output);
    }
  }
}

/** Null if there is none, or if a power cut emptied it. */
function readNote(claim: string): ClaimNote | null {
  const path = join(claim, NOTE);
  const text = existsSync(path) ? readFileSync(path, "utf8") : "";
  return text ? (JSON.parse(text) as ClaimNote) : null;
}

/** The nonces of the jobs whose machine has restarted since they took their claims. */
function deadHoldersOf(claims: string): string[] {
  try {
    const names = existsSync(claims) ? readdirSync(claims) : [];
    return names.filter((name) => hasEnded(readNote(join(claims, name))?.boot)).map((name) => name.split(".")[0]!);
  } catch {
    return []; // A claim that changes has a live holder, and one that cannot be read is another user's.
  }
}

/** A folder that is there already gains the files. Nothing is replaced: returns the names that something else has taken. */
function move(name: string, from: string, to: string): string[] {
  const source = join(from, name);
  const target = lstatSync(join(to, name), { throwIfNoEntry: false });
  if (!target) {
    renameSync(source, join(to, name));
    return [];
  }
  if (!target.isDirectory() || !lstatSync(source).isDirectory()) return [name];
  const taken = readdirSync(source).flatMap((child) => move(join(name, child), from, to));
  flushToDisk(join(to, name));
  return taken;
}

/** The record follows the files, so that none seems to have changed after it. The marker moves last, and only if all else did. */
function moveAll(from: string, to: string): string[] {
  const names = readdirSync(from);
  const taken = names.flatMap((name) =>
    name === RECORD_FOLDER || name === SUCCESS_MARKER ? [] : move(name, from, to),
  );
  if (names.includes(RECORD_FOLDER)) taken.push(...move(RECORD_FOLDER, from, to));
  if (names.includes(SUCCESS_MARKER) && taken.length === 0) move(SUCCESS_MARKER, from, to);
  return taken;
}
