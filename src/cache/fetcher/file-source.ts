// Files and folders on the worker's own file systems.

import { createHash } from "node:crypto";
import type { Stats } from "node:fs";
import { open, stat } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { HowdahError, systemErrorCode } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import { notShippableError } from "../../model/files/shipped-files.ts";
import { findBrokenLink } from "../../storage/local-fs/broken-links.ts";
import { isRunnable, walkFolder } from "../../storage/local-fs/walk-folder.ts";
import { CONTENT_NAME, type FetcherCallbacks, type FetchRequest, type SourceProbe } from "./protocol.ts";
import { sourceChangedError } from "./retries.ts";
import type { TreeWriter } from "./tree-writer.ts";

/** A version includes the ctime, because that is the one time which no program can set back. */
const fileVersionOf = ({ dev, ino, size, mtimeMs, ctimeMs }: Stats) =>
  `${dev} ${ino} ${size} ${mtimeMs} ${ctimeMs}`;

/** Checks that this account may read a file or folder, and finds its version. */
export async function probeFile(path: string, avoid: string[], callbacks: FetcherCallbacks): Promise<SourceProbe> {
  try {
    const stats = await stat(path);
    if (!stats.isDirectory() && !stats.isFile()) throw notShippableError(path);
    const handle = await open(path);
    await handle.close();
    const { version, newestMs, bytes } = stats.isFile()
      ? { version: fileVersionOf(stats), newestMs: stats.ctimeMs, bytes: stats.size }
      : await inspectFolder(path, avoid, callbacks);
    // A second change within one tick of the file system's clock would leave the version the same, so the probe waits
    // for that tick to end. A time in whole seconds suggests a coarse clock, which may tick only every 2 s.
    const tickMs = newestMs % 1000 === 0 ? 2000 : 20;
    const waitMs = Math.min(newestMs + tickMs - Date.now(), tickMs);
    if (waitMs > 0) await sleep(waitMs, undefined, { signal: callbacks.signal });
    return { version, bytes, isFolder: stats.isDirectory() };
  } catch (error) {
    throw toSourceError(error, path);
  }
}

export async function* readFileSource(
  path: string,
  { version, label }: Pick<FetchRequest, "version" | "label">,
  callbacks: FetcherCallbacks,
): AsyncGenerator<Buffer> {
  const file = await open(path).catch((error: unknown) => Promise.reject(toSourceError(error, path)));
  try {
    const before = await file.stat();
    if (version !== null && fileVersionOf(before) !== version) throw sourceChangedError(label);
    for (let position = 0; position < before.size;) {
      callbacks.signal.throwIfAborted();
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(Math.min(before.size - position, MiB)));
      if (bytesRead === 0) throw sourceChangedError(label);
      position += bytesRead;
      callbacks.progress(position);
      yield buffer.subarray(0, bytesRead);
    }
    if (fileVersionOf(await file.stat()) !== fileVersionOf(before)) throw sourceChangedError(label);
  } finally {
    await file.close();
  }
}

export async function copyFolder(
  path: string,
  tree: TreeWriter,
  { version, avoid, label }: FetchRequest,
  callbacks: FetcherCallbacks,
): Promise<void> {
  let copiedBytes = 0;
  const folderCallbacks = { ...callbacks, progress: (bytes = 0) => callbacks.progress(copiedBytes + bytes) };
  try {
    await tree.makeFolder(CONTENT_NAME);
    for await (const item of walkFolder(path, avoid)) {
      const name = `${CONTENT_NAME}/${item.name}`;
      if (item.kind === "folder") await tree.makeFolder(name);
      else if (item.kind === "link") await tree.makeLink(name, item.target);
      else if (item.kind === "hardLink") await tree.makeHardLink(name, `${CONTENT_NAME}/${item.target}`);
      else if (item.kind === "file") {
        const attributes = {
          bytes: item.stats.size,
          isExecutable: await isRunnable(item),
          modified: item.stats.mtime,
        };
        await tree.writeFile(
          name,
          attributes,
          readFileSource(item.path, { version: null, label: item.path }, folderCallbacks),
        );
        copiedBytes += item.stats.size;
      }
    }
    if (version !== null && (await inspectFolder(path, avoid, callbacks)).version !== version)
      throw sourceChangedError(label);
  } catch (error) {
    throw toSourceError(error, path);
  }
}

async function inspectFolder(
  path: string,
  avoid: string[],
  callbacks: FetcherCallbacks,
): Promise<{ version: string; newestMs: number; bytes: number }> {
  const hash = createHash("sha256");
  let newestMs = 1; // Not a whole second, so that an empty folder does not suggest a coarse clock.
  let bytes = 0;
  for await (const { kind, name, stats } of walkFolder(path, avoid)) {
    callbacks.signal.throwIfAborted();
    callbacks.progress();
    hash.update(`${name}\0${kind === "folder" ? stats.mode : fileVersionOf(stats)}\0`);
    if (kind !== "folder") newestMs = Math.max(newestMs, stats.ctimeMs);
    if (kind === "file") bytes += stats.size;
  }
  return { version: hash.digest("hex"), newestMs, bytes };
}

function toSourceError(error: unknown, source: string): unknown {
  if (systemErrorCode(error) !== "ENOENT") return error;
  const { path = source } = error as NodeJS.ErrnoException;
  const problem = findBrokenLink(path)?.problem ?? "gone";
  return new HowdahError("FILE_MISSING", `${path}, which the job ships, is ${problem}.`, {
    remedy: "Put it back, or remove the link. A file: URL must be there on the worker.",
  });
}
