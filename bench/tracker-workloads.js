// Workloads for the tracker. Only a part of each is timed, so each `run` returns its contenders' seconds itself.

import assert from "node:assert";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, fsyncSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { commandJob } from "howdah";
import { withCluster } from "./cluster.js";
import { medianOf, secondsOf } from "./measure.js";

const CLIENTS = 32;
const SUBMISSIONS = 10_000;
const HISTORY = 100_000;
const ONE_TASK_JOBS = 21;

/** Each client has one submission under way at a time. */
async function submitMany(cluster, count, token) {
  const spec = await commandJob({ command: ["true"] });
  let left = count;
  const submitSome = async ({ jobs }) => {
    while (left > 0) {
      left--;
      await jobs.submit(spec);
    }
  };
  await Promise.all(Array.from({ length: CLIENTS }, () => submitSome(cluster.connect(token))));
}

function appendDurably(path, count) {
  const fd = openSync(path, "a");
  for (let i = 0; i < count; i++) {
    writeSync(fd, Buffer.alloc(4096, "x"));
    fsyncSync(fd);
  }
  closeSync(fd);
}

async function restart(cluster) {
  await cluster.stop("SIGKILL");
  return secondsOf(() => cluster.startTracker());
}

export const TRACKER_WORKLOADS = {
  submissions: {
    run: (folder) =>
      withCluster(folder, async (cluster) => {
        const seconds = await secondsOf(() => submitMany(cluster, SUBMISSIONS));
        await restart(cluster);
        assert.equal((await cluster.client.queues.list())[0].waitingJobs, SUBMISSIONS);
        return {
          Howdah: seconds,
          "write and fsync each": await secondsOf(() => appendDurably(join(folder, "log"), SUBMISSIONS)),
        };
      }),
    targets: [
      {
        text: "at least 1,000 durable submissions a second",
        figure: ([ours]) => `${Math.round(SUBMISSIONS / ours.seconds)} a second`,
        met: ([ours]) => SUBMISSIONS / ours.seconds >= 1000,
      },
    ],
  },
  "one-task": {
    run: (folder) =>
      withCluster(folder, async (cluster) => {
        await cluster.startWorker("ada");
        const { jobs } = cluster.client;
        const spec = await commandJob({ command: ["true"] });
        const runJob = async () => {
          const { id } = await jobs.submit(spec);
          const { state } = await jobs.wait(id);
          assert.equal(state, "SUCCEEDED");
        };
        return {
          Howdah: await medianOf(ONE_TASK_JOBS, 250, runJob),
          "Howdah, back to back": await medianOf(ONE_TASK_JOBS, 0, runJob),
          "spawn true": await medianOf(ONE_TASK_JOBS, 0, () => once(spawn("true"), "close")),
        };
      }),
    targets: [
      {
        text: "at most 100 ms from submit to done",
        met: ([rested, busy]) => Math.max(rested.seconds, busy.seconds) <= 0.1,
      },
    ],
  },
  restart: {
    isSlow: true,
    run: (folder) =>
      withCluster(folder, async (cluster) => {
        const empty = await restart(cluster);
        await submitMany(cluster, HISTORY, (await cluster.client.users.add("past")).token);
        await cluster.client.users.remove("past");
        const seconds = await restart(cluster);
        assert.equal((await cluster.client.jobs.list({ state: "KILLED", limit: Infinity })).length, HISTORY);
        return { Howdah: seconds, "with no history": empty };
      }),
    targets: [{ text: "ready again within 3 s with 100,000 jobs in history", met: ([ours]) => ours.seconds <= 3 }],
  },
};
