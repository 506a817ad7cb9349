import { open } from "node:fs/promises";
import { Readable } from "node:stream";
import { readSiteProperties } from "../../hadoop/conf/site-files.ts";
import { findStoreAccess } from "../../hadoop/conf/store-access.ts";
import { applyRenewedCredentials, type StoreAccessMap } from "../../model/store-access.ts";
import { HowdahError, howdahError } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import { joinLocation, storeRootOf } from "../../model/files/locations.ts";
import { readContentChunks, contentFromFile } from "../../storage/file-content.ts";
import type { Store } from "../../storage/store.ts";
import { StoreRegistry } from "../../storage/store-registry.ts";
import { listRecursively } from "../../storage/list-recursively.ts";
import { currentUserName } from "../../system/user.ts";
import { encodeUserFolder, isSha256Hex, decodeUserFolder, type BlobStore, type BlobKey } from "./blob-store.ts";

/** The tracker's own credentials may be temporary too, so they are looked for again this often. */
const CREDENTIAL_REFRESH_MS = 60_000;
const RETRY_MS = 5000;

/** Keeps staged files on S3 or HDFS, with the tracker's credentials. Workers download the files from the tracker. */
export class RemoteBlobStore implements BlobStore {
  readonly tempFolder: string;
  readonly #folder: string;
  #opened: { stores: StoreRegistry; accesses: StoreAccessMap; atMs: number } | undefined;

  constructor(folder: string, tempFolder: string) {
    this.#folder = folder;
    this.tempFolder = tempFolder;
  }

  list(): ReturnType<BlobStore["list"]> {
    return this.#withStore(async (store) => {
      const files = [];
      for await (const { name, entry } of listRecursively(store, this.#folder)) {
        const [, folder = "", hash = ""] = /^(\w+)\/(\w+)$/.exec(name) ?? [];
        const user = decodeUserFolder(folder);
        if (entry.kind === "file" && user !== null && isSha256Hex(hash))
          files.push({ user, hash, bytes: entry.size });
      }
      return files;
    });
  }

  put(name: BlobKey, tempPath: string): Promise<void> {
    return this.#withStore(async (store) => {
      const file = await open(tempPath);
      await store.put(this.#pathOf(name), await contentFromFile(file)).finally(() => file.close());
    });
  }

  read(name: BlobKey, start: number): ReturnType<BlobStore["read"]> {
    return this.#withStore(async (store) => {
      const entry = await store.stat(this.#pathOf(name));
      if (entry?.kind !== "file") return null;
      const reader = await store.open(entry);
      const chunks = readContentChunks({ size: entry.size, read: (...range) => reader.read(...range) }, MiB, start);
      const stream = Readable.from(chunks, { objectMode: false });
      stream.on("close", () => void reader.close());
      return { bytes: entry.size, stream };
    });
  }

  remove(name: BlobKey): Promise<void> {
    return this.#withStore((store) => store.remove(this.#pathOf(name)));
  }

  close(): void {
    this.#opened?.stores.close();
  }

  async #withStore<T>(work: (store: Store) => Promise<T>): Promise<T> {
    try {
      return await work(await this.#openStore());
    } catch (error) {
      if (!(error instanceof HowdahError)) throw error;
      const code = error.code === "STORE_UNAVAILABLE" ? "UNAVAILABLE" : "FOLDER_UNUSABLE";
      throw howdahError(
        code,
        `The tracker cannot use its staged files. ${error.message}`,
        `For its administrator: ${error.remedy}`,
      );
    }
  }

  async #openStore(): Promise<Store> {
    if (!this.#opened || performance.now() - this.#opened.atMs > CREDENTIAL_REFRESH_MS) {
      const root = storeRootOf(this.#folder);
      const accesses = { [root]: await findStoreAccess(root, await readSiteProperties(), currentUserName()) };
      this.#opened ??= {
        stores: await new StoreRegistry().add(accesses, { retryMs: RETRY_MS }),
        accesses,
        atMs: 0,
      };
      applyRenewedCredentials(this.#opened.accesses, accesses);
      this.#opened.atMs = performance.now();
    }
    return this.#opened.stores.at(this.#folder);
  }

  #pathOf({ user, hash }: BlobKey): string {
    return joinLocation(this.#folder, encodeUserFolder(user), hash);
  }
}
