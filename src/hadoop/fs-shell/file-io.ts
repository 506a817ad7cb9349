// Reading and writing whole files of any store, a piece at a time.

import { randomUUID } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { open, realpath, rename, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { MiB } from "../../model/limits.ts";
import { readContentChunks, contentFromFile } from "../../storage/file-content.ts";
import { flushToDisk } from "../../storage/local-fs/file-operations.ts";
import type { FileContent } from "../../storage/store.ts";
import type { ShellPath } from "./shell-path.ts";

export type ByteChunks = AsyncIterable<Uint8Array>;

/** Yields a file's bytes, up to the size that it had when it was found. A local pipe or device is read to its end. */
export async function* readPathChunks(item: ShellPath, start = 0, end = item.size): AsyncGenerator<Uint8Array> {
  if (item.entry?.kind === "other" && item.isLocal) return yield* createReadStream(item.location) as ByteChunks;
  const reader = await item.store.open(item.file);
  try {
    yield* readContentChunks(
      { size: Math.min(end, item.size), read: (into, at) => reader.read(into, at) },
      MiB,
      start,
    );
  } finally {
    await reader.close();
  }
}

/** A link or a device must be written through, and never replaced. */
export const isLinkOrDevice = (item: ShellPath): boolean =>
  item.isLocal && (item.entry?.kind === "other" || item.isSymlink);

/**
 * Writes a file on any store so that it appears only when it is complete. A pipe or a device is written to directly.
 */
export async function writeFileAtomically(destination: ShellPath, bytes: ByteChunks): Promise<void> {
  // Ending stdout would end it for the rest of the script too, where it is a socket.
  if (destination.location === "/dev/stdout") return pipeline(bytes, process.stdout, { end: false });
  // A link to a file is followed, unless it names an open descriptor, as /dev/fd/3, /dev/stderr and /proc/… do.
  const leadsToFile =
    destination.isSymlink &&
    destination.entry?.kind === "file" &&
    !/^\/(dev\/(fd\/|std)|proc\/)/.test(destination.location);
  const target = leadsToFile ? await destination.statPath(await realpath(destination.location)) : destination;
  if (isLinkOrDevice(target)) return pipeline(bytes, createWriteStream(target.location));
  if (!target.isLocal) return withSpooledContent(bytes, (content) => target.store.put(target.location, content));
  const temporaryPath = target.temporarySibling().location;
  const file = await open(temporaryPath, "wx");
  try {
    for await (const chunk of bytes) await file.writeFile(chunk);
    await file.sync();
    await rename(temporaryPath, target.location);
    return flushToDisk(dirname(temporaryPath));
  } finally {
    await file.close();
    await rm(temporaryPath, { force: true });
  }
}

/** Saves a stream in a temporary file and lends out its content, because a store needs a file's size first. */
export async function withSpooledContent(
  bytes: ByteChunks,
  use: (content: FileContent) => Promise<void>,
): Promise<void> {
  const path = join(tmpdir(), `.howdah-${randomUUID()}`);
  const file = await open(path, "wx+", 0o600);
  try {
    // Once unlinked, the file disappears however this process ends.
    await rm(path);
    for await (const chunk of bytes) await file.writeFile(chunk);
    await use(await contentFromFile(file));
  } finally {
    await file.close();
  }
}
