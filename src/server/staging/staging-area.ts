// Users' files, by the hash of their content. Each user has their own, so knowing another's hash gives nothing.

import { createHash, randomUUID } from "node:crypto";
import { open, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { KeyedMutex } from "../../util/concurrency.ts";
import { errorMessage, howdahError, systemErrorCode } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import type { ShippedFile } from "../../model/spec.ts";
import { describeStagingQuotaExceeded } from "../admission/checks.ts";
import type { Parts } from "../parts.ts";
import { toStorageError } from "../db/errors.ts";
import type { BlobStore } from "./blob-store.ts";

type Needs = Pick<Parts, "settings" | "disk" | "log">;

/** How long a file waits for the job that it was sent for, whose other files may be large. */
const AWAITED_FILE_RETENTION_MS = 60 * 60_000;
/** The least that a file counts for, so that the quota bounds their number too. */
const MIN_CHARGED_BYTES = 4 * KiB;

interface StagedFileState {
  bytes: number;
  referenceCount: number;
  /** By `performance.now`. */
  usedAtMs: number;
  isAwaited: boolean;
}

interface UserStagingState {
  /** By hash, the longest unused first. */
  files: Map<string, StagedFileState>;
  bytes: number;
  heldBytes: number;
  uploadingBytes: number;
}

const chargedBytesOf = ({ bytes }: { bytes: number }) => Math.max(bytes, MIN_CHARGED_BYTES);
const sizesByHash = (files: ShippedFile[]) =>
  new Map(files.flatMap(({ staged }) => (staged ? [[staged.sha256, staged.bytes]] : [])));

export class StagingArea {
  readonly #blobStore: BlobStore;
  readonly #parts: Needs;
  readonly #confirmLeadership: (() => Promise<void>) | undefined;
  readonly #userStates = new Map<string, UserStagingState>();
  /** Uploads and removals of one file take turns. So it counts once, and a later upload finds it there or not. */
  readonly #fileMutex = new KeyedMutex();

  /** On a shelf that trackers share, `mayRemove` rejects if this one no longer leads. */
  static async load(
    blobStore: BlobStore,
    parts: Needs,
    confirmLeadership?: () => Promise<void>,
  ): Promise<StagingArea> {
    const staging = new StagingArea(blobStore, parts, confirmLeadership);
    for (const { user, hash, bytes } of await blobStore.list())
      staging.#add(staging.#userStateOf(user), hash, bytes);
    return staging;
  }

  private constructor(blobStore: BlobStore, parts: Needs, confirmLeadership: (() => Promise<void>) | undefined) {
    this.#blobStore = blobStore;
    this.#parts = parts;
    this.#confirmLeadership = confirmLeadership;
  }

  get bytes(): number {
    return [...this.#userStates.values()].reduce((sum, userState) => sum + userState.bytes, 0);
  }

  read(user: string, hash: string, start = 0): ReturnType<BlobStore["read"]> {
    return this.#blobStore.read({ user, hash }, start);
  }

  heldBytesWith(user: string, files: ShippedFile[]): number {
    const userState = this.#userStateOf(user);
    const added = [...sizesByHash(files)].filter(([hash]) => !userState.files.get(hash)?.referenceCount);
    return added.reduce((sum, [, bytes]) => sum + chargedBytesOf({ bytes }), userState.heldBytes);
  }

  /** Returns the hashes that the user has yet to send, and keeps the others meanwhile. */
  findMissingAndRetain(user: string, files: ShippedFile[]): string[] {
    const userState = this.#userStateOf(user);
    return [...sizesByHash(files)].flatMap(([hash, bytes]) => {
      const file = this.#touch(userState, hash, true);
      if (!file || file.bytes === bytes) return file ? [] : hash;
      throw howdahError(
        "BAD_REQUEST",
        `The staged file ${hash} has ${file.bytes} bytes, not ${bytes}.`,
        "State its true size.",
      );
    });
  }

  /** With -1, lets them go. */
  adjustReferences(user: string, files: ShippedFile[], change: 1 | -1): void {
    const userState = this.#userStateOf(user);
    for (const hash of sizesByHash(files).keys()) {
      const file = this.#touch(userState, hash, false);
      if (!file || file.referenceCount + change < 0) continue; // Somebody removed it from the disk. Its tasks will say so.
      userState.heldBytes +=
        chargedBytesOf(file) * (Math.sign(file.referenceCount + change) - Math.sign(file.referenceCount));
      file.referenceCount += change;
    }
  }

  /** The file is durable when this resolves. If it rejects, nothing is left of it. */
  receive(user: string, hash: string, bytes: number, body: Readable): Promise<void> {
    return this.#fileMutex.runExclusive(`${user} ${hash}`, () => this.#receive(user, hash, bytes, body));
  }

  async #receive(user: string, hash: string, bytes: number, body: Readable): Promise<void> {
    const userState = this.#userStateOf(user);
    if (this.#touch(userState, hash, true)) return;
    this.#makeRoom(user, chargedBytesOf({ bytes }));
    this.#parts.disk.checkRoom(
      [...this.#userStates.values()].reduce((sum, each) => sum + each.uploadingBytes, bytes),
    );
    const tempPath = join(this.#blobStore.tempFolder, randomUUID());
    userState.uploadingBytes += chargedBytesOf({ bytes });
    try {
      await saveAndVerifyHash(body, tempPath, hash);
      await this.#blobStore.put({ user, hash }, tempPath);
      if (!userState.files.has(hash)) this.#add(userState, hash, bytes);
      this.#touch(userState, hash, true);
    } catch (error) {
      if (systemErrorCode(error) === "ECONNRESET" || systemErrorCode(error) === "ERR_STREAM_PREMATURE_CLOSE")
        throw howdahError("BAD_REQUEST", "The upload was cut short.", "Send it again.");
      throw toStorageError(error);
    } finally {
      userState.uploadingBytes -= chargedBytesOf({ bytes });
      await rm(tempPath, { force: true });
    }
  }

  /** Removes what no job has needed for a while. */
  removeExpired(): void {
    const keepMs = this.#parts.settings.current.keep.stagedFiles;
    for (const [user, { files }] of this.#userStates) {
      for (const [hash, { referenceCount, usedAtMs, isAwaited }] of files) {
        if (
          referenceCount === 0 &&
          performance.now() - usedAtMs >= Math.max(keepMs, isAwaited ? AWAITED_FILE_RETENTION_MS : 0)
        )
          void this.#remove(user, hash);
      }
    }
  }

  /** For a user who has no unfinished job. */
  async removeAllOf(user: string): Promise<void> {
    for (const hash of this.#userStateOf(user).files.keys()) await this.#remove(user, hash);
  }

  /** Files that no job holds only save an upload, so they never stand in the way of one. */
  #makeRoom(user: string, bytes: number): void {
    const userState = this.#userStateOf(user);
    const quota = this.#parts.settings.current.limits.stagedPerUser;
    const needed = userState.heldBytes + userState.uploadingBytes + bytes;
    if (needed > quota) throw howdahError("STAGING_QUOTA", ...describeStagingQuotaExceeded(user, needed, quota));
    for (const [hash, { referenceCount }] of userState.files) {
      if (userState.bytes + userState.uploadingBytes + bytes <= quota) return;
      if (referenceCount === 0) void this.#remove(user, hash);
    }
  }

  #userStateOf(user: string): UserStagingState {
    const userState = this.#userStates.get(user) ?? { files: new Map(), bytes: 0, heldBytes: 0, uploadingBytes: 0 };
    this.#userStates.set(user, userState);
    return userState;
  }

  #add(userState: UserStagingState, hash: string, bytes: number): void {
    userState.files.set(hash, { bytes, referenceCount: 0, usedAtMs: performance.now(), isAwaited: false });
    userState.bytes += chargedBytesOf({ bytes });
  }

  #touch({ files }: UserStagingState, hash: string, isAwaited: boolean): StagedFileState | undefined {
    const file = files.get(hash);
    if (file && files.delete(hash))
      files.set(hash, Object.assign(file, { usedAtMs: performance.now(), isAwaited }));
    return file;
  }

  /** One that cannot be removed is found again at the next start. */
  #remove(user: string, hash: string): Promise<void> {
    const userState = this.#userStateOf(user);
    userState.bytes -= chargedBytesOf(userState.files.get(hash)!);
    userState.files.delete(hash);
    const remove = () => this.#blobStore.remove({ user, hash });
    return this.#fileMutex
      .runExclusive(`${user} ${hash}`, () => this.#confirmLeadership?.().then(remove) ?? remove())
      .catch((error: unknown) =>
        this.#parts.log.warn({ reason: errorMessage(error) }, "a staged file could not be removed"),
      );
  }
}

async function saveAndVerifyHash(body: Readable, path: string, expectedHash: string): Promise<void> {
  const hash = createHash("sha256");
  const file = await open(path, "wx", 0o600);
  try {
    // The connection must outlive a failure here, to carry the refusal.
    for await (const chunk of body.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
      hash.update(chunk);
      await file.appendFile(chunk);
    }
    if (hash.digest("hex") !== expectedHash) {
      throw howdahError(
        "BAD_REQUEST",
        `The bytes that were sent do not have the hash ${expectedHash}.`,
        "If the file was changing, submit again once it is complete.",
      );
    }
  } finally {
    await file.close();
  }
}
