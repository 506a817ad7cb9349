// On HDFS a pending file is in the claim, and its ticket is its name there and its version.
// Every rename of a commit starts or ends among the pending files, so removing their folder disarms a stale step.

import { createHash } from "node:crypto";
import { text as textOf } from "node:stream/consumers";
import { childOf, parentOf } from "../../model/locations.ts";
import type { PendingFile } from "../../model/work.ts";
import { claimRemoved } from "../claim-errors.ts";
import { contentOf } from "../content.ts";
import type { ClaimPlaces, PendingFiles } from "../remote/pending-files.ts";
import { retrying } from "../remote/retries.ts";
import type { Content } from "../store.ts";
import type { HdfsStore } from "./hdfs-store.ts";
import type { WebHdfs } from "./web-hdfs.ts";

export class PendingRenames implements PendingFiles {
  readonly #hdfs: WebHdfs;
  readonly #store: HdfsStore;
  readonly #at: ClaimPlaces;

  constructor(hdfs: WebHdfs, store: HdfsStore, places: ClaimPlaces) {
    this.#hdfs = hdfs;
    this.#store = store;
    this.#at = places;
  }

  async readNote(path: string): Promise<string | null> {
    if (!(await this.#store.stat(path))) return null;
    return retrying(path, this.#hdfs.patience, async () => {
      const body = await this.#hdfs.read(path, 0, undefined);
      return body && textOf(body);
    });
  }

  async writeNote(path: string, text: string, isFirst = false): Promise<void> {
    if (!(await this.#hdfs.write(path, contentOf(text), isFirst))) throw claimRemoved(this.#at.output);
  }

  /** A file is there from the start of its upload, so the lock is written elsewhere first. */
  async lock(path: string, text: string): Promise<void> {
    const draft = childOf(this.#at.pending, "claim.json");
    await this.writeNote(draft, text);
    await this.#store.tryToRename(draft, path);
  }

  async send(label: string, _name: string, content: Content): Promise<string> {
    const { output, claims, own, pending, permit } = this.#at;
    const path = childOf(pending, label);
    const entry = (await this.#hdfs.write(path, content, false)) ? await this.#store.stat(path) : null;
    if (entry?.kind === "file" && (await this.#store.stat(permit))) return `${label} ${entry.version}`;
    // Some servers make a file's folders even when they are told not to.
    await this.#store.remove(path);
    for (const folder of entry ? [pending, own, claims] : []) await this.removeIfEmpty(folder);
    throw claimRemoved(output);
  }

  isWhole(file: PendingFile): Promise<boolean> {
    return this.#isAt(this.#pendingPathOf(file), file);
  }

  /** A rename onto a file fails, and one onto a folder moves the source into it. So what is there goes first. */
  async publish(file: PendingFile): Promise<boolean> {
    const [source, target] = [this.#pendingPathOf(file), childOf(this.#at.output, file.name)];
    if (await this.#store.stat(target)) {
      if (!(await this.isWhole(file))) return false;
      await this.retire(file.name);
    } else if (file.name.includes("/") && (await this.isWhole(file)))
      await this.#store.makeFolder(parentOf(target));
    return this.#store.tryToRename(source, target);
  }

  isPublished(file: PendingFile): Promise<boolean> {
    return this.#isAt(childOf(this.#at.output, file.name), file);
  }

  /** Each name has one place to go, so a stale step cannot retire the new file after the old one. */
  async retire(name: string): Promise<void> {
    await this.#store.tryToRename(
      childOf(this.#at.output, name),
      childOf(this.#at.pending, `replaced.${createHash("sha256").update(name).digest("hex")}`),
    );
  }

  withdraw(): Promise<void> {
    return this.#store.remove(this.#at.pending);
  }

  async removeIfEmpty(folder: string): Promise<void> {
    if ((await this.#store.stat(folder))?.kind !== "folder") return;
    const expected = /^(PathIsNotEmptyDirectory|FileNotFound|IO)Exception$/;
    await this.#hdfs.json(folder, { method: "DELETE", op: "DELETE", parameters: { recursive: false }, expected });
  }

  async #isAt(path: string, { size, ticket }: PendingFile): Promise<boolean> {
    const entry = await this.#store.stat(path);
    return (
      entry?.kind === "file" &&
      entry.size === size &&
      (ticket === undefined || ticket.endsWith(` ${entry.version}`))
    );
  }

  #pendingPathOf({ ticket }: PendingFile): string {
    return childOf(this.#at.pending, ticket!.split(" ", 1)[0]!);
  }
}
