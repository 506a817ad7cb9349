import { randomUUID } from "node:crypto";
import { lstatSync } from "node:fs";
import { posix } from "node:path";
import {
  joinLocation,
  isRemoteLocation,
  locationBasename,
  parentLocation,
  storeKindOf,
  storeRootOf,
} from "../../model/files/locations.ts";
import { assertDefined } from "../../util/assert.ts";
import type { StoreEntry, Store } from "../../storage/store.ts";
import { compareByName } from "../../storage/list-recursively.ts";
import { NO_SUCH_FILE, PathError } from "./path-error.ts";

/** How the user wrote a path. The paths below it are printed in the same style, because scripts parse them. */
export interface PathStyle {
  /** The location of what the user calls `/`, without a slash at its end. */
  root: string;
  /** The text before the path, such as `hdfs://`. It is empty for a path with no scheme. */
  prefix: string;
  /** The folder in which a relative path starts, or null for an absolute path. */
  start: string | null;
}

export type StoreFileEntry = StoreEntry & { kind: "file" };

/** A path in a store, with the entry that was found there. The entry is null if nothing was. */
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

  /** The absolute path, from the root that the user sees. */
  get path(): string {
    return this.location.slice(this.style.root.length) || "/";
  }

  get displayPath(): string {
    const { prefix, start } = this.style;
    return start === null ? prefix + this.path : posix.relative(start, this.path) || ".";
  }

  /** The path with a scheme, as some of Hadoop's messages have it. */
  get qualifiedPath(): string {
    const { prefix, root } = this.style;
    if (root === "") return `file:${this.path}`;
    if (prefix) return prefix + this.path;
    return (root === storeRootOf(root) ? root : "hdfs://") + this.path;
  }

  get name(): string {
    return locationBasename(this.path);
  }

  /** Whether this is the temporary name of a copy that is in progress, or was interrupted. */
  get isTemporaryCopy(): boolean {
    return /^\.howdah-[\da-f-]{36}$/.test(this.name);
  }

  /**
   * Whether the name has the form `.NAME.crc`, which Hadoop's local file system hides. An output record has such a
   * name.
   */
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
    return storeKindOf(this.location) === "s3";
  }

  /** Whether the path is a local link. Each call asks the file system, since `entry` describes the link's target. */
  get isSymlink(): boolean {
    return this.isLocal && (lstatSync(this.location, { throwIfNoEntry: false })?.isSymbolicLink() ?? false);
  }

  /** The entry of a path that the command has already found to exist. */
  get existingEntry(): StoreEntry {
    return assertDefined(this.entry, "a command reads the attributes only of a path that exists");
  }

  get size(): number {
    return this.entry?.kind === "file" ? this.entry.size : 0;
  }

  get file(): StoreFileEntry {
    if (this.entry?.kind === "file") return this.entry;
    if (!this.entry) throw new PathError(this, NO_SUCH_FILE);
    throw new PathError(this, this.isFolder ? "Is a directory" : "Is not a regular file");
  }

  async statPath(location: string): Promise<ShellPath> {
    return new ShellPath(this.store, location, await this.store.stat(location), this.style);
  }

  child(name: string): Promise<ShellPath> {
    return this.statPath(joinLocation(this.location, name));
  }

  /** Returns a path below this one, and assumes that nothing is there. */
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

  /**
   * Returns the path without its entry if it is a folder on S3 that a copy or a move is still filling. Workflow tools
   * such as Luigi take a folder's existence to mean that it is complete.
   */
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

  /** Lists a folder in order of name, without broken links, checksums and unfinished copies. */
  async children(): Promise<ShellPath[]> {
    return (await this.allChildren()).filter(
      ({ entry, isTemporaryCopy, isChecksum }) => entry && !isTemporaryCopy && !isChecksum,
    );
  }

  /** Lists everything in a folder. A child has no entry if it is a broken link, or if its name is not UTF-8. */
  async allChildren(): Promise<ShellPath[]> {
    const items = [];
    for (const { name, entry } of (await this.store.list(this.location)).toSorted(compareByName)) {
      // A key in S3 may have any name at all, and a copy of a file with such a name would be outside its folder.
      if (/^\.{0,2}$/.test(name)) throw new PathError(this, `Holds "${name}", which cannot be a file's name`);
      items.push(entry ? new ShellPath(this.store, entry.path, entry, this.style) : await this.child(name));
    }
    return items;
  }
}
