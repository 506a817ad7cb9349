// The scheduler on simulated clusters, and one real tracker with stand-ins for its workers.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseEnv } from "node:util";
import { importSource } from "../test/support/source.js";
import { withCluster } from "./cluster.js";
import { IdleWorkers } from "./idle-workers.js";
import { secondsOf } from "./measure.js";

const STUDIES = "test/simulator/studies.js";
const WORKER_COUNTS = [1000, 2000, 3000, 4000, 5000, 7500, 10_000];
const HOLD_MS = 15_000;
const percent = (share) => `${(100 * share).toFixed(1)}%`;

/** Measures the rate of placements in a separate process, so that the peak of memory is that of the scheduler alone. */
function measurePlacements(workers) {
  const script = `
    const { importSource } = await import(process.argv[1]);
    const { measurePlacementRate } = await importSource("${STUDIES}");
    const result = measurePlacementRate({ workers: ${workers}, jobs: 1000, tasksPerJob: 1000 });
    console.log(JSON.stringify({ ...result, largestBytes: 1024 * process.resourceUsage().maxRSS }));`;
  const loader = fileURLToPath(new URL("../test/support/source.js", import.meta.url));
  const { placements, seconds, largestBytes } = JSON.parse(
    execFileSync(process.execPath, ["--input-type=module", "-e", script, loader]),
  );
  return { seconds, largestBytes, rate: placements / seconds };
}

/** Adds workers until one is dropped, an answer takes a second, or their heartbeats take half of the tracker's core. */
async function holdWorkers(cluster, folder) {
  const workers = await IdleWorkers.start(parseEnv(readFileSync(join(folder, "tracker/worker.env"), "utf8")));
  const read = (file) => readFileSync(`/proc/${cluster.tracker.pid}/${file}`, "utf8");
  const cpuMs = () =>
    read("stat")
      .split(" ")
      .slice(13, 15)
      .reduce((ms, ticks) => ms + 10 * Number(ticks), 0);
  let held;
  try {
    for (const count of WORKER_COUNTS) {
      await workers.growTo(count);
      const cpuBefore = cpuMs();
      const until = performance.now() + HOLD_MS;
      let seconds = 0;
      while (performance.now() < until) {
        seconds = Math.max(seconds, await secondsOf(() => cluster.client.users.me()));
        await sleep(200);
      }
      const load = (cpuMs() - cpuBefore) / HOLD_MS;
      const active = (await cluster.client.workers.list()).filter(({ state }) => state === "ACTIVE").length;
      if (active < count || seconds > 1) break;
      held = { seconds, count, load, largestBytes: 1024 * Number(/VmHWM:\s*(\d+)/.exec(read("status"))[1]) };
      if (load > 0.5) break;
    }
  } finally {
    workers.close();
  }
  return { "Howdah, slowest answer": held };
}

export const SCHEDULER_WORKLOADS = {
  placements: {
    run: () => ({ "10,000 workers": measurePlacements(10_000), "1,000 workers": measurePlacements(1000) }),
    targets: [
      {
        text: "at least 50,000 placements a second",
        figure: ([large]) => Math.round(large.rate),
        met: ([large]) => large.rate >= 50_000,
      },
      { text: "under 1 GB", met: ([large]) => large.largestBytes < 1e9 },
      {
        text: "a placement costs at most twice as much with ten times the workers",
        figure: ([large, small]) => (small.rate / large.rate).toFixed(2),
        met: ([large, small]) => small.rate / large.rate <= 2,
      },
    ],
  },
  choices: {
    isSlow: true,
    async run() {
      const { shareError, hostLocalShare, slowWorkerCost } = await importSource(STUDIES);
      const answers = {};
      const ask = () =>
        Object.assign(answers, { error: shareError(333), local: hostLocalShare(1000), cost: slowWorkerCost(10) });
      return { Howdah: { seconds: await secondsOf(ask), ...answers } };
    },
    targets: [
      {
        text: "shares within 5% of their weights",
        figure: ([{ error }]) => percent(error),
        met: ([{ error }]) => error <= 0.05,
      },
      {
        text: "95% of maps on a host with their input",
        figure: ([{ local }]) => percent(local),
        met: ([{ local }]) => local >= 0.95,
      },
      {
        text: "one worker at a tenth of the speed adds under 25%",
        figure: ([{ cost }]) => percent(cost),
        met: ([{ cost }]) => cost < 0.25,
      },
    ],
  },
  workers: {
    isSlow: true,
    run: (folder) => withCluster(folder, (cluster) => holdWorkers(cluster, folder)),
    targets: [
      {
        text: "one tracker holds at least 1,000 workers",
        figure: ([{ count, load }]) => `${count}, on ${percent(load)} of a core`,
        met: ([{ count }]) => count >= 1000,
      },
    ],
  },
};
