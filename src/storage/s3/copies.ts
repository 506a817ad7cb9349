// Copying, moving and removing on S3, in an order that never marks a folder complete while it is not.

import { mapAtOnce } from "../../util/deferred.ts";
import { HowdahError, messageOf } from "../../model/errors.ts";
import { inStages } from "../markers.ts";
import { REQUESTS_AT_ONCE } from "../remote/pending-files.ts";
import type { ObjectCopies } from "../object-copies.ts";
import type { Bucket } from "./bucket.ts";
import { CopyJournal, JOURNAL, readJournal, type CopyPlan } from "./copy-journal.ts";
import { deleteObject, head, pathsBelow, putObject } from "./objects.ts";

type CopyObject = (from: string, to: string, signal?: AbortSignal) => Promise<void>;

export class S3Copies implements ObjectCopies {
  readonly #bucket: Bucket;
  readonly copyFile: CopyObject;

  constructor(bucket: Bucket, copyFile: CopyObject) {
    this.#bucket = bucket;
    this.copyFile = copyFile;
  }

  fillFolder(folder: string, names: string[], fill: () => Promise<void>): Promise<void> {
    return this.#fill(folder, { names, source: null }, fill);
  }

  async move(from: string, to: string, signal?: AbortSignal): Promise<void> {
    const isFile = (await head(this.#bucket, from)) !== null;
    const names = isFile ? [""] : await this.#namesBelow(from);
    // A file is the one object whose name below itself is empty.
    const [source, target] = isFile ? [from, to] : [`${from}/`, `${to}/`];
    // The source has a journal of its own if it is an unfinished copy on its way to the trash.
    const plan = { names: names.filter((name) => name !== JOURNAL), source: from };
    if (isFile) await this.copyFile(from, to, signal);
    else await this.#fill(to, plan, () => this.#copyAll(source, target, plan.names, signal));

    // The target is whole, so an interrupt no longer stops the move.
    try {
      await removeObjects(this.#bucket, below(source, names));
    } catch (error) {
      await this.#moveBack(source, target, plan.names).catch(() => {
        throw new HowdahError("STORE_REFUSED", `${to} is whole, but some of ${from} is left: ${messageOf(error)}`, {
          remedy: `Remove ${from}.`,
        });
      });
      throw error;
    }
  }

  async settle(folder: string): ReturnType<ObjectCopies["settle"]> {
    const found = await readJournal(this.#bucket, folder);
    if (!found) return "finished";
    if (!found.isAbandoned) return "unfinished";
    const journal = new CopyJournal(this.#bucket, folder, found.plan);
    const present = new Set(await this.#namesBelow(folder));
    const isWhole = found.plan.names.every((name) => present.has(name));
    try {
      await journal.takeOver(found);
      await this.#giveUp(journal, folder, isWhole ? null : found.plan);
    } catch {
      // This user may only read, or another command is undoing it.
      if (!isWhole) return "unfinished";
    }
    return isWhole ? "finished" : "undone";
  }

  async #fill(folder: string, plan: CopyPlan, fill: () => Promise<void>): Promise<void> {
    const journal = new CopyJournal(this.#bucket, folder, plan);
    await journal.begin();
    let isFree = false;
    try {
      // Another command may have filled the folder since this one looked, and its objects must not be undone.
      const taken = new Set(await this.#namesBelow(folder));
      isFree = !plan.names.some((name) => taken.has(name));
      if (!isFree)
        throw new HowdahError("OUTPUT_EXISTS", `${folder} already exists.`, { remedy: "Choose another name." });
      await fill();
      await journal.checkHeld();
    } catch (error) {
      // If this fails too, the journal stays, and the next command that names the folder undoes the copy.
      await this.#giveUp(journal, folder, isFree ? plan : null).catch(() => {});
      throw error;
    }
    await journal.remove();
  }

  async #giveUp(journal: CopyJournal, folder: string, written: CopyPlan | null): Promise<void> {
    await journal.stopRenewing();
    if (!(await journal.isHeld())) return;
    if (written) await this.#undo(folder, written);
    await journal.remove();
  }

  /** An object stays if the plan does not name it, or if it is the last copy of something that was being moved. */
  async #undo(folder: string, { names, source }: CopyPlan): Promise<void> {
    const planned = new Set(names);
    const originals = source === null ? planned : new Set(await this.#namesBelow(source));
    const copies = (await this.#namesBelow(folder)).filter((name) => planned.has(name) && originals.has(name));
    await removeObjects(this.#bucket, below(`${folder}/`, copies));
  }

  async #moveBack(source: string, target: string, names: string[]): Promise<void> {
    const isLeft = await mapAtOnce(names, REQUESTS_AT_ONCE, (name) => head(this.#bucket, source + name));
    const removed = names.filter((_, index) => !isLeft[index]);
    await this.#copyAll(target, source, removed);
    await removeObjects(this.#bucket, below(target, names));
  }

  async #copyAll(source: string, target: string, names: string[], signal?: AbortSignal): Promise<void> {
    for (const stage of inStages(names, (name) => name)) {
      await mapAtOnce(stage, REQUESTS_AT_ONCE, async (name) => {
        signal?.throwIfAborted();
        const to = target + name;
        await (to.endsWith("/")
          ? putObject(this.#bucket, to, Buffer.alloc(0))
          : this.copyFile(source + name, to, signal));
      });
    }
  }

  async #namesBelow(folder: string): Promise<string[]> {
    const paths = await pathsBelow(this.#bucket, folder);
    return paths.map((path) => path.slice(folder.length + 1));
  }
}

const below = (prefix: string, names: string[]) => names.map((name) => prefix + name);

/** Markers go first. */
export async function removeObjects(bucket: Bucket, paths: string[]): Promise<void> {
  for (const stage of inStages(paths, (path) => path).toReversed())
    await mapAtOnce(stage, REQUESTS_AT_ONCE, (path) => deleteObject(bucket, path));
}
