// The commit of an output on S3 or HDFS. A manifest first lists all that the commit will do, so that any later attempt
// of the commit or the abort can finish it.

import { randomUUID } from "node:crypto";
import { assert } from "../../util/assert.ts";
import { mapConcurrently } from "../../util/concurrency.ts";
import { joinLocation } from "../../model/files/locations.ts";
import type { WinningAttempt } from "../../model/attempts/task-work.ts";
import { claimRemovedError, fileDamagedError, nameTakenError } from "../commit/claim-errors.ts";
import { foldersToRemove, planCommit, type OverwriteOptions } from "../commit/commit-plan.ts";
import { contentFromBytes } from "../file-content.ts";
import { parentFoldersOf } from "../output-inventory.ts";
import { SUCCESS_MARKER } from "../output-layout.ts";
import { MAX_CONCURRENT_STORE_REQUESTS, type CommitOptions, type Store } from "../store.ts";
import {
  pendingLabelOf,
  type ClaimPaths,
  type PendingFileStore,
  type RemotePendingFile,
} from "./pending-file-store.ts";
import {
  formatRecordTag,
  UNFINISHED_MARKER,
  type RemoteInventory,
  type UnfinishedMarker,
} from "./remote-record.ts";

/**
 * The manifest is written after the files are checked, and before the output changes. Release 0.1.0 had no optional
 * field.
 */
export interface CommitManifest {
  version: 1;
  files: RemotePendingFile[];
  /** The file that is published last: `_SUCCESS`, or the marker of an unfinished output. */
  marker: RemotePendingFile | null;
  /** An earlier output, with the version that each file had when it was checked. */
  replaced: { files: string[]; versions?: string[]; folders: string[] };
  /** This job's files that are to wait for a rerun. */
  withheld?: RemotePendingFile[];
  /** The withheld files of an array that can no longer be completed. */
  dropped?: RemotePendingFile[];
}

/** Whether a commit only adds its own files, so that removing them restores what was there. */
export const canBeUndone = ({ replaced, withheld }: CommitManifest): boolean =>
  replaced.files.length === 0 && withheld === undefined;

export class RemoteCommitter {
  readonly #store: Store;
  readonly #pendingFiles: PendingFileStore;
  readonly #paths: ClaimPaths;

  constructor(store: Store, files: PendingFileStore, paths: ClaimPaths) {
    this.#store = store;
    this.#pendingFiles = files;
    this.#paths = paths;
  }

  /** Checks the files and the output, and returns the manifest. Nothing that a reader can see changes. */
  async prepare(
    inventory: RemoteInventory,
    claimOptions: OverwriteOptions,
    winners: WinningAttempt[],
    options: CommitOptions,
  ): Promise<CommitManifest> {
    const { successMarker, isWhole = true } = options;
    const { output, nonce } = this.#paths;
    const plan = planCommit(output, inventory, claimOptions, winners, options);
    const ownFiles = plan.files.map(({ attempt, fileIndex, ...file }) => ({
      ...file,
      label: pendingLabelOf(attempt, fileIndex),
      job: nonce,
    }));
    await mapConcurrently(ownFiles, MAX_CONCURRENT_STORE_REQUESTS, async (file) => {
      if (!(await this.#pendingFiles.isIntact(file)))
        throw fileDamagedError(joinLocation(output, file.name), file.size);
    });
    const isWithheld = plan.action === "withhold";
    const toPublish = plan.areEarlierFilesWithheld ? [...plan.earlierFiles, ...ownFiles] : ownFiles;
    const outputFiles = [
      ...plan.earlierFiles,
      ...(isWithheld ? ownFiles.map((file) => this.#pendingFiles.asWithheld(file)) : ownFiles),
    ];
    const jobs = [...(claimOptions.earlierJobs ?? []), nonce];
    const unfinished: UnfinishedMarker = { version: 1, jobs, isWithheld, files: outputFiles };
    let marker = null;
    if (!isWhole) marker = await this.#uploadMarker(UNFINISHED_MARKER, JSON.stringify(unfinished));
    else if (successMarker) marker = await this.#uploadMarker(SUCCESS_MARKER, "", outputFiles);
    const replaced = await this.#listReplaced(plan.action === "replace" ? toPublish : null, inventory);
    assert(
      plan.action === "replace" || replaced.files.every((name) => name === UNFINISHED_MARKER),
      "a commit that adds or withholds files removes none of the output's files",
    );
    assert(
      ownFiles.every(({ name }) => name !== SUCCESS_MARKER),
      "the success marker is published last, and never with the data",
    );
    return {
      version: 1,
      files: isWithheld ? [] : toPublish,
      marker,
      replaced,
      withheld: isWithheld ? ownFiles : undefined,
      dropped: inventory.unfinished?.isWithheld && !claimOptions.completes ? inventory.unfinished.files : undefined,
    };
  }

  /** Carries out a manifest. With `isResumed`, a user may have changed the output since, so names are checked again. */
  async execute(manifest: CommitManifest, isResumed: boolean): Promise<void> {
    const { files, marker, replaced, withheld = [], dropped = [] } = manifest;
    const { output } = this.#paths;
    if (marker && (await this.#pendingFiles.isPublished(marker))) return;
    const versions = new Map(replaced.files.map((name, index) => [name, replaced.versions?.[index]]));
    if (isResumed)
      await mapConcurrently(files, MAX_CONCURRENT_STORE_REQUESTS, (file) => this.#checkNameIsFree(file, versions));
    // A new file takes the place of the one with its name, but the earlier marker must go before anything changes.
    const overwrittenNames = new Set([...files.map(({ name }) => name), marker?.name, SUCCESS_MARKER]);
    const namesToRemove = replaced.files.filter((name) => !overwrittenNames.has(name));
    if (versions.has(SUCCESS_MARKER))
      await this.#pendingFiles.removeReplaced([{ name: SUCCESS_MARKER, version: versions.get(SUCCESS_MARKER) }]);
    await this.#pendingFiles.removeReplaced(namesToRemove.map((name) => ({ name, version: versions.get(name) })));
    if (replaced.files.length > 0) await this.#pendingFiles.awaitStaleRemovals();
    for (const name of replaced.folders.toReversed()) await this.#store.removeIfEmpty(joinLocation(output, name));
    await mapConcurrently(dropped, MAX_CONCURRENT_STORE_REQUESTS, (file) =>
      this.#pendingFiles.removeWithheld(file),
    );
    await mapConcurrently(withheld, MAX_CONCURRENT_STORE_REQUESTS, (file) => this.#pendingFiles.withhold(file));
    await mapConcurrently(files, MAX_CONCURRENT_STORE_REQUESTS, (file) => this.#publish(file));
    if (!marker) return;
    await this.#publish(marker);
    if (!(await this.#pendingFiles.isPublished(marker)))
      throw fileDamagedError(joinLocation(output, marker.name), marker.size);
  }

  async undo(manifest: CommitManifest): Promise<void> {
    assert(canBeUndone(manifest), "a commit that replaces or withholds files is finished, and never undone");
    const { files } = manifest;
    await this.#pendingFiles.unpublish(files);
    await this.#pendingFiles.awaitStaleRemovals();
    const folders = new Set(files.flatMap(({ name }) => parentFoldersOf(name)));
    for (const name of [...folders].toReversed())
      await this.#store.removeIfEmpty(joinLocation(this.#paths.output, name));
  }

  /**
   * Lists the files and folders that the commit removes. `newFiles` is null if the output keeps its files. The marker
   * of an unfinished output is always replaced.
   */
  async #listReplaced(
    newFiles: RemotePendingFile[] | null,
    inventory: RemoteInventory,
  ): Promise<CommitManifest["replaced"]> {
    const files: { name: string; version: string }[] = newFiles ? [...inventory.files] : [];
    const unfinishedMarker =
      inventory.unfinished && (await this.#store.stat(joinLocation(this.#paths.output, UNFINISHED_MARKER)));
    if (unfinishedMarker?.kind === "file")
      files.push({ name: UNFINISHED_MARKER, version: unfinishedMarker.version });
    const newNames = newFiles?.map(({ name }) => name);
    const folders = newNames ? foldersToRemove(inventory, newNames) : [];
    return {
      files: files.map(({ name }) => name),
      versions: files.map(({ version }) => version),
      folders: folders.toReversed(),
    };
  }

  async #uploadMarker(name: string, text: string, outputFiles?: RemotePendingFile[]): Promise<RemotePendingFile> {
    const content = contentFromBytes(text);
    const file = { name, size: content.size };
    const tag = formatRecordTag(this.#paths.owner, this.#paths.nonce, file, outputFiles);
    const ticket = await this.#pendingFiles.upload(`marker.${randomUUID()}`, name, content, tag);
    return { ...file, tag, ticket };
  }

  async #checkNameIsFree(
    file: RemotePendingFile,
    replacedVersions: Map<string, string | undefined>,
  ): Promise<void> {
    const entry = await this.#store.stat(joinLocation(this.#paths.output, file.name));
    if (entry?.kind !== "file") return;
    const isReplaced =
      replacedVersions.has(file.name) && (replacedVersions.get(file.name) ?? entry.version) === entry.version;
    if (!isReplaced && !(await this.#pendingFiles.isPublished(file)))
      throw nameTakenError(this.#paths.output, file.name);
  }

  async #publish(file: RemotePendingFile): Promise<void> {
    if ((await this.#pendingFiles.publish(file)) || (await this.#pendingFiles.isPublished(file))) return;
    const { output, permit } = this.#paths;
    throw (await this.#store.stat(permit))
      ? fileDamagedError(joinLocation(output, file.name), file.size)
      : claimRemovedError(output);
  }
}
