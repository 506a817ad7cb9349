// Requests about single objects, and listings.

import * as s3 from "../../vendor/s3.ts";
import { objectKeyOf, type S3Bucket } from "./bucket.ts";
import { encryptionParamsOf } from "./multipart-uploads.ts";

export interface ObjectListingPage {
  objects: { key: string; size: number; etag: string; modifiedMs: number }[];
  prefixes: string[];
}

/** The metadata that says which job wrote an object. */
export const RECORD_METADATA_KEY = "howdah-record";

export const folderKeyPrefixOf = (folder: string): string => objectKeyOf(folder) && `${objectKeyOf(folder)}/`;

/** Lists a folder page by page. Keys are requested percent-encoded, because XML cannot hold every character. */
export async function* listObjectPages(
  bucket: S3Bucket,
  folder: string,
  options: { Delimiter?: string; MaxKeys?: number } = {},
): AsyncGenerator<ObjectListingPage> {
  for (let token: string | undefined; ;) {
    const query = {
      Prefix: folderKeyPrefixOf(folder),
      EncodingType: "url",
      ContinuationToken: token,
      ...options,
    } as const;
    const page = await bucket.send(folder, (client, { Bucket }) =>
      client.send(new s3.ListObjectsV2Command({ Bucket, ...query })),
    );
    const decode = (key = "") => (page.EncodingType === "url" ? decodeURIComponent(key.replaceAll("+", " ")) : key);
    yield {
      objects: (page.Contents ?? []).map(({ Key, Size, ETag, LastModified }) => ({
        key: decode(Key),
        size: Size!,
        etag: ETag!,
        modifiedMs: Number(LastModified),
      })),
      prefixes: (page.CommonPrefixes ?? []).map(({ Prefix }) => decode(Prefix)),
    };
    if (!page.IsTruncated) return;
    token = page.NextContinuationToken;
  }
}

/** The locations of all the objects below a folder, including any object that stands for the folder itself. */
export async function listObjectPaths(bucket: S3Bucket, folder: string): Promise<string[]> {
  const paths = [];
  for await (const { objects } of listObjectPages(bucket, folder))
    for (const { key } of objects) paths.push(`${bucket.root}/${key}`);
  return paths;
}

export function headObject(bucket: S3Bucket, path: string, expectedStatuses = [404]) {
  return bucket.send(path, (client, target) => client.send(new s3.HeadObjectCommand(target)), expectedStatuses);
}

export function getObjectText(bucket: S3Bucket, path: string): Promise<string | null> {
  return bucket.send(
    path,
    async (client, target) => (await client.send(new s3.GetObjectCommand(target))).Body!.transformToString(),
    [404],
  );
}

/** With `ifAbsent`, an object that already exists is left as it is. */
export async function putObject(bucket: S3Bucket, path: string, bytes: Buffer, ifAbsent = false): Promise<void> {
  const object = { Body: bytes, IfNoneMatch: ifAbsent ? "*" : undefined, ...encryptionParamsOf(bucket) };
  await bucket.send(
    path,
    (client, target) => client.send(new s3.PutObjectCommand({ ...target, ...object })),
    [412],
  );
}

/** Objects are deleted one at a time, because a batch delete needs a checksum on which the servers do not agree. */
export async function deleteObject(bucket: S3Bucket, path: string): Promise<void> {
  await bucket.send(path, (client, target) => client.send(new s3.DeleteObjectCommand(target)), [404]);
}
