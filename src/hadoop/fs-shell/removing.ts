// -rm, -rmdir and the trash.

import { lstatSync, readdirSync, type Dirent } from "node:fs";
import { rmdir as removeEmptyFolder, unlink } from "node:fs/promises";
import { badOption } from "../../model/errors.ts";
import { childOf, parentOf } from "../../model/locations.ts";
import { excerpt, formatLocalTime } from "../../util/text.ts";
import { inStages, isMarker } from "../../storage/markers.ts";
import { RECORD_FOLDER } from "../../storage/replaceable.ts";
import type { Store } from "../../storage/store.ts";
import { change } from "./changing.ts";
import { deferringSignals } from "./interrupts.ts";
import { NOT_FOUND, PathError, type Item } from "./item.ts";
import { rename } from "./moving.ts";
import { isLink, type Session } from "./session.ts";
import { splitMarkers } from "./targets.ts";
import type { Call } from "./usage.ts";

const serverMinutes = new WeakMap<Store, number>();
const SAFE_LIMIT = "hadoop.shell.safely.delete.limit.num.files";

/** As in Hadoop, a NameNode's setting wins over the client's. A value that is misread as 0 would delete for good. */
async function trashMinutes({ properties }: Session, store: Store): Promise<number> {
  if (!serverMinutes.has(store)) serverMinutes.set(store, (await store.trashMinutes?.()) ?? 0);
  if (serverMinutes.get(store)! > 0) return serverMinutes.get(store)!;
  const text = properties.text("fs.trash.interval")?.trim() || "0";
  if (/^\d+(\.\d*)?$/.test(text)) return Number(text);
  throw badOption(`fs.trash.interval is ${excerpt(text)}.`, "It must be a number of minutes.");
}

const trashOn = (session: Session, item: Item) => childOf(session.homeOn(item), ".Trash");
const isWithin = (location: string, folder: string) => `${location}/`.startsWith(`${folder}/`);

export async function rm(session: Session, { options, operands }: Call): Promise<void> {
  const checksums: Item[] = [];
  const onChecksum = (item: Item) => checksums.push(item);
  const { data, markers } = splitMarkers(
    await session.matchAll(operands, { mayMatchNothing: options.has("f"), onChecksum }),
  );
  for (const item of [...markers.toReversed(), ...data]) {
    await session.attempt(item.shown, async () => {
      if (!item.entry && !isLink(item)) {
        if (options.has("f")) return;
        throw new PathError(item, NOT_FOUND);
      }
      if (item.isFolder && !options.has("r") && !options.has("R")) throw new PathError(item, "Is a directory");
      if (item.path === "/") throw new PathError(item, "Is the root, which is never removed");
      const trash = trashOn(session, item);
      if (
        !options.has("skipTrash") &&
        (await trashMinutes(session, item.store)) > 0 &&
        !isWithin(item.location, trash)
      )
        return moveToTrash(item, trash);
      if (options.has("safely") && !(await mayDelete(session, item)))
        return session.complain("Delete aborted at user request.");
      await removeMarkersFirst(item);
      await session.print(`Deleted ${item.shown}`);
    });
  }
  // A record that outlived its output's files would disown the next files that are put there.
  if (session.complaints === 0) await session.each(checksums, (item) => item.store.remove(item.location));
}

/** For `-safely`. Above the limit, only a yes on stdin lets the removal go on. */
async function mayDelete(session: Session, item: Item): Promise<boolean> {
  const text = session.properties.text(SAFE_LIMIT)?.trim() || "100";
  if (!/^\d+$/.test(text)) throw badOption(`${SAFE_LIMIT} is ${excerpt(text)}.`, "It must be a number of files.");
  let files = 0;
  await session.eachBelow(isLink(item) ? [] : [item], ({ isFolder }) => {
    if (!isFolder) files++;
  });
  if (Number(text) === 0 || files <= Number(text)) return true;
  process.stderr.write(`Proceed deleting ${files} files? (Y or N) `);
  return /^y(es)?$/i.test((await session.readLine()).trim());
}

/** So that a removal which stops half way leaves no folder marked complete. The other stores see to that themselves. */
export async function removeMarkersFirst(item: Item): Promise<void> {
  const isLocalFolder = item.isLocal && lstatSync(item.location, { throwIfNoEntry: false })?.isDirectory();
  const markers = isLocalFolder ? localMarkersBelow(item.location) : [];
  for (const marker of inStages(markers, (path) => path)
    .flat()
    .toReversed()) {
    // What cannot be unlinked here is in a read-only folder, which the removal below makes writable or reports.
    await unlink(marker).catch(() => {});
  }
  await item.store.remove(item.location);
}

/** Links are not followed, and a folder that cannot be listed is passed over. */
function localMarkersBelow(top: string): string[] {
  const markers = [];
  const folders = [top];
  for (const folder of folders) {
    for (const entry of entriesOf(folder)) {
      const path = childOf(folder, entry.name);
      if (entry.isDirectory()) folders.push(path);
      else if (isMarker(path)) markers.push(path);
    }
  }
  return markers;
}

function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** The trash is private, as Hadoop's is, because what is put there loses the protection of the folders that it was in. */
async function makeTrash(trash: Item): Promise<void> {
  if (trash.isOnS3) return;
  if (!trash.entry) await trash.store.makeFolder(trash.location);
  if ((trash.entry?.mode ?? 0o777) & 0o077) await change(trash, { mode: 0o700 });
}

async function moveToTrash(item: Item, trash: string): Promise<void> {
  if (isWithin(trash, item.location))
    throw new PathError(item, "Holds the trash. Consider using -skipTrash option");
  const wanted = await item.at(`${trash}/Current${item.path}`);
  const target = wanted.entry ? await item.at(wanted.location + Date.now()) : wanted;
  await makeTrash(await item.at(trash));
  await item.store.makeFolder(parentOf(target.location));
  await deferringSignals((interrupted) => rename(item, target, interrupted));
  const message = `Moved: '${item.qualified}' to trash at: ${target.qualified}`;
  process.stderr.write(`${formatLocalTime(Date.now())},000 INFO fs.TrashPolicyDefault: ${message}\n`);
}

/** What is in the trash now becomes a checkpoint, named by the time. Old checkpoints go. */
export async function expunge(session: Session, { options }: Call): Promise<void> {
  const root = await session.matchOne("/");
  const trash = await root.at(trashOn(session, root));
  const nameAt = (ms: number) => formatLocalTime(ms).replace(/\D/g, "").slice(2);
  const oldest = nameAt(Date.now() - (await trashMinutes(session, root.store)) * 60_000);
  await session.each(trash.isFolder ? await trash.children() : [], async ({ name, store, location }) => {
    const isCheckpoint = /^\d{12}$/.test(name);
    if (!isCheckpoint && name !== "Current") return;
    const checkpoint = await trash.child(nameAt(Date.now()));
    if (options.has("immediate") || (isCheckpoint && name < oldest)) await store.remove(location);
    else if (!isCheckpoint && !checkpoint.entry) await store.rename(location, checkpoint.location);
  });
}

export async function rmdir(session: Session, { options, operands }: Call): Promise<void> {
  await session.each(await session.matchAll(operands), async (item) => {
    if (!item.isFolder) throw new PathError(item, "Is not a directory");
    const children = await item.allChildren();
    const isLeftover = ({ isChecksum, isFolder, name }: Item) =>
      isChecksum && (!isFolder || name === RECORD_FOLDER);
    const isEmpty = item.path !== "/" && children.every(isLeftover);
    if (isEmpty) for (const leftover of children) await item.store.remove(leftover.location);
    // The system refuses if a file has come meanwhile.
    if (isEmpty) await (item.isLocal ? removeEmptyFolder(item.location) : item.store.remove(item.location));
    else if (!options.has("-ignore-fail-on-non-empty")) throw new PathError(item, "Directory is not empty");
  });
}
