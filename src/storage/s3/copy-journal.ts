// On S3 a folder appears one object at a time. While a copy or a move fills one, a journal in it says so.

import { randomUUID } from "node:crypto";
import { existsSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { HowdahError, systemErrorCode } from "../../model/errors.ts";
import * as s3 from "../../vendor/s3.ts";
import type { S3Bucket } from "./bucket.ts";
import { deleteObject, headObject, putObject, getObjectText } from "./objects.ts";
import { encryptionParamsOf } from "./multipart-uploads.ts";

export const COPY_JOURNAL_NAME = "_temporary/copy.json";
const RENEW_INTERVAL_MS = 60_000;
/**
 * The age at which a journal counts as abandoned. It exceeds the 15 minutes of clock skew that S3 lets a client have.
 */
const ABANDONED_AFTER_MS = 20 * 60_000;

/** What a copy is about to write. */
export interface CopyPlan {
  /** The objects' names, relative to the folder. The name of a folder ends in a slash. */
  names: string[];
  /** For a move, the folder in the same bucket that the objects come from. */
  source: string | null;
}

interface JournalEntry extends CopyPlan {
  version: 1;
  id: string;
  host: string;
  pid: number;
}

export interface ExistingCopyJournal {
  plan: CopyPlan;
  etag: string;
  /** Whether the journal's process has ended, or has not renewed the journal for a long time. */
  isAbandoned: boolean;
}

export const copyJournalPathOf = (folder: string): string => `${folder}/${COPY_JOURNAL_NAME}`;

/** A lease that gives one process the exclusive right to fill a folder, or to undo an unfinished copy. */
export class CopyJournal {
  readonly #bucket: S3Bucket;
  readonly #folder: string;
  readonly #text: string;
  #timer: NodeJS.Timeout | undefined;
  #renewal: Promise<unknown> = Promise.resolve();

  constructor(bucket: S3Bucket, folder: string, plan: CopyPlan) {
    const entry: JournalEntry = { version: 1, id: randomUUID(), host: hostIdentity(), pid: process.pid, ...plan };
    this.#bucket = bucket;
    this.#folder = folder;
    this.#text = JSON.stringify(entry);
  }

  async acquire(): Promise<void> {
    await putObject(this.#bucket, copyJournalPathOf(this.#folder), Buffer.from(this.#text), true);
    await this.checkHeld();
    // A failed renewal is tried again at the next interval. If the journal is lost meanwhile, `checkHeld` reports that.
    const renew = () => {
      this.#renewal = this.#renewal.then(() => this.#renew()).catch(() => {});
    };
    this.#timer = setInterval(renew, RENEW_INTERVAL_MS).unref();
  }

  /** Replaces an abandoned journal, so that its process can no longer complete the copy, should it still be alive. */
  async takeOver({ etag }: ExistingCopyJournal): Promise<void> {
    await this.#replace(etag);
    await this.checkHeld();
  }

  async checkHeld(): Promise<void> {
    if (await this.isHeld()) return;
    throw new HowdahError("OUTPUT_EXISTS", `Another command is writing or removing ${this.#folder}.`, {
      remedy: "Try again once that has ended.",
    });
  }

  async isHeld(): Promise<boolean> {
    return (await getObjectText(this.#bucket, copyJournalPathOf(this.#folder))) === this.#text;
  }

  /** Releases the lease by deleting the journal, which the caller must hold. */
  async remove(): Promise<void> {
    await this.stopRenewing();
    await deleteObject(this.#bucket, copyJournalPathOf(this.#folder));
  }

  async stopRenewing(): Promise<void> {
    clearInterval(this.#timer);
    await this.#renewal;
  }

  async #renew(): Promise<void> {
    const etag = (await headObject(this.#bucket, copyJournalPathOf(this.#folder)))?.ETag;
    if (etag && (await this.isHeld())) await this.#replace(etag);
  }

  /** Does nothing if the journal has been removed or replaced since it had this ETag. */
  async #replace(etag: string): Promise<void> {
    const object = { Body: this.#text, IfMatch: etag, ...encryptionParamsOf(this.#bucket) };
    await this.#bucket.send(
      copyJournalPathOf(this.#folder),
      (client, target) => client.send(new s3.PutObjectCommand({ ...target, ...object })),
      [404, 412],
    );
  }
}

/** Resolves to null if the folder has no journal. */
export async function readCopyJournal(bucket: S3Bucket, folder: string): Promise<ExistingCopyJournal | null> {
  const path = copyJournalPathOf(folder);
  // Without the right to list a whole bucket, a missing object is answered with 403.
  const object = await headObject(bucket, path, [403, 404]);
  const entry = object && parseEntry(await getObjectText(bucket, path));
  if (!object || !entry) return null;
  const isStale = Date.now() - Number(object.LastModified) > ABANDONED_AFTER_MS;
  const hasEnded = entry.host === hostIdentity() && !isProcessRunning(entry.pid);
  return {
    plan: { names: entry.names, source: entry.source },
    etag: object.ETag!,
    isAbandoned: isStale || hasEnded,
  };
}

function parseEntry(text: string | null): JournalEntry | null {
  try {
    const entry = JSON.parse(text ?? "") as JournalEntry;
    return entry.version === 1 && Array.isArray(entry.names) && entry.pid > 0 ? entry : null;
  } catch {
    return null;
  }
}

/** Names the host and its PID namespace, because containers can share a host's name without seeing its processes. */
function hostIdentity(): string {
  const namespace = "/proc/self/ns/pid";
  return existsSync(namespace) ? `${hostname()} ${readlinkSync(namespace)}` : hostname();
}

function isProcessRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return systemErrorCode(error) !== "ESRCH";
  }
}
