import { open } from "node:fs/promises";
import { Readable } from "node:stream";
import { readProperties } from "../../hadoop/conf/site.ts";
import { findAccess } from "../../hadoop/conf/stores.ts";
import { takeRenewal, type Accesses } from "../../model/access.ts";
import { HowdahError, refusal } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import { childOf, rootOf } from "../../model/locations.ts";
import { chunksOf, contentIn } from "../../storage/content.ts";
import type { Store } from "../../storage/store.ts";
import { Stores } from "../../storage/stores.ts";
import { entriesBelow } from "../../storage/tree.ts";
import { userName } from "../../system/user.ts";
import { folderOf, isHash, userOf, type Shelf, type StagedName } from "./shelf.ts";

/** The tracker's own credentials may be temporary too, so they are looked for again this often. */
const LOOK_AGAIN_MS = 60_000;
const RETRY_MS = 5000;

/** On S3 or HDFS, with the tracker's own rights. Workers get the files from the tracker, and need none. */
export class StoreShelf implements Shelf {
  readonly transit: string;
  readonly #folder: string;
  #opened: { stores: Stores; accesses: Accesses; atMs: number } | undefined;

  constructor(folder: string, transit: string) {
    this.#folder = folder;
    this.transit = transit;
  }

  list(): ReturnType<Shelf["list"]> {
    return this.#use(async (store) => {
      const files = [];
      for await (const { name, entry } of entriesBelow(store, this.#folder)) {
        const [, folder = "", hash = ""] = /^(\w+)\/(\w+)$/.exec(name) ?? [];
        const user = userOf(folder);
        if (entry.kind === "file" && user !== null && isHash(hash)) files.push({ user, hash, bytes: entry.size });
      }
      return files;
    });
  }

  keep(name: StagedName, draft: string): Promise<void> {
    return this.#use(async (store) => {
      const file = await open(draft);
      await store.put(this.#pathOf(name), await contentIn(file)).finally(() => file.close());
    });
  }

  read(name: StagedName, start: number): ReturnType<Shelf["read"]> {
    return this.#use(async (store) => {
      const entry = await store.stat(this.#pathOf(name));
      if (entry?.kind !== "file") return null;
      const reader = await store.open(entry);
      const chunks = chunksOf({ size: entry.size, read: (...range) => reader.read(...range) }, MiB, start);
      return {
        bytes: entry.size,
        stream: Readable.from(chunks, { objectMode: false }).on("close", () => void reader.close()),
      };
    });
  }

  remove(name: StagedName): Promise<void> {
    return this.#use((store) => store.remove(this.#pathOf(name)));
  }

  close(): void {
    this.#opened?.stores.close();
  }

  async #use<T>(work: (store: Store) => Promise<T>): Promise<T> {
    try {
      return await work(await this.#store());
    } catch (error) {
      if (!(error instanceof HowdahError)) throw error;
      const code = error.code === "STORE_UNAVAILABLE" ? "UNAVAILABLE" : "FOLDER_UNUSABLE";
      throw refusal(
        code,
        `The tracker cannot use its staged files. ${error.message}`,
        `For its administrator: ${error.remedy}`,
      );
    }
  }

  async #store(): Promise<Store> {
    if (!this.#opened || performance.now() - this.#opened.atMs > LOOK_AGAIN_MS) {
      const root = rootOf(this.#folder);
      const accesses = { [root]: await findAccess(root, await readProperties(), userName()) };
      this.#opened ??= { stores: await new Stores().add(accesses, { retryMs: RETRY_MS }), accesses, atMs: 0 };
      takeRenewal(this.#opened.accesses, accesses);
      this.#opened.atMs = performance.now();
    }
    return this.#opened.stores.at(this.#folder);
  }

  #pathOf({ user, hash }: StagedName): string {
    return childOf(this.#folder, folderOf(user), hash);
  }
}
