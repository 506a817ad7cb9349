// A claim on an output in S3 or HDFS. docs/internals/stored-data.md has the layout.
//
// Everything that a commit publishes is a pending file first, even the marker. An abort removes the permit and then
// every pending file, and a task that adds a pending file checks the permit afterwards. A stale commit therefore has
// nothing to publish.

import { mapConcurrently } from "../../util/concurrency.ts";
import { isWithin } from "../../util/paths.ts";
import { hasErrorCode } from "../../model/errors.ts";
import type { AttemptId } from "../../model/ids.ts";
import { joinLocation, pathInStore, canonicalStoreRoot } from "../../model/files/locations.ts";
import type { WinningAttempt } from "../../model/attempts/task-work.ts";
import { hasRebootedSince } from "../boot-identity.ts";
import {
  cannotCompleteError,
  claimRemovedError,
  outputExistsError,
  outputClaimedError,
} from "../commit/claim-errors.ts";
import { checkOutputIsWritable } from "../commit/commit-plan.ts";
import { notReplaceableError } from "../commit/overwrite-rules.ts";
import { CLAIMS_FOLDER, SUCCESS_MARKER } from "../output-layout.ts";
import {
  MAX_CONCURRENT_STORE_REQUESTS,
  type OutputClaim,
  type ClaimOptions,
  type CommitRequest,
  type CommitOptions,
  type PendingOutput,
  type SpoolOptions,
  type Store,
} from "../store.ts";
import {
  pendingLabelOf,
  readJsonControlFile,
  type ClaimPaths,
  type PendingFileStore,
  type RemotePendingFile,
} from "./pending-file-store.ts";
import { canBeUndone, RemoteCommitter, type CommitManifest } from "./remote-committer.ts";
import {
  formatRecordTag,
  parseRecordTag,
  readRemoteInventory,
  UNFINISHED_MARKER,
  type RemoteInventory,
  type UnfinishedMarker,
} from "./remote-record.ts";
import { createSpooledOutput } from "./spooled-output.ts";

interface ClaimLockFile extends Omit<ClaimOptions, "protectedPaths"> {
  version: 1;
  nonce: string;
}

/** A commit and an abort each try to write their decision to the same control file, and only the first succeeds. */
type CommitDecision = CommitManifest | { version: 1; isAborted: true };

const ABORTED: CommitDecision = { version: 1, isAborted: true };

export class RemoteClaim implements OutputClaim {
  readonly #store: Store;
  readonly #paths: ClaimPaths;
  readonly #pendingFiles: PendingFileStore;
  readonly #committer: RemoteCommitter;

  constructor(store: Store, files: PendingFileStore, paths: ClaimPaths) {
    this.#store = store;
    this.#paths = paths;
    this.#pendingFiles = files;
    this.#committer = new RemoteCommitter(store, files, paths);
  }

  async acquire(claimOptions: ClaimOptions): Promise<void> {
    const { output, nonce, lock, permit } = this.#paths;
    const { overwrite, completes, earlierJobs, boot } = claimOptions;
    // This first check keeps most refused jobs from writing anything. Only the second, under the lock, is certain.
    await this.#checkIsFree(claimOptions);
    await this.#pendingFiles.writeControlFile(permit, "", true);
    try {
      const lockFile: ClaimLockFile = { version: 1, nonce, overwrite, completes, earlierJobs, boot };
      await this.#pendingFiles.writeIfAbsent(lock, JSON.stringify(lockFile));
      if (!(await this.#readOwnLock())) throw outputClaimedError(output);
      await this.#checkIsFree(claimOptions);
      if (overwrite || completes) this.#checkMayWrite(await this.#readInventory(completes), claimOptions);
    } catch (error) {
      if (hasErrorCode(error, "OUTPUT_EXISTS", "OUTPUT_PROTECTED", "OUTPUT_DAMAGED")) await this.#release();
      throw error;
    }
  }

  async isHeld(): Promise<boolean> {
    return (await this.#readOwnLock()) !== null;
  }

  async begin(attempt: AttemptId, spool: SpoolOptions): Promise<PendingOutput> {
    const { owner, nonce } = this.#paths;
    return createSpooledOutput(spool, (name, fileIndex, content) =>
      this.#pendingFiles.upload(
        pendingLabelOf(attempt, fileIndex),
        name,
        content,
        formatRecordTag(owner, nonce, { name, size: content.size }),
      ),
    );
  }

  async publish(winners: WinningAttempt[], options: CommitOptions): Promise<void> {
    if (!(await this.#store.stat(this.#paths.permit))) {
      if (!(await this.#isCommitComplete({ winners, ...options }))) throw claimRemovedError(this.#paths.output);
      return this.#release();
    }
    const earlierDecision = await readJsonControlFile<CommitDecision>(this.#pendingFiles, this.#paths.commit);
    const decision = earlierDecision ?? (await this.#decideToCommit(winners, options));
    if ("isAborted" in decision) throw claimRemovedError(this.#paths.output);
    await this.#committer.execute(decision, earlierDecision !== null);
    const published = new Set(decision.files.map(({ label }) => label));
    await this.#release((label) => published.has(label));
  }

  async discard(commit?: CommitRequest | null): Promise<boolean> {
    const { output, claimsFolder, jobFolder } = this.#paths;
    const hasClaimFiles = (await this.#store.stat(jobFolder)) !== null || (await this.#readOwnLock()) !== null;
    if (hasClaimFiles) await this.#resolvePendingCommit();
    const wasPublished = commit ? await this.#isCommitComplete(commit) : false;
    if (hasClaimFiles) await this.#release();
    if (hasClaimFiles && !wasPublished) await this.#store.removeIfEmpty(output);
    // An abort that died after it removed the job's folder may have left the empty folders above it.
    if (!hasClaimFiles && (await this.#store.stat(claimsFolder))) {
      await this.#store.removeIfEmpty(claimsFolder);
      await this.#store.removeIfEmpty(output);
    }
    return wasPublished;
  }

  /** Keeps a commit from beginning, or else finishes or undoes it. */
  async #resolvePendingCommit(): Promise<void> {
    const hasPermit = (await this.#store.stat(this.#paths.permit)) !== null;
    if (hasPermit) await this.#pendingFiles.writeIfAbsent(this.#paths.commit, JSON.stringify(ABORTED));
    const decision = await readJsonControlFile<CommitDecision>(this.#pendingFiles, this.#paths.commit);
    const manifest = decision && "files" in decision ? decision : null;
    // Replaced files cannot be restored, so a commit that replaces files is rolled forward.
    const isFinished = manifest && hasPermit && !canBeUndone(manifest) && (await this.#tryToFinish(manifest));
    await this.#pendingFiles.revokeAndRemovePending();
    if (!manifest || isFinished) return;
    if (!canBeUndone(manifest)) await this.#pendingFiles.awaitStaleRemovals();
    else if (!(await this.#arePublished(manifest.marker ? [manifest.marker] : manifest.files)))
      await this.#committer.undo(manifest);
  }

  async #tryToFinish(manifest: CommitManifest): Promise<boolean> {
    try {
      await this.#committer.execute(manifest, true);
      return true;
    } catch (error) {
      if (hasErrorCode(error, "OUTPUT_DAMAGED", "OUTPUT_PROTECTED")) return false;
      throw error;
    }
  }

  /** Proposes a commit, and resolves to the decision that was written first, which may be an abort. */
  async #decideToCommit(winners: WinningAttempt[], options: CommitOptions): Promise<CommitDecision> {
    const { output, commit, permit } = this.#paths;
    const lock = await this.#readOwnLock();
    if (!lock) throw claimRemovedError(output);
    const manifest = await this.#committer.prepare(
      await this.#readInventory(lock.completes),
      lock,
      winners,
      options,
    );
    await this.#pendingFiles.writeIfAbsent(commit, JSON.stringify(manifest));
    const decision = await readJsonControlFile<CommitDecision>(this.#pendingFiles, commit);
    if (decision && (await this.#store.stat(permit))) return decision;
    // Another attempt has ended the claim. While the lock remains, that attempt may still need the decision.
    if (!(await this.#readOwnLock())) await this.#store.remove(commit);
    throw claimRemovedError(output);
  }

  /** Refuses an output that exists or is claimed. These checks take only a few requests, unlike an inventory. */
  async #checkIsFree(claimOptions: ClaimOptions): Promise<void> {
    const { overwrite, completes, earlierJobs } = claimOptions;
    const { output, nonce, claimsFolder, lock } = this.#paths;
    const entry = await this.#store.stat(output);
    if (!entry && completes && earlierJobs) throw cannotCompleteError(output, "it has been removed");
    if (!entry) return;
    if (entry.kind !== "folder")
      throw overwrite ? notReplaceableError(output, "it is not a folder") : outputExistsError(output);
    const names = (await this.#store.list(output)).map(({ name }) => name);
    if (names.includes(CLAIMS_FOLDER)) {
      const holder = await readJsonControlFile<ClaimLockFile>(this.#pendingFiles, lock);
      if (holder && holder.nonce !== nonce && hasRebootedSince(holder.boot)) {
        await this.#store.claim(output, holder.nonce, holder.earlierJobs?.[0]).discard();
        return this.#checkIsFree(claimOptions);
      }
      const claimNames = (await this.#store.list(claimsFolder)).map(({ name }) => `${CLAIMS_FOLDER}/${name}`);
      // Hadoop's own jobs number their folders there, and the file shell keeps a journal while it copies a folder.
      const hasOtherWriter = claimNames.some((name) => /\/(\d+|copy\.json)$/.test(name));
      if (hasOtherWriter || (holder && holder.nonce !== nonce)) throw outputClaimedError(output);
      if (names.length === 1 && !claimNames.includes(UNFINISHED_MARKER)) return;
    }
    if (!overwrite && !completes) throw outputExistsError(output);
  }

  #checkMayWrite(inventory: RemoteInventory, claimOptions: ClaimOptions): void {
    const { output } = this.#paths;
    const isInOutput = (path: string) => isWithin(canonicalLocationOf(path), canonicalLocationOf(output));
    const input = claimOptions.protectedPaths.find(isInOutput);
    const replaces = claimOptions.overwrite || inventory.unfinished?.isWithheld;
    if (input !== undefined && replaces && inventory.files.length > 0)
      throw notReplaceableError(output, `it holds the job's input ${input}`);
    checkOutputIsWritable(output, inventory, claimOptions);
  }

  async #readInventory(shouldFindLostFile = false): Promise<RemoteInventory> {
    const inventory = await readRemoteInventory(this.#store, this.#pendingFiles, this.#paths.output);
    const { unfinished } = inventory;
    if (!unfinished || !shouldFindLostFile) return inventory;
    const recorded = new Set(inventory.files.filter(({ isRecorded }) => isRecorded).map(({ name }) => name));
    const isPresent = async (file: RemotePendingFile) =>
      unfinished.isWithheld
        ? this.#pendingFiles.isIntact(file)
        : recorded.has(file.name) || this.#pendingFiles.isPublished(file);
    await mapConcurrently(unfinished.files, MAX_CONCURRENT_STORE_REQUESTS, async (file: RemotePendingFile) => {
      if (unfinished.lostFile === null && !(await isPresent(file))) unfinished.lostFile = file.name;
    });
    return inventory;
  }

  /** The job's folder is removed last, because it tells a later attempt that the release is unfinished. */
  async #release(isPublished?: (label: string) => boolean): Promise<void> {
    const { claimsFolder, jobFolder, lock } = this.#paths;
    await this.#pendingFiles.revokeAndRemovePending(isPublished);
    if (await this.#readOwnLock()) await this.#store.remove(lock);
    await this.#store.remove(jobFolder);
    await this.#store.removeIfEmpty(claimsFolder);
  }

  /** Whether this job's commit is complete. */
  async #isCommitComplete({ winners, successMarker, isWhole = true }: CommitRequest): Promise<boolean> {
    const { output, nonce } = this.#paths;
    const unfinishedMarker = isWhole
      ? null
      : await readJsonControlFile<UnfinishedMarker>(this.#pendingFiles, joinLocation(output, UNFINISHED_MARKER));
    if (unfinishedMarker) return unfinishedMarker.jobs.at(-1) === nonce;
    const tag = successMarker
      ? parseRecordTag(await this.#pendingFiles.readTag(joinLocation(output, SUCCESS_MARKER)))
      : null;
    if (tag) return tag.job === nonce;
    // Of equal files with one name, the first was published.
    const files = winners.flatMap((winner) => winner.files);
    const byName = new Map(files.toReversed().map((file) => [file.name, file]));
    return this.#arePublished([...(successMarker ? [{ name: SUCCESS_MARKER, size: 0 }] : []), ...byName.values()]);
  }

  async #arePublished(files: RemotePendingFile[]): Promise<boolean> {
    let areAllPublished = true;
    await mapConcurrently(files, MAX_CONCURRENT_STORE_REQUESTS, async (file) => {
      if (areAllPublished && !(await this.#pendingFiles.isPublished(file))) areAllPublished = false;
    });
    return areAllPublished;
  }

  async #readOwnLock(): Promise<ClaimLockFile | null> {
    const lockFile = await readJsonControlFile<ClaimLockFile>(this.#pendingFiles, this.#paths.lock);
    return lockFile?.nonce === this.#paths.nonce ? lockFile : null;
  }
}

/** One store can have several roots, such as `s3:` and `s3a:`, or a name service and each of its NameNodes. */
const canonicalLocationOf = (location: string) => canonicalStoreRoot(location) + pathInStore(location);
