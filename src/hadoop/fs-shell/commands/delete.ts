// -rm, -rmdir and the trash.

import { lstatSync, readdirSync, type Dirent } from "node:fs";
import { rmdir as removeEmptyFolder, unlink } from "node:fs/promises";
import { badOptionError } from "../../../model/errors.ts";
import { joinLocation, parentLocation } from "../../../model/files/locations.ts";
import { quoteExcerpt, formatLocalTime } from "../../../util/text.ts";
import { groupInWriteOrder, isMarkerPath } from "../../../storage/commit/marker-order.ts";
import { RECORD_FOLDER } from "../../../storage/output-layout.ts";
import type { Store } from "../../../storage/store.ts";
import { setPathAttributes } from "./create-and-modify.ts";
import { withDeferredSignals } from "../deferred-signals.ts";
import { NO_SUCH_FILE, PathError, type ShellPath } from "../shell-path.ts";
import { renamePath } from "./move.ts";
import { isSymlink, type FsShellSession } from "../session.ts";
import { splitMarkers } from "../copy-targets.ts";
import type { CommandArguments } from "../command-table.ts";

const serverTrashMinutes = new WeakMap<Store, number>();
const SAFE_DELETE_LIMIT_PROPERTY = "hadoop.shell.safely.delete.limit.num.files";

/** As in Hadoop, a NameNode's setting wins over the client's. A value that is misread as 0 would delete for good. */
async function resolveTrashIntervalMinutes({ properties }: FsShellSession, store: Store): Promise<number> {
  if (!serverTrashMinutes.has(store)) serverTrashMinutes.set(store, (await store.getTrashIntervalMinutes?.()) ?? 0);
  if (serverTrashMinutes.get(store)! > 0) return serverTrashMinutes.get(store)!;
  const text = properties.getString("fs.trash.interval")?.trim() || "0";
  if (/^\d+(\.\d*)?$/.test(text)) return Number(text);
  throw badOptionError(`fs.trash.interval is ${quoteExcerpt(text)}.`, "It must be a number of minutes.");
}

const trashFolderOf = (session: FsShellSession, item: ShellPath) =>
  joinLocation(session.homeFolderOf(item), ".Trash");
const isWithin = (location: string, folder: string) => `${location}/`.startsWith(`${folder}/`);

export async function rm(session: FsShellSession, { options, operands }: CommandArguments): Promise<void> {
  const checksums: ShellPath[] = [];
  const onChecksum = (item: ShellPath) => checksums.push(item);
  const { data, markers } = splitMarkers(
    await session.expandOperands(operands, { mayMatchNothing: options.has("f"), onChecksum }),
  );
  for (const item of [...markers.toReversed(), ...data]) {
    await session.runReportingErrors(item.displayPath, async () => {
      if (!item.entry && !isSymlink(item)) {
        if (options.has("f")) return;
        throw new PathError(item, NO_SUCH_FILE);
      }
      if (item.isFolder && !options.has("r") && !options.has("R")) throw new PathError(item, "Is a directory");
      if (item.path === "/") throw new PathError(item, "Is the root, which is never removed");
      const trash = trashFolderOf(session, item);
      if (
        !options.has("skipTrash") &&
        (await resolveTrashIntervalMinutes(session, item.store)) > 0 &&
        !isWithin(item.location, trash)
      )
        return moveToTrash(item, trash);
      if (options.has("safely") && !(await confirmDelete(session, item)))
        return session.reportError("Delete aborted at user request.");
      await removeMarkersFirst(item);
      await session.print(`Deleted ${item.displayPath}`);
    });
  }
  // A record that outlived its output's files would disown the next files that are put there.
  if (session.errorCount === 0) await session.forEachPath(checksums, (item) => item.store.remove(item.location));
}

/** For `-safely`. Above the limit, only a yes on stdin lets the removal go on. */
async function confirmDelete(session: FsShellSession, item: ShellPath): Promise<boolean> {
  const text = session.properties.getString(SAFE_DELETE_LIMIT_PROPERTY)?.trim() || "100";
  if (!/^\d+$/.test(text))
    throw badOptionError(
      `${SAFE_DELETE_LIMIT_PROPERTY} is ${quoteExcerpt(text)}.`,
      "It must be a number of files.",
    );
  let files = 0;
  await session.forEachRecursively(isSymlink(item) ? [] : [item], ({ isFolder }) => {
    if (!isFolder) files++;
  });
  if (Number(text) === 0 || files <= Number(text)) return true;
  process.stderr.write(`Proceed deleting ${files} files? (Y or N) `);
  return /^y(es)?$/i.test((await session.readLine()).trim());
}

/** So that a removal which stops half way leaves no folder marked complete. The other stores see to that themselves. */
export async function removeMarkersFirst(item: ShellPath): Promise<void> {
  const isLocalFolder = item.isLocal && lstatSync(item.location, { throwIfNoEntry: false })?.isDirectory();
  const markers = isLocalFolder ? findLocalMarkers(item.location) : [];
  for (const marker of groupInWriteOrder(markers, (path) => path)
    .flat()
    .toReversed()) {
    // What cannot be unlinked here is in a read-only folder, which the removal below makes writable or reports.
    await unlink(marker).catch(() => {});
  }
  await item.store.remove(item.location);
}

/** Links are not followed, and a folder that cannot be listed is passed over. */
function findLocalMarkers(top: string): string[] {
  const markers = [];
  const folders = [top];
  for (const folder of folders) {
    for (const entry of readFolderOrEmpty(folder)) {
      const path = joinLocation(folder, entry.name);
      if (entry.isDirectory()) folders.push(path);
      else if (isMarkerPath(path)) markers.push(path);
    }
  }
  return markers;
}

function readFolderOrEmpty(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** The trash is private, as Hadoop's is, because what is put there loses the protection of the folders that it was in. */
async function makeTrash(trash: ShellPath): Promise<void> {
  if (trash.isOnS3) return;
  if (!trash.entry) await trash.store.makeFolder(trash.location);
  if ((trash.entry?.mode ?? 0o777) & 0o077) await setPathAttributes(trash, { mode: 0o700 });
}

async function moveToTrash(item: ShellPath, trash: string): Promise<void> {
  if (isWithin(trash, item.location))
    throw new PathError(item, "Holds the trash. Consider using -skipTrash option");
  const wanted = await item.statPath(`${trash}/Current${item.path}`);
  const target = wanted.entry ? await item.statPath(wanted.location + Date.now()) : wanted;
  await makeTrash(await item.statPath(trash));
  await item.store.makeFolder(parentLocation(target.location));
  await withDeferredSignals((interrupted) => renamePath(item, target, interrupted));
  const message = `Moved: '${item.qualifiedPath}' to trash at: ${target.qualifiedPath}`;
  process.stderr.write(`${formatLocalTime(Date.now())},000 INFO fs.TrashPolicyDefault: ${message}\n`);
}

/** What is in the trash now becomes a checkpoint, named by the time. Old checkpoints go. */
export async function expunge(session: FsShellSession, { options }: CommandArguments): Promise<void> {
  const root = await session.expandOnePath("/");
  const trash = await root.statPath(trashFolderOf(session, root));
  const checkpointNameAt = (ms: number) => formatLocalTime(ms).replace(/\D/g, "").slice(2);
  const oldest = checkpointNameAt(Date.now() - (await resolveTrashIntervalMinutes(session, root.store)) * 60_000);
  await session.forEachPath(trash.isFolder ? await trash.children() : [], async ({ name, store, location }) => {
    const isCheckpoint = /^\d{12}$/.test(name);
    if (!isCheckpoint && name !== "Current") return;
    const checkpoint = await trash.child(checkpointNameAt(Date.now()));
    if (options.has("immediate") || (isCheckpoint && name < oldest)) await store.remove(location);
    else if (!isCheckpoint && !checkpoint.entry) await store.rename(location, checkpoint.location);
  });
}

export async function rmdir(session: FsShellSession, { options, operands }: CommandArguments): Promise<void> {
  await session.forEachPath(await session.expandOperands(operands), async (item) => {
    if (!item.isFolder) throw new PathError(item, "Is not a directory");
    const children = await item.allChildren();
    const isChecksumFile = ({ isChecksum, isFolder, name }: ShellPath) =>
      isChecksum && (!isFolder || name === RECORD_FOLDER);
    const isEmpty = item.path !== "/" && children.every(isChecksumFile);
    if (isEmpty) for (const checksumFile of children) await item.store.remove(checksumFile.location);
    // The system refuses if a file has come meanwhile.
    if (isEmpty) await (item.isLocal ? removeEmptyFolder(item.location) : item.store.remove(item.location));
    else if (!options.has("-ignore-fail-on-non-empty")) throw new PathError(item, "Directory is not empty");
  });
}
