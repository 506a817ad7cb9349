// On HDFS, the tag that says which job wrote a file is an extended attribute.

import type { WebHdfsClient } from "./web-hdfs-client.ts";

const RECORD_ATTRIBUTE = "user.howdah.record";
/** The errors for a missing file, and for a server without extended attributes, whose outputs have no record. */
const NO_XATTR_EXCEPTIONS =
  /^(FileNotFound|IllegalArgument|UnsupportedOperation|QueryParam)Exception$|XAttrs has been disabled/;

export async function readTagAttribute(hdfs: WebHdfsClient, path: string): Promise<string | null> {
  const response = await hdfs.requestJson<{ XAttrs?: { name: string; value?: string | null }[] | null }>(path, {
    method: "GET",
    op: "GETXATTRS",
    parameters: { encoding: "hex" },
    expected: NO_XATTR_EXCEPTIONS,
  });
  const value = response?.XAttrs?.find(({ name }) => name === RECORD_ATTRIBUTE)?.value;
  return value ? Buffer.from(value.slice("0x".length), "hex").toString() : null;
}

/** Sets a file's tag. Giving both CREATE and REPLACE makes the request idempotent. */
export async function writeTagAttribute(hdfs: WebHdfsClient, path: string, tag: string): Promise<void> {
  const value = `0x${Buffer.from(tag).toString("hex")}`;
  await hdfs.requestJson(path, {
    method: "PUT",
    op: "SETXATTR",
    parameters: { "xattr.name": RECORD_ATTRIBUTE, "xattr.value": value, flag: "CREATE,REPLACE" },
    expected: NO_XATTR_EXCEPTIONS,
  });
}
