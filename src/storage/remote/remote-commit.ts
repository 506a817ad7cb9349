// The commit of an output on S3 or HDFS. It first writes down all that it will do, so that any later step can finish it.

import { randomUUID } from "node:crypto";
import { mapAtOnce } from "../../util/deferred.ts";
import { childOf } from "../../model/locations.ts";
import type { Winner } from "../../model/work.ts";
import { claimRemoved, fileDamaged, nameTaken } from "../claim-errors.ts";
import { foldersToRemove, planCommit, type CommitTerms } from "../commit-plan.ts";
import { contentOf } from "../content.ts";
import { foldersOf } from "../inventory.ts";
import { SUCCESS_MARKER } from "../replaceable.ts";
import type { CommitOptions, Store } from "../store.ts";
import {
  labelOf,
  REQUESTS_AT_ONCE,
  type ClaimPlaces,
  type PendingFiles,
  type RemoteFile,
} from "./pending-files.ts";
import { formatTag, UNFINISHED_NOTE, type RemoteInventory, type UnfinishedNote } from "./remote-record.ts";

/** Written once the files are checked, and before the output is touched. The first release wrote no optional field. */
export interface CommitNote {
  version: 1;
  files: RemoteFile[];
  /** Published last: `_SUCCESS`, or the note of an unfinished output. */
  marker: RemoteFile | null;
  /** An earlier output, with the version that each file had when it was checked. */
  replaced: { files: string[]; versions?: string[]; folders: string[] };
  /** This job's files that are to wait for a rerun. */
  withheld?: RemoteFile[];
  /** The withheld files of an array that can no longer be completed. */
  dropped?: RemoteFile[];
}

/** Whether a commit only adds its own files, so that removing them restores what was there. */
export const canBeUndone = ({ replaced, withheld }: CommitNote): boolean =>
  replaced.files.length === 0 && withheld === undefined;

export class RemoteCommit {
  readonly #store: Store;
  readonly #files: PendingFiles;
  readonly #at: ClaimPlaces;

  constructor(store: Store, files: PendingFiles, places: ClaimPlaces) {
    this.#store = store;
    this.#files = files;
    this.#at = places;
  }

  /** Checks the files and the output, and changes nothing that can be seen. */
  async prepare(
    found: RemoteInventory,
    terms: CommitTerms,
    winners: Winner[],
    { successMarker, isWhole = true }: CommitOptions,
  ): Promise<CommitNote> {
    const { output, nonce } = this.#at;
    const plan = planCommit(output, found, terms, winners, isWhole);
    const own = plan.files.map(({ attempt, number, ...file }) => ({
      ...file,
      label: labelOf(attempt, number),
      job: nonce,
    }));
    await mapAtOnce(own, REQUESTS_AT_ONCE, async (file) => {
      if (!(await this.#files.isWhole(file))) throw fileDamaged(childOf(output, file.name), file.size);
    });
    const isWithheld = plan.action === "withhold";
    const toPublish = plan.areEarlierFilesWithheld ? [...plan.earlierFiles, ...own] : own;
    const all = [...plan.earlierFiles, ...(isWithheld ? own.map((file) => this.#files.asWithheld(file)) : own)];
    const jobs = [...(terms.earlierJobs ?? []), nonce];
    const unfinished: UnfinishedNote = { version: 1, jobs, isWithheld, files: all };
    let marker = null;
    if (!isWhole) marker = await this.#sendMarker(UNFINISHED_NOTE, JSON.stringify(unfinished));
    else if (successMarker) marker = await this.#sendMarker(SUCCESS_MARKER, "", all);
    return {
      version: 1,
      files: isWithheld ? [] : toPublish,
      marker,
      replaced: await this.#replacedBy(plan.action === "replace" ? toPublish : null, found),
      withheld: isWithheld ? own : undefined,
      dropped: found.unfinished?.isWithheld && !terms.completes ? found.unfinished.files : undefined,
    };
  }

  /** With `isResumed`, time has passed since the note was written, and a user may have changed the output. */
  async carryOut(note: CommitNote, isResumed: boolean): Promise<void> {
    const { files, marker, replaced, withheld = [], dropped = [] } = note;
    const { output } = this.#at;
    if (marker && (await this.#files.isPublished(marker))) return;
    const versions = new Map(replaced.files.map((name, index) => [name, replaced.versions?.[index]]));
    if (isResumed) await mapAtOnce(files, REQUESTS_AT_ONCE, (file) => this.#checkNameIsFree(file, versions));
    // A new file takes the place of the one with its name, but the earlier marker must go before anything changes.
    const renewed = new Set([...files.map(({ name }) => name), marker?.name, SUCCESS_MARKER]);
    const retired = replaced.files.filter((name) => !renewed.has(name));
    if (versions.has(SUCCESS_MARKER))
      await this.#files.retire([{ name: SUCCESS_MARKER, version: versions.get(SUCCESS_MARKER) }]);
    await this.#files.retire(retired.map((name) => ({ name, version: versions.get(name) })));
    if (replaced.files.length > 0) await this.#files.awaitStaleRemovals();
    for (const name of replaced.folders.toReversed()) await this.#store.removeIfEmpty(childOf(output, name));
    await mapAtOnce(dropped, REQUESTS_AT_ONCE, (file) => this.#files.drop(file));
    await mapAtOnce(withheld, REQUESTS_AT_ONCE, (file) => this.#files.withhold(file));
    await mapAtOnce(files, REQUESTS_AT_ONCE, (file) => this.#publish(file));
    if (!marker) return;
    await this.#publish(marker);
    if (!(await this.#files.isPublished(marker))) throw fileDamaged(childOf(output, marker.name), marker.size);
  }

  async undo({ files }: CommitNote): Promise<void> {
    await this.#files.unpublish(files);
    await this.#files.awaitStaleRemovals();
    const folders = new Set(files.flatMap(({ name }) => foldersOf(name)));
    for (const name of [...folders].toReversed()) await this.#store.removeIfEmpty(childOf(this.#at.output, name));
  }

  /** `newFiles` is null if the files in the output stay. The note of an unfinished output never does. */
  async #replacedBy(newFiles: RemoteFile[] | null, found: RemoteInventory): Promise<CommitNote["replaced"]> {
    const files: { name: string; version: string }[] = newFiles ? [...found.files] : [];
    const note = found.unfinished && (await this.#store.stat(childOf(this.#at.output, UNFINISHED_NOTE)));
    if (note?.kind === "file") files.push({ name: UNFINISHED_NOTE, version: note.version });
    const folders = newFiles
      ? foldersToRemove(
          found,
          newFiles.map(({ name }) => name),
        )
      : [];
    return {
      files: files.map(({ name }) => name),
      versions: files.map(({ version }) => version),
      folders: folders.toReversed(),
    };
  }

  async #sendMarker(name: string, text: string, outputFiles?: RemoteFile[]): Promise<RemoteFile> {
    const content = contentOf(text);
    const file = { name, size: content.size };
    const tag = formatTag(this.#at.owner, this.#at.nonce, file, outputFiles);
    return { ...file, tag, ticket: await this.#files.send(`marker.${randomUUID()}`, name, content, tag) };
  }

  async #checkNameIsFree(file: RemoteFile, replacedVersions: Map<string, string | undefined>): Promise<void> {
    const entry = await this.#store.stat(childOf(this.#at.output, file.name));
    if (entry?.kind !== "file") return;
    const isReplaced =
      replacedVersions.has(file.name) && (replacedVersions.get(file.name) ?? entry.version) === entry.version;
    if (!isReplaced && !(await this.#files.isPublished(file))) throw nameTaken(this.#at.output, file.name);
  }

  async #publish(file: RemoteFile): Promise<void> {
    if ((await this.#files.publish(file)) || (await this.#files.isPublished(file))) return;
    const { output, permit } = this.#at;
    throw (await this.#store.stat(permit))
      ? fileDamaged(childOf(output, file.name), file.size)
      : claimRemoved(output);
  }
}
