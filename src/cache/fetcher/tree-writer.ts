// All that a fetcher writes goes through here, which asks for room first and stays inside its folder.
// Symbolic links are made last, and never inside one another, so nothing is ever written through one.

import * as fs from "node:fs";
import { posix } from "node:path";
import { HowdahError, messageOf, systemCode } from "../../model/errors.ts";
import { MAX_UNPACKED_ITEMS, MiB } from "../../model/limits.ts";
import { excerpt, formatCount } from "../../util/text.ts";
import { writeFully } from "../../storage/local-files.ts";
import { costOf } from "../survey.ts";
import { CONTENT, type FetchLink, type FetchOrder } from "./protocol.ts";
import { StartOver } from "./retries.ts";

/** Room is asked for a little ahead, to ask less often. That part never costs an eviction. */
const AHEAD_BYTES = 4 * MiB;

export interface FileFacts {
  /** As far as is known beforehand. */
  bytes: number;
  isExecutable: boolean;
  modified?: Date | undefined;
}

export class TreeWriter {
  readonly #root: string;
  readonly #label: string;
  readonly #link: FetchLink;
  readonly #folders = new Set(["."]);
  readonly #links = new Map<string, string>();
  readonly #written = { bytes: 0, items: 0 };
  #roomBytes: number;
  #file: { fd: number; path: string; facts: FileFacts; prepaidBytes: number } | null = null;

  constructor(root: string, { label, roomBytes }: FetchOrder, link: FetchLink) {
    this.#root = root;
    this.#label = label;
    this.#roomBytes = roomBytes;
    this.#link = link;
  }

  pathOf(name: string): string {
    return `${this.#root}/${name}`;
  }

  /** Refuses at once what could never be written. */
  async expect(more: { bytes: number; items: number }): Promise<void> {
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
    if (costOf(total) > this.#roomBytes)
      this.#roomBytes = await this.#link.room(costOf(total), costOf(total) + AHEAD_BYTES);
  }

  async makeFolder(name: string): Promise<void> {
    if (this.#folders.has(name)) return;
    if (this.#links.has(name)) throw behindLink(name);
    await this.#add(name, 0);
    try {
      fs.mkdirSync(this.pathOf(name));
    } catch (error) {
      // On some disks two names that differ in case are one.
      if (systemCode(error) !== "EEXIST" || !fs.lstatSync(this.pathOf(name)).isDirectory()) throw error;
    }
    this.#folders.add(name);
  }

  async makeLink(name: string, target: string): Promise<void> {
    await this.#add(name, 0);
    this.#links.set(name, target);
  }

  async makeHardLink(name: string, target: string): Promise<void> {
    if (this.#links.has(target)) return this.makeLink(name, this.#links.get(target)!);
    await this.#add(name, 0);
    if (name !== target) this.#replacing(name, (path) => fs.linkSync(this.pathOf(target), path));
  }

  async writeFile(name: string, facts: FileFacts, contents: AsyncIterable<Uint8Array>): Promise<void> {
    await this.beginFile(name, facts);
    for await (const chunk of contents) await this.write(chunk);
    this.endFile();
  }

  /** Of its mode only the exec bit is kept: it must be readable by its user, and writable by nobody. */
  async beginFile(name: string, facts: FileFacts): Promise<void> {
    await this.#add(name, facts.bytes);
    const fd = this.#replacing(name, (path) => fs.openSync(path, "wx"));
    this.#file = { fd, path: this.#label, facts, prepaidBytes: facts.bytes };
    fs.fchmodSync(fd, facts.isExecutable ? 0o555 : 0o444);
  }

  async write(chunk: Uint8Array): Promise<void> {
    const file = this.#file!;
    const unpaid = Math.max(chunk.length - file.prepaidBytes, 0);
    file.prepaidBytes -= chunk.length - unpaid;
    if (unpaid > 0) await this.#charge({ bytes: unpaid, items: 0 });
    writeFully(file, chunk);
    this.#link.progress();
  }

  /** Python trusts a compiled module only while its source's time is what it was. */
  endFile(): void {
    const { fd, facts } = this.#file!;
    if (Number(facts.modified) > 0) fs.futimesSync(fd, facts.modified!, facts.modified!);
    this.close();
  }

  async finish(): Promise<void> {
    for (const [name, target] of this.#links) {
      try {
        if (this.#folders.has(name)) throw behindLink(name);
        this.#replacing(name, (path) => fs.symlinkSync(target, path));
      } catch (error) {
        throw unpackingFailed(this.#label, error);
      }
    }
    for (const folder of this.#folders) fs.chmodSync(this.pathOf(folder), 0o555);
  }

  close(): void {
    if (this.#file) fs.closeSync(this.#file.fd);
    this.#file = null;
  }

  /** Back to an empty folder. Node's own removal would need its absolute path, which this account may not pass through. */
  clear(): void {
    this.close();
    for (const folder of [...this.#folders].toReversed()) {
      for (const name of fs.readdirSync(this.pathOf(folder))) fs.unlinkSync(this.pathOf(`${folder}/${name}`));
      if (folder === ".") continue;
      fs.rmdirSync(this.pathOf(folder));
      this.#folders.delete(folder);
    }
    this.#links.clear();
    Object.assign(this.#written, { bytes: 0, items: 0 });
  }

  async #add(name: string, bytes: number): Promise<void> {
    const parent = posix.dirname(name);
    if (!this.#folders.has(parent)) await this.makeFolder(parent);
    await this.#charge({ bytes, items: 1 });
    this.#links.delete(name);
    this.#link.progress();
  }

  async #charge(more: { bytes: number; items: number }): Promise<void> {
    await this.expect(more);
    this.#written.bytes += more.bytes;
    this.#written.items += more.items;
  }

  /** Of two entries with one name, the later counts. It never takes the place of a folder. */
  #replacing<T>(name: string, make: (path: string) => T): T {
    try {
      return make(this.pathOf(name));
    } catch (error) {
      if (systemCode(error) !== "EEXIST") throw error;
      fs.unlinkSync(this.pathOf(name));
      return make(this.pathOf(name));
    }
  }
}

const behindLink = (name: string) =>
  new Error(`something lies behind the link ${excerpt(name.slice(CONTENT.length + 1))}`);

/** Where an archive's entry goes. As tar does, it drops a leading slash. */
export function placeFor(entry: string): string {
  const parts = entry.split("/").filter((part) => part !== "" && part !== ".");
  if (parts.includes("..")) throw new Error(`${excerpt(entry)} leads outside it`);
  return [CONTENT, ...parts].join("/");
}

/** A fault of the source or of the disk is passed on as it is. Anything else is the archive's. */
export function unpackingFailed(label: string, error: unknown): unknown {
  const isNotTheArchives = ["ENOSPC", "EDQUOT", "EIO", "EACCES", "EROFS", "EMFILE"].includes(
    systemCode(error) ?? "",
  );
  if (error instanceof HowdahError || error instanceof StartOver || isNotTheArchives) return error;
  return new HowdahError("ARCHIVE_BAD", `The archive ${label} cannot be unpacked: ${messageOf(error)}`, {
    remedy: "Check that it is whole, of the kind that its name says, and has no entry that leads outside it.",
  });
}
