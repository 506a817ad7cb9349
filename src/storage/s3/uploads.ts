// Multipart uploads, which are the only files in S3 that can be whole and yet not be seen.

import { crc32 } from "node:zlib";
import { Gate, mapAtOnce } from "../../util/deferred.ts";
import { HowdahError } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import * as s3 from "../../vendor/s3.ts";
import { bytesAt } from "../content.ts";
import type { Content } from "../store.ts";
import type { Bucket } from "./bucket.ts";

export const PART_BYTES = 16 * MiB;
const MAX_PARTS = 10_000;
const PARTS_AT_ONCE = 3;

export interface Upload {
  path: string;
  id: string;
}

/** What must be at a key for a write to take effect. */
export interface Condition {
  IfMatch?: string;
  IfNoneMatch?: "*";
}

export interface Part {
  PartNumber?: number;
  ETag?: string;
  Size?: number;
}

export function encryptionOf({ access: { encryption } }: Bucket) {
  return { ServerSideEncryption: encryption?.algorithm, SSEKMSKeyId: encryption?.key ?? undefined };
}

export async function beginUpload(
  bucket: Bucket,
  path: string,
  metadata?: Record<string, string>,
): Promise<Upload> {
  const { UploadId } = await bucket.send(path, (client, at) =>
    client.send(new s3.CreateMultipartUploadCommand({ ...at, ...encryptionOf(bucket), Metadata: metadata })),
  );
  return { path, id: UploadId! };
}

/** An empty file is one empty part. */
export function sendParts(bucket: Bucket, { path, id }: Upload, content: Content): Promise<Part[]> {
  const partBytes = Math.max(PART_BYTES, Math.ceil(content.size / MAX_PARTS));
  const numbers = Array.from({ length: Math.ceil(content.size / partBytes) || 1 }, (_, index) => index + 1);
  const inOrder = new Gate(1);
  return mapAtOnce(numbers, PARTS_AT_ONCE, async (PartNumber) => {
    const Body = await inOrder.pass(() => bytesAt(content, (PartNumber - 1) * partBytes, partBytes));
    const checksum = Buffer.alloc(4);
    checksum.writeUInt32BE(crc32(Body));
    const part = { UploadId: id, PartNumber, Body, ChecksumCRC32: checksum.toString("base64") };
    const answer = await bucket.send(
      path,
      (client, at) => client.send(unhashed(new s3.UploadPartCommand({ ...at, ...part }))),
      [404],
    );
    if (answer) return { PartNumber, ETag: answer.ETag };
    throw new HowdahError("OUTPUT_DAMAGED", `The upload of ${path} was aborted while it was being sent.`, {
      remedy: "Run it again, and let nothing else abort the bucket's uploads meanwhile.",
    });
  });
}

/** The CRC guards the bytes, for a tenth of what the signature's SHA-256 of them would cost at each end. */
function unhashed(command: s3.UploadPartCommand): s3.UploadPartCommand {
  command.middlewareStack.add(
    (next) => (args) => {
      (args.request as { headers: Record<string, string> }).headers["x-amz-content-sha256"] = "UNSIGNED-PAYLOAD";
      return next(args);
    },
    { step: "build" },
  );
  return command;
}

/** Null if the upload was completed or aborted. */
export async function partsOf(bucket: Bucket, { path, id }: Upload): Promise<Part[] | null> {
  const parts: Part[] = [];
  for (let marker: string | undefined; ;) {
    const page = await bucket.send(
      path,
      (client, at) => client.send(new s3.ListPartsCommand({ ...at, UploadId: id, PartNumberMarker: marker })),
      [404],
    );
    if (!page) return null;
    parts.push(...(page.Parts ?? []));
    if (!page.IsTruncated) return parts;
    marker = page.NextPartNumberMarker;
  }
}

/** Resolves to false if there is no such upload, which is also so after an answer that was lost. */
export async function completeUpload(
  bucket: Bucket,
  { path, id }: Upload,
  parts: Part[],
  condition: Condition = {},
): Promise<boolean> {
  const upload = {
    ...condition,
    UploadId: id,
    MultipartUpload: { Parts: parts.map(({ PartNumber, ETag }) => ({ PartNumber, ETag })) },
  };
  return (
    (await bucket.send(
      path,
      (client, at) => client.send(new s3.CompleteMultipartUploadCommand({ ...at, ...upload })),
      [404],
    )) !== null
  );
}

export async function abortUpload(bucket: Bucket, { path, id }: Upload): Promise<void> {
  await bucket.send(
    path,
    (client, at) => client.send(new s3.AbortMultipartUploadCommand({ ...at, UploadId: id })),
    [404],
  );
}
