// On S3 a pending file is an upload to its final key that has not been completed, and its ticket is the upload's id.
// Not every server can list uploads by prefix, so each has a record in the claim from before its first part.

import { randomUUID } from "node:crypto";
import { mapAtOnce } from "../../model/deferred.ts";
import { childOf, nameOf } from "../../model/locations.ts";
import type { PendingFile } from "../../model/work.ts";
import { claimRemoved } from "../claim-errors.ts";
import { contentOf } from "../content.ts";
import { REQUESTS_AT_ONCE, type ClaimPlaces, type PendingFiles } from "../remote/pending-files.ts";
import type { Content } from "../store.ts";
import type { Bucket } from "./bucket.ts";
import { deleteObject, head, pathsBelow, putObject, readText } from "./objects.ts";
import { abortUpload, beginUpload, completeUpload, partsOf, sendParts, type Part, type Upload } from "./uploads.ts";

/** In each published object's metadata, so that a step which runs again knows its own. */
const JOB_TAG = "howdah-job";

interface UploadRecord {
  version: 1;
  name: string;
  id: string;
}

export class PendingUploads implements PendingFiles {
  readonly #bucket: Bucket;
  readonly #at: ClaimPlaces;
  /** Of the uploads that were checked, by id. */
  readonly #parts = new Map<string, Part[] | null>();
  readonly #retired = new Set<string>();

  constructor(bucket: Bucket, places: ClaimPlaces) {
    this.#bucket = bucket;
    this.#at = places;
  }

  readNote(path: string): Promise<string | null> {
    return readText(this.#bucket, path);
  }

  writeNote(path: string, text: string): Promise<void> {
    return putObject(this.#bucket, path, Buffer.from(text));
  }

  lock(path: string, text: string): Promise<void> {
    return putObject(this.#bucket, path, Buffer.from(text), true);
  }

  async send(label: string, name: string, content: Content): Promise<string> {
    const [bucket, { output, nonce, pending }] = [this.#bucket, this.#at];
    const [upload, record] = [
      await beginUpload(bucket, childOf(output, name), { [JOB_TAG]: nonce }),
      childOf(pending, label),
    ];
    try {
      await this.writeNote(record, JSON.stringify({ version: 1, name, id: upload.id } satisfies UploadRecord));
      await this.#checkPermit();
      await sendParts(bucket, upload, content);
      return upload.id;
    } catch (error) {
      // If this fails too, the record is there for the job's last step.
      await abortUpload(bucket, upload)
        .then(() => deleteObject(bucket, record))
        .catch(() => {});
      throw error;
    }
  }

  async isWhole(file: PendingFile): Promise<boolean> {
    return (await this.#partsOf(file))?.reduce((bytes, part) => bytes + part.Size!, 0) === file.size;
  }

  async publish(given: PendingFile): Promise<boolean> {
    // Amazon may drop an upload that was begun before its key was deleted. Only the marker is ever retired and published.
    const isStale = this.#retired.has(given.name);
    const file = isStale
      ? { ...given, ticket: await this.send(`marker.${randomUUID()}`, given.name, contentOf("")) }
      : given;
    const parts = await this.#partsOf(file);
    return parts !== null && completeUpload(this.#bucket, this.#uploadOf(file), parts);
  }

  async isPublished({ name, size }: PendingFile): Promise<boolean> {
    const object = await head(this.#bucket, childOf(this.#at.output, name));
    return object?.ContentLength === size && object.Metadata?.[JOB_TAG] === this.#at.nonce;
  }

  /** S3 has no delete that depends on another object, so the best that can be done is to look just before. */
  async retire(name: string): Promise<void> {
    await this.#checkPermit();
    await deleteObject(this.#bucket, childOf(this.#at.output, name));
    this.#retired.add(name);
  }

  async withdraw(isPublished?: (label: string) => boolean): Promise<void> {
    const [bucket, { output, pending, permit }] = [this.#bucket, this.#at];
    await deleteObject(bucket, permit);
    await mapAtOnce(await pathsBelow(bucket, pending), REQUESTS_AT_ONCE, async (path) => {
      const text = isPublished?.(nameOf(path)) ? null : await readText(bucket, path);
      const record = text ? (JSON.parse(text) as UploadRecord) : null;
      if (record) await abortUpload(bucket, { path: childOf(output, record.name), id: record.id });
      await deleteObject(bucket, path);
    });
  }

  /** A folder that has no marker goes with its last object, and the job made no marker. */
  async removeIfEmpty(): Promise<void> {}

  async #checkPermit(): Promise<void> {
    if (!(await head(this.#bucket, this.#at.permit))) throw claimRemoved(this.#at.output);
  }

  async #partsOf(file: PendingFile): Promise<Part[] | null> {
    const upload = this.#uploadOf(file);
    if (!this.#parts.has(upload.id)) this.#parts.set(upload.id, await partsOf(this.#bucket, upload));
    return this.#parts.get(upload.id)!;
  }

  #uploadOf({ name, ticket }: PendingFile): Upload {
    return { path: childOf(this.#at.output, name), id: ticket! };
  }
}
