// The stores that hold the model's files. The test reads and edits the files as a user would, never through Howdah.

import { lstatSync, readdirSync, rmSync, utimesSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { DeleteObjectCommand } from "@aws-sdk/client-s3";
import { awsVariables } from "../minio.js";
import { startProxy } from "../servers.js";

const LONG_AGO = new Date("2020-01-01");

export function fileStore(box) {
  const root = box.path("data");
  return {
    root,
    names: async () =>
      readdirSync(root, { recursive: true }).filter((name) =>
        lstatSync(`${root}/${name}`, { throwIfNoEntry: false })?.isFile(),
      ),
    has: async (folder) => box.has(`data/${folder}`),
    read: async (name) => box.read(`data/${name}`),
    /** The file has an old time, like a file that was moved into place. */
    async write(name, text) {
      box.write({ [`data/${name}`]: text });
      utimesSync(`${root}/${name}`, LONG_AGO, LONG_AGO);
    },
    remove: async (name) => rmSync(`${root}/${name}`, { recursive: true, force: true }),
    /** Resolves at some point between a job's last tasks and the end of its commit. */
    untilMoment: (moment) => sleep(4 * moment),
  };
}

export async function s3Store(box, minio) {
  const bucket = await minio.bucket();
  const proxy = await startProxy(minio.url);
  Object.assign(box.env, awsVariables(proxy.url));
  return {
    root: bucket.root,
    names: () => bucket.keys(),
    has: async (folder) => (await bucket.keys(`${folder}/`)).length > 0,
    read: bucket.read,
    write: (name, text) => bucket.write({ [name]: text }),
    async remove(name) {
      for (const Key of [name, ...(await bucket.keys(`${name}/`))])
        await minio.client.send(new DeleteObjectCommand({ Bucket: bucket.name, Key }));
    },
    /** Resolves as the job sends the request of this number among those that change something. */
    untilMoment(moment) {
      let changes = 0;
      return new Promise((resolve) => {
        proxy.meddle = ({ method }) => {
          if (!["GET", "HEAD"].includes(method) && changes++ === moment) resolve();
        };
      });
    },
  };
}
