import { randomUUID } from "node:crypto";
import { posix } from "node:path";
import {
  joinLocation,
  isRemoteLocation,
  locationBasename,
  parentLocation,
  storeRootOf,
} from "../../model/files/locations.ts";
import type { StoreEntry, Store } from "../../storage/store.ts";
import { compareByName } from "../../storage/list-recursively.ts";

/** How the user wrote a path. All that is found from it is shown the same way, since tools cut names by that. */
export interface PathStyle {
  /** The location of what the user calls `/`, without a slash at its end. */
  root: string;
  /** Such as `hdfs://`, and empty for a path with no scheme. */
  prefix: string;
  /** Where a relative path starts, from the root. */
  start: string | null;
}

/** What went wrong with one path. The command goes on with the next. */
export class PathError extends Error {
  constructor(path: string | ShellPath, problem: string) {
    super(`\`${typeof path === "string" ? path : path.displayPath}': ${problem}`);
  }
}

export const NO_SUCH_FILE = "No such file or directory";

export type StoreFileEntry = StoreEntry & { kind: "file" };

/** A path, and what is there. */
export class ShellPath {
  readonly store: Store;
  readonly location: string;
  readonly entry: StoreEntry | null;
  readonly style: PathStyle;

  constructor(store: Store, location: string, entry: StoreEntry | null, style: PathStyle) {
    this.store = store;
    this.location = location;
    this.entry = entry;
    this.style = style;
  }

  /** From the user's root. */
  get path(): string {
    return this.location.slice(this.style.root.length) || "/";
  }

  get displayPath(): string {
    const { prefix, start } = this.style;
    return start === null ? prefix + this.path : posix.relative(start, this.path) || ".";
  }

  /** With a scheme, as some of Hadoop's messages have it. */
  get qualifiedPath(): string {
    const { prefix, root } = this.style;
    return (root === "" ? "file:" : prefix || (root === storeRootOf(root) ? root : "hdfs://")) + this.path;
  }

  get name(): string {
    return locationBasename(this.path);
  }

  /** A copy that is under way, or was interrupted. */
  get isTemporaryCopy(): boolean {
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
    return !isRemoteLocation(this.location);
  }

  get isOnS3(): boolean {
    return this.location.startsWith("s3");
  }

  get size(): number {
    return this.entry?.kind === "file" ? this.entry.size : 0;
  }

  get file(): StoreFileEntry {
    if (this.entry?.kind === "file") return this.entry;
    throw new PathError(
      this,
      !this.entry ? NO_SUCH_FILE : this.isFolder ? "Is a directory" : "Is not a regular file",
    );
  }

  async statPath(location: string): Promise<ShellPath> {
    return new ShellPath(this.store, location, await this.store.stat(location), this.style);
  }

  child(name: string): Promise<ShellPath> {
    return this.statPath(joinLocation(this.location, name));
  }

  /** A path below this one, where nothing is expected. */
  newDescendant(name: string): ShellPath {
    return new ShellPath(this.store, `${this.location}/${name}`.replace(/\/$/, ""), null, this.style);
  }

  /** A new hidden name in the same folder, which no listing shows and no job reads. */
  temporarySibling(): ShellPath {
    return new ShellPath(
      this.store,
      joinLocation(parentLocation(this.location), `.howdah-${randomUUID()}`),
      null,
      this.style,
    );
  }

  /** A folder on S3 counts as missing until the copy or the move that fills it has ended, since Luigi looks only for it. */
  async hideIfCopyUnfinished(): Promise<ShellPath> {
    if (!this.isFolder || !this.store.objectCopier || this.path === "/") return this;
    const state = await this.store.objectCopier.recoverFolder(this.location);
    if (state === "undone") return this.statPath(this.location);
    return state === "unfinished" ? new ShellPath(this.store, this.location, null, this.style) : this;
  }

  async parent(): Promise<ShellPath> {
    return this.path === "/" ? this : this.statPath(parentLocation(this.location));
  }

  /** S3 has no folders that could be missing. */
  async hasParent(): Promise<boolean> {
    return this.isOnS3 || (await this.parent()).isFolder;
  }

  /** In order of name, without links that lead nowhere, checksums, and copies that are not yet whole. */
  async children(): Promise<ShellPath[]> {
    return (await this.allChildren()).filter(
      ({ entry, isTemporaryCopy, isChecksum }) => entry && !isTemporaryCopy && !isChecksum,
    );
  }

  /** Those that have no entry are such links, or have names that are not UTF-8. */
  async allChildren(): Promise<ShellPath[]> {
    const items = [];
    for (const { name, entry } of (await this.store.list(this.location)).toSorted(compareByName)) {
      // A key in S3 may have any name at all, and a copy of this one would be outside its folder.
      if (/^\.{0,2}$/.test(name)) throw new PathError(this, `Holds "${name}", which cannot be a file's name`);
      items.push(entry ? new ShellPath(this.store, entry.path, entry, this.style) : await this.child(name));
    }
    return items;
  }
}
