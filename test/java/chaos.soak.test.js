// Java jobs on real workers, while machines are killed, paused and cut off. It needs what test/with-java.sh needs.

import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { startChaosCluster } from "../support/chaos.js";
import { javaHome, jobJar } from "../support/java.js";
import { defines, PROJECT, sandbox } from "../support/sandbox.js";
import { IS_SHORT } from "../support/soak.js";

const JOBS = IS_SHORT ? 4 : 40;
const LINES = Array.from({ length: 30_000 }, (_, line) => `line ${line}`);
const INPUT = `${LINES.join("\n")}\n`;
const PROPERTIES = {
  "mapreduce.input.fileinputformat.split.maxsize": Math.ceil(INPUT.length / 4),
  "mapreduce.job.reduces": 2,
  "mapreduce.job.partitioner.class": "RandomPartitioner",
};

test(`${JOBS} Java jobs that partition at random publish each record once, and only their winners' files`, async () => {
  const installLog = execFileSync("bash", ["test/with-java.sh", "--install-only"], {
    cwd: PROJECT,
    encoding: "utf8",
  });
  process.env.JAVA_LIBRARIES = installLog.trimEnd().split("\n").at(-1);
  const box = sandbox({ in: INPUT });
  const { laptop, howdah, duringStorms, listWorkFolders } = await startChaosCluster(box);
  const home = await javaHome(box, { options: ["--default-fs", "/"] });
  const driver = [...laptop.wrapper, "hadoop", "jar", await jobJar("cluster"), "SignLines"];
  let submitted = 0;
  let lostAttempts = 0;

  async function checkOutput(job, output) {
    const attempts = JSON.parse((await howdah("job", "attempts", job, "--json")).stdout);
    const won = attempts.filter(({ state }) => state === "SUCCEEDED");
    const winners = won.filter(({ task }) => task === "reduce").map(({ id }) => id.slice(id.indexOf("r_")));
    lostAttempts += attempts.length - won.length;
    expect(box.list(`${output}/side`), output).toEqual(winners.toSorted());
    const parts = box.list(output).filter((name) => name.startsWith("part-"));
    const records = parts.flatMap((name) => box.read(`${output}/${name}`).split("\n").slice(0, -1));
    const fields = records.map((record) => record.split("\t"));
    expect(new Set(fields.map(([, attempt]) => attempt)), output).toEqual(new Set(winners));
    expect(
      fields
        .map(([line]) => line)
        .toSorted()
        .join() === LINES.toSorted().join(),
      output,
    ).toBe(true);
  }

  async function submitJobs() {
    while (submitted < JOBS) {
      submitted++;
      const output = `out/${submitted}`;
      const committer = submitted % 2 === 0 ? "task" : "hadoop";
      const { code, stderr } = await home.run(...driver, defines({ ...PROPERTIES, committer }), "in", output);
      expect(code, stderr).toBe(0);
      await checkOutput(/job_\d+_\d+/.exec(stderr)[0], output);
    }
  }
  const faults = await duringStorms(() => Promise.all([submitJobs(), submitJobs()]));

  console.log({ jobs: submitted, ...faults, lostAttempts });
  await expect.poll(listWorkFolders).toEqual([]);
});
