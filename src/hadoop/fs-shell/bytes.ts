// Reading and writing whole files of any store, a piece at a time.

import { randomUUID } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { open, realpath, rename, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { MiB } from "../../model/limits.ts";
import { chunksOf, contentIn } from "../../storage/content.ts";
import { flushToDisk } from "../../storage/local-files.ts";
import type { Content } from "../../storage/store.ts";
import type { Item } from "./item.ts";
import { isLink } from "./session.ts";

export type Bytes = AsyncIterable<Uint8Array>;

/** A file that grows meanwhile is read as far as it went. A local pipe or device is read to its end. */
export async function* bytesOf(item: Item, start = 0, end = item.size): AsyncGenerator<Uint8Array> {
  if (item.entry?.kind === "other" && item.isLocal) return yield* createReadStream(item.location) as Bytes;
  const reader = await item.store.open(item.file);
  try {
    yield* chunksOf({ size: Math.min(end, item.size), read: (into, at) => reader.read(into, at) }, MiB, start);
  } finally {
    await reader.close();
  }
}

/** It must be written through, and never replaced. */
export const isLinkOrDevice = (item: Item): boolean =>
  item.isLocal && (item.entry?.kind === "other" || isLink(item));

/** The file appears whole. */
export async function writeFile(given: Item, bytes: Bytes): Promise<void> {
  // Ending stdout would end it for the rest of the script too, where it is a socket.
  if (given.location === "/dev/stdout") return pipeline(bytes, process.stdout, { end: false });
  const leadsToFile =
    isLink(given) && given.entry?.kind === "file" && !/^\/(dev\/(fd\/|std)|proc\/)/.test(given.location);
  const target = leadsToFile ? await given.at(await realpath(given.location)) : given;
  if (isLinkOrDevice(target)) return pipeline(bytes, createWriteStream(target.location));
  if (!target.isLocal) return withSpooled(bytes, (content) => target.store.put(target.location, content));
  const draft = target.draftBeside().location;
  const file = await open(draft, "wx");
  try {
    for await (const chunk of bytes) await file.writeFile(chunk);
    await file.sync();
    await rename(draft, target.location);
    return flushToDisk(dirname(draft));
  } finally {
    await file.close();
    await rm(draft, { force: true });
  }
}

/** A store needs to know a file's size first, so the bytes wait in the temporary folder. */
export async function withSpooled(bytes: Bytes, use: (content: Content) => Promise<void>): Promise<void> {
  const path = join(tmpdir(), `.howdah-${randomUUID()}`);
  const file = await open(path, "wx+", 0o600);
  try {
    // With no name, it is gone however this process ends.
    await rm(path);
    for await (const chunk of bytes) await file.writeFile(chunk);
    await use(await contentIn(file));
  } finally {
    await file.close();
  }
}
