// The output folder of a Java job whose committer is one of Hadoop's file committers. Such a job takes Howdah's claim
// on the folder, which keeps a second job from writing there.

import type { UncommittedFile, WinningAttempt } from "../../../model/attempts/task-work.ts";
import { joinLocation } from "../../../model/files/locations.ts";
import type { AttemptId } from "../../../model/ids.ts";
import type { JavaSpec } from "../../../model/spec.ts";
import { claimRemovedError } from "../../../storage/commit/claim-errors.ts";
import { parentFoldersOf } from "../../../storage/output-inventory.ts";
import { CLAIMS_FOLDER, SUCCESS_MARKER } from "../../../storage/output-layout.ts";
import { MAX_CONCURRENT_STORE_REQUESTS, type OutputClaim, type Store } from "../../../storage/store.ts";
import { mapConcurrently } from "../../../util/concurrency.ts";
import type { AttemptContext } from "../../attempt/context.ts";
import { outputClaimOf } from "../../attempt/job-output.ts";
import { checkClaimVisible } from "../../attempt/shared-paths.ts";
import { jobStores } from "../../job-stores.ts";

/** Where Hadoop's file committers keep the attempts' folders. The number is the id of the application's attempt. */
export const ATTEMPTS_FOLDER = `${CLAIMS_FOLDER}/1/_temporary`;

export class ClaimedOutputFolder {
  readonly path: string;
  readonly claim: OutputClaim;
  readonly #context: AttemptContext<JavaSpec>;
  readonly #store: Store;

  /** A job has no claim if its output folder was there already, or if it has a committer of its own. */
  static of(context: AttemptContext<JavaSpec>, hasFileCommitter: boolean): ClaimedOutputFolder | null {
    const { output, isOutputNew } = context.spec;
    if (!output || !isOutputNew || !hasFileCommitter) return null;
    return new ClaimedOutputFolder(context, output.path, outputClaimOf(context.job, output));
  }

  private constructor(context: AttemptContext<JavaSpec>, path: string, claim: OutputClaim) {
    this.path = path;
    this.claim = claim;
    this.#context = context;
    this.#store = jobStores.at(path);
  }

  async checkClaimHeld(): Promise<void> {
    checkClaimVisible(this.#context, this.path);
    if (!(await this.claim.isHeld())) throw claimRemovedError(this.path);
  }

  async hasSuccessMarker(): Promise<boolean> {
    return (await this.#store.stat(joinLocation(this.path, SUCCESS_MARKER))) !== null;
  }

  /** Whether the winners have files, and a commit has moved every one of them into the folder. */
  async hasAllFiles(winners: WinningAttempt[]): Promise<boolean> {
    const files = winners.flatMap((winner) => winner.files).filter((file) => !isEmptyFolder(file));
    let areAllThere = files.length > 0;
    await mapConcurrently(files, MAX_CONCURRENT_STORE_REQUESTS, async ({ name, size }) => {
      const entry = areAllThere ? await this.#store.stat(joinLocation(this.path, name)) : null;
      if (entry?.kind !== "file" || entry.size !== size) areAllThere = false;
      this.#context.reporter.reportProgress();
    });
    return areAllThere;
  }

  /** Removes the files that an unfinished commit has moved into the folder. */
  async removeFiles(winners: WinningAttempt[]): Promise<void> {
    const names = winners.flatMap(({ files }) => files.map(({ name }) => name));
    await this.#removeWithEmptyParents(names);
  }

  /** Removes the folder of an attempt that has outlived its job, and so has made the job's folders again. */
  async removeLateAttempt(attempt: AttemptId): Promise<void> {
    await this.#removeWithEmptyParents([`${ATTEMPTS_FOLDER}/${attempt}`]);
    await this.removeIfEmpty();
  }

  removeIfEmpty(): Promise<void> {
    return this.#store.removeIfEmpty(this.path);
  }

  async #removeWithEmptyParents(names: string[]): Promise<void> {
    const files = names.filter((name) => !isEmptyFolder({ name }));
    await mapConcurrently(files, MAX_CONCURRENT_STORE_REQUESTS, async (name) => {
      await this.#store.remove(joinLocation(this.path, name));
      this.#context.reporter.reportProgress();
    });
    const innermostFirst = [...new Set(names.flatMap(parentFoldersOf))].toSorted().toReversed();
    for (const folder of innermostFirst) await this.#store.removeIfEmpty(joinLocation(this.path, folder));
  }
}

export const isEmptyFolder = ({ name }: Pick<UncommittedFile, "name">): boolean => name.endsWith("/");

/** As in Hadoop, the last task's file is kept if several have one name. `onConflict` is called for the others. */
export function dropReplacedFiles(
  winners: WinningAttempt[],
  onConflict: (name: string) => void = () => {},
): WinningAttempt[] {
  const lastByName = new Map(winners.flatMap(({ files }) => files).map((file) => [file.name, file]));
  return winners.map(({ attempt, files }) => {
    const replaced = files.filter((file) => lastByName.get(file.name) !== file && !isEmptyFolder(file));
    for (const { name } of replaced) onConflict(name);
    return { attempt, files: files.filter((file) => lastByName.get(file.name) === file) };
  });
}
