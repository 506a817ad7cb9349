// The commands that join files.

import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { bytesOf, isLinkOrDevice, withSpooled, writeFile, type Bytes } from "./bytes.ts";
import { PathError, type Item } from "./item.ts";
import type { Session } from "./session.ts";
import { isSame } from "./targets.ts";
import type { Call } from "./usage.ts";

const NEWLINE = Buffer.from("\n");

export async function getmerge(session: Session, { options, operands }: Call): Promise<void> {
  const target = await session.matchOne(operands.pop()!, { isLocal: true });
  if (target.isFolder) throw new PathError(target, "Is a directory");
  const files: Item[] = [];
  await session.each(await session.matchAll(operands), async (item) => {
    const all = item.isFolder
      ? (await item.allChildren()).filter(({ isDraft, isChecksum }) => !isDraft && !isChecksum)
      : [item];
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
  if (!target.isLocal)
    return withSpooled(joined(sources), (content) => target.store.append!(target.location, content));
  await target.store.makeFolder((await target.parent()).location);
  await pipeline(joined(sources), createWriteStream(target.location, { flags: "a", flush: true }));
}
