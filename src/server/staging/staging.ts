// Users' files, by the hash of their content. Each user has their own, so knowing another's hash gives nothing.

import { createHash, randomUUID } from "node:crypto";
import { open, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { Turns } from "../../util/deferred.ts";
import { messageOf, refusal, systemCode } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import type { ShippedFile } from "../../model/spec.ts";
import { overQuota } from "../admission/checks.ts";
import type { Parts } from "../parts.ts";
import { storageFailure } from "../db/failures.ts";
import type { Shelf } from "./shelf.ts";

type Needs = Pick<Parts, "settings" | "disk" | "log">;

/** How long a file waits for the job that it was sent for, whose other files may be large. */
const AWAIT_MS = 60 * 60_000;
/** The least that a file counts for, so that the quota bounds their number too. */
const BLOCK_BYTES = 4 * KiB;

interface Staged {
  bytes: number;
  holders: number;
  /** By `performance.now`. */
  usedAtMs: number;
  isAwaited: boolean;
}

interface Locker {
  /** By hash, the longest unused first. */
  files: Map<string, Staged>;
  bytes: number;
  heldBytes: number;
  arrivingBytes: number;
}

const costOf = ({ bytes }: { bytes: number }) => Math.max(bytes, BLOCK_BYTES);
const sizesByHash = (files: ShippedFile[]) =>
  new Map(files.flatMap(({ staged }) => (staged ? [[staged.sha256, staged.bytes]] : [])));

export class Staging {
  readonly #shelf: Shelf;
  readonly #parts: Needs;
  readonly #mayRemove: (() => Promise<void>) | undefined;
  readonly #lockers = new Map<string, Locker>();
  /** Uploads and removals of one file take turns. So it counts once, and a later upload finds it there or not. */
  readonly #turns = new Turns();

  /** On a shelf that trackers share, `mayRemove` rejects if this one no longer leads. */
  static async load(shelf: Shelf, parts: Needs, mayRemove?: () => Promise<void>): Promise<Staging> {
    const staging = new Staging(shelf, parts, mayRemove);
    for (const { user, hash, bytes } of await shelf.list()) staging.#add(staging.#lockerOf(user), hash, bytes);
    return staging;
  }

  private constructor(shelf: Shelf, parts: Needs, mayRemove: (() => Promise<void>) | undefined) {
    this.#shelf = shelf;
    this.#parts = parts;
    this.#mayRemove = mayRemove;
  }

  get bytes(): number {
    return [...this.#lockers.values()].reduce((sum, locker) => sum + locker.bytes, 0);
  }

  read(user: string, hash: string, start = 0): ReturnType<Shelf["read"]> {
    return this.#shelf.read({ user, hash }, start);
  }

  heldBytesWith(user: string, files: ShippedFile[]): number {
    const locker = this.#lockerOf(user);
    const added = [...sizesByHash(files)].filter(([hash]) => !locker.files.get(hash)?.holders);
    return added.reduce((sum, [, bytes]) => sum + costOf({ bytes }), locker.heldBytes);
  }

  /** Returns the hashes that the user has yet to send, and keeps the others meanwhile. */
  expect(user: string, files: ShippedFile[]): string[] {
    const locker = this.#lockerOf(user);
    return [...sizesByHash(files)].flatMap(([hash, bytes]) => {
      const file = this.#touch(locker, hash, true);
      if (!file || file.bytes === bytes) return file ? [] : hash;
      throw refusal(
        "BAD_REQUEST",
        `The staged file ${hash} has ${file.bytes} bytes, not ${bytes}.`,
        "State its true size.",
      );
    });
  }

  /** With -1, lets them go. */
  hold(user: string, files: ShippedFile[], change: 1 | -1): void {
    const locker = this.#lockerOf(user);
    for (const hash of sizesByHash(files).keys()) {
      const file = this.#touch(locker, hash, false);
      if (!file || file.holders + change < 0) continue; // Somebody removed it from the disk. Its tasks will say so.
      locker.heldBytes += costOf(file) * (Math.sign(file.holders + change) - Math.sign(file.holders));
      file.holders += change;
    }
  }

  /** The file is durable when this resolves. If it rejects, nothing is left of it. */
  receive(user: string, hash: string, bytes: number, body: Readable): Promise<void> {
    return this.#turns.take(`${user} ${hash}`, () => this.#receive(user, hash, bytes, body));
  }

  async #receive(user: string, hash: string, bytes: number, body: Readable): Promise<void> {
    const locker = this.#lockerOf(user);
    if (this.#touch(locker, hash, true)) return;
    this.#makeRoom(user, costOf({ bytes }));
    this.#parts.disk.checkRoom([...this.#lockers.values()].reduce((sum, each) => sum + each.arrivingBytes, bytes));
    const draft = join(this.#shelf.transit, randomUUID());
    locker.arrivingBytes += costOf({ bytes });
    try {
      await saveChecked(body, draft, hash);
      await this.#shelf.keep({ user, hash }, draft);
      if (!locker.files.has(hash)) this.#add(locker, hash, bytes);
      this.#touch(locker, hash, true);
    } catch (error) {
      if (systemCode(error) === "ECONNRESET" || systemCode(error) === "ERR_STREAM_PREMATURE_CLOSE")
        throw refusal("BAD_REQUEST", "The upload was cut short.", "Send it again.");
      throw storageFailure(error);
    } finally {
      locker.arrivingBytes -= costOf({ bytes });
      await rm(draft, { force: true });
    }
  }

  /** Removes what no job has needed for a while. */
  collect(): void {
    const keepMs = this.#parts.settings.current.keep.stagedFiles;
    for (const [user, { files }] of this.#lockers) {
      for (const [hash, { holders, usedAtMs, isAwaited }] of files) {
        if (holders === 0 && performance.now() - usedAtMs >= Math.max(keepMs, isAwaited ? AWAIT_MS : 0))
          void this.#remove(user, hash);
      }
    }
  }

  /** For a user who has no unfinished job. */
  async removeAllOf(user: string): Promise<void> {
    for (const hash of this.#lockerOf(user).files.keys()) await this.#remove(user, hash);
  }

  /** Files that no job holds only save an upload, so they never stand in the way of one. */
  #makeRoom(user: string, bytes: number): void {
    const locker = this.#lockerOf(user);
    const quota = this.#parts.settings.current.limits.stagedPerUser;
    const needed = locker.heldBytes + locker.arrivingBytes + bytes;
    if (needed > quota) throw refusal("STAGING_QUOTA", ...overQuota(user, needed, quota));
    for (const [hash, { holders }] of locker.files) {
      if (locker.bytes + locker.arrivingBytes + bytes <= quota) return;
      if (holders === 0) void this.#remove(user, hash);
    }
  }

  #lockerOf(user: string): Locker {
    const locker = this.#lockers.get(user) ?? { files: new Map(), bytes: 0, heldBytes: 0, arrivingBytes: 0 };
    this.#lockers.set(user, locker);
    return locker;
  }

  #add(locker: Locker, hash: string, bytes: number): void {
    locker.files.set(hash, { bytes, holders: 0, usedAtMs: performance.now(), isAwaited: false });
    locker.bytes += costOf({ bytes });
  }

  #touch({ files }: Locker, hash: string, isAwaited: boolean): Staged | undefined {
    const file = files.get(hash);
    if (file && files.delete(hash))
      files.set(hash, Object.assign(file, { usedAtMs: performance.now(), isAwaited }));
    return file;
  }

  /** One that cannot be removed is found again at the next start. */
  #remove(user: string, hash: string): Promise<void> {
    const locker = this.#lockerOf(user);
    locker.bytes -= costOf(locker.files.get(hash)!);
    locker.files.delete(hash);
    const remove = () => this.#shelf.remove({ user, hash });
    return this.#turns
      .take(`${user} ${hash}`, () => this.#mayRemove?.().then(remove) ?? remove())
      .catch((error: unknown) =>
        this.#parts.log.warn({ reason: messageOf(error) }, "a staged file could not be removed"),
      );
  }
}

async function saveChecked(body: Readable, path: string, expectedHash: string): Promise<void> {
  const hash = createHash("sha256");
  const file = await open(path, "wx", 0o600);
  try {
    // The connection must outlive a failure here, to carry the refusal.
    for await (const chunk of body.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
      hash.update(chunk);
      await file.appendFile(chunk);
    }
    if (hash.digest("hex") !== expectedHash) {
      throw refusal(
        "BAD_REQUEST",
        `The bytes that were sent do not have the hash ${expectedHash}.`,
        "If the file was changing, submit again once it is complete.",
      );
    }
  } finally {
    await file.close();
  }
}
