// A job's claim on an output folder on a file system. docs/internals/stored-data.md shows the layout.
//
// The claim is the folder `_temporary/NONCE`. It holds the job's pending files, and the marker that the commit will
// publish last. An abort renames it to `NONCE.aborted`, and a release renames it to `NONCE.released` and removes it.

import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import type { WinningAttempt } from "../../model/attempts/task-work.ts";
import { HowdahError, systemErrorCode } from "../../model/errors.ts";
import type { AttemptId } from "../../model/ids.ts";
import { isWithin } from "../../util/paths.ts";
import { hasRebootedSince } from "../boot-identity.ts";
import {
  cannotCompleteError,
  claimRemovedError,
  outputClaimedError,
  outputExistsError,
} from "../commit/claim-errors.ts";
import { checkOutputIsWritable } from "../commit/commit-plan.ts";
import { notReplaceableError } from "../commit/overwrite-rules.ts";
import { CLAIMS_FOLDER, SUCCESS_MARKER, WITHHELD_FOLDER } from "../output-layout.ts";
import type { ClaimOptions, CommitOptions, CommitRequest, OutputClaim, PendingOutput } from "../store.ts";
import { flushInBackground, pathExists, removeIfEmpty, removeTree, writeTextFile } from "./file-operations.ts";
import { LocalCommitter } from "./local-committer.ts";
import { readLocalInventory } from "./output-record.ts";
import { createLocalPendingOutput } from "./pending-output.ts";

interface ClaimFile extends Omit<ClaimOptions, "protectedPaths"> {
  version: 1;
  /** The topmost folder that the job made, if any. */
  madeFolder: string | null;
}

const CLAIM_FILE = "claim.json";

const TEMPORARY_CLAIM_PREFIX = ".howdah-claim-";

export class LocalOutputClaim implements OutputClaim {
  readonly #output: string;
  readonly #claimsFolder: string;
  readonly #nonce: string;
  readonly #claimFolder: string;
  readonly #committer: LocalCommitter;

  constructor(output: string, nonce: string) {
    this.#output = output;
    this.#claimsFolder = join(output, CLAIMS_FOLDER);
    this.#nonce = nonce;
    this.#claimFolder = join(this.#claimsFolder, nonce);
    this.#committer = new LocalCommitter(output, this.#claimFolder, nonce);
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

  async isHeld(): Promise<boolean> {
    return this.#isHeld;
  }

  async begin(attempt: AttemptId): Promise<PendingOutput> {
    if (!this.#isHeld) throw claimRemovedError(this.#output);
    return this.#whileHeld(() => createLocalPendingOutput(this.#pathInClaim(attempt)));
  }

  async publish(winners: WinningAttempt[], options: CommitOptions): Promise<void> {
    const claimFile = readClaimFile(this.#claimFolder);
    if (!claimFile) {
      if (!this.#committer.wasPublished({ winners, ...options })) throw claimRemovedError(this.#output);
      return this.#release(null);
    }
    this.#whileHeld(() => {
      this.#committer.commit(claimFile, winners, options);
      this.#release(null);
    });
  }

  async discard(commit?: CommitRequest | null): Promise<boolean> {
    const isCommitComplete = () => (commit ? this.#committer.wasPublished(commit) : false);
    // The claim is renamed first, so that a commit that still runs somewhere cannot race with the undo.
    const aborted = new LocalOutputClaim(this.#output, `${this.#nonce}.aborted`);
    if (existsSync(this.#claimFolder) && !existsSync(aborted.#claimFolder))
      renameSync(this.#claimFolder, aborted.#claimFolder);
    const heldFolder = [aborted.#claimFolder, aborted.#releasedFolder, this.#releasedFolder].find((folder) =>
      existsSync(folder),
    );
    if (!heldFolder) {
      this.#removeTemporaryClaims();
      if (existsSync(this.#claimsFolder)) removeIfEmpty(this.#claimsFolder); // A commit died during its release.
      return isCommitComplete();
    }
    // The marker leaves the claim last. Without it, the commit is complete and there is nothing to undo.
    const isComplete = heldFolder === this.#releasedFolder || !existsSync(join(heldFolder, SUCCESS_MARKER));
    const isAborted = heldFolder === aborted.#claimFolder;
    // A claim has no claim file if a user removed the output, and a task's `mkdir -p` then made the folders again.
    const remadeFolder = isAborted ? this.#output : null;
    const claimFile = readClaimFile(heldFolder);
    const madeFolder = claimFile ? claimFile.madeFolder : remadeFolder;
    if (!isComplete && isAborted) aborted.#committer.undo();
    const wasPublished = isComplete && isCommitComplete();
    for (const claim of [aborted, this]) claim.#release(wasPublished ? null : madeFolder);
    return wasPublished;
  }

  /** Whether the claim file exists. The claim's folder alone proves nothing, since any task can make it again. */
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

  /** Returns the outermost missing folder on the path to the claims folder, or null if the claims folder exists. */
  #findTopmostMissingFolder(): string | null {
    let top = null;
    for (let path = this.#claimsFolder; !existsSync(path); path = dirname(path)) top = path;
    if (top === null) return null;
    const isInFolder = statSync(dirname(top)).isDirectory();
    // An output that is itself a file is refused later, with an error of its own.
    if (isInFolder ? !pathExists(top) : top === this.#claimsFolder) return top;
    if (existsSync(top)) return this.#findTopmostMissingFolder(); // Another job has just made it.
    const message = `The output ${this.#output} cannot be made: part of its path is a file.`;
    throw new HowdahError("OUTPUT_EXISTS", message, { remedy: "Choose another output folder." });
  }

  /**
   * Builds the folders from `top` down under a temporary name, so that a killed plan leaves no claim without an
   * owner.
   */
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
    for (let folder = this.#claimsFolder; folder !== dirname(folder); folder = dirname(folder)) {
      const temporaryFolder = join(dirname(folder), this.#temporaryName);
      if (existsSync(temporaryFolder)) removeTree(temporaryFolder);
    }
  }

  /** Removes the claim, and then the folders up to `madeFolder` for as long as they are empty. */
  #release(madeFolder: string | null): void {
    if (existsSync(this.#claimFolder)) renameSync(this.#claimFolder, this.#releasedFolder);
    removeTree(this.#releasedFolder);
    removeIfEmpty(this.#claimsFolder);
    if (madeFolder === null) return;
    for (let folder = this.#output; isWithin(folder, madeFolder); folder = dirname(folder)) {
      const wasRemoved = removeIfEmpty(folder);
      if (!wasRemoved) return;
    }
  }

  /** Runs an action, and reports a missing file as a lost claim if the claim has indeed gone. */
  #whileHeld<T>(action: () => T): T {
    try {
      return action();
    } catch (error) {
      if (systemErrorCode(error) !== "ENOENT" || this.#isHeld) throw error;
      throw claimRemovedError(this.#output);
    }
  }
}

/** Returns null if the file is missing, or if a power cut emptied it. */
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

function checkContainsNoInput(output: string, inputPaths: string[]): void {
  const folder = realpathSync(output);
  for (const path of inputPaths.filter((candidate) => existsSync(candidate))) {
    // Replacing the output would lose the input if the output holds either the link or the file that it leads to.
    const locations = [realpathSync(path), join(realpathSync(dirname(path)), basename(path))];
    if (locations.some((location) => isWithin(location, folder)))
      throw notReplaceableError(output, `it holds the job's input ${path}`);
  }
}
