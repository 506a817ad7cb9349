// Multipart uploads. They are S3's only way to store a whole file without making it visible.

import { crc32 } from "node:zlib";
import { Semaphore, mapConcurrently } from "../../util/concurrency.ts";
import { HowdahError } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import * as s3 from "../../vendor/s3.ts";
import { readContentRange } from "../file-content.ts";
import type { FileContent } from "../store.ts";
import type { S3Bucket } from "./bucket.ts";

export const PART_BYTES = 16 * MiB;
const MAX_PARTS = 10_000;
const MAX_CONCURRENT_PARTS = 3;

export interface MultipartUpload {
  path: string;
  id: string;
}

/** What must be at a key for a write to take effect. */
export interface WriteCondition {
  IfMatch?: string;
  IfNoneMatch?: "*";
}

export interface UploadedPart {
  PartNumber?: number;
  ETag?: string;
  Size?: number;
}

export function encryptionParamsOf({ access: { encryption } }: S3Bucket) {
  return { ServerSideEncryption: encryption?.algorithm, SSEKMSKeyId: encryption?.key ?? undefined };
}

export async function beginUpload(
  bucket: S3Bucket,
  path: string,
  metadata?: Record<string, string>,
): Promise<MultipartUpload> {
  const { UploadId } = await bucket.send(path, (client, target) =>
    client.send(
      new s3.CreateMultipartUploadCommand({ ...target, ...encryptionParamsOf(bucket), Metadata: metadata }),
    ),
  );
  return { path, id: UploadId! };
}

/** Uploads `content` in parts, a few at a time. An empty file is one empty part. */
export function uploadParts(
  bucket: S3Bucket,
  { path, id }: MultipartUpload,
  content: FileContent,
): Promise<UploadedPart[]> {
  const partBytes = Math.max(PART_BYTES, Math.ceil(content.size / MAX_PARTS));
  const partNumbers = Array.from({ length: Math.ceil(content.size / partBytes) || 1 }, (_, index) => index + 1);
  const readMutex = new Semaphore(1);
  return mapConcurrently(partNumbers, MAX_CONCURRENT_PARTS, async (PartNumber) => {
    const Body = await readMutex.withPermit(() =>
      readContentRange(content, (PartNumber - 1) * partBytes, partBytes),
    );
    const checksum = Buffer.alloc(4);
    checksum.writeUInt32BE(crc32(Body));
    const part = { UploadId: id, PartNumber, Body, ChecksumCRC32: checksum.toString("base64") };
    const response = await bucket.send(
      path,
      (client, target) => client.send(withUnsignedPayload(new s3.UploadPartCommand({ ...target, ...part }))),
      [404],
    );
    if (response) return { PartNumber, ETag: response.ETag };
    throw new HowdahError("OUTPUT_DAMAGED", `The upload of ${path} was aborted while it was being sent.`, {
      remedy: "Run it again, and let nothing else abort the bucket's uploads meanwhile.",
    });
  });
}

/** Leaves the body out of the signature. The CRC protects the bytes, at a tenth of the cost of a SHA-256. */
function withUnsignedPayload(command: s3.UploadPartCommand): s3.UploadPartCommand {
  command.middlewareStack.add(
    (next) => (args) => {
      (args.request as { headers: Record<string, string> }).headers["x-amz-content-sha256"] = "UNSIGNED-PAYLOAD";
      return next(args);
    },
    { step: "build" },
  );
  return command;
}

/** Resolves to null if the upload was completed or aborted. */
export async function listUploadedParts(
  bucket: S3Bucket,
  { path, id }: MultipartUpload,
): Promise<UploadedPart[] | null> {
  const parts: UploadedPart[] = [];
  for (let marker: string | undefined; ;) {
    const page = await bucket.send(
      path,
      (client, target) =>
        client.send(new s3.ListPartsCommand({ ...target, UploadId: id, PartNumberMarker: marker })),
      [404],
    );
    if (!page) return null;
    parts.push(...(page.Parts ?? []));
    if (!page.IsTruncated) return parts;
    marker = page.NextPartNumberMarker;
  }
}

/** Resolves to false if there is no such upload, as after an earlier try whose response was lost. */
export async function completeUpload(
  bucket: S3Bucket,
  { path, id }: MultipartUpload,
  parts: UploadedPart[],
  condition: WriteCondition = {},
): Promise<boolean> {
  const upload = {
    ...condition,
    UploadId: id,
    MultipartUpload: { Parts: parts.map(({ PartNumber, ETag }) => ({ PartNumber, ETag })) },
  };
  const response = await bucket.send(
    path,
    (client, target) => client.send(new s3.CompleteMultipartUploadCommand({ ...target, ...upload })),
    [404],
  );
  return response !== null;
}

export async function abortUpload(bucket: S3Bucket, { path, id }: MultipartUpload): Promise<void> {
  await bucket.send(
    path,
    (client, target) => client.send(new s3.AbortMultipartUploadCommand({ ...target, UploadId: id })),
    [404],
  );
}
