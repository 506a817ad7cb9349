// The trash, into which -rm moves files, and -expunge, which empties it.

import { badOptionError } from "../../../model/errors.ts";
import { joinLocation, parentLocation } from "../../../model/files/locations.ts";
import type { Store } from "../../../storage/store.ts";
import { isWithin } from "../../../util/paths.ts";
import { formatLocalTime, quoteExcerpt } from "../../../util/text.ts";
import type { CommandArguments } from "../command-table.ts";
import { withDeferredSignals } from "../deferred-signals.ts";
import { setPathAttributes } from "../file-attributes.ts";
import { PathError } from "../path-error.ts";
import type { FsShellSession } from "../session.ts";
import type { ShellPath } from "../shell-path.ts";
import { renamePath } from "./move.ts";

const serverTrashMinutes = new WeakMap<Store, number>();

/**
 * Returns `fs.trash.interval`. As in Hadoop, a NameNode's setting wins over the client's. A malformed value is an
 * error, because 0 turns the trash off and files would be deleted for good.
 */
export async function resolveTrashIntervalMinutes({ properties }: FsShellSession, store: Store): Promise<number> {
  const serverMinutes = serverTrashMinutes.get(store) ?? (await store.getTrashIntervalMinutes?.()) ?? 0;
  serverTrashMinutes.set(store, serverMinutes);
  if (serverMinutes > 0) return serverMinutes;
  const text = properties.getString("fs.trash.interval")?.trim() || "0";
  if (/^\d+(\.\d*)?$/.test(text)) return Number(text);
  throw badOptionError(`fs.trash.interval is ${quoteExcerpt(text)}.`, "It must be a number of minutes.");
}

export const trashFolderOf = (session: FsShellSession, item: ShellPath): string =>
  joinLocation(session.homeFolderOf(item), ".Trash");

/**
 * Creates the trash folder, for its owner alone as in Hadoop. Files in it are no longer protected by the modes of the
 * folders that they came from.
 */
async function makeTrash(trash: ShellPath): Promise<void> {
  if (trash.isOnS3) return;
  if (!trash.entry) await trash.store.makeFolder(trash.location);
  if ((trash.entry?.mode ?? 0o777) & 0o077) await setPathAttributes(trash, { mode: 0o700 });
}

export async function moveToTrash(item: ShellPath, trash: string): Promise<void> {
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

/**
 * Turns the current trash into a checkpoint that is named by the time, and removes the checkpoints that have expired.
 */
export async function expunge(session: FsShellSession, { options }: CommandArguments): Promise<void> {
  const root = await session.expandOnePath("/");
  const trash = await root.statPath(trashFolderOf(session, root));
  const checkpointNameAt = (ms: number) => formatLocalTime(ms).replace(/\D/g, "").slice(2);
  const intervalMinutes = await resolveTrashIntervalMinutes(session, root.store);
  const oldest = checkpointNameAt(Date.now() - intervalMinutes * 60_000);
  await session.forEachPath(trash.isFolder ? await trash.children() : [], async ({ name, store, location }) => {
    const isCheckpoint = /^\d{12}$/.test(name);
    if (!isCheckpoint && name !== "Current") return;
    const checkpoint = await trash.child(checkpointNameAt(Date.now()));
    if (options.has("immediate") || (isCheckpoint && name < oldest)) await store.remove(location);
    else if (!isCheckpoint && !checkpoint.entry) await store.rename(location, checkpoint.location);
  });
}
