// The sort workload with its input and output on MinIO, which keeps its data on the same disk and shares the same
// cores.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { byKey, filesOf, fingerprint } from "./check.js";
import { ensureData } from "./data.js";
import { ENVIRONMENT, howdah, measure } from "./measure.js";
import { MB, memoryAtMost, ratioAtMost } from "./targets.js";

const USER = "bench";
const PASSWORD = "bench-secret";

async function withMinio(folder, work) {
  // MinIO treats each folder of its data folder as a bucket.
  mkdirSync(join(folder, "minio/bench"), { recursive: true });
  const settings = {
    MINIO_ROOT_USER: USER,
    MINIO_ROOT_PASSWORD: PASSWORD,
    MINIO_UPDATE: "off",
    MINIO_BROWSER: "off",
  };
  const server = spawn("minio", ["server", "--address", "127.0.0.1:19047", "minio"], {
    cwd: folder,
    env: { ...ENVIRONMENT, ...settings, HOME: folder },
    stdio: "ignore",
  });
  const gone = once(server, "exit");
  const url = "http://127.0.0.1:19047";
  try {
    while (!(await fetch(`${url}/minio/health/cluster`).catch(() => null))?.ok)
      await Promise.race([
        gone.then(() => Promise.reject(new Error("MinIO did not start"))),
        new Promise((resolve) => setTimeout(resolve, 100)),
      ]);
    return await work({
      AWS_ENDPOINT_URL: url,
      AWS_ACCESS_KEY_ID: USER,
      AWS_SECRET_ACCESS_KEY: PASSWORD,
      AWS_EC2_METADATA_DISABLED: "true",
    });
  } finally {
    server.kill();
    await gone;
  }
}

function sortOnS3(folder, root) {
  const input = ensureData(root, { kind: "records", bytes: 1000 * MB });
  const stages = ["-mapper", "cat", "-reducer", "cat", "-numReduceTasks", "2", "--scratch", "."];
  return withMinio(folder, async (variables) => {
    const run = async (...args) => {
      await measure(["sync"], folder);
      return measure(howdah(...args), folder, variables);
    };
    await run("fs", "-put", input.folder, "s3://bench/in");
    const results = {
      "Howdah on MinIO": await run("streaming", "-input", "s3://bench/in", "-output", "s3://bench/out", ...stages),
      "Howdah on files": await run("streaming", "-input", input.folder, "-output", "out", ...stages),
    };
    await run("fs", "-get", "s3://bench/out", "fetched");
    const [remote, local] = ["fetched", "out"].map((name) =>
      fingerprint(filesOf(join(folder, name)), { order: byKey }),
    );
    if (remote !== local) throw new Error(`s3-sort: MinIO has ${remote}, not ${local}`);
    return results;
  });
}

export const STORE_WORKLOADS = {
  "s3-sort": { run: sortOnS3, needsProgram: "minio", targets: [ratioAtMost(2), memoryAtMost(300 * MB)] },
};
