// Where a store is and how to sign in to it, from Hadoop's properties and AWS's own variables and files.

import { storeKindOf } from "../../model/files/locations.ts";
import type { HdfsAccess, S3Access, StoreAccess } from "../../model/store-access.ts";
import { assertDefined } from "../../util/assert.ts";
import { findHdfsAccess } from "./hdfs-access.ts";
import type { HadoopProperties } from "./properties.ts";
import { findS3Access } from "./s3-access.ts";

/** The properties about stores that Howdah honours, with their descriptions for the manual. */
export const STORE_PROPERTIES: Record<string, string> = {
  "fs.s3a.{access.key,secret.key,session.token}": "The [access keys for S3](../guides/s3-and-hdfs.md#s3)",
  "fs.s3a.aws.credentials.provider": "Only `AnonymousAWSCredentialsProvider` has an effect",
  "fs.s3a.{endpoint,endpoint.region,path.style.access,connection.ssl.enabled}":
    "The address of the S3 service, and how to connect to it",
  "fs.s3a.{encryption.algorithm,encryption.key,server-side-encryption-algorithm,server-side-encryption.key}":
    "Server-side encryption, which may be `AES256` or `SSE-KMS`, and its key",
  "fs.s3a.bucket.*": "Any of the `fs.s3a` properties above, for one bucket",
  "dfs.{nameservices,ha.namenodes.*,namenode.rpc-address*,namenode.http-address*,namenode.https-address*,http.policy}":
    "The [addresses of the NameNodes](../guides/s3-and-hdfs.md#hdfs)",
  "mapreduce.job.credentials.binary": "A file of delegation tokens",
  "mapreduce.job.complete.cancel.delegation.tokens":
    "With `false`, a delegation token is not cancelled when its jobs end",
};

/**
 * Finds a store's address and credentials. If its settings are `known` already, only the credentials are looked up.
 * `isAlone` says that the job uses no other HDFS cluster.
 */
export async function findStoreAccess(
  root: string,
  properties: HadoopProperties,
  user: string,
  { known, isAlone = true }: { known?: StoreAccess; isAlone?: boolean } = {},
): Promise<StoreAccess> {
  const kind = assertDefined(storeKindOf(root), "only a remote store has an address and credentials");
  switch (kind) {
    case "s3":
      return findS3Access(root, properties, known as S3Access | undefined);
    case "hdfs":
      return findHdfsAccess(root, properties, { user, known: known as HdfsAccess | undefined, isAlone });
    default:
      return kind satisfies never;
  }
}
