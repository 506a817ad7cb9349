// Copying files and folders between any two stores. Markers (files such as `_SUCCESS`, which say that a folder is
// complete) are written last, and a new folder appears whole or not at all.

import { withFileContent, withReadHook } from "../../storage/file-content.ts";
import { CLAIMS_FOLDER } from "../../storage/output-layout.ts";

import { readPathChunks, isLinkOrDevice, writeFileAtomically } from "./file-io.ts";
import { setPathAttributes } from "./file-attributes.ts";
import { throwIfInterrupted } from "./deferred-signals.ts";
import type { ShellPath } from "./shell-path.ts";
import { PathError, toPathError } from "./path-error.ts";
import {
  findRecordedOutputs,
  buildRecordTags,
  unfinishedMarkerNamesOf,
  withoutClaimFiles,
  withoutUnfinishedMarkers,
  writeCopiedRecord,
  type CopyEntry,
  type RecordedOutput,
} from "./output-records.ts";
import type { FsShellSession } from "./session.ts";
import { isSamePath, checkNotCopyOntoItself, splitMarkers } from "./copy-targets.ts";

export interface CopierOptions {
  overwrites: boolean;
  preserves: boolean;
  removesSource: boolean;
  interrupted: AbortSignal;
}

export function checkTargetIsFree(target: ShellPath, overwrites: boolean): void {
  if (target.isFolder) throw new PathError(target, "Is a directory");
  if (target.entry && !overwrites) throw new PathError(target, "File exists");
}

export class Copier {
  /** The targets that were not there before, in the order of their writing. */
  readonly created: ShellPath[] = [];
  readonly #session: FsShellSession;
  readonly #options: CopierOptions;

  constructor(session: FsShellSession, options: CopierOptions) {
    this.#session = session;
    this.#options = options;
  }

  /**
   * Copies sibling paths. Continues after a file that fails, as Hadoop does, but then writes no marker. Resolves to
   * whether all was copied.
   */
  async copyGroup(sources: ShellPath[], targetOf: (source: ShellPath) => Promise<ShellPath>): Promise<boolean> {
    const session = this.#session;
    const { data, markers } = splitMarkers(sources);
    const copy = async (source: ShellPath) => this.#copy(source, await targetOf(source));
    const removeTargetMarker = async (marker: ShellPath) =>
      this.#removeTargetMarker(marker, await targetOf(marker));
    if (data.length > 0 && !(await session.forEachUntilFailure(markers.toReversed(), removeTargetMarker)))
      return false;

    const errorsBefore = session.errorCount;
    await session.forEachPath(data, copy);
    if (session.errorCount === errorsBefore) return session.forEachUntilFailure(markers, copy);
    for (const { displayPath } of markers)
      session.reportError(`\`${displayPath}': Was not copied, since files that it marks were not`);
    return false;
  }

  /**
   * Removes the target's old marker, such as `_SUCCESS`, which would make a mixture of old and new files look
   * complete.
   */
  async #removeTargetMarker(marker: ShellPath, target: ShellPath): Promise<void> {
    const isReplaced = this.#options.overwrites && target.entry?.kind === "file";
    if (!isReplaced) checkTargetIsFree(target, this.#options.overwrites);
    else if (!isSamePath(marker, target)) await target.store.remove(target.location);
  }

  async #copy(source: ShellPath, target: ShellPath): Promise<void> {
    const { overwrites, removesSource } = this.#options;
    if (!source.isFolder && overwrites && !removesSource && isSamePath(source, target)) return;
    await checkNotCopyOntoItself(source, target);
    if (!source.isFolder) {
      checkTargetIsFree(target, overwrites);
      await this.#copyFile(source, target);
    } else if (!target.entry) {
      await this.#copyNewFolder(source, target);
    } else {
      if (!target.isFolder) throw new PathError(target, "Is not a directory");
      await this.copyGroup(await childrenToCopy(source, target), async ({ name }) =>
        (await target.child(name)).hideIfCopyUnfinished(),
      );
      await this.#preserveAttributes(source, target);
    }
    if (!target.entry) this.created.push(target);
  }

  async #copyNewFolder(source: ShellPath, target: ShellPath): Promise<void> {
    const found = await this.#listEntriesToCopy(source, target);
    // An output record survives a copy within one store: locally it is a plain file, and on S3 it is object metadata.
    const keepsRecords = target.store === source.store && (target.isLocal || target.isOnS3);
    const outputs = keepsRecords ? [] : await findRecordedOutputs(found);
    const entries = withoutUnfinishedMarkers(found, outputs);
    if (target.store.objectCopier) {
      // The empty object that stands for a claims folder is left out, because no job would ever remove its copy.
      const objects = entries.filter(({ name }) => !`/${name}`.endsWith(`/${CLAIMS_FOLDER}/`));
      const names = [...objects.map(({ name }) => name), ...unfinishedMarkerNamesOf(outputs)];
      return target.store.objectCopier.fillFolder(target.location, names, () =>
        this.#fillFolder(target, objects, outputs),
      );
    }
    const temporaryFolder = target.temporarySibling();
    try {
      await this.#fillFolder(temporaryFolder, entries, outputs);
      // HDFS would move the temporary folder into a folder that has appeared meanwhile.
      if (await target.store.stat(target.location)) throw new PathError(target, "File exists");
      await target.store.rename(temporaryFolder.location, target.location);
    } catch (error) {
      await target.store.remove(temporaryFolder.location).catch(() => {}); // The copy's error is the one to report.
      throw error;
    }
  }

  /** Each folder comes before its contents, and its markers come after everything else in it. */
  async #listEntriesToCopy(top: ShellPath, target: ShellPath): Promise<CopyEntry[]> {
    const entries: CopyEntry[] = [];
    const visit = async (item: ShellPath, name: string) => {
      await throwIfInterrupted(this.#options.interrupted);
      entries.push({ name, item });
      if (!item.isFolder) return;
      const { data, markers } = splitMarkers(await childrenToCopy(item, target));
      for (const child of [...data, ...markers])
        await visit(child, name + child.name + (child.isFolder ? "/" : ""));
    };
    await visit(top, "");
    return entries;
  }

  async #fillFolder(folder: ShellPath, entries: CopyEntry[], outputs: RecordedOutput[]): Promise<void> {
    const tags = buildRecordTags(outputs);
    const write = ({ name, item }: CopyEntry) => {
      const target = folder.newDescendant(name);
      return item.isFolder
        ? target.store.makeFolder(target.location)
        : this.#copyFile(item, target, tags.get(name));
    };
    for (const copyEntry of entries) await withPathInErrors(copyEntry.item, () => write(copyEntry));
    for (const output of outputs) await writeCopiedRecord(folder, output);
    // Writing into a folder changes its time, and its mode may forbid that.
    for (const { name, item } of entries.toReversed())
      if (item.isFolder) await this.#preserveAttributes(item, folder.newDescendant(name));
  }

  async #copyFile(source: ShellPath, target: ShellPath, tag?: string): Promise<void> {
    const { interrupted } = this.#options;
    await throwIfInterrupted(interrupted);
    if (source.entry?.kind === "other" || isLinkOrDevice(target))
      await writeFileAtomically(target, readPathChunks(source));
    else if (target.store.objectCopier && source.store === target.store)
      await target.store.objectCopier.copyFile(source.file.path, target.location, interrupted);
    else
      await withFileContent(source.store, source.file, (content) => {
        const interruptibleContent = withReadHook(content, () => throwIfInterrupted(interrupted));
        return target.store.put(target.location, interruptibleContent, tag);
      });
    await this.#preserveAttributes(source, target);
  }

  async #preserveAttributes(source: ShellPath, target: ShellPath): Promise<void> {
    if (!this.#options.preserves) return;
    const { modifiedMs, mode } = source.existingEntry;
    if (target.isOnS3)
      this.#session.warnOnce("-p cannot keep times on S3, which dates each file when it is written");
    else await setPathAttributes(target, { modifiedMs, mode });
  }
}

/** Lists what to copy from a folder. Broken links are included, so that they fail the copy and a move keeps them. */
async function childrenToCopy(folder: ShellPath, target: ShellPath): Promise<ShellPath[]> {
  const children = await withoutClaimFiles(await folder.allChildren());
  // A `.crc` file is copied only to a local target. S3 and HDFS would list it as an ordinary file.
  return children.filter(({ isTemporaryCopy, isChecksum }) => !isTemporaryCopy && (!isChecksum || target.isLocal));
}

/** Makes an error name the file that failed, and not only the folder that the user named. */
async function withPathInErrors(item: ShellPath, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    throw toPathError(item.displayPath, error) ?? error;
  }
}
