// Workloads for the delivery of stdout from a cluster's tasks to an attached client.

import assert from "node:assert";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { withCluster } from "./cluster.js";
import { ENVIRONMENT, howdah, secondsOf } from "./measure.js";
import { MB } from "./targets.js";

const TASKS = 2000;
const LARGE_BYTES = 256 * MB;

/**
 * Runs `howdah exec` to its end. The tracker's clock is this machine's, so `exitedAtMs` can be compared with a job's
 * times.
 */
async function attach(cluster, args, onStdout) {
  const [program, ...words] = howdah("exec", ...args);
  const child = spawn(program, words, {
    env: { ...ENVIRONMENT, ...cluster.env },
    stdio: ["ignore", "pipe", "ignore"],
  });
  child.stdout.on("data", onStdout);
  const [code] = await once(child, "close");
  assert.equal(code, 0);
  return { exitedAtMs: Date.now() };
}

export const LOG_WORKLOADS = {
  "printing-tasks": {
    run: (folder) =>
      withCluster(folder, async (cluster) => {
        await cluster.startWorker("ada");
        let stdout = "";
        const args = ["--array", `1-${TASKS}`, "printenv", "HOWDAH_TASK_INDEX"];
        const { exitedAtMs } = await attach(cluster, args, (bytes) => (stdout += String(bytes)));
        assert.equal(stdout, Array.from({ length: TASKS }, (_, task) => `${task + 1}\n`).join(""));
        const [{ submittedAt, finishedAt }] = await cluster.client.jobs.list();
        return {
          Howdah: (exitedAtMs - Date.parse(finishedAt)) / 1000,
          "the job itself": (Date.parse(finishedAt) - Date.parse(submittedAt)) / 1000,
        };
      }),
    targets: [
      {
        text: "an attached client returns within 0.3 s of the end of 2,000 tasks that print",
        met: ([ours]) => ours.seconds <= 0.3,
      },
    ],
  },
  "large-stdout": {
    run: (folder) =>
      withCluster(folder, async (cluster) => {
        await cluster.startWorker("ada");
        let received = 0;
        const args = ["--", "head", "-c", String(LARGE_BYTES), "/dev/zero"];
        const seconds = await secondsOf(() => attach(cluster, args, (bytes) => (received += bytes.length)));
        assert.equal(received, LARGE_BYTES);
        const plain = await secondsOf(() =>
          writeFile(join(folder, "plain"), Buffer.alloc(LARGE_BYTES), { flush: true }),
        );
        return { Howdah: seconds, "write and fsync": plain };
      }),
    targets: [],
  },
};
