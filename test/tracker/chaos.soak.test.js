// Real jobs on real workers, each on a host of its own, while machines are killed, paused and cut off. It needs root.

import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { stop, TestCluster } from "../support/cluster.js";
import { network } from "../support/namespaces.js";
import { signalTree } from "../support/processes.js";
import { countersIn, defines, HOWDAH, sandbox } from "../support/sandbox.js";
import { IS_SHORT, randomFrom } from "../support/soak.js";

const JOBS = IS_SHORT ? 15 : 100;
const WORKERS = ["ada", "bo", "cy"];
/** A hundred keys, and no value twice: any change in the order of a key's values shows. */
const LINES = Array.from({ length: 300_000 }, (_, line) => `${(line * 7919) % 100}\t${line}`);
const SCRIPTS = {
  "same.sh": "sleep 0.2; cat",
  "random.sh": `sleep 0.2; awk -v seed=$$ 'BEGIN { srand(seed) } { print int(rand() * 1000) "\\t" $0 }'`,
  "reduce.sh": "sleep 0.3; cat",
};
const jobWith = (mapper) =>
  [
    [
      "streaming",
      "-input",
      "in",
      "-files",
      Object.keys(SCRIPTS).join(),
      "-mapper",
      `sh ${mapper}`,
      "-reducer",
      "sh reduce.sh",
    ],
    defines({ "mapreduce.job.maps": 6, "mapreduce.job.reduces": 3 }),
  ].flat();

test(`${JOBS} sort jobs give the same bytes, and one that partitions at random loses and doubles nothing`, async () => {
  const box = sandbox({ in: `${LINES.join("\n")}\n`, ...SCRIPTS });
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
  const partsIn = (folder) => box.list(folder).map((name) => `${name}\n${box.read(`${folder}/${name}`)}`);
  await howdah(jobWith("same.sh"), "-output", "calm");
  const calm = partsIn("calm").join("");
  const sortedLines = LINES.toSorted().join();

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
  const seen = { kill: 0, pause: 0, cutOff: 0, launchedMaps: 0 };
  let isStormy = true;
  let submitted = 0;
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
  const users = [0, 1, 2].map(async () => {
    while (submitted < JOBS + JOBS / 5) {
      const output = `out/${++submitted}`;
      const isRandom = submitted % 6 === 0;
      const { code, stderr } = await howdah(jobWith(isRandom ? "random.sh" : "same.sh"), "-output", output);
      expect(code, stderr).toBe(0);
      seen.launchedMaps += Number(countersIn(stderr)["Job Counters"]["Launched map tasks"]);
      const parts = partsIn(output);
      const records = () =>
        parts.flatMap((part) => part.split("\n").slice(1, -1)).map((line) => line.slice(line.indexOf("\t") + 1));
      expect(isRandom ? records().toSorted().join() === sortedLines : parts.join("") === calm, output).toBe(true);
    }
  });
  await Promise.all(users).finally(async () => {
    isStormy = false;
    await Promise.all(storms);
  });

  console.log({ jobs: submitted, ...seen });
  expect(seen.launchedMaps).toBeGreaterThan(6 * submitted);
  await expect.poll(() => WORKERS.flatMap((name) => box.list(`${name}/work`))).toEqual([]);
});
