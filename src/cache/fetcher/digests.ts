// Digests of what was fetched, by which a job's workers show that they have the same version of it.

import { createHash, type Hash } from "node:crypto";
import { createReadStream } from "node:fs";
import { readdir, readlink } from "node:fs/promises";
import { MiB } from "../../model/limits.ts";
import type { FetcherCallbacks } from "./protocol.ts";

export async function* hashChunks(source: AsyncIterable<Buffer>, hash: Hash): AsyncGenerator<Buffer> {
  for await (const chunk of source) {
    hash.update(chunk);
    yield chunk;
  }
}

/** A digest of a folder's names, links and file contents. Times are left out, since they differ between machines. */
export async function digestOfFolder(root: string, callbacks: FetcherCallbacks): Promise<string> {
  const hash = createHash("sha256");
  const folders = ["."];
  for (const folder of folders) {
    const entries = await readdir(`${root}/${folder}`, { withFileTypes: true });
    for (const entry of entries.toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
      const name = `${folder}/${entry.name}`;
      hash.update(`${name}\0`);
      if (entry.isDirectory()) folders.push(name);
      else if (entry.isSymbolicLink()) hash.update(`link ${await readlink(`${root}/${name}`)}`);
      else hash.update(`file ${await digestOfFile(`${root}/${name}`, callbacks)}`);
      hash.update("\0");
    }
  }
  return hash.digest("hex");
}

async function digestOfFile(path: string, callbacks: FetcherCallbacks): Promise<string> {
  const hash = createHash("sha256");
  callbacks.progress();
  for await (const chunk of createReadStream(path, { highWaterMark: MiB / 4, signal: callbacks.signal })) {
    hash.update(chunk as Buffer);
    callbacks.progress();
  }
  return hash.digest("hex");
}
