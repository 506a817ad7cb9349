import { randomUUID } from "node:crypto";
import { posix } from "node:path";
import { childOf, isRemote, nameOf, parentOf, rootOf } from "../../model/locations.ts";
import type { Entry, Store } from "../../storage/store.ts";
import { byName } from "../../storage/tree.ts";

/** How the user wrote a path. All that is found from it is shown the same way, since tools cut names by that. */
export interface Spelling {
  /** The location of what the user calls `/`, without a slash at its end. */
  root: string;
  /** Such as `hdfs://`, and empty for a path with no scheme. */
  prefix: string;
  /** Where a relative path starts, from the root. */
  start: string | null;
}

/** What went wrong with one path. The command goes on with the next. */
export class PathError extends Error {
  constructor(path: string | Item, problem: string) {
    super(`\`${typeof path === "string" ? path : path.shown}': ${problem}`);
  }
}

export const NOT_FOUND = "No such file or directory";

export type FileEntry = Entry & { kind: "file" };

/** A path, and what is there. */
export class Item {
  readonly store: Store;
  readonly location: string;
  readonly entry: Entry | null;
  readonly spelling: Spelling;

  constructor(store: Store, location: string, entry: Entry | null, spelling: Spelling) {
    this.store = store;
    this.location = location;
    this.entry = entry;
    this.spelling = spelling;
  }

  /** From the user's root. */
  get path(): string {
    return this.location.slice(this.spelling.root.length) || "/";
  }

  get shown(): string {
    const { prefix, start } = this.spelling;
    return start === null ? prefix + this.path : posix.relative(start, this.path) || ".";
  }

  /** With a scheme, as some of Hadoop's messages have it. */
  get qualified(): string {
    const { prefix, root } = this.spelling;
    return (root === "" ? "file:" : prefix || (root === rootOf(root) ? root : "hdfs://")) + this.path;
  }

  get name(): string {
    return nameOf(this.path);
  }

  /** A copy that is under way, or was interrupted. */
  get isDraft(): boolean {
    return /^\.howdah-[\da-f-]{36}$/.test(this.name);
  }

  /** Hadoop's local file system shows no such name. An output's record has one for that reason. */
  get isChecksum(): boolean {
    return this.isLocal && /^\..*\.crc$/s.test(this.name);
  }

  get isFolder(): boolean {
    return this.entry?.kind === "folder";
  }

  get isLocal(): boolean {
    return !isRemote(this.location);
  }

  get isOnS3(): boolean {
    return this.location.startsWith("s3");
  }

  get size(): number {
    return this.entry?.kind === "file" ? this.entry.size : 0;
  }

  get file(): FileEntry {
    if (this.entry?.kind === "file") return this.entry;
    throw new PathError(this, !this.entry ? NOT_FOUND : this.isFolder ? "Is a directory" : "Is not a regular file");
  }

  async at(location: string): Promise<Item> {
    return new Item(this.store, location, await this.store.stat(location), this.spelling);
  }

  child(name: string): Promise<Item> {
    return this.at(childOf(this.location, name));
  }

  /** A path below this one, where nothing is expected. */
  unseen(name: string): Item {
    return new Item(this.store, `${this.location}/${name}`.replace(/\/$/, ""), null, this.spelling);
  }

  /** A new hidden name in the same folder, which no listing shows and no job reads. */
  draftBeside(): Item {
    return new Item(this.store, childOf(parentOf(this.location), `.howdah-${randomUUID()}`), null, this.spelling);
  }

  /** A folder on S3 counts as missing until the copy or the move that fills it has ended, since Luigi looks only for it. */
  async unlessUnfinished(): Promise<Item> {
    if (!this.isFolder || !this.store.copies || this.path === "/") return this;
    const state = await this.store.copies.settle(this.location);
    if (state === "undone") return this.at(this.location);
    return state === "unfinished" ? new Item(this.store, this.location, null, this.spelling) : this;
  }

  async parent(): Promise<Item> {
    return this.path === "/" ? this : this.at(parentOf(this.location));
  }

  /** S3 has no folders that could be missing. */
  async hasParent(): Promise<boolean> {
    return this.isOnS3 || (await this.parent()).isFolder;
  }

  /** In order of name, without links that lead nowhere, checksums, and copies that are not yet whole. */
  async children(): Promise<Item[]> {
    return (await this.allChildren()).filter(({ entry, isDraft, isChecksum }) => entry && !isDraft && !isChecksum);
  }

  /** Those that have no entry are such links, or have names that are not UTF-8. */
  async allChildren(): Promise<Item[]> {
    const items = [];
    for (const { name, entry } of (await this.store.list(this.location)).toSorted(byName)) {
      // A key in S3 may have any name at all, and a copy of this one would be outside its folder.
      if (/^\.{0,2}$/.test(name)) throw new PathError(this, `Holds "${name}", which cannot be a file's name`);
      items.push(entry ? new Item(this.store, entry.path, entry, this.spelling) : await this.child(name));
    }
    return items;
  }
}
