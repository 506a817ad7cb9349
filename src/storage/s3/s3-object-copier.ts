// Copying, moving and removing on S3, in an order that never marks a folder complete while it is not.

import { mapConcurrently } from "../../util/concurrency.ts";
import { HowdahError, errorMessage } from "../../model/errors.ts";
import { groupInWriteOrder } from "../commit/marker-order.ts";
import { MAX_CONCURRENT_STORE_REQUESTS } from "../store.ts";
import type { ObjectCopier } from "../object-copier.ts";
import type { S3Bucket } from "./bucket.ts";
import { CopyJournal, COPY_JOURNAL_NAME, readCopyJournal, type CopyPlan } from "./copy-journal.ts";
import { deleteObject, headObject, listObjectPaths, putObject } from "./objects.ts";

type CopyObject = (from: string, to: string, signal?: AbortSignal) => Promise<void>;

export class S3ObjectCopier implements ObjectCopier {
  readonly #bucket: S3Bucket;
  readonly copyFile: CopyObject;

  constructor(bucket: S3Bucket, copyFile: CopyObject) {
    this.#bucket = bucket;
    this.copyFile = copyFile;
  }

  fillFolder(folder: string, names: string[], fill: () => Promise<void>): Promise<void> {
    return this.#fillUnderJournal(folder, { names, source: null }, fill);
  }

  async move(from: string, to: string, signal?: AbortSignal): Promise<void> {
    const isFile = (await headObject(this.#bucket, from)) !== null;
    // A single file is treated as one object whose relative name is empty.
    const names = isFile ? [""] : await this.#listRelativeNames(from);
    const source = isFile ? from : `${from}/`;
    const target = isFile ? to : `${to}/`;
    // The source has a journal of its own if it is an unfinished copy on its way to the trash.
    const plan = { names: names.filter((name) => name !== COPY_JOURNAL_NAME), source: from };
    if (isFile) await this.copyFile(from, to, signal);
    else await this.#fillUnderJournal(to, plan, () => this.#copyAll(source, target, plan.names, signal));

    // The target is whole, so an interrupt no longer stops the move.
    try {
      await deleteObjectsMarkersFirst(this.#bucket, withPrefix(source, names));
    } catch (error) {
      await this.#moveBack(source, target, plan.names).catch(() => {
        throw new HowdahError(
          "STORE_REFUSED",
          `${to} is whole, but some of ${from} is left: ${errorMessage(error)}`,
          {
            remedy: `Remove ${from}.`,
          },
        );
      });
      throw error;
    }
  }

  async recoverFolder(folder: string): ReturnType<ObjectCopier["recoverFolder"]> {
    const found = await readCopyJournal(this.#bucket, folder);
    if (!found) return "finished";
    if (!found.isAbandoned) return "unfinished";
    const journal = new CopyJournal(this.#bucket, folder, found.plan);
    const present = new Set(await this.#listRelativeNames(folder));
    const isWhole = found.plan.names.every((name) => present.has(name));
    try {
      await journal.takeOver(found);
      await this.#rollBackAndRelease(journal, folder, isWhole ? null : found.plan);
    } catch {
      // This user may only read, or another command is undoing it.
      if (!isWhole) return "unfinished";
    }
    return isWhole ? "finished" : "undone";
  }

  async #fillUnderJournal(folder: string, plan: CopyPlan, fill: () => Promise<void>): Promise<void> {
    const journal = new CopyJournal(this.#bucket, folder, plan);
    await journal.acquire();
    let isFree = false;
    try {
      // Another command may have filled the folder since this one looked, and its objects must not be undone.
      const existingNames = new Set(await this.#listRelativeNames(folder));
      isFree = !plan.names.some((name) => existingNames.has(name));
      if (!isFree)
        throw new HowdahError("OUTPUT_EXISTS", `${folder} already exists.`, { remedy: "Choose another name." });
      await fill();
      await journal.checkHeld();
    } catch (error) {
      // If this fails too, the journal stays, and the next command that names the folder undoes the copy.
      await this.#rollBackAndRelease(journal, folder, isFree ? plan : null).catch(() => {});
      throw error;
    }
    await journal.remove();
  }

  async #rollBackAndRelease(journal: CopyJournal, folder: string, written: CopyPlan | null): Promise<void> {
    await journal.stopRenewing();
    if (!(await journal.isHeld())) return;
    if (written) await this.#undo(folder, written);
    await journal.remove();
  }

  /** Deletes the objects that a plan wrote, except any whose original a move has already removed. */
  async #undo(folder: string, { names, source }: CopyPlan): Promise<void> {
    const planned = new Set(names);
    const originals = source === null ? planned : new Set(await this.#listRelativeNames(source));
    const copies = (await this.#listRelativeNames(folder)).filter(
      (name) => planned.has(name) && originals.has(name),
    );
    await deleteObjectsMarkersFirst(this.#bucket, withPrefix(`${folder}/`, copies));
  }

  async #moveBack(source: string, target: string, names: string[]): Promise<void> {
    const remaining = await mapConcurrently(names, MAX_CONCURRENT_STORE_REQUESTS, (name) =>
      headObject(this.#bucket, source + name),
    );
    const removed = names.filter((_, index) => !remaining[index]);
    await this.#copyAll(target, source, removed);
    await deleteObjectsMarkersFirst(this.#bucket, withPrefix(target, names));
  }

  async #copyAll(source: string, target: string, names: string[], signal?: AbortSignal): Promise<void> {
    for (const stage of groupInWriteOrder(names, (name) => name)) {
      await mapConcurrently(stage, MAX_CONCURRENT_STORE_REQUESTS, async (name) => {
        signal?.throwIfAborted();
        const to = target + name;
        if (to.endsWith("/")) await putObject(this.#bucket, to, Buffer.alloc(0));
        else await this.copyFile(source + name, to, signal);
      });
    }
  }

  async #listRelativeNames(folder: string): Promise<string[]> {
    const paths = await listObjectPaths(this.#bucket, folder);
    return paths.map((path) => path.slice(folder.length + 1));
  }
}

const withPrefix = (prefix: string, names: string[]) => names.map((name) => prefix + name);

/** Deleting the markers first ensures that an interrupted removal leaves no folder that seems complete. */
export async function deleteObjectsMarkersFirst(bucket: S3Bucket, paths: string[]): Promise<void> {
  for (const stage of groupInWriteOrder(paths, (path) => path).toReversed())
    await mapConcurrently(stage, MAX_CONCURRENT_STORE_REQUESTS, (path) => deleteObject(bucket, path));
}
