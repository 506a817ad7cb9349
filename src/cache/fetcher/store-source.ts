// Files and folders on S3 and HDFS. This code never closes a store's client, because it runs only in a fetcher process,
// which ends after one request.

import { createHash } from "node:crypto";
import { hasErrorCode, HowdahError } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import { storeRootOf } from "../../model/files/locations.ts";
import type { InputFile } from "../../model/attempts/task-work.ts";
import type { StoreEntry, Store } from "../../storage/store.ts";
import { StoreRegistry } from "../../storage/store-registry.ts";
import { listRecursively } from "../../storage/list-recursively.ts";
import {
  CONTENT_NAME,
  type FetcherCallbacks,
  type FetchRequest,
  type SourceProbe,
  type SourceRoute,
} from "./protocol.ts";
import { sourceChangedError, RestartDownloadError } from "./retries.ts";
import type { TreeWriter } from "./tree-writer.ts";

const CHUNK_BYTES = 256 * KiB;
const RETRY_MS = 15_000;

type StoreListing = SourceProbe & { store: Store; entry: StoreEntry; items: { name: string; entry: StoreEntry }[] };

export async function probeStore(
  route: SourceRoute,
  stallMs: number,
  callbacks: FetcherCallbacks,
): Promise<SourceProbe> {
  const { version, bytes, isFolder } = await listSource(route, stallMs, callbacks);
  return { version, bytes, isFolder };
}

/** Reads a file as one unbroken stream. If one waiting job's credentials are refused, it goes on with another's. */
export async function* readStoreSource(request: FetchRequest, callbacks: FetcherCallbacks): AsyncGenerator<Buffer> {
  let offset = 0;
  for await (const attempt of routeAttempts(request, callbacks)) {
    try {
      const { store, entry } = await attempt.source();
      if (entry.kind !== "file") throw sourceChangedError(request.label);
      if (offset > 0 && request.version === null && request.sha256 === null)
        throw new RestartDownloadError("", { cause: new Error("its credentials changed") });
      for await (const chunk of readStoreFile(store, entry, offset, request.label)) {
        offset += chunk.length;
        callbacks.progress(offset);
        yield chunk;
      }
      return;
    } catch (error) {
      attempt.failed(error);
    }
  }
}

export async function copyStoreFolder(
  tree: TreeWriter,
  request: FetchRequest,
  callbacks: FetcherCallbacks,
): Promise<void> {
  for await (const attempt of routeAttempts(request, callbacks)) {
    let copiedBytes = 0;
    async function* counted(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
      for await (const chunk of chunks) {
        copiedBytes += chunk.length;
        callbacks.progress(copiedBytes);
        yield chunk;
      }
    }
    try {
      const { store, items } = await attempt.source();
      await tree.makeFolder(CONTENT_NAME);
      for (const { name, entry } of items) {
        // A part of an S3 key may be empty, `.` or `..`, which no file's name can be.
        if (name.split("/").some((part) => /^\.{0,2}$/.test(part)))
          throw new HowdahError("ARCHIVE_BAD", `${request.label} holds ${name}, which cannot be a file's name.`, {
            remedy: "Rename it.",
          });
        if (entry.kind === "folder") await tree.makeFolder(`${CONTENT_NAME}/${name}`);
        if (entry.kind === "file")
          await tree.writeFile(
            `${CONTENT_NAME}/${name}`,
            { bytes: entry.size, isExecutable: true },
            counted(readStoreFile(store, entry, 0, request.label)),
          );
      }
      return;
    } catch (error) {
      attempt.failed(error);
      tree.clear();
    }
  }
}

/** Yields a try with each waiting job's route in turn, for as long as only the credentials fail. */
async function* routeAttempts({ version, sha256, label, stallMs }: FetchRequest, callbacks: FetcherCallbacks) {
  let refusal: unknown;
  for (;;) {
    const route = await callbacks.nextRoute(refusal !== undefined);
    if (!route) throw refusal;
    yield {
      async source() {
        const source = await listSource(route, stallMs, callbacks);
        if (sha256 === null && version !== null && source.version !== version) throw sourceChangedError(label);
        return source;
      },
      failed(error: unknown) {
        if (!hasErrorCode(error, "PERMISSION_DENIED", "CREDENTIALS_EXPIRED")) throw error;
        refusal = error;
      },
    };
  }
}

async function listSource(
  { url, store: access }: SourceRoute,
  stallMs: number,
  callbacks: FetcherCallbacks,
): Promise<StoreListing> {
  const retryPolicy = { stallMs, retryMs: RETRY_MS, onRetry: (reason: string) => callbacks.onRetry(reason) };
  const stores = await new StoreRegistry().add(access && { [storeRootOf(url)]: access }, retryPolicy);
  const store = stores.at(url);
  const entry = await store.stat(url);
  callbacks.progress();
  if (!entry || entry.kind === "other")
    throw new HowdahError("FILE_MISSING", `${url}, which the job ships, does not exist.`, {
      remedy: "Check its spelling.",
    });
  if (entry.kind === "file") {
    // HDFS gives a file's status to any user who may enter its folder. Only reading a byte proves the right to read it.
    if (entry.size > 0 && access?.kind === "hdfs") {
      const reader = await store.open({ ...entry, size: 1 });
      await reader.read(Buffer.alloc(1), 0).finally(() => reader.close());
    }
    return { store, entry, items: [], version: entry.version, bytes: entry.size, isFolder: false };
  }
  const items: StoreListing["items"] = [];
  const hash = createHash("sha256");
  let bytes = 0;
  for await (const item of listRecursively(store, url)) {
    items.push(item);
    callbacks.progress();
    hash.update(`${item.name}\0${item.entry.kind === "file" ? item.entry.version : ""}\0`);
    bytes += item.entry.kind === "file" ? item.entry.size : 0;
  }
  return { store, entry, items, version: hash.digest("hex"), bytes, isFolder: true };
}

async function* readStoreFile(store: Store, file: InputFile, start: number, label: string): AsyncGenerator<Buffer> {
  const reader = await store.open(file);
  try {
    for (let position = start; position < file.size; position += CHUNK_BYTES) {
      const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, file.size - position));
      await reader.read(chunk, position);
      yield chunk;
    }
    await reader.checkUnchanged();
  } catch (error) {
    throw hasErrorCode(error, "INPUT_CHANGED") ? sourceChangedError(label) : error;
  } finally {
    await reader.close();
  }
}
