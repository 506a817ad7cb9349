// An S3 bucket as a store. A folder is the set of keys that start with its name and a slash. An empty folder is an
// object whose key ends in that slash.

import type { IncomingMessage } from "node:http";
import type { S3Access } from "../../model/store-access.ts";
import { HowdahError } from "../../model/errors.ts";
import { GiB } from "../../model/limits.ts";
import { joinLocation } from "../../model/files/locations.ts";
import type { InputFile } from "../../model/attempts/task-work.ts";
import { assertDefined } from "../../util/assert.ts";
import * as s3 from "../../vendor/s3.ts";
import { readContentRange, inputChangedError, withFileContent, withReadHook } from "../file-content.ts";
import type { OutputInventory } from "../output-inventory.ts";
import { claimPathsOf } from "../remote/pending-file-store.ts";
import { ResumableRangeReader } from "../remote/resumable-range-reader.ts";
import { RemoteClaim } from "../remote/remote-claim.ts";
import { readRemoteInventory } from "../remote/remote-record.ts";
import { TransientStoreError, DEFAULT_STORE_RETRY_POLICY, type StoreRetryPolicy } from "../remote/retries.ts";
import type { ListedChild, OutputClaim, FileContent, StoreEntry, RangeReader, Store } from "../store.ts";
import { S3Bucket, objectKeyOf } from "./bucket.ts";
import { deleteObjectsMarkersFirst, S3ObjectCopier } from "./s3-object-copier.ts";
import {
  headObject,
  listObjectPages,
  listObjectPaths,
  folderKeyPrefixOf,
  putObject,
  RECORD_METADATA_KEY,
} from "./objects.ts";
import { S3PendingFiles } from "./s3-pending-files.ts";
import {
  abortUpload,
  beginUpload,
  completeUpload,
  encryptionParamsOf,
  PART_BYTES,
  uploadParts,
  type WriteCondition,
} from "./multipart-uploads.ts";

const MAX_COPY_OBJECT_BYTES = 5 * GiB;

/** S3 keeps no time for a folder. As in S3A, it gets the current time, so that no script removes it as old. */
const toFolderEntry = (path: string, modifiedMs = Date.now()): StoreEntry => ({ kind: "folder", path, modifiedMs });

export class S3Store implements Store {
  readonly objectCopier: S3ObjectCopier;
  readonly #bucket: S3Bucket;

  constructor(root: string, access: S3Access, retryPolicy: Partial<StoreRetryPolicy>) {
    this.#bucket = new S3Bucket(root, access, { ...DEFAULT_STORE_RETRY_POLICY, ...retryPolicy });
    this.objectCopier = new S3ObjectCopier(this.#bucket, (from, to, signal) => this.#copyFile(from, to, signal));
  }

  async stat(path: string): Promise<StoreEntry | null> {
    const isRoot = objectKeyOf(path) === "";
    // A refused HEAD gives no reason, so the refusal is ignored here, and the listing below reports it.
    const object = isRoot ? null : await headObject(this.#bucket, path, [400, 403, 404]);
    if (object) return toFileEntry(path, object);
    for await (const { objects, prefixes } of listObjectPages(this.#bucket, path, { Delimiter: "/", MaxKeys: 1 }))
      if (isRoot || objects.length + prefixes.length > 0) return toFolderEntry(path);
    // This HEAD does report a refusal, so an object that may be listed but not read is not taken for missing.
    const retriedObject = await headObject(this.#bucket, path);
    return retriedObject && toFileEntry(path, retriedObject);
  }

  async list(folder: string): Promise<ListedChild[]> {
    const children: ListedChild[] = [];
    const prefixLength = folderKeyPrefixOf(folder).length;
    const nowMs = Date.now();
    for await (const { objects, prefixes } of listObjectPages(this.#bucket, folder, { Delimiter: "/" })) {
      for (const { key, size, etag: version, modifiedMs } of objects) {
        const name = key.slice(prefixLength);
        // Amazon EMR represents a folder by an empty object named `NAME_$folder$`, which is not a file.
        if (name !== "" && !name.endsWith("_$folder$"))
          children.push({
            name,
            entry: { kind: "file", path: joinLocation(folder, name), size, version, modifiedMs },
          });
      }
      for (const name of prefixes.map((prefix) => prefix.slice(prefixLength, -1)))
        children.push({ name, entry: toFolderEntry(joinLocation(folder, name), nowMs) });
    }
    return children;
  }

  async open(file: InputFile): Promise<RangeReader> {
    const openRange = async (start: number, length: number) => {
      const range = { Range: `bytes=${start}-${start + length - 1}`, IfMatch: file.version };
      const response = await this.#bucket.sendOnce(
        file.path,
        (client, target) => client.send(new s3.GetObjectCommand({ ...target, ...range })),
        [404, 412, 416],
      );
      const body = response?.Body as IncomingMessage | undefined;
      const isPlannedVersion = response?.ETag === file.version;
      if (isPlannedVersion && response.ContentLength === length) return body!;
      body?.destroy();
      throw isPlannedVersion
        ? new TransientStoreError("the server sent another range than was asked for")
        : inputChangedError(file);
    };
    // Every request names the version, so only an empty file, which is never requested, needs a check.
    const checkUnchanged = async () => {
      if (file.size === 0 && (await headObject(this.#bucket, file.path))?.ContentLength !== 0)
        throw inputChangedError(file);
    };
    return new ResumableRangeReader(file, { openRange, checkUnchanged }, this.#bucket.retryPolicy);
  }

  claim(output: string, nonce: string, owner?: string): OutputClaim {
    const paths = claimPathsOf(output, nonce, owner);
    return new RemoteClaim(this, new S3PendingFiles(this.#bucket, paths), paths);
  }

  inventory(output: string): Promise<OutputInventory> {
    return readRemoteInventory(this, new S3PendingFiles(this.#bucket, claimPathsOf(output, "")), output);
  }

  put(path: string, content: FileContent, tag?: string): Promise<void> {
    return this.#write(path, content, tag ? { [RECORD_METADATA_KEY]: tag } : undefined);
  }

  /** Appends by writing the whole object again, because S3 has no append. Fails if the object has changed meanwhile. */
  async append(path: string, added: FileContent): Promise<void> {
    const object = await headObject(this.#bucket, path);
    if (!object) return this.#write(path, added, undefined, { IfNoneMatch: "*" });
    return withFileContent(this, toFileEntry(path, object), (old) => {
      const read: FileContent["read"] = (into, position) =>
        position < old.size ? old.read(into, position) : added.read(into, position - old.size);
      return this.#write(path, { size: old.size + added.size, read }, undefined, { IfMatch: object.ETag });
    });
  }

  async #write(
    path: string,
    content: FileContent,
    metadata?: Record<string, string>,
    condition?: WriteCondition,
  ): Promise<void> {
    const bucket = this.#bucket;
    if (content.size <= PART_BYTES) {
      const object = {
        Body: await readContentRange(content, 0, content.size),
        Metadata: metadata,
        ...condition,
        ...encryptionParamsOf(bucket),
      };
      await bucket.send(path, (client, target) => client.send(new s3.PutObjectCommand({ ...target, ...object })));
      return;
    }
    const upload = await beginUpload(bucket, path, metadata);
    try {
      const parts = await uploadParts(bucket, upload, content);
      if (await completeUpload(bucket, upload, parts, condition)) return;
      // The upload is gone, which may mean that an earlier try completed it and its response was lost.
      if ((await headObject(bucket, path))?.ContentLength === content.size) return;
      throw new HowdahError("STORE_REFUSED", `The upload of ${path} was aborted.`, { remedy: "Try again." });
    } catch (error) {
      await abortUpload(bucket, upload).catch(() => {}); // The upload's own error is the one to report.
      throw error;
    }
  }

  async makeFolder(path: string): Promise<void> {
    if (objectKeyOf(path) !== "") await putObject(this.#bucket, `${path}/`, Buffer.alloc(0));
  }

  /** If an object has the same name as a folder, `stat` finds the object, and so only the object is removed. */
  async remove(path: string): Promise<void> {
    const paths =
      objectKeyOf(path) !== "" && (await headObject(this.#bucket, path))
        ? [path]
        : await listObjectPaths(this.#bucket, path);
    await deleteObjectsMarkersFirst(this.#bucket, paths);
  }

  /** A folder disappears with its last object, because jobs make no objects that stand for folders. */
  async removeIfEmpty(): Promise<void> {}

  rename(from: string, to: string): Promise<void> {
    return this.objectCopier.move(from, to);
  }

  close(): void {
    this.#bucket.close();
  }

  async #copyFile(from: string, to: string, signal?: AbortSignal): Promise<void> {
    const bucket = this.#bucket;
    const object = assertDefined(await headObject(bucket, from, []), "a HEAD that expects no error has a result");
    if (object.ContentLength! > MAX_COPY_OBJECT_BYTES)
      return withFileContent(this, toFileEntry(from, object), (content) => {
        const interruptibleContent = withReadHook(content, () => signal?.throwIfAborted());
        return this.#write(to, interruptibleContent, object.Metadata);
      });
    const CopySource = [bucket.name, ...objectKeyOf(from).split("/")].map(encodeURIComponent).join("/");
    await bucket.send(to, (client, target) =>
      client.send(new s3.CopyObjectCommand({ ...target, CopySource, ...encryptionParamsOf(bucket) })),
    );
  }
}

function toFileEntry(
  path: string,
  object: { ContentLength?: number; ETag?: string; LastModified?: Date },
): StoreEntry & { kind: "file" } {
  return {
    kind: "file",
    path,
    size: object.ContentLength!,
    version: object.ETag!,
    modifiedMs: Number(object.LastModified),
  };
}
