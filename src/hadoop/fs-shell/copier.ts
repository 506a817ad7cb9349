// Copying files and folders between any two stores. Markers are written last, and a new folder appears whole or not at all.

import { withContent } from "../../storage/content.ts";
import { CLAIMS_FOLDER } from "../../storage/replaceable.ts";
import type { Content } from "../../storage/store.ts";
import { bytesOf, isLinkOrDevice, writeFile } from "./bytes.ts";
import { change } from "./changing.ts";
import { throwIfInterrupted } from "./interrupts.ts";
import { PathError, type Item } from "./item.ts";
import {
  recordedOutputsAmong,
  tagsOf,
  unfinishedNotesOf,
  withoutPendingWork,
  withoutUnfinishedNotes,
  writeRecord,
  type Member,
  type RecordedOutput,
} from "./records.ts";
import { asPathError, type Session } from "./session.ts";
import { isSame, refuseCopyOntoItself, splitMarkers } from "./targets.ts";

export interface CopyOptions {
  overwrites: boolean;
  preserves: boolean;
  removesSource: boolean;
  interrupted: AbortSignal;
}

export function checkFree(target: Item, overwrites: boolean): void {
  if (target.isFolder) throw new PathError(target, "Is a directory");
  if (target.entry && !overwrites) throw new PathError(target, "File exists");
}

export class Copier {
  /** The targets that were not there before, in the order of their writing. */
  readonly created: Item[] = [];
  readonly #session: Session;
  readonly #options: CopyOptions;

  constructor(session: Session, options: CopyOptions) {
    this.#session = session;
    this.#options = options;
  }

  /** Goes on after a file that fails, as Hadoop does, but then writes no marker. Resolves to whether all was copied. */
  async copyGroup(sources: Item[], targetOf: (source: Item) => Promise<Item>): Promise<boolean> {
    const session = this.#session;
    const { data, markers } = splitMarkers(sources);
    const copy = async (source: Item) => this.#copy(source, await targetOf(source));
    const unmark = async (marker: Item) => this.#unmark(marker, await targetOf(marker));
    if (data.length > 0 && !(await session.untilFailure(markers.toReversed(), unmark))) return false;

    const errorsBefore = session.complaints;
    await session.each(data, copy);
    if (session.complaints === errorsBefore) return session.untilFailure(markers, copy);
    for (const { shown } of markers)
      session.complain(`\`${shown}': Was not copied, since files that it marks were not`);
    return false;
  }

  /** A target's own marker would vouch for a mixture of its files and the new ones. */
  async #unmark(marker: Item, target: Item): Promise<void> {
    const isReplaced = this.#options.overwrites && target.entry?.kind === "file";
    if (!isReplaced) checkFree(target, this.#options.overwrites);
    else if (!isSame(marker, target)) await target.store.remove(target.location);
  }

  async #copy(source: Item, target: Item): Promise<void> {
    const { overwrites, removesSource } = this.#options;
    if (!source.isFolder && overwrites && !removesSource && isSame(source, target)) return;
    await refuseCopyOntoItself(source, target);
    if (!source.isFolder) {
      checkFree(target, overwrites);
      await this.#copyFile(source, target);
    } else if (!target.entry) {
      await this.#copyNewFolder(source, target);
    } else {
      if (!target.isFolder) throw new PathError(target, "Is not a directory");
      await this.copyGroup(await childrenToCopy(source, target), async ({ name }) =>
        (await target.child(name)).unlessUnfinished(),
      );
      await this.#preserve(source, target);
    }
    if (!target.entry) this.created.push(target);
  }

  async #copyNewFolder(source: Item, target: Item): Promise<void> {
    const found = await this.#membersOf(source, target);
    // A local record is a file like the others, and S3 copies an object's metadata with it.
    const keepsRecords = target.store === source.store && (target.isLocal || target.isOnS3);
    const outputs = keepsRecords ? [] : await recordedOutputsAmong(found);
    const members = withoutUnfinishedNotes(found, outputs);
    if (target.store.copies) {
      // No job would remove an object that stands for the claims' folder.
      const objects = members.filter(({ name }) => !`/${name}`.endsWith(`/${CLAIMS_FOLDER}/`));
      const names = [...objects.map(({ name }) => name), ...unfinishedNotesOf(outputs)];
      return target.store.copies.fillFolder(target.location, names, () => this.#fill(target, objects, outputs));
    }
    const draft = target.draftBeside();
    try {
      await this.#fill(draft, members, outputs);
      // HDFS would move the draft into a folder that has appeared meanwhile.
      if (await target.store.stat(target.location)) throw new PathError(target, "File exists");
      await target.store.rename(draft.location, target.location);
    } catch (error) {
      await target.store.remove(draft.location).catch(() => {});
      throw error;
    }
  }

  /** Each folder comes before what it holds, and its markers come after all else in it. */
  async #membersOf(top: Item, target: Item): Promise<Member[]> {
    const members: Member[] = [];
    const visit = async (item: Item, name: string) => {
      await throwIfInterrupted(this.#options.interrupted);
      members.push({ name, item });
      if (!item.isFolder) return;
      const { data, markers } = splitMarkers(await childrenToCopy(item, target));
      for (const child of [...data, ...markers])
        await visit(child, name + child.name + (child.isFolder ? "/" : ""));
    };
    await visit(top, "");
    return members;
  }

  async #fill(folder: Item, members: Member[], outputs: RecordedOutput[]): Promise<void> {
    const tags = tagsOf(outputs);
    const write = ({ name, item }: Member) => {
      const target = folder.unseen(name);
      return item.isFolder
        ? target.store.makeFolder(target.location)
        : this.#copyFile(item, target, tags.get(name));
    };
    for (const member of members) await naming(member.item, () => write(member));
    for (const output of outputs) await writeRecord(folder, output);
    // Writing into a folder changes its time, and its mode may forbid that.
    for (const { name, item } of members.toReversed())
      if (item.isFolder) await this.#preserve(item, folder.unseen(name));
  }

  async #copyFile(source: Item, target: Item, tag?: string): Promise<void> {
    const { interrupted } = this.#options;
    await throwIfInterrupted(interrupted);
    if (source.entry?.kind === "other" || isLinkOrDevice(target)) await writeFile(target, bytesOf(source));
    else if (target.store.copies && source.store === target.store)
      await target.store.copies.copyFile(source.file.path, target.location, interrupted);
    else
      await withContent(source.store, source.file, (content) =>
        target.store.put(target.location, interruptible(content, interrupted), tag),
      );
    await this.#preserve(source, target);
  }

  async #preserve({ entry }: Item, target: Item): Promise<void> {
    if (!this.#options.preserves) return;
    if (target.isOnS3)
      this.#session.warnOnce("-p cannot keep times on S3, which dates each file when it is written");
    else await change(target, { modifiedMs: entry!.modifiedMs, mode: entry!.mode });
  }
}

/** The children include broken links, which fail the copy and so keep a move from removing them. */
async function childrenToCopy(folder: Item, target: Item): Promise<Item[]> {
  const children = await withoutPendingWork(await folder.allChildren());
  // S3 and HDFS would list a checksum.
  return children.filter(({ isDraft, isChecksum }) => !isDraft && (!isChecksum || target.isLocal));
}

function interruptible(content: Content, interrupted: AbortSignal): Content {
  const read: Content["read"] = async (into, position) => {
    await throwIfInterrupted(interrupted);
    return content.read(into, position);
  };
  return { size: content.size, read };
}

/** An error names the file that failed, and not only the folder that the user named. */
async function naming(item: Item, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    throw asPathError(item.shown, error) ?? error;
  }
}
