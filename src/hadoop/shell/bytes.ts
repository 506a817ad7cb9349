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

/** The file appears whole. A store needs to know its size first, so the bytes wait in the temporary folder. */
export async function writeFile(given: Item, bytes: Bytes): Promise<void> {
  // Ending stdout would end it for the rest of the script too, where it is a socket.
  if (given.location === "/dev/stdout") return pipeline(bytes, process.stdout, { end: false });
  const leadsToFile =
    isLink(given) && given.entry?.kind === "file" && !/^\/(dev\/(fd\/|std)|proc\/)/.test(given.location);
  const target = leadsToFile ? await given.at(await realpath(given.location)) : given;
  if (isLinkOrDevice(target)) return pipeline(bytes, createWriteStream(target.location));
  const draft = join(target.isLocal ? dirname(target.location) : tmpdir(), `.howdah-${randomUUID()}`);
  const file = await open(draft, "wx+", target.isLocal ? 0o666 : 0o600);
  try {
    // With no name, it is gone however this process ends.
    if (!target.isLocal) await rm(draft);
    for await (const chunk of bytes) await file.writeFile(chunk);
    if (target.isLocal) {
      await file.sync();
      await rename(draft, target.location);
      return flushToDisk(dirname(draft));
    }
    return await target.store.put(target.location, await contentIn(file));
  } finally {
    await file.close();
    await rm(draft, { force: true });
  }
}
