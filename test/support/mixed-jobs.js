// A mix of everyday activities on a cluster, for soak tests. Each activity checks its result, and removes what it made.

import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { typescriptJob } from "howdah";
import { expect } from "vitest";
import { archiveOf, FILE } from "./archives.js";
import { all, codeOf, stop, textOf } from "./cluster.js";
import { sha256, startOrigin } from "./origin.js";
import { defines, sh } from "./sandbox.js";

const WORDS = 200;
const REPEATS = 100;
const wordOf = (number) => `word${number % WORDS}`;
const COUNTS = Array.from({ length: WORDS }, (_, number) => `${wordOf(number)}\t${REPEATS}`).toSorted();
const COUNT = "defineJob({ map: (line, emit) => emit(line, 1), combine: (a, b) => a + b })";
const FILES = {
  in: Array.from({ length: WORDS * REPEATS }, (_, line) => `${wordOf(line * 7)}\n`).join(""),
  "count.sh": `uniq -c | awk '{ print $2 "\\t" $1 }'`,
  "count.ts": `import { defineJob } from "howdah"; export default ${COUNT};`,
  "pipeline.ts": `import { defineJob, definePipeline } from "howdah";
    export default definePipeline((steps) => {
      const counts = steps.job("count", ${COUNT});
      steps.command("beside", ["true"], { after: [counts] });
      return steps.streaming("copy", ["-mapper", "cat"], { input: counts });
    });`,
};
const JOB_ROUTES = ["timeline", "partitions", "settings", "rights", "why", "attempts"];
const CLUSTER_ROUTES = ["jobs?search=word", "queues/usage", "workers/vitals", "cache", "pools", "me"];

/** Returns the activities, by name. Each takes a user, a source of random numbers, and a folder of its own. */
export async function mixedJobs(cluster) {
  const { box } = cluster;
  box.write(FILES);
  const model = randomBytes(150_000);
  const origin = await startOrigin({
    "model.tgz": archiveOf("tar.gz", [["weights", FILE, model.toString("latin1")]]),
  });

  const submit = async (user, spec, options) => (await user.jobs.submit(await spec, options)).id;
  const succeed = async (user, spec, options) => {
    const job = await cluster.run(spec, user, options);
    expect(job).toMatchObject({ state: "SUCCEEDED", failures: [] });
    return job.id;
  };
  const kill = async ({ jobs }, id) => {
    await jobs.kill(id);
    expect((await jobs.wait(id)).state).toBe("KILLED");
  };
  const expectCounts = (folder) =>
    expect(
      box
        .list(folder)
        .flatMap((name) => box.read(`${folder}/${name}`).split("\n").slice(0, -1))
        .toSorted(),
    ).toEqual(COUNTS);
  const streaming = (output, ...args) => cluster.streaming("-input", "in", "-output", output, ...args);

  const activities = {
    async streaming(user, random, folder) {
      const sizes = defines({ "mapreduce.job.maps": 1 + random(4), "mapreduce.job.reduces": 1 + random(3) });
      const programs = ["-mapper", "cat", "-file", "count.sh", "-reducer", "sh count.sh"];
      const id = await succeed(user, streaming(folder, sizes, programs), { key: folder });
      expectCounts(folder);
      for (const route of JOB_ROUTES)
        expect((await cluster.http("GET", `/api/v1/jobs/${id}/${route}`, user)).status, route).toBe(200);
    },
    async typescript(user, random, folder) {
      const options = { directory: box.dir, input: "in", output: folder, reducers: 1 + random(2) };
      await succeed(user, typescriptJob("count.ts", options));
      expectCounts(folder);
    },
    async pipeline(user, _random, folder) {
      const { code, stderr } = await cluster.start(
        ["run", "pipeline.ts", "--input", "in", "--output", folder],
        user,
      ).done;
      expect(code, stderr).toBe(0);
      expectCounts(folder);
    },
    async array(user, random) {
      const indexes = Array.from({ length: 2 + random(20) }, (_, index) => index + 1);
      const script = "seq 2000 >&2; echo $HOWDAH_TASK_INDEX";
      const id = await submit(user, cluster.script(script, { array: `1-${indexes.length}`, queue: "night" }));
      expect(await textOf(user.jobs.logs(id, { stream: "stdout", follow: true }))).toBe(`${indexes.join("\n")}\n`);
      expect(await all(user.jobs.events(id))).toHaveLength(indexes.length);
      expect(await textOf(user.jobs.logs(id, { stream: "stderr" }))).toContain("\n2000\n");
    },
    /**
     * No two tables are alike or fit in the cache together, so the cache and the staged files turn over all the time.
     */
    async shipping(user, random, folder) {
      const table = randomBytes(450_000 + random(100_000));
      box.write({ [`${folder}/table`]: table, [`${folder}/lib/note`]: folder });
      const id = await succeed(
        user,
        cluster.script("cat table lib/note model/weights | sha256sum", {
          files: [`${folder}/table`, `${folder}/lib`],
          archives: [`${origin.url("model.tgz")}?v=${random(20)}#model`],
        }),
      );
      expect(await textOf(user.jobs.stdout(id))).toBe(
        `${sha256(Buffer.concat([table, Buffer.from(folder), model]))}  -\n`,
      );
    },
    async failing(user, _random, folder) {
      const programs = ["-mapper", "cat", "-reducer", "sh -c 'echo last words >&2; exit 3'"];
      expect(
        await cluster.run(streaming(folder, defines({ "mapreduce.reduce.maxattempts": 2 }), programs), user),
      ).toMatchObject({
        state: "FAILED",
        failures: [{ failure: { exitCode: 3, stderr: "last words" } }],
      });
      expect(box.has(folder)).toBe(false);
    },
    async killed(user, random, folder) {
      const spec = random(2)
        ? cluster.script("sleep 600 & sleep 600", { array: "1-2" })
        : streaming(folder, "-mapper", "sleep 600");
      const id = await submit(user, spec);
      const follower = await submit(user, cluster.script("true", { after: [id] }));
      await sleep(random(600));
      await kill(user, id);
      expect([(await user.jobs.wait(follower)).state, box.has(folder)]).toEqual(["FAILED", false]);
    },
    /** An attached client is killed, which cuts off the requests that the tracker is holding open. */
    async vanishing(user) {
      const client = cluster.start(["exec", sh("echo started >&2; sleep 600")], user);
      await expect.poll(() => client.stderr, { timeout: 300_000 }).toMatch(/^started$/m);
      await stop(client);
      await kill(user, /job_\d+_\d+/.exec(client.stderr)[0]);
    },
    async looking(user) {
      for (const path of [...CLUSTER_ROUTES.map((route) => `/api/v1/${route}`), "/metrics", "/"])
        expect((await cluster.http("GET", path, user)).status, path).toBe(200);
      expect((await cluster.http("GET", "/api/v1/jobs", { token: "wrong" })).status).toBe(401);
      expect(await codeOf(submit(user, cluster.script("true", { queue: "nowhere" })))).toBe("QUEUE_UNKNOWN");
    },
  };

  let count = 0;
  const inFolder = (activity) => async (user, random) => {
    count++;
    const folder = `activity-${count}`;
    await activity(user, random, folder);
    rmSync(box.path(folder), { recursive: true, force: true });
  };
  return Object.fromEntries(Object.entries(activities).map(([name, activity]) => [name, inFolder(activity)]));
}
