// On HDFS a pending file is in the claim, and its ticket is its name there and its version.
// Every rename of a commit starts or ends among the pending files, so removing their folder disarms a stale step.

import { createHash, randomUUID } from "node:crypto";
import { text as textOf } from "node:stream/consumers";
import { mapAtOnce } from "../../util/deferred.ts";
import { childOf, parentOf } from "../../model/locations.ts";
import { claimRemoved, fileDamaged } from "../claim-errors.ts";
import { contentOf } from "../content.ts";
import {
  REQUESTS_AT_ONCE,
  type ClaimPlaces,
  type PendingFiles,
  type RemoteFile,
  type RetiredFile,
} from "../remote/pending-files.ts";
import { retrying } from "../remote/retries.ts";
import type { Content } from "../store.ts";
import type { HdfsStore } from "./hdfs-store.ts";
import { readTag, writeTag } from "./tags.ts";
import type { WebHdfs } from "./web-hdfs.ts";

/** Starts the name of a withheld file, which is in the claims' folder itself. */
const WITHHELD_PREFIX = "withheld.";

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
    const draft = childOf(this.#at.pending, `draft.${randomUUID()}`);
    await this.writeNote(draft, text);
    await this.#store.tryToRename(draft, path);
  }

  readTag(path: string): Promise<string | null> {
    return readTag(this.#hdfs, path);
  }

  async send(label: string, _name: string, content: Content, tag: string): Promise<string> {
    const { output, claims, own, pending, permit } = this.#at;
    const path = childOf(pending, label);
    const entry = (await this.#hdfs.write(path, content, false)) ? await this.#store.stat(path) : null;
    if (entry) await writeTag(this.#hdfs, path, tag);
    if (entry?.kind === "file" && (await this.#store.stat(permit))) return `${label} ${entry.version}`;
    // Some servers make a file's folders even when they are told not to.
    await this.#store.remove(path);
    for (const folder of entry ? [pending, own, claims] : []) await this.#store.removeIfEmpty(folder);
    throw claimRemoved(output);
  }

  isWhole(file: RemoteFile): Promise<boolean> {
    return this.#isAt(this.#pendingPathOf(file), file);
  }

  /** A rename onto a file fails, and one onto a folder moves the source into it. So what is there goes first. */
  async publish(file: RemoteFile): Promise<boolean> {
    const [source, target] = [this.#pendingPathOf(file), childOf(this.#at.output, file.name)];
    if (await this.#store.stat(target)) {
      if (!(await this.isWhole(file))) return false;
      await this.#setAside(file.name);
    } else if (file.name.includes("/") && (await this.isWhole(file)))
      await this.#store.makeFolder(parentOf(target));
    return this.#store.tryToRename(source, target);
  }

  isPublished(file: RemoteFile): Promise<boolean> {
    return this.#isAt(childOf(this.#at.output, file.name), file);
  }

  async unpublish(files: RemoteFile[]): Promise<void> {
    const { output, own } = this.#at;
    // Moved into the claim and not deleted, so that a stale abort, whose claim is gone, can remove nothing.
    await mapAtOnce(files, REQUESTS_AT_ONCE, async (file) => {
      if (await this.isPublished(file))
        await this.#store.tryToRename(childOf(output, file.name), childOf(own, `withdrawn.${digestOf(file.name)}`));
    });
  }

  async retire(files: RetiredFile[]): Promise<void> {
    await mapAtOnce(files, REQUESTS_AT_ONCE, async ({ name, version }) => {
      const entry = await this.#store.stat(childOf(this.#at.output, name));
      if (entry?.kind === "file" && entry.version === (version ?? entry.version)) await this.#setAside(name);
    });
  }

  /** A stale step's renames fail once the claim's folders are gone, so there is nothing to wait for. */
  async awaitStaleRemovals(): Promise<void> {}

  async withhold(file: RemoteFile): Promise<void> {
    const withheld = this.asWithheld(file);
    await this.#store.tryToRename(this.#pendingPathOf(file), this.#pendingPathOf(withheld));
    if (!(await this.isWhole(withheld))) throw fileDamaged(childOf(this.#at.output, file.name), file.size);
  }

  asWithheld(file: RemoteFile): RemoteFile {
    return { ...file, ticket: `${WITHHELD_PREFIX}${this.#at.nonce}.${file.ticket}` };
  }

  drop(file: RemoteFile): Promise<void> {
    return this.#store.remove(this.#pendingPathOf(file));
  }

  withdraw(): Promise<void> {
    return this.#store.remove(this.#at.pending);
  }

  /** Each name has one place to go, so a stale step cannot set the new file aside after the old one. */
  async #setAside(name: string): Promise<void> {
    const { output, pending } = this.#at;
    await this.#store.tryToRename(childOf(output, name), childOf(pending, `replaced.${digestOf(name)}`));
  }

  async #isAt(path: string, { size, ticket }: RemoteFile): Promise<boolean> {
    const entry = await this.#store.stat(path);
    return (
      entry?.kind === "file" &&
      entry.size === size &&
      (ticket === undefined || ticket.endsWith(` ${entry.version}`))
    );
  }

  #pendingPathOf({ ticket }: RemoteFile): string {
    const name = ticket!.split(" ", 1)[0]!;
    return childOf(name.startsWith(WITHHELD_PREFIX) ? this.#at.claims : this.#at.pending, name);
  }
}

const digestOf = (name: string) => createHash("sha256").update(name).digest("hex");
