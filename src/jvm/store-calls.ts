// Answers the calls of java/howdah/fs/RemoteStore.java, through which a JVM uses Howdah's own clients of S3 and HDFS.

import { randomUUID } from "node:crypto";
import { open } from "node:fs/promises";
import { join } from "node:path";
import type { InputFile } from "../model/attempts/task-work.ts";
import { parentLocation, pathInStore } from "../model/files/locations.ts";
import { contentFromBytes, contentFromFile, inputChangedError } from "../storage/file-content.ts";
import { CLAIMS_FOLDER } from "../storage/output-layout.ts";
import { moveObjects } from "../storage/remote/move-objects.ts";
import type { FileAttributes, RangeReader, Store, StoreEntry } from "../storage/store.ts";
import { assertDefined } from "../util/assert.ts";
import type { BridgeCalls } from "./bridge.ts";

export interface StoreCallsHost {
  /** Prepares the store of a location, with the Hadoop properties that the JVM has for it, or throws. */
  openStore(location: string, properties: Record<string, string>): Promise<void> | void;
  storeAt(location: string): Store;
  /** Returns the folder in which files wait to be uploaded. */
  getSpoolFolder(): Promise<string> | string;
}

export class StoreCalls {
  readonly #host: StoreCallsHost;
  readonly #openFiles = new Map<number, { file: InputFile; reader: RangeReader }>();
  #lastHandle = 0;

  constructor(host: StoreCallsHost) {
    this.#host = host;
  }

  readonly calls: BridgeCalls = {
    openStore: (location: string, properties: Record<string, string>) => this.#host.openStore(location, properties),

    statPath: async (path: string) => {
      const entry = await this.#host.storeAt(path).stat(path);
      return entry && describeEntry(entry);
    },

    listFolder: async (folder: string) => {
      const children = await this.#host.storeAt(folder).list(folder);
      // A key in S3 may have a name that no path can have.
      const named = children.filter(({ name }) => !/^\.{0,2}$/.test(name));
      return named.map(({ name, entry }) => ({
        name,
        ...describeEntry(assertDefined(entry, "a remote store's listing has attributes")),
      }));
    },

    locateBlocks: async (path: string, size: number) => {
      const blocks = await this.#host.storeAt(path).getBlockLocations?.({ path, size, version: "" });
      return blocks?.length ? blocks.map((block) => ({ ...block })) : null;
    },

    openFile: async (path: string) => {
      const store = this.#host.storeAt(path);
      const file = await store.stat(path);
      if (file?.kind !== "file") return null;
      this.#lastHandle++;
      this.#openFiles.set(this.#lastHandle, { file, reader: await store.open(file) });
      return { handle: this.#lastHandle, size: file.size };
    },

    readFile: async (handle: number, position: number, length: number) => {
      const { file, reader } = assertDefined(this.#openFiles.get(handle), "a JVM reads only files that are open");
      const bytes = Buffer.allocUnsafe(Math.min(length, file.size - position));
      const count = await reader.read(bytes, position);
      if (count === 0) throw inputChangedError(file);
      return bytes.subarray(0, count);
    },

    closeFile: (handle: number) => this.#closeFile(handle),

    beginFile: async (path: string, isAppend: boolean, mode: number | null) => {
      const store = this.#host.storeAt(path);
      // On HDFS a file exists from its creation, and Hadoop's own code sets its attributes while it is open.
      if (!isAppend && !store.objectCopier) await store.put(path, contentFromBytes(""));
      if (mode !== null) await store.setAttributes?.(path, { mode });
      return join(await this.#host.getSpoolFolder(), `upload-${randomUUID()}`);
    },

    finishFile: (path: string, spoolFile: string, isAppend: boolean) =>
      upload(this.#host.storeAt(path), path, spoolFile, isAppend),

    makeFolder: async (path: string, mode: number | null) => {
      const store = this.#host.storeAt(path);
      if ((await store.stat(path))?.kind === "folder") return;
      await store.makeFolder(path);
      if (mode !== null) await store.setAttributes?.(path, { mode });
    },

    renamePath: (from: string, to: string) => rename(this.#host.storeAt(from), from, to),

    removePath: async (path: string) => {
      const store = this.#host.storeAt(path);
      await store.remove(path);
      await keepParentFolder(store, path);
    },

    setAttributes: async (path: string, attributes: Record<string, string | number | null>) => {
      const given = Object.entries(attributes).filter(([, value]) => value !== null);
      await this.#host.storeAt(path).setAttributes?.(path, Object.fromEntries(given) as Partial<FileAttributes>);
    },
  };

  /** Closes the files that the JVM has left open. */
  async close(): Promise<void> {
    await Promise.all([...this.#openFiles.keys()].map((handle) => this.#closeFile(handle)));
  }

  async #closeFile(handle: number): Promise<void> {
    const opened = this.#openFiles.get(handle);
    this.#openFiles.delete(handle);
    await opened?.reader.close();
  }
}

/** For attributes that S3 does not keep, the values are those of Hadoop's own connector. */
function describeEntry(entry: StoreEntry) {
  const isFolder = entry.kind === "folder";
  const { modifiedMs, mode = isFolder ? 0o777 : 0o666, owner, group, replication = 1, blockBytes } = entry;
  const size = entry.kind === "file" ? entry.size : 0;
  return { isFolder, size, modifiedMs, mode, owner, group, replication, blockBytes };
}

async function upload(store: Store, path: string, spoolFile: string, isAppend: boolean): Promise<void> {
  const file = await open(spoolFile);
  try {
    const content = await contentFromFile(file);
    if (isAppend) return await store.append?.(path, content);
    if (store.objectCopier) return await store.put(path, content);
    if (content.size === 0) return;
    // The upload replaces the empty file, and must keep the mode that the job gave to that.
    const placeholder = await store.stat(path);
    await store.put(path, content);
    if (placeholder) await store.setAttributes?.(path, { mode: placeholder.mode });
  } finally {
    await file.close();
  }
}

async function rename(store: Store, from: string, to: string): Promise<boolean> {
  if (!store.objectCopier && (await store.stat(parentLocation(to)))?.kind !== "folder") return false;
  // A committer repairs its own interrupted renames, and would publish the journal of a store's rename as output.
  if (store.objectCopier && isUncommitted(from)) await moveObjects(store, from, to);
  else await store.rename(from, to);
  await keepParentFolder(store, from);
  return true;
}

/** A folder on S3 would vanish with its last object. An aborted job's output folder is meant to. */
async function keepParentFolder(store: Store, removed: string): Promise<void> {
  const parent = parentLocation(removed);
  if (store.objectCopier && !isUncommitted(removed) && !(await store.stat(parent))) await store.makeFolder(parent);
}

const isUncommitted = (path: string) => pathInStore(path).split("/").includes(CLAIMS_FOLDER);
