// The files that clients upload for their jobs, by the hash of their content. Each user's files are kept apart, so
// knowing the hash of another user's file gives no access to it.

import { createHash, randomUUID } from "node:crypto";
import { open, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { errorMessage, howdahError, systemErrorCode, type HowdahError } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import type { ShippedFile } from "../../model/spec.ts";
import type { Log } from "../../system/log.ts";
import { assertDefined } from "../../util/assert.ts";
import { KeyedMutex } from "../../util/concurrency.ts";
import { formatSize } from "../../util/units.ts";
import type { SettingsFile } from "../config/settings-file.ts";
import { toStorageError } from "../db/errors.ts";
import type { DiskSpaceGuard } from "../disk-space-guard.ts";
import type { BlobStore } from "./blob-store.ts";

interface StagingAreaDependencies {
  blobStore: BlobStore;
  settings: SettingsFile;
  disk: DiskSpaceGuard;
  log: Log;
  /** Given for a blob store that trackers share. Rejects if this tracker no longer leads, and so may remove nothing. */
  confirmLeadership: (() => Promise<void>) | undefined;
}

/** How long a file waits for the job that it was sent for, whose other files may be large. */
const AWAITED_FILE_RETENTION_MS = 60 * 60_000;
/** The least that a file is charged, so that the quota also limits the number of files. */
const MIN_CHARGED_BYTES = 4 * KiB;

interface StagedFileState {
  bytes: number;
  /** The number of unfinished jobs that ship the file. */
  referenceCount: number;
  /** When the file was last uploaded or needed, by `performance.now`. */
  usedAtMs: number;
  /** A submission that needs the file is under way, and its job does not exist yet. */
  isAwaited: boolean;
}

interface UserStagingState {
  /** The user's files by hash, least recently used first. */
  files: Map<string, StagedFileState>;
  bytes: number;
  /** The part of `bytes` that unfinished jobs refer to. */
  heldBytes: number;
  uploadingBytes: number;
}

const chargedBytesOf = ({ bytes }: { bytes: number }) => Math.max(bytes, MIN_CHARGED_BYTES);
const sizesByHash = (files: ShippedFile[]) =>
  new Map(files.flatMap(({ staged }) => (staged ? [[staged.sha256, staged.bytes]] : [])));

export function stagingQuotaError(user: string, bytes: number, quotaBytes: number): HowdahError {
  return howdahError(
    "STAGING_QUOTA",
    `The files of ${user}'s unfinished jobs would take ${formatSize(bytes)} on the tracker, and the quota is ${formatSize(quotaBytes)}.`,
    "Wait for some jobs to end, ship less, or ask an administrator to raise limits.stagedPerUser.",
  );
}

/** Receives staged files, counts them against each user's quota, and evicts the files that no job needs. */
export class StagingArea {
  readonly #deps: StagingAreaDependencies;
  readonly #userStates = new Map<string, UserStagingState>();
  /** Serialises the uploads and removals of one file, so that it counts once and is never seen half removed. */
  readonly #fileMutex = new KeyedMutex();

  static async load(deps: StagingAreaDependencies): Promise<StagingArea> {
    const staging = new StagingArea(deps);
    for (const { user, hash, bytes } of await deps.blobStore.list())
      staging.#add(staging.#userStateOf(user), hash, bytes);
    return staging;
  }

  private constructor(deps: StagingAreaDependencies) {
    this.#deps = deps;
  }

  get bytes(): number {
    return [...this.#userStates.values()].reduce((sum, userState) => sum + userState.bytes, 0);
  }

  read(user: string, hash: string, start = 0): ReturnType<BlobStore["read"]> {
    return this.#deps.blobStore.read({ user, hash }, start);
  }

  /** The bytes that the user's unfinished jobs would hold if they also shipped these files. */
  heldBytesWith(user: string, files: ShippedFile[]): number {
    const userState = this.#userStateOf(user);
    const added = [...sizesByHash(files)].filter(([hash]) => !userState.files.get(hash)?.referenceCount);
    return added.reduce((sum, [, bytes]) => sum + chargedBytesOf({ bytes }), userState.heldBytes);
  }

  /** Returns the hashes that the user has yet to send, and protects the other files from expiry meanwhile. */
  findMissingAndRetain(user: string, files: ShippedFile[]): string[] {
    const userState = this.#userStateOf(user);
    const missing: string[] = [];
    for (const [hash, bytes] of sizesByHash(files)) {
      const file = this.#touch(userState, hash, { isAwaited: true });
      if (!file) missing.push(hash);
      else if (file.bytes !== bytes)
        throw howdahError(
          "BAD_REQUEST",
          `The staged file ${hash} has ${file.bytes} bytes, not ${bytes}.`,
          "State its true size.",
        );
    }
    return missing;
  }

  /** Adds one job's references to its files, or with -1 removes them. */
  adjustReferences(user: string, files: ShippedFile[], change: 1 | -1): void {
    const userState = this.#userStateOf(user);
    for (const hash of sizesByHash(files).keys()) {
      const file = this.#touch(userState, hash, { isAwaited: false });
      // A file is unknown if somebody removed it from the disk. The job's tasks will report that.
      if (!file || file.referenceCount + change < 0) continue;
      const wasHeld = file.referenceCount > 0;
      file.referenceCount += change;
      const isHeld = file.referenceCount > 0;
      if (isHeld !== wasHeld) userState.heldBytes += change * chargedBytesOf(file);
    }
  }

  /** Stores an upload, and resolves once it is durable. If this rejects, the partial upload has been removed. */
  receive(user: string, hash: string, bytes: number, body: Readable): Promise<void> {
    return this.#fileMutex.runExclusive(`${user} ${hash}`, () => this.#receive(user, hash, bytes, body));
  }

  async #receive(user: string, hash: string, bytes: number, body: Readable): Promise<void> {
    const userState = this.#userStateOf(user);
    const existing = this.#touch(userState, hash, { isAwaited: true });
    if (existing) return;
    this.#makeRoom(user, chargedBytesOf({ bytes }));
    const uploadingBytes = [...this.#userStates.values()].reduce((sum, each) => sum + each.uploadingBytes, 0);
    this.#deps.disk.checkRoom(uploadingBytes + bytes);
    const tempPath = join(this.#deps.blobStore.tempFolder, randomUUID());
    userState.uploadingBytes += chargedBytesOf({ bytes });
    try {
      await saveAndVerifyHash(body, tempPath, hash);
      await this.#deps.blobStore.put({ user, hash }, tempPath);
      if (!userState.files.has(hash)) this.#add(userState, hash, bytes);
      this.#touch(userState, hash, { isAwaited: true });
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
    const keepMs = this.#deps.settings.current.keep.stagedFiles;
    for (const [user, { files }] of this.#userStates) {
      for (const [hash, { referenceCount, usedAtMs, isAwaited }] of files) {
        const retentionMs = Math.max(keepMs, isAwaited ? AWAITED_FILE_RETENTION_MS : 0);
        if (referenceCount === 0 && performance.now() - usedAtMs >= retentionMs) void this.#remove(user, hash);
      }
    }
  }

  /** Removes all of a user's files. The user must have no unfinished job. */
  async removeAllOf(user: string): Promise<void> {
    for (const hash of this.#userStateOf(user).files.keys()) await this.#remove(user, hash);
  }

  /** Evicts files that no job refers to until an upload fits in the quota. Such files are only a cache. */
  #makeRoom(user: string, bytes: number): void {
    const userState = this.#userStateOf(user);
    const quota = this.#deps.settings.current.limits.stagedPerUser;
    const needed = userState.heldBytes + userState.uploadingBytes + bytes;
    if (needed > quota) throw stagingQuotaError(user, needed, quota);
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

  /** Marks a file as the most recently used. Returns undefined if the user has no such file. */
  #touch(
    { files }: UserStagingState,
    hash: string,
    { isAwaited }: { isAwaited: boolean },
  ): StagedFileState | undefined {
    const file = files.get(hash);
    if (!file) return undefined;
    file.usedAtMs = performance.now();
    file.isAwaited = isAwaited;
    files.delete(hash);
    files.set(hash, file);
    return file;
  }

  /** Forgets a file at once, and then deletes it. A file that cannot be deleted is found again at the next start. */
  #remove(user: string, hash: string): Promise<void> {
    const userState = this.#userStateOf(user);
    userState.bytes -= chargedBytesOf(assertDefined(userState.files.get(hash), "only a known file is removed"));
    userState.files.delete(hash);
    const { blobStore, confirmLeadership } = this.#deps;
    const remove = async () => {
      if (confirmLeadership) await confirmLeadership();
      await blobStore.remove({ user, hash });
    };
    return this.#fileMutex
      .runExclusive(`${user} ${hash}`, remove)
      .catch((error: unknown) =>
        this.#deps.log.warn({ reason: errorMessage(error) }, "a staged file could not be removed"),
      );
  }
}

async function saveAndVerifyHash(body: Readable, path: string, expectedHash: string): Promise<void> {
  const hash = createHash("sha256");
  const file = await open(path, "wx", 0o600);
  try {
    // A failed write must not destroy the request's stream, because the error is sent on the same connection.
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
