// A claim on an output in S3 or HDFS. docs/internals/stored-data.md has the layout.
//
// Whatever a commit publishes is a pending file first, the marker too. An abort withdraws the permit and then all that
// is pending, and whoever adds a pending file looks for the permit afterwards. So a stale step has nothing to publish.

import { mapAtOnce } from "../../util/deferred.ts";
import { hasCode } from "../../model/errors.ts";
import type { AttemptId } from "../../model/ids.ts";
import { childOf, pathIn, storeNameOf } from "../../model/locations.ts";
import type { Winner } from "../../model/work.ts";
import { hasEnded } from "../boot.ts";
import { cannotComplete, claimRemoved, outputExists, outputHeld } from "../claim-errors.ts";
import { checkTerms } from "../commit-plan.ts";
import { CLAIMS_FOLDER, notReplaceable, SUCCESS_MARKER } from "../replaceable.ts";
import type { Claim, ClaimTerms, Commit, CommitOptions, PendingOutput, Spool, Store } from "../store.ts";
import {
  labelOf,
  readJsonNote,
  REQUESTS_AT_ONCE,
  type ClaimPlaces,
  type PendingFiles,
  type RemoteFile,
} from "./pending-files.ts";
import { canBeUndone, RemoteCommit, type CommitNote } from "./remote-commit.ts";
import {
  formatTag,
  parseTag,
  readInventory,
  UNFINISHED_NOTE,
  type RemoteInventory,
  type UnfinishedNote,
} from "./remote-record.ts";
import { spooledOutput } from "./spool.ts";

interface LockNote extends Omit<ClaimTerms, "keep"> {
  version: 1;
  nonce: string;
}

/** A commit and an abort each try to write the commit's note, and only the first succeeds. */
type Decision = CommitNote | { version: 1; isAborted: true };

const ABORTED: Decision = { version: 1, isAborted: true };

export class RemoteClaim implements Claim {
  readonly #store: Store;
  readonly #at: ClaimPlaces;
  readonly #files: PendingFiles;
  readonly #commit: RemoteCommit;

  constructor(store: Store, files: PendingFiles, places: ClaimPlaces) {
    this.#store = store;
    this.#at = places;
    this.#files = files;
    this.#commit = new RemoteCommit(store, files, places);
  }

  async acquire(terms: ClaimTerms): Promise<void> {
    const { output, nonce, lock, permit } = this.#at;
    const { overwrite, completes, earlierJobs, boot } = terms;
    // A job that cannot have the output seldom writes there. But only a look under the lock is sure.
    await this.#checkIsFree(terms);
    await this.#files.writeNote(permit, "", true);
    try {
      const note: LockNote = { version: 1, nonce, overwrite, completes, earlierJobs, boot };
      await this.#files.lock(lock, JSON.stringify(note));
      if (!(await this.#ownLock())) throw outputHeld(output);
      await this.#checkIsFree(terms);
      if (overwrite || completes) this.#checkMayWrite(await this.#inventory(completes), terms);
    } catch (error) {
      if (hasCode(error, "OUTPUT_EXISTS", "OUTPUT_PROTECTED", "OUTPUT_DAMAGED")) await this.#release();
      throw error;
    }
  }

  async begin(attempt: AttemptId, spool: Spool): Promise<PendingOutput> {
    const { owner, nonce } = this.#at;
    return spooledOutput(spool, (name, number, content) =>
      this.#files.send(
        labelOf(attempt, number),
        name,
        content,
        formatTag(owner, nonce, { name, size: content.size }),
      ),
    );
  }

  async publish(winners: Winner[], options: CommitOptions): Promise<void> {
    if (!(await this.#store.stat(this.#at.permit))) {
      if (!(await this.#shows({ winners, ...options }))) throw claimRemoved(this.#at.output);
      return this.#release();
    }
    const begun = await readJsonNote<Decision>(this.#files, this.#at.commit);
    const decision = begun ?? (await this.#decideToCommit(winners, options));
    if ("isAborted" in decision) throw claimRemoved(this.#at.output);
    await this.#commit.carryOut(decision, begun !== null);
    const published = new Set(decision.files.map(({ label }) => label));
    await this.#release((label) => published.has(label));
  }

  async discard(commit?: Commit | null): Promise<boolean> {
    const { output, claims, own } = this.#at;
    const hasTrace = (await this.#store.stat(own)) !== null || (await this.#ownLock()) !== null;
    if (hasTrace) await this.#settleCommit();
    const wasPublished = commit ? await this.#shows(commit) : false;
    if (hasTrace) await this.#release();
    // An abort that died may have left nothing but empty folders. Their job's own is gone, so they hold nobody's work.
    if (!hasTrace && (await this.#store.stat(claims)))
      await this.#store.removeIfEmpty(claims).then(() => this.#store.removeIfEmpty(output));
    if (hasTrace && !wasPublished) await this.#store.removeIfEmpty(output);
    return wasPublished;
  }

  /** Keeps a commit from beginning, or else finishes or undoes it. */
  async #settleCommit(): Promise<void> {
    const hasPermit = (await this.#store.stat(this.#at.permit)) !== null;
    if (hasPermit) await this.#files.lock(this.#at.commit, JSON.stringify(ABORTED));
    const decision = await readJsonNote<Decision>(this.#files, this.#at.commit);
    const note = decision && "files" in decision ? decision : null;
    // What it has replaced cannot be put back, so the way to a whole output is forward.
    const isFinished = note && hasPermit && !canBeUndone(note) && (await this.#tryToFinish(note));
    await this.#files.withdraw();
    if (!note || isFinished) return;
    if (!canBeUndone(note)) await this.#files.awaitStaleRemovals();
    else if (!(await this.#arePublished(note.marker ? [note.marker] : note.files))) await this.#commit.undo(note);
  }

  async #tryToFinish(note: CommitNote): Promise<boolean> {
    try {
      await this.#commit.carryOut(note, true);
      return true;
    } catch (error) {
      if (hasCode(error, "OUTPUT_DAMAGED", "OUTPUT_PROTECTED")) return false;
      throw error;
    }
  }

  /** Resolves to what was decided first. */
  async #decideToCommit(winners: Winner[], options: CommitOptions): Promise<Decision> {
    const { output, commit, permit } = this.#at;
    const lock = await this.#ownLock();
    if (!lock) throw claimRemoved(output);
    const note = await this.#commit.prepare(await this.#inventory(lock.completes), lock, winners, options);
    await this.#files.lock(commit, JSON.stringify(note));
    const decision = await readJsonNote<Decision>(this.#files, commit);
    if (decision && (await this.#store.stat(permit))) return decision;
    // Another step has ended the claim. Its own note, if that is the one here, it may still need.
    if (!(await this.#ownLock())) await this.#store.remove(commit);
    throw claimRemoved(output);
  }

  /** The checks that take only a few requests. */
  async #checkIsFree(terms: ClaimTerms): Promise<void> {
    const { overwrite, completes, earlierJobs } = terms;
    const { output, nonce, claims, lock } = this.#at;
    const entry = await this.#store.stat(output);
    if (!entry && completes && earlierJobs) throw cannotComplete(output, "it has been removed");
    if (!entry) return;
    if (entry.kind !== "folder")
      throw overwrite ? notReplaceable(output, "it is not a folder") : outputExists(output);
    const names = (await this.#store.list(output)).map(({ name }) => name);
    if (names.includes(CLAIMS_FOLDER)) {
      const holder = await readJsonNote<LockNote>(this.#files, lock);
      if (holder && holder.nonce !== nonce && hasEnded(holder.boot)) {
        await this.#store.claim(output, holder.nonce, holder.earlierJobs?.[0]).discard();
        return this.#checkIsFree(terms);
      }
      const inClaims = (await this.#store.list(claims)).map(({ name }) => `${CLAIMS_FOLDER}/${name}`);
      // Hadoop's own jobs number their folders there, and the file shell keeps a note while it copies a folder.
      const hasOtherWriter = inClaims.some((name) => /\/(\d+|copy\.json)$/.test(name));
      if (hasOtherWriter || (holder && holder.nonce !== nonce)) throw outputHeld(output);
      if (names.length === 1 && !inClaims.includes(UNFINISHED_NOTE)) return;
    }
    if (!overwrite && !completes) throw outputExists(output);
  }

  #checkMayWrite(found: RemoteInventory, terms: ClaimTerms): void {
    const { output } = this.#at;
    const input = terms.keep.find((path) => `${plainOf(path)}/`.startsWith(`${plainOf(output)}/`));
    if (input !== undefined && (terms.overwrite || found.unfinished?.isWithheld) && found.files.length > 0)
      throw notReplaceable(output, `it holds the job's input ${input}`);
    checkTerms(output, found, terms);
  }

  async #inventory(findsLostFile = false): Promise<RemoteInventory> {
    const found = await readInventory(this.#store, this.#files, this.#at.output);
    const { unfinished } = found;
    if (!unfinished || !findsLostFile) return found;
    const recorded = new Set(found.files.filter(({ isRecorded }) => isRecorded).map(({ name }) => name));
    const isThere = async (file: RemoteFile) =>
      unfinished.isWithheld ? this.#files.isWhole(file) : recorded.has(file.name) || this.#files.isPublished(file);
    await mapAtOnce(unfinished.files, REQUESTS_AT_ONCE, async (file: RemoteFile) => {
      if (unfinished.lostFile === null && !(await isThere(file))) unfinished.lostFile = file.name;
    });
    return found;
  }

  /** The job's own folder goes last, since it is by that that a later step knows there is something left to do. */
  async #release(isPublished?: (label: string) => boolean): Promise<void> {
    const { claims, own, lock } = this.#at;
    await this.#files.withdraw(isPublished);
    if (await this.#ownLock()) await this.#store.remove(lock);
    await this.#store.remove(own);
    await this.#store.removeIfEmpty(claims);
  }

  /** Whether this job's commit is complete. */
  async #shows({ winners, successMarker, isWhole = true }: Commit): Promise<boolean> {
    const { output, nonce } = this.#at;
    const note = isWhole ? null : await readJsonNote<UnfinishedNote>(this.#files, childOf(output, UNFINISHED_NOTE));
    if (note) return note.jobs.at(-1) === nonce;
    const tag = successMarker ? parseTag(await this.#files.readTag(childOf(output, SUCCESS_MARKER))) : null;
    if (tag) return tag.job === nonce;
    // Of equal files with one name, the first was published.
    const byName = new Map(
      winners
        .flatMap(({ files }) => files)
        .map((file) => [file.name, file] as const)
        .toReversed(),
    );
    return this.#arePublished([...(successMarker ? [{ name: SUCCESS_MARKER, size: 0 }] : []), ...byName.values()]);
  }

  async #arePublished(files: RemoteFile[]): Promise<boolean> {
    let areAll = true;
    await mapAtOnce(files, REQUESTS_AT_ONCE, async (file) => {
      if (areAll && !(await this.#files.isPublished(file))) areAll = false;
    });
    return areAll;
  }

  async #ownLock(): Promise<LockNote | null> {
    const note = await readJsonNote<LockNote>(this.#files, this.#at.lock);
    return note?.nonce === this.#at.nonce ? note : null;
  }
}

/** One store has several spellings, and a name service's NameNodes have their own. */
const plainOf = (location: string) => storeNameOf(location) + pathIn(location);
