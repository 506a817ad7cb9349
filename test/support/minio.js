import { randomUUID } from "node:crypto";
import { join } from "node:path";
import * as s3 from "@aws-sdk/client-s3";
import { freePort, serverFolder, startProgram } from "./servers.js";

process.env.AWS_EC2_METADATA_DISABLED = "true";
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";

export const KEYS = { accessKeyId: "testuser", secretAccessKey: "testsecret" };

/** The variables that point an AWS client at a test server, and hide this machine's own credentials from it. */
export const awsVariables = (endpoint, keys = KEYS) => ({
  AWS_ENDPOINT_URL: endpoint,
  AWS_ACCESS_KEY_ID: keys.accessKeyId,
  AWS_SECRET_ACCESS_KEY: keys.secretAccessKey,
  AWS_SESSION_TOKEN: keys.sessionToken,
  AWS_PROFILE: undefined,
  AWS_CONFIG_FILE: "/dev/null",
  AWS_SHARED_CREDENTIALS_FILE: "/dev/null",
  AWS_EC2_METADATA_DISABLED: "true",
});

export async function startMinio(atEnd) {
  const folder = serverFolder(atEnd);
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const env = {
    PATH: process.env.PATH,
    HOME: folder,
    MINIO_ROOT_USER: KEYS.accessKeyId,
    MINIO_ROOT_PASSWORD: KEYS.secretAccessKey,
    MINIO_UPDATE: "off",
    MINIO_BROWSER: "off",
    MINIO_CALLHOME_ENABLE: "off",
  };
  const command = ["minio", "server", "--address", `127.0.0.1:${port}`, join(folder, "data")];
  atEnd(await startProgram(command, { env }, async () => (await fetch(`${url}/minio/health/cluster`)).ok));
  const client = new s3.S3Client({
    endpoint: url,
    region: "us-east-1",
    forcePathStyle: true,
    credentials: { ...KEYS },
    maxAttempts: 10,
  });
  atEnd(() => client.destroy());

  /** Creates a bucket, which the test reads and writes through the SDK and not through Howdah. */
  async function bucket(files = {}) {
    const Bucket = `b-${randomUUID()}`;
    await client.send(new s3.CreateBucketCommand({ Bucket }));
    const own = {
      name: Bucket,
      root: `s3://${Bucket}`,
      write: (contents) =>
        Promise.all(
          Object.entries(contents).map(([Key, body]) =>
            client.send(new s3.PutObjectCommand({ Bucket, Key, Body: Buffer.from(body) })),
          ),
        ),
      read: async (Key) => (await client.send(new s3.GetObjectCommand({ Bucket, Key }))).Body.transformToString(),
      keys: async (Prefix) =>
        ((await client.send(new s3.ListObjectsV2Command({ Bucket, Prefix }))).Contents ?? []).map(({ Key }) => Key),
      /** Lists unfinished multipart uploads. MinIO finds an upload only by its whole key, not by a prefix. */
      async uploads(...keys) {
        const lists = await Promise.all(
          keys.map((Prefix) => client.send(new s3.ListMultipartUploadsCommand({ Bucket, Prefix }))),
        );
        return lists.flatMap(({ Uploads = [] }) => Uploads.map(({ Key }) => Key));
      },
    };
    await own.write(files);
    return own;
  }
  return { url, client, bucket, env: awsVariables(url) };
}
