// A cluster whose machines are killed, paused and cut off. Each is a network namespace, so it needs root.

import { setTimeout as sleep } from "node:timers/promises";
import { stop, TestCluster } from "./cluster.js";
import { network } from "./namespaces.js";
import { signalTree } from "./processes.js";
import { HOWDAH } from "./sandbox.js";
import { randomFrom } from "./soak.js";

const WORKERS = ["ada", "bo", "cy"];

/** Users work on `laptop`, which has no faults. */
export async function startChaosCluster(box) {
  const [laptop, ...others] = await network(box, 2 + WORKERS.length);
  const hosts = Object.fromEntries(["tracker", ...WORKERS].map((name, index) => [name, others[index]]));
  const cluster = new TestCluster({
    box,
    settings: { workerTimeout: "2s" },
    trackerArgs: ["--listen", "0.0.0.0:0"],
  });
  const start = (name) =>
    name === "tracker"
      ? cluster.startTracker(hosts.tracker.wrapper)
      : cluster.startWorker(name, [], hosts[name].wrapper);
  const howdah = (...args) => box.spawn([...laptop.wrapper, ...HOWDAH, ...args.flat()]).done;
  for (const name of Object.keys(hosts)) await start(name);
  await howdah("login", "tracker/admin.env");
  return {
    laptop,
    howdah,
    duringStorms: (work) => duringStorms({ cluster, hosts, start }, work),
    listWorkFolders: () => WORKERS.flatMap((name) => box.list(`${name}/work`)),
  };
}

/** Injects faults until `work` has ended, and resolves to how many there were of each kind. */
async function duringStorms({ cluster, hosts, start }, work) {
  const faults = {
    async kill(name, run, ms) {
      await stop(run);
      await sleep(ms / 2);
      await start(name);
    },
    async pause(_name, run, ms) {
      const resume = signalTree(run.child.pid, "SIGSTOP");
      await sleep(ms);
      resume("SIGCONT");
    },
    async cutOff(name, _run, ms) {
      hosts[name].unplug();
      await sleep(ms);
      hosts[name].plugIn();
    },
  };
  const seen = { kill: 0, pause: 0, cutOff: 0 };
  let isStormy = true;
  // Each of these faults has its own machines, so that two can overlap.
  const storms = [
    ["tracker", "ada"],
    ["bo", "cy"],
  ].map(async (names, index) => {
    const random = randomFrom(Number(process.env.SEED ?? 1) + index);
    for (let turn = random(3); await sleep(500 + random(4000), isStormy); turn++) {
      const name = names[random(2)];
      const fault = Object.keys(faults)[turn % 3];
      seen[fault]++;
      await faults[fault](name, name === "tracker" ? cluster.tracker : cluster.workers[name], random(4500));
    }
  });
  try {
    await work();
  } finally {
    isStormy = false;
    await Promise.all(storms);
  }
  return seen;
}
