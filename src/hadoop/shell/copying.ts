// The commands that copy and move.

import { createWriteStream, realpathSync } from "node:fs";
import { pipeline } from "node:stream/promises";
import { systemCode } from "../../model/errors.ts";
import { rootOf } from "../../model/locations.ts";
import { withContent } from "../../storage/content.ts";
import { bytesOf, isLinkOrDevice, writeFile, type Bytes } from "./bytes.ts";
import { change } from "./changing.ts";
import { NOT_FOUND, PathError, type Item } from "./item.ts";
import { isLink, type Session } from "./session.ts";
import type { Call } from "./usage.ts";

interface Way {
  fromLocal?: boolean;
  toLocal?: boolean;
  removesSource?: boolean;
}

const NEWLINE = Buffer.from("\n");

/** The same for two names of one place. */
function identityOf(item: Item): string {
  return item.isLocal && item.entry && item.entry.kind !== "other"
    ? realpathSync(item.location)
    : item.location.replace(/^s3a:/, "s3:");
}

const isSame = (a: Item, b: Item) => identityOf(a) === identityOf(b);

/** Checks the destination, and returns a function that says where each source goes. */
async function placeIn(destination: Item, typed: string, sources: number, overwrites: boolean) {
  if (sources > 1 && !destination.isFolder)
    throw new PathError(destination, destination.entry ? "Is not a directory" : NOT_FOUND);
  if (destination.entry && !destination.isFolder && !overwrites) throw new PathError(destination, "File exists");
  const meansFolder = /(^|\/)\.{0,2}$/.test(typed);
  if (!destination.entry && (meansFolder ? !destination.isOnS3 : !(await destination.hasParent())))
    throw new PathError(typed, `${NOT_FOUND}: \`${destination.qualified}'`);
  return async (source: Item) =>
    destination.isFolder || meansFolder ? destination.child(source.name) : destination;
}

async function refuseCopyOntoItself(source: Item, target: Item): Promise<void> {
  const refuse = (problem: string) => new PathError(`${source.shown}' to \`${target.shown}`, problem);
  if (isSame(source, target)) throw refuse("are identical");
  if (
    source.isFolder &&
    `${identityOf(await target.parent())}/`.startsWith(identityOf(source).replace(/\/?$/, "/"))
  )
    throw refuse("is a subdirectory of itself");
}

export const copy =
  ({ fromLocal = false, toLocal = false, removesSource = false }: Way) =>
  async (session: Session, { options, operands }: Call): Promise<void> => {
    const typed = operands.length > 1 ? operands.pop()! : ".";
    const destination = await session.matchOne(typed, { isLocal: toLocal });
    const checkFree = (target: Item) => {
      if (target.isFolder) throw new PathError(target, "Is a directory");
      if (target.entry && !options.has("f")) throw new PathError(target, "File exists");
    };
    if (fromLocal && !removesSource && operands.join("\0") === "-") {
      await placeIn(destination, typed, 1, options.has("f"));
      const target = destination.isFolder ? await destination.child("-") : destination;
      checkFree(target);
      return writeFile(target, process.stdin);
    }

    async function copyTo(source: Item, target: Item): Promise<void> {
      if (!source.isFolder && options.has("f") && !removesSource && isSame(source, target)) return;
      await refuseCopyOntoItself(source, target);
      if (source.isFolder) {
        if (target.entry && !target.isFolder) throw new PathError(target, "Is not a directory");
        await target.store.makeFolder(target.location);
        const children = (await source.allChildren()).filter(({ isDraft }) => !isDraft);
        // What cannot be copied is reported, which also keeps a move from removing it.
        await session.each(children, async (child) => copyTo(child, await target.child(child.name)));
      } else {
        checkFree(target);
        if (source.entry?.kind === "other" || isLinkOrDevice(target)) await writeFile(target, bytesOf(source));
        else await withContent(source.store, source.file, (content) => target.store.put(target.location, content));
      }
      if (options.has("p"))
        await change(target, { modifiedMs: source.entry!.modifiedMs, mode: source.entry!.mode });
    }

    const sources = await session.matchAll(operands, { isLocal: fromLocal });
    const targetOf = await placeIn(destination, typed, sources.length, options.has("f"));
    await session.each(sources, async (source) => {
      const [target, errorsBefore] = [await targetOf(source), session.complaints];
      if (removesSource && source.isFolder && target.entry) throw new PathError(target, "File exists");
      await copyTo(source, target);
      if (removesSource && session.complaints === errorsBefore) await source.store.remove(source.location);
    });
  };

export async function mv(session: Session, { operands }: Call): Promise<void> {
  const typed = operands.pop()!;
  const [destination, sources] = [await session.matchOne(typed), await session.matchAll(operands)];
  const targetOf = await placeIn(destination, typed, sources.length, false);
  await session.each(sources, async (source) => {
    const target = await targetOf(source);
    if (rootOf(source.location) !== rootOf(target.location))
      throw new PathError(source, "Does not match target filesystem");
    if (!isLink(source)) await refuseCopyOntoItself(source, target);
    if (target.entry) throw new PathError(target, "File exists");
    await source.store.rename(source.location, target.location).catch((error: unknown) => {
      throw systemCode(error) === "EXDEV" ? new PathError(source, "Is on another disk. Use -cp, then -rm") : error;
    });
  });
}

export async function getmerge(session: Session, { options, operands }: Call): Promise<void> {
  const target = await session.matchOne(operands.pop()!, { isLocal: true });
  if (target.isFolder) throw new PathError(target, "Is a directory");
  const files: Item[] = [];
  await session.each(await session.matchAll(operands), async (item) => {
    const all = item.isFolder ? (await item.allChildren()).filter(({ isDraft }) => !isDraft) : [item];
    await session.each(all, (each) => {
      if (!each.isFolder) files.push(each);
    });
  });
  if (session.exitCode !== 0) return;
  if (isLinkOrDevice(target) && files.some((file) => isSame(file, target)))
    throw new PathError(target, "Is one of the sources");
  async function* merged(): Bytes {
    for (const file of files.filter(({ size }) => size > 0 || !options.has("skip-empty-file"))) {
      yield* bytesOf(file);
      if (options.has("nl")) yield NEWLINE;
    }
  }
  await target.store.makeFolder((await target.parent()).location);
  await writeFile(target, merged());
}

export async function appendToFile(session: Session, { operands }: Call): Promise<void> {
  const target = await session.matchOne(operands.pop()!);
  if (target.isFolder) throw new PathError(target, "Is a directory");
  const sources: Bytes[] = [];
  if (operands.join("\0") === "-") sources.push(process.stdin);
  else {
    await session.each(await session.matchAll(operands, { isLocal: true }), (item) => {
      if (item.isFolder) throw new PathError(item, "Is a directory");
      sources.push(bytesOf(item));
    });
  }
  if (session.exitCode !== 0) return;
  async function* joined(parts: Bytes[]): Bytes {
    for (const part of parts) yield* part;
  }
  if (!target.isLocal) return writeFile(target, joined(target.entry ? [bytesOf(target), ...sources] : sources));
  await target.store.makeFolder((await target.parent()).location);
  await pipeline(joined(sources), createWriteStream(target.location, { flags: "a", flush: true }));
}
