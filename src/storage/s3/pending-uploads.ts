// On S3 a pending file is an upload to its final key that has not been completed, and its ticket is the upload's id.
// Not every server can list uploads by prefix, so each has a record in the claim from before its first part.

import { randomUUID } from "node:crypto";
import { mapAtOnce } from "../../util/deferred.ts";
import { childOf, nameOf } from "../../model/locations.ts";
import { claimRemoved, fileDamaged } from "../claim-errors.ts";
import { contentOf } from "../content.ts";
import {
  REQUESTS_AT_ONCE,
  type ClaimPlaces,
  type PendingFiles,
  type RemoteFile,
  type RetiredFile,
} from "../remote/pending-files.ts";
import { SUCCESS_MARKER } from "../replaceable.ts";
import type { Content } from "../store.ts";
import type { Bucket } from "./bucket.ts";
import { ExpiringDeletes, type FoundObject } from "./expiring-deletes.ts";
import { deleteObject, head, pathsBelow, putObject, readText, RECORD_TAG } from "./objects.ts";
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
  readonly #deletes: ExpiringDeletes;
  #hasRetiredMarker = false;

  constructor(bucket: Bucket, places: ClaimPlaces) {
    this.#bucket = bucket;
    this.#at = places;
    this.#deletes = new ExpiringDeletes(bucket, childOf(places.own, "deleting"));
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

  async readTag(path: string): Promise<string | null> {
    return (await head(this.#bucket, path))?.Metadata?.[RECORD_TAG] ?? null;
  }

  async send(label: string, name: string, content: Content, tag: string | undefined): Promise<string> {
    const bucket = this.#bucket;
    const { output, nonce, pending } = this.#at;
    const upload = await beginUpload(bucket, childOf(output, name), {
      [JOB_TAG]: nonce,
      ...(tag && { [RECORD_TAG]: tag }),
    });
    const record = childOf(pending, label);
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

  async isWhole(file: RemoteFile): Promise<boolean> {
    return (await this.#partsOf(file))?.reduce((bytes, part) => bytes + part.Size!, 0) === file.size;
  }

  async publish(given: RemoteFile): Promise<boolean> {
    // Amazon may drop an upload that was begun before its key was deleted. Only the marker is ever retired and published.
    const isStale = given.name === SUCCESS_MARKER && this.#hasRetiredMarker;
    const file = isStale
      ? { ...given, ticket: await this.send(`marker.${randomUUID()}`, given.name, contentOf(""), given.tag) }
      : given;
    const parts = await this.#partsOf(file);
    return parts !== null && completeUpload(this.#bucket, this.#uploadOf(file), parts);
  }

  async isPublished(file: RemoteFile): Promise<boolean> {
    const object = await head(this.#bucket, childOf(this.#at.output, file.name));
    return object !== null && this.#isObjectOf(file, object);
  }

  /** The permit is gone by now. No later commit's object passes for this job's, so the object is the whole check. */
  unpublish(files: RemoteFile[]): Promise<void> {
    return this.#deletes.deleteAll(
      files.map((file) => ({
        path: childOf(this.#at.output, file.name),
        isMeant: async (object) => this.#isObjectOf(file, object),
      })),
    );
  }

  /** The permit is checked after the object, so the object that was seen is not a later commit's. */
  async retire(files: RetiredFile[]): Promise<void> {
    const { output, nonce } = this.#at;
    await this.#deletes.deleteAll(
      files.map(({ name, version }) => ({
        path: childOf(output, name),
        isMeant: async ({ ETag, Metadata }) => {
          await this.#checkPermit();
          return ETag === (version ?? ETag) && Metadata?.[JOB_TAG] !== nonce;
        },
      })),
    );
    this.#hasRetiredMarker ||= files.some(({ name }) => name === SUCCESS_MARKER);
  }

  awaitStaleRemovals(): Promise<void> {
    return this.#deletes.awaitExpiry();
  }

  /** An upload with no record in the claim is not aborted with it. */
  async withhold(file: RemoteFile): Promise<void> {
    await deleteObject(this.#bucket, childOf(this.#at.pending, file.label!));
    if (!(await this.isWhole(file))) throw fileDamaged(childOf(this.#at.output, file.name), file.size);
  }

  asWithheld(file: RemoteFile): RemoteFile {
    return file;
  }

  drop(file: RemoteFile): Promise<void> {
    return abortUpload(this.#bucket, this.#uploadOf(file));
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

  #isObjectOf({ size, job = this.#at.nonce }: RemoteFile, object: FoundObject): boolean {
    return object.ContentLength === size && object.Metadata?.[JOB_TAG] === job;
  }

  async #checkPermit(): Promise<void> {
    if (!(await head(this.#bucket, this.#at.permit))) throw claimRemoved(this.#at.output);
  }

  async #partsOf(file: RemoteFile): Promise<Part[] | null> {
    const upload = this.#uploadOf(file);
    if (!this.#parts.has(upload.id)) this.#parts.set(upload.id, await partsOf(this.#bucket, upload));
    return this.#parts.get(upload.id)!;
  }

  #uploadOf({ name, ticket }: RemoteFile): Upload {
    return { path: childOf(this.#at.output, name), id: ticket! };
  }
}
