// Files and folders on S3 and HDFS. These are only ever read in a fetcher's own process, whose end closes their streams.

import { createHash } from "node:crypto";
import { hasCode, HowdahError } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import { rootOf } from "../../model/locations.ts";
import type { InputFile } from "../../model/work.ts";
import type { Entry, Store } from "../../storage/store.ts";
import { Stores } from "../../storage/stores.ts";
import { entriesBelow } from "../../storage/tree.ts";
import { CONTENT, type FetchLink, type FetchOrder, type Probe, type Route } from "./protocol.ts";
import { sourceChanged, StartOver } from "./retries.ts";
import type { TreeWriter } from "./tree-writer.ts";

const CHUNK_BYTES = 256 * KiB;
const RETRY_MS = 15_000;

type Source = Probe & { store: Store; entry: Entry; items: { name: string; entry: Entry }[] };

export async function probeStore(route: Route, stallMs: number, link: FetchLink): Promise<Probe> {
  const { version, bytes, isFolder } = await look(route, stallMs, link);
  return { version, bytes, isFolder };
}

/** One unbroken stream, with as many waiters' credentials as it takes. */
export async function* storeBytes(order: FetchOrder, link: FetchLink): AsyncGenerator<Buffer> {
  let offset = 0;
  for await (const attempt of waiters(order, link)) {
    try {
      const { store, entry } = await attempt.source();
      if (entry.kind !== "file") throw sourceChanged(order.label);
      if (offset > 0 && order.version === null && order.sha256 === null)
        throw new StartOver("", { cause: new Error("its credentials changed") });
      for await (const chunk of bytesOf(store, entry, offset, order.label)) {
        link.progress((offset += chunk.length));
        yield chunk;
      }
      return;
    } catch (error) {
      attempt.failed(error);
    }
  }
}

export async function copyStoreFolder(tree: TreeWriter, order: FetchOrder, link: FetchLink): Promise<void> {
  for await (const attempt of waiters(order, link)) {
    let copiedBytes = 0;
    async function* counted(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
      for await (const chunk of chunks) {
        link.progress((copiedBytes += chunk.length));
        yield chunk;
      }
    }
    try {
      const { store, items } = await attempt.source();
      await tree.makeFolder(CONTENT);
      for (const { name, entry } of items) {
        // A key may have any name at all.
        if (name.split("/").some((part) => /^\.{0,2}$/.test(part)))
          throw new HowdahError("ARCHIVE_BAD", `${order.label} holds ${name}, which cannot be a file's name.`, {
            remedy: "Rename it.",
          });
        if (entry.kind === "folder") await tree.makeFolder(`${CONTENT}/${name}`);
        if (entry.kind === "file")
          await tree.writeFile(
            `${CONTENT}/${name}`,
            { bytes: entry.size, isExecutable: true },
            counted(bytesOf(store, entry, 0, order.label)),
          );
      }
      return;
    } catch (error) {
      attempt.failed(error);
      tree.clear();
    }
  }
}

/** Each waiter's way to the source in turn, for as long as it is only their credentials that fail. */
async function* waiters({ version, sha256, label, stallMs }: FetchOrder, link: FetchLink) {
  let refusal: unknown;
  for (let route; (route = await link.route(refusal !== undefined));) {
    const own = route;
    yield {
      async source() {
        const source = await look(own, stallMs, link);
        if (sha256 === null && version !== null && source.version !== version) throw sourceChanged(label);
        return source;
      },
      failed(error: unknown) {
        if (!hasCode(error, "PERMISSION_DENIED", "CREDENTIALS_EXPIRED")) throw error;
        refusal = error;
      },
    };
  }
  throw refusal;
}

async function look({ url, store: access }: Route, stallMs: number, link: FetchLink): Promise<Source> {
  const patience = { stallMs, retryMs: RETRY_MS, onRetry: (reason: string) => link.retrying(reason) };
  const store = (await new Stores().add(access && { [rootOf(url)]: access }, patience)).at(url);
  const entry = await store.stat(url);
  link.progress();
  if (!entry || entry.kind === "other")
    throw new HowdahError("FILE_MISSING", `${url}, which the job ships, does not exist.`, {
      remedy: "Check its spelling.",
    });
  if (entry.kind === "file") {
    // HDFS shows a file to whoever may pass through its folder, and only a read tells whether they may have a copy of it.
    if (entry.size > 0 && access?.kind === "hdfs") {
      const reader = await store.open({ ...entry, size: 1 });
      await reader.read(Buffer.alloc(1), 0).finally(() => reader.close());
    }
    return { store, entry, items: [], version: entry.version, bytes: entry.size, isFolder: false };
  }
  const [items, hash] = [[] as Source["items"], createHash("sha256")];
  let bytes = 0;
  for await (const item of entriesBelow(store, url)) {
    items.push(item);
    link.progress();
    hash.update(`${item.name}\0${item.entry.kind === "file" ? item.entry.version : ""}\0`);
    bytes += item.entry.kind === "file" ? item.entry.size : 0;
  }
  return { store, entry, items, version: hash.digest("hex"), bytes, isFolder: true };
}

async function* bytesOf(store: Store, file: InputFile, start: number, label: string): AsyncGenerator<Buffer> {
  const reader = await store.open(file);
  try {
    for (let position = start; position < file.size; position += CHUNK_BYTES) {
      const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, file.size - position));
      await reader.read(chunk, position);
      yield chunk;
    }
    await reader.checkUnchanged();
  } catch (error) {
    throw hasCode(error, "INPUT_CHANGED") ? sourceChanged(label) : error;
  } finally {
    await reader.close();
  }
}
