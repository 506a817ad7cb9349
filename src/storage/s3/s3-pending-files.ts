// On S3 a pending file is an upload to its final key that has not been completed, and its ticket is the upload's id.
// Not every server can list uploads by prefix, so each has a record in the claim from before its first part.

import { randomUUID } from "node:crypto";
import { assertDefined } from "../../util/assert.ts";
import { mapConcurrently } from "../../util/concurrency.ts";
import { joinLocation, locationBasename } from "../../model/files/locations.ts";
import { claimRemovedError, fileDamagedError } from "../commit/claim-errors.ts";
import { contentFromBytes } from "../file-content.ts";
import {
  type ClaimPaths,
  type PendingFileStore,
  type RemotePendingFile,
  type ReplacedFile,
} from "../remote/pending-file-store.ts";
import { MAX_CONCURRENT_STORE_REQUESTS, type FileContent } from "../store.ts";
import { SUCCESS_MARKER } from "../output-layout.ts";
import type { S3Bucket } from "./bucket.ts";
import { ExpiringDeleter, type ObjectHead } from "./expiring-deleter.ts";
import {
  deleteObject,
  headObject,
  listObjectPaths,
  putObject,
  getObjectText,
  RECORD_METADATA_KEY,
} from "./objects.ts";
import {
  abortUpload,
  beginUpload,
  completeUpload,
  listUploadedParts,
  uploadParts,
  type UploadedPart,
  type MultipartUpload,
} from "./multipart-uploads.ts";

/** The job's nonce is in each published object's metadata, so that a repeated commit recognises its own objects. */
const JOB_METADATA_KEY = "howdah-job";

interface UploadRecord {
  version: 1;
  name: string;
  id: string;
}

export class S3PendingFiles implements PendingFileStore {
  readonly #bucket: S3Bucket;
  readonly #paths: ClaimPaths;
  /** The parts of the uploads that have been checked. Null stands for an upload that is gone. */
  readonly #partsByUploadId = new Map<string, UploadedPart[] | null>();
  readonly #deleter: ExpiringDeleter;
  #hasRemovedSuccessMarker = false;

  constructor(bucket: S3Bucket, paths: ClaimPaths) {
    this.#bucket = bucket;
    this.#paths = paths;
    this.#deleter = new ExpiringDeleter(bucket, joinLocation(paths.jobFolder, "deleting"));
  }

  readControlFile(path: string): Promise<string | null> {
    return getObjectText(this.#bucket, path);
  }

  writeControlFile(path: string, text: string): Promise<void> {
    return putObject(this.#bucket, path, Buffer.from(text));
  }

  writeIfAbsent(path: string, text: string): Promise<void> {
    return putObject(this.#bucket, path, Buffer.from(text), true);
  }

  async readTag(path: string): Promise<string | null> {
    return (await headObject(this.#bucket, path))?.Metadata?.[RECORD_METADATA_KEY] ?? null;
  }

  async upload(label: string, name: string, content: FileContent, tag: string | undefined): Promise<string> {
    const bucket = this.#bucket;
    const { output, nonce, pendingFolder } = this.#paths;
    const upload = await beginUpload(bucket, joinLocation(output, name), {
      [JOB_METADATA_KEY]: nonce,
      ...(tag && { [RECORD_METADATA_KEY]: tag }),
    });
    const record = joinLocation(pendingFolder, label);
    try {
      await this.writeControlFile(
        record,
        JSON.stringify({ version: 1, name, id: upload.id } satisfies UploadRecord),
      );
      await this.#checkPermit();
      await uploadParts(bucket, upload, content);
      return upload.id;
    } catch (error) {
      // If the clean-up fails too, the record remains, and the job's commit or abort cleans up.
      await abortUpload(bucket, upload)
        .then(() => deleteObject(bucket, record))
        .catch(() => {});
      throw error;
    }
  }

  async isIntact(file: RemotePendingFile): Promise<boolean> {
    const parts = await this.#getUploadedParts(file);
    return parts?.reduce((bytes, part) => bytes + part.Size!, 0) === file.size;
  }

  async publish(given: RemotePendingFile): Promise<boolean> {
    let file = given;
    // Amazon may drop an upload that began before its key was deleted. Only the marker is deleted and then published.
    if (given.name === SUCCESS_MARKER && this.#hasRemovedSuccessMarker) {
      const ticket = await this.upload(`marker.${randomUUID()}`, given.name, contentFromBytes(""), given.tag);
      file = { ...given, ticket };
    }
    const parts = await this.#getUploadedParts(file);
    return parts !== null && completeUpload(this.#bucket, this.#uploadOf(file), parts);
  }

  async isPublished(file: RemotePendingFile): Promise<boolean> {
    const object = await headObject(this.#bucket, joinLocation(this.#paths.output, file.name));
    return object !== null && this.#matchesObject(file, object);
  }

  /** Deletes the objects that carry this job's nonce. The permit is not checked, because an abort has removed it. */
  unpublish(files: RemotePendingFile[]): Promise<void> {
    return this.#deleter.deleteAll(
      files.map((file) => ({
        path: joinLocation(this.#paths.output, file.name),
        shouldDelete: async (object) => this.#matchesObject(file, object),
      })),
    );
  }

  /** Deletes an earlier output. The permit is checked after each object is seen, so it cannot be a later commit's. */
  async removeReplaced(files: ReplacedFile[]): Promise<void> {
    const { output, nonce } = this.#paths;
    await this.#deleter.deleteAll(
      files.map(({ name, version }) => ({
        path: joinLocation(output, name),
        shouldDelete: async ({ ETag, Metadata }) => {
          await this.#checkPermit();
          return ETag === (version ?? ETag) && Metadata?.[JOB_METADATA_KEY] !== nonce;
        },
      })),
    );
    this.#hasRemovedSuccessMarker ||= files.some(({ name }) => name === SUCCESS_MARKER);
  }

  awaitStaleRemovals(): Promise<void> {
    return this.#deleter.awaitExpiry();
  }

  /** Removes the upload's record, so that releasing the claim does not abort the upload. */
  async withhold(file: RemotePendingFile): Promise<void> {
    const label = assertDefined(file.label, "a job withholds only its own files, which have labels");
    await deleteObject(this.#bucket, joinLocation(this.#paths.pendingFolder, label));
    if (!(await this.isIntact(file)))
      throw fileDamagedError(joinLocation(this.#paths.output, file.name), file.size);
  }

  asWithheld(file: RemotePendingFile): RemotePendingFile {
    return file;
  }

  removeWithheld(file: RemotePendingFile): Promise<void> {
    return abortUpload(this.#bucket, this.#uploadOf(file));
  }

  async revokeAndRemovePending(isPublished?: (label: string) => boolean): Promise<void> {
    const bucket = this.#bucket;
    const { output, pendingFolder, permit } = this.#paths;
    await deleteObject(bucket, permit);
    const recordPaths = await listObjectPaths(bucket, pendingFolder);
    await mapConcurrently(recordPaths, MAX_CONCURRENT_STORE_REQUESTS, async (path) => {
      const text = isPublished?.(locationBasename(path)) ? null : await getObjectText(bucket, path);
      const record = text ? (JSON.parse(text) as UploadRecord) : null;
      if (record) await abortUpload(bucket, { path: joinLocation(output, record.name), id: record.id });
      await deleteObject(bucket, path);
    });
  }

  #matchesObject({ size, job = this.#paths.nonce }: RemotePendingFile, object: ObjectHead): boolean {
    return object.ContentLength === size && object.Metadata?.[JOB_METADATA_KEY] === job;
  }

  async #checkPermit(): Promise<void> {
    if (!(await headObject(this.#bucket, this.#paths.permit))) throw claimRemovedError(this.#paths.output);
  }

  async #getUploadedParts(file: RemotePendingFile): Promise<UploadedPart[] | null> {
    const upload = this.#uploadOf(file);
    if (!this.#partsByUploadId.has(upload.id))
      this.#partsByUploadId.set(upload.id, await listUploadedParts(this.#bucket, upload));
    return this.#partsByUploadId.get(upload.id) ?? null;
  }

  #uploadOf({ name, ticket }: RemotePendingFile): MultipartUpload {
    const id = assertDefined(ticket, "an uploaded file has a ticket");
    return { path: joinLocation(this.#paths.output, name), id };
  }
}
