// On HDFS, a pending file is an ordinary file in the job's claim, its folder under `_temporary`. The file's ticket, by
// which the commit finds it, is its name there, a space, and its version. Every rename of a commit starts or ends among
// the pending files, so removing their folder fences a stale commit.

import { createHash, randomUUID } from "node:crypto";
import { text as textOf } from "node:stream/consumers";
import { assertDefined } from "../../util/assert.ts";
import { mapConcurrently } from "../../util/concurrency.ts";
import { joinLocation, parentLocation } from "../../model/files/locations.ts";
import { claimRemovedError, fileDamagedError } from "../commit/claim-errors.ts";
import { contentFromBytes } from "../file-content.ts";
import {
  type ClaimPaths,
  type PendingFileStore,
  type RemotePendingFile,
  type ReplacedFile,
} from "../remote/pending-file-store.ts";
import { MAX_CONCURRENT_STORE_REQUESTS, type FileContent, type Store } from "../store.ts";
import { withStoreRetries } from "../remote/retries.ts";

import { readTagAttribute, writeTagAttribute } from "./tag-attributes.ts";
import type { WebHdfsClient } from "./web-hdfs-client.ts";

/** The prefix of a withheld file's name. Such a file lies directly in the claims folder. */
const WITHHELD_PREFIX = "withheld.";

/** The operations of the HDFS store on which a claim is built. */
interface HdfsOperations extends Pick<Store, "stat" | "makeFolder" | "remove" | "removeIfEmpty"> {
  tryToRename(from: string, to: string): Promise<boolean>;
}

export class HdfsPendingFiles implements PendingFileStore {
  readonly #hdfs: WebHdfsClient;
  readonly #store: HdfsOperations;
  readonly #paths: ClaimPaths;

  constructor(hdfs: WebHdfsClient, store: HdfsOperations, paths: ClaimPaths) {
    this.#hdfs = hdfs;
    this.#store = store;
    this.#paths = paths;
  }

  async readControlFile(path: string): Promise<string | null> {
    if (!(await this.#store.stat(path))) return null;
    return withStoreRetries(path, this.#hdfs.retryPolicy, async () => {
      const body = await this.#hdfs.read(path, 0, undefined);
      return body && textOf(body);
    });
  }

  async writeControlFile(path: string, text: string, isFirst = false): Promise<void> {
    if (!(await this.#hdfs.write(path, contentFromBytes(text), isFirst)))
      throw claimRemovedError(this.#paths.output);
  }

  /** A file is visible from the start of its upload, so the text is written under another name and then renamed. */
  async writeIfAbsent(path: string, text: string): Promise<void> {
    const temporaryPath = joinLocation(this.#paths.pendingFolder, `draft.${randomUUID()}`);
    await this.writeControlFile(temporaryPath, text);
    await this.#store.tryToRename(temporaryPath, path);
  }

  readTag(path: string): Promise<string | null> {
    return readTagAttribute(this.#hdfs, path);
  }

  async upload(label: string, _name: string, content: FileContent, tag: string): Promise<string> {
    const { output, claimsFolder, jobFolder, pendingFolder, permit } = this.#paths;
    const path = joinLocation(pendingFolder, label);
    const entry = (await this.#hdfs.write(path, content, false)) ? await this.#store.stat(path) : null;
    if (entry) await writeTagAttribute(this.#hdfs, path, tag);
    if (entry?.kind === "file" && (await this.#store.stat(permit))) return `${label} ${entry.version}`;
    // Some servers make a file's folders even when they are told not to.
    await this.#store.remove(path);
    if (entry) {
      for (const folder of [pendingFolder, jobFolder, claimsFolder]) await this.#store.removeIfEmpty(folder);
    }
    throw claimRemovedError(output);
  }

  isIntact(file: RemotePendingFile): Promise<boolean> {
    return this.#matchesFileAt(this.#pendingPathOf(file), file);
  }

  /** A rename onto a file fails, and one onto a folder moves the source into it. So the target is moved away first. */
  async publish(file: RemotePendingFile): Promise<boolean> {
    const source = this.#pendingPathOf(file);
    const target = joinLocation(this.#paths.output, file.name);
    if (await this.#store.stat(target)) {
      if (!(await this.isIntact(file))) return false;
      await this.#moveReplacedIntoClaim(file.name);
    } else if (file.name.includes("/") && (await this.isIntact(file)))
      await this.#store.makeFolder(parentLocation(target));
    return this.#store.tryToRename(source, target);
  }

  isPublished(file: RemotePendingFile): Promise<boolean> {
    return this.#matchesFileAt(joinLocation(this.#paths.output, file.name), file);
  }

  async unpublish(files: RemotePendingFile[]): Promise<void> {
    const { output, jobFolder } = this.#paths;
    // The files are moved into the claim and not deleted, so that a stale abort, whose claim is gone, can remove
    // nothing.
    await mapConcurrently(files, MAX_CONCURRENT_STORE_REQUESTS, async (file) => {
      if (await this.isPublished(file))
        await this.#store.tryToRename(
          joinLocation(output, file.name),
          joinLocation(jobFolder, `withdrawn.${hashName(file.name)}`),
        );
    });
  }

  async removeReplaced(files: ReplacedFile[]): Promise<void> {
    await mapConcurrently(files, MAX_CONCURRENT_STORE_REQUESTS, async ({ name, version }) => {
      const entry = await this.#store.stat(joinLocation(this.#paths.output, name));
      if (entry?.kind === "file" && entry.version === (version ?? entry.version))
        await this.#moveReplacedIntoClaim(name);
    });
  }

  /** A stale attempt's renames fail once the claim's folders are gone, so there is nothing to wait for. */
  async awaitStaleRemovals(): Promise<void> {}

  async withhold(file: RemotePendingFile): Promise<void> {
    const withheld = this.asWithheld(file);
    await this.#store.tryToRename(this.#pendingPathOf(file), this.#pendingPathOf(withheld));
    if (!(await this.isIntact(withheld)))
      throw fileDamagedError(joinLocation(this.#paths.output, file.name), file.size);
  }

  asWithheld(file: RemotePendingFile): RemotePendingFile {
    return { ...file, ticket: `${WITHHELD_PREFIX}${this.#paths.nonce}.${file.ticket}` };
  }

  removeWithheld(file: RemotePendingFile): Promise<void> {
    return this.#store.remove(this.#pendingPathOf(file));
  }

  revokeAndRemovePending(): Promise<void> {
    return this.#store.remove(this.#paths.pendingFolder);
  }

  /**
   * Moves a file of the earlier output among the pending files. A name always has the same destination, and a rename
   * onto a file fails, so a stale commit cannot move away the new file that has since taken the name.
   */
  async #moveReplacedIntoClaim(name: string): Promise<void> {
    const { output, pendingFolder } = this.#paths;
    await this.#store.tryToRename(
      joinLocation(output, name),
      joinLocation(pendingFolder, `replaced.${hashName(name)}`),
    );
  }

  async #matchesFileAt(path: string, { size, ticket }: RemotePendingFile): Promise<boolean> {
    const entry = await this.#store.stat(path);
    return (
      entry?.kind === "file" &&
      entry.size === size &&
      (ticket === undefined || ticket.endsWith(` ${entry.version}`))
    );
  }

  #pendingPathOf({ ticket }: RemotePendingFile): string {
    const name = assertDefined(ticket, "an uploaded file has a ticket").split(" ", 1)[0]!;
    return joinLocation(
      name.startsWith(WITHHELD_PREFIX) ? this.#paths.claimsFolder : this.#paths.pendingFolder,
      name,
    );
  }
}

const hashName = (name: string) => createHash("sha256").update(name).digest("hex");
