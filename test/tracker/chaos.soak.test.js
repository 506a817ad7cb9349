// Real jobs on real workers, each on a host of its own, while machines are killed, paused and cut off. It needs root.

import { expect, test } from "vitest";
import { startChaosCluster } from "../support/chaos.js";
import { countersIn, defines, sandbox } from "../support/sandbox.js";
import { IS_SHORT } from "../support/soak.js";

const JOBS = IS_SHORT ? 15 : 100;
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
  const { howdah, duringStorms, listWorkFolders } = await startChaosCluster(box);
  const partsIn = (folder) => box.list(folder).map((name) => `${name}\n${box.read(`${folder}/${name}`)}`);
  await howdah(jobWith("same.sh"), "-output", "calm");
  const calm = partsIn("calm").join("");
  const sortedLines = LINES.toSorted().join();

  let submitted = 0;
  let launchedMaps = 0;
  const submitJobs = async () => {
    while (submitted < JOBS + JOBS / 5) {
      const output = `out/${++submitted}`;
      const isRandom = submitted % 6 === 0;
      const { code, stderr } = await howdah(jobWith(isRandom ? "random.sh" : "same.sh"), "-output", output);
      expect(code, stderr).toBe(0);
      launchedMaps += Number(countersIn(stderr)["Job Counters"]["Launched map tasks"]);
      const parts = partsIn(output);
      const records = () =>
        parts.flatMap((part) => part.split("\n").slice(1, -1)).map((line) => line.slice(line.indexOf("\t") + 1));
      expect(isRandom ? records().toSorted().join() === sortedLines : parts.join("") === calm, output).toBe(true);
    }
  };
  const faults = await duringStorms(() => Promise.all([0, 1, 2].map(submitJobs)));

  console.log({ jobs: submitted, ...faults, launchedMaps });
  expect(launchedMaps).toBeGreaterThan(6 * submitted);
  await expect.poll(listWorkFolders).toEqual([]);
});
