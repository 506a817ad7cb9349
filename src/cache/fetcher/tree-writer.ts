// Writes all of a fetcher's files. The writer asks the cache for space first, and stays inside its folder. Symbolic
// links are made last, and never inside one another, so nothing is ever written through a link.

import * as fs from "node:fs";
import { posix } from "node:path";
import { HowdahError, errorMessage, systemErrorCode } from "../../model/errors.ts";
import { MAX_UNPACKED_ITEMS, MiB } from "../../model/limits.ts";
import { assertDefined } from "../../util/assert.ts";
import { quoteExcerpt, formatCount } from "../../util/text.ts";
import { writeFully } from "../../storage/local-fs/file-operations.ts";
import { cacheCostBytesOf } from "./folder-scan.ts";
import { CONTENT_NAME, type FetcherCallbacks, type FetchRequest } from "./protocol.ts";
import { RestartDownloadError } from "./retries.ts";

/** A request for space asks for this much extra, so that requests are rarer. The extra never causes an eviction. */
const SPACE_LOOKAHEAD_BYTES = 4 * MiB;

export interface NewFileAttributes {
  /** The file's size, as far as that is known beforehand. */
  bytes: number;
  isExecutable: boolean;
  modified?: Date | undefined;
}

export class TreeWriter {
  readonly #root: string;
  readonly #label: string;
  readonly #callbacks: FetcherCallbacks;
  readonly #folders = new Set(["."]);
  readonly #links = new Map<string, string>();
  readonly #written = { bytes: 0, items: 0 };
  #reservedBytes: number;
  /** The file that is being written. `prepaidBytes` is space that has been counted for it and not yet written. */
  #file: { fd: number; path: string; attributes: NewFileAttributes; prepaidBytes: number } | null = null;

  constructor(root: string, { label, reservedBytes }: FetchRequest, callbacks: FetcherCallbacks) {
    this.#root = root;
    this.#label = label;
    this.#reservedBytes = reservedBytes;
    this.#callbacks = callbacks;
  }

  pathOf(name: string): string {
    return `${this.#root}/${name}`;
  }

  /** Waits until there is space for this much more. Rejects at once if that could never be written. */
  async ensureSpace(more: { bytes: number; items: number }): Promise<void> {
    const total = { bytes: this.#written.bytes + more.bytes, items: this.#written.items + more.items };
    if (total.items > MAX_UNPACKED_ITEMS) {
      throw new HowdahError(
        "ARCHIVE_BAD",
        `${this.#label} holds more than the limit of ${formatCount(MAX_UNPACKED_ITEMS)} files and folders.`,
        {
          remedy: "Ship fewer, or ship it as a plain file and read it without unpacking.",
        },
      );
    }
    const neededBytes = cacheCostBytesOf(total);
    if (neededBytes > this.#reservedBytes)
      this.#reservedBytes = await this.#callbacks.requestSpace(neededBytes, neededBytes + SPACE_LOOKAHEAD_BYTES);
  }

  async makeFolder(name: string): Promise<void> {
    if (this.#folders.has(name)) return;
    if (this.#links.has(name)) throw behindLinkError(name);
    await this.#add(name, 0);
    try {
      fs.mkdirSync(this.pathOf(name));
    } catch (error) {
      // A case-insensitive file system may already have the folder under another spelling.
      if (systemErrorCode(error) !== "EEXIST" || !fs.lstatSync(this.pathOf(name)).isDirectory()) throw error;
    }
    this.#folders.add(name);
  }

  async makeLink(name: string, target: string): Promise<void> {
    await this.#add(name, 0);
    this.#links.set(name, target);
  }

  async makeHardLink(name: string, target: string): Promise<void> {
    const linkTarget = this.#links.get(target);
    if (linkTarget !== undefined) return this.makeLink(name, linkTarget);
    await this.#add(name, 0);
    if (name !== target) this.#createOrReplace(name, (path) => fs.linkSync(this.pathOf(target), path));
  }

  async writeFile(name: string, attributes: NewFileAttributes, contents: AsyncIterable<Uint8Array>): Promise<void> {
    await this.beginFile(name, attributes);
    for await (const chunk of contents) await this.write(chunk);
    this.endFile();
  }

  /**
   * Creates the next file. Only the exec bit of a file's mode is kept, because the file must be readable by its
   * user and writable by nobody.
   */
  async beginFile(name: string, attributes: NewFileAttributes): Promise<void> {
    await this.#add(name, attributes.bytes);
    const fd = this.#createOrReplace(name, (path) => fs.openSync(path, "wx"));
    this.#file = { fd, path: this.#label, attributes, prepaidBytes: attributes.bytes };
    fs.fchmodSync(fd, attributes.isExecutable ? 0o555 : 0o444);
  }

  async write(chunk: Uint8Array): Promise<void> {
    const file = assertDefined(this.#file, "a write follows beginFile");
    const unpaid = Math.max(chunk.length - file.prepaidBytes, 0);
    file.prepaidBytes -= chunk.length - unpaid;
    if (unpaid > 0) await this.#charge({ bytes: unpaid, items: 0 });
    writeFully(file, chunk);
    this.#callbacks.progress();
  }

  /**
   * Closes the current file and sets its original modification time, because Python trusts a compiled module only while
   * the module's source has that time.
   */
  endFile(): void {
    const { fd, attributes } = assertDefined(this.#file, "endFile follows beginFile");
    const { modified } = attributes;
    if (modified && Number(modified) > 0) fs.futimesSync(fd, modified, modified);
    this.close();
  }

  async finish(): Promise<void> {
    for (const [name, target] of this.#links) {
      try {
        if (this.#folders.has(name)) throw behindLinkError(name);
        this.#createOrReplace(name, (path) => fs.symlinkSync(target, path));
      } catch (error) {
        throw toUnpackError(this.#label, error);
      }
    }
    for (const folder of this.#folders) fs.chmodSync(this.pathOf(folder), 0o555);
  }

  close(): void {
    if (this.#file) fs.closeSync(this.#file.fd);
    this.#file = null;
  }

  /**
   * Empties the folder. Node's own removal would need the folder's absolute path, which this account may not pass
   * through.
   */
  clear(): void {
    this.close();
    for (const folder of [...this.#folders].toReversed()) {
      for (const name of fs.readdirSync(this.pathOf(folder))) fs.unlinkSync(this.pathOf(`${folder}/${name}`));
      if (folder === ".") continue;
      fs.rmdirSync(this.pathOf(folder));
      this.#folders.delete(folder);
    }
    this.#links.clear();
    this.#written.bytes = 0;
    this.#written.items = 0;
  }

  async #add(name: string, bytes: number): Promise<void> {
    const parent = posix.dirname(name);
    if (!this.#folders.has(parent)) await this.makeFolder(parent);
    await this.#charge({ bytes, items: 1 });
    this.#links.delete(name);
    this.#callbacks.progress();
  }

  async #charge(more: { bytes: number; items: number }): Promise<void> {
    await this.ensureSpace(more);
    this.#written.bytes += more.bytes;
    this.#written.items += more.items;
  }

  /** Creates an item, and replaces an earlier file or link of the same name. Throws if a folder has the name. */
  #createOrReplace<T>(name: string, make: (path: string) => T): T {
    try {
      return make(this.pathOf(name));
    } catch (error) {
      if (systemErrorCode(error) !== "EEXIST") throw error;
      fs.unlinkSync(this.pathOf(name));
      return make(this.pathOf(name));
    }
  }
}

const behindLinkError = (name: string) =>
  new Error(`something lies behind the link ${quoteExcerpt(name.slice(CONTENT_NAME.length + 1))}`);

/** Where an archive's entry goes. As in tar, a leading slash is dropped. */
export function toContentPath(entry: string): string {
  const parts = entry.split("/").filter((part) => part !== "" && part !== ".");
  if (parts.includes("..")) throw new Error(`${quoteExcerpt(entry)} leads outside it`);
  return [CONTENT_NAME, ...parts].join("/");
}

/** Turns an error into ARCHIVE_BAD, unless it came from the source or the disk. */
export function toUnpackError(label: string, error: unknown): unknown {
  const isDiskError = ["ENOSPC", "EDQUOT", "EIO", "EACCES", "EROFS", "EMFILE"].includes(
    systemErrorCode(error) ?? "",
  );
  if (error instanceof HowdahError || error instanceof RestartDownloadError || isDiskError) return error;
  return new HowdahError("ARCHIVE_BAD", `The archive ${label} cannot be unpacked: ${errorMessage(error)}`, {
    remedy: "Check that it is whole, of the kind that its name says, and has no entry that leads outside it.",
  });
}
