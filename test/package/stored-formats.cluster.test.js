import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { TestCluster, textOf } from "../support/cluster.js";
import { executable, HOWDAH, PROJECT } from "../support/sandbox.js";

const FIXTURES = join(PROJECT, "test/fixtures/stored");
/** Where the stored jobs were submitted from. */
const THEN = "/tmp/howdah-stored";

const entriesIn = (box) =>
  readdirSync(box.path("ada/cache/entries"), { recursive: true }).filter((name) => name.endsWith("entry.json"));

async function checkResumedJobsAndUserFiles(cluster, jobs, localJob) {
  const { box } = cluster;
  // The task that had ended does not run again, and the one that was cut short does.
  expect([jobs.half.state, box.read("ran")]).toEqual(["SUCCEEDED", "1\n2\n2\n"]);
  expect([jobs.pipeline.state, box.read("data/pipeline/part-00000")]).toEqual(["SUCCEEDED", "A\t1\nB\t2\n"]);

  const entries = async () => (await cluster.admin.cache.list()).length;
  const before = await entries();
  const unpacking = await cluster.howdah("exec", "--archives", "packed.tgz", "--", "cat", "packed.tgz/shipped");
  expect([unpacking.stdout, await entries()]).toEqual(["a shipped file\n", before]);

  // The stored login names the port that the tracker had then, which may be taken now.
  const login = box.path("home/howdah/login.json");
  writeFileSync(login, readFileSync(login, "utf8").replace(/http:[^"]+/, cluster.url));
  const shown = await box.howdah("job", "show", jobs.ended.id, "--json");
  expect(JSON.parse(shown.stdout)).toMatchObject({ key: "once" });

  // The home finds a release that has moved on PATH.
  box.write({ "bin/howdah": executable(`#!/bin/sh\nexec "${HOWDAH.join('" "')}" "$@"\n`) });
  const script = box.read("hadoop/bin/hadoop");
  box.write({ "hadoop/bin/hadoop": executable(script.replace(/^howdah_program=.*/m, "howdah_program=gone")) });
  const env = { PATH: `${box.path("bin")}:${process.env.PATH}` };
  expect(await box.spawn([`${THEN}/hadoop/bin/hadoop`, "fs", "-put", "shipped", "/put"], env).done).toMatchObject({
    code: 0,
  });
  expect(box.read("hadoop/data/put")).toBe("a shipped file\n");

  rmSync(box.path("shipped"));
  const replay = await box.howdah(
    "job",
    "replay",
    "--local",
    `${localJob.id.replace("job", "attempt")}_m_000000_0`,
  );
  expect(replay).toMatchObject({ code: 0, stdout: "a shipped file\n" });
}

test.for(readdirSync(FIXTURES).filter((name) => name.startsWith("schema-")))(
  "all that is in %s opens, and its waiting jobs run",
  async (name) => {
    const cluster = new TestCluster();
    const { box } = cluster;
    execFileSync("tar", ["--no-same-owner", "-xzpf", join(FIXTURES, name)], { cwd: box.dir });
    rmSync(THEN, { force: true });
    symlinkSync(box.dir, THEN);
    onTestFinished(() => rmSync(THEN));
    box.write({ "data/in": "b\na\nb\n", go: "" });
    // The stored worker ran on for a while. Otherwise any reboot since would make its newest entries suspect.
    utimesSync(box.path("ada/cache/alive"), new Date(), new Date());

    Object.assign(box.env, { XDG_CONFIG_HOME: box.path("home"), XDG_STATE_HOME: box.path("home") });
    const before = box.read("tracker/admin.env");
    const cached = entriesIn(box);
    expect(cached).toHaveLength(2);

    await cluster.startTracker();
    await cluster.startWorker("ada");
    const jobs = Object.fromEntries(
      await Promise.all(
        (await cluster.jobs.list()).map(async (job) => [job.name, await cluster.jobs.wait(job.id)]),
      ),
    );
    expect(jobs).toMatchObject({
      ended: { state: "SUCCEEDED", key: "once" },
      failed: { state: "FAILED", failures: [{ failure: { exitCode: 4, stderr: "last words" } }] },
      command: { state: "SUCCEEDED" },
      streaming: { state: "SUCCEEDED" },
      typescript: { state: "SUCCEEDED" },
    });
    for (const { id } of [jobs.ended, jobs.command])
      expect(await textOf(cluster.jobs.logs(id))).toBe("a shipped file\n");
    expect(
      ["streaming", "typescript"].map((kind) => box.read(`data/${kind}/part-00000`).replace(/^ +/gm, "")),
    ).toEqual(["1 a\t\n2 b\t\n", "a\t1\nb\t2\n"]);

    expect(before).toContain(cluster.token);
    expect(await cluster.as(box.read("alice.token").trim()).users.me()).toMatchObject({
      name: "alice",
      groups: ["owls"],
    });
    expect(await cluster.admin.queues.list()).toMatchObject([
      { state: "RUNNING" },
      { name: "night", state: "STOPPED", weight: 2 },
    ]);
    expect((await cluster.admin.audit({ action: "user.add" })).map(({ target }) => target)).toContain("alice");
    expect(
      (
        await cluster.howdah(
          "exec",
          "--name",
          "ended",
          "--key",
          "once",
          "--files",
          "shipped",
          "--",
          "cat",
          "shipped",
        )
      ).stderr,
    ).toContain(`This job is ${jobs.ended.id}`);
    const paths = ["-input", `${THEN}/data/in`, "-output", `${THEN}/data/streaming`];
    const again = await cluster.streaming(
      "-D",
      "mapreduce.job.name=streaming",
      paths,
      "-mapper",
      "cat",
      "-reducer",
      "uniq -c",
    );
    expect((await cluster.jobs.submit(again, { key: "nightly" })).id).toBe(jobs.streaming.id);
    for (const route of ["timeline", "settings"])
      expect((await cluster.http("GET", `/api/v1/jobs/${jobs.ended.id}/${route}`)).status).toBe(200);

    expect(entriesIn(box)).toEqual(expect.arrayContaining(cached));
    expect((await cluster.admin.cache.list()).filter(({ source }) => source.endsWith("/shipped"))).toMatchObject([
      { state: "LOCALIZED" },
    ]);
    expect(await cluster.admin.cache.check()).toMatchObject([{ problems: [] }]);
    const local = await box.howdah("job", "list", "--local", "--json");
    expect(JSON.parse(local.stdout)).toMatchObject([{ state: "FAILED", key: "local" }]);
    // A newer Node's warnings would show here.
    for (const { stderr } of [cluster.tracker, cluster.workers.ada, local]) expect(stderr).not.toMatch(/^[^{\n]/m);
    await checkResumedJobsAndUserFiles(cluster, jobs, JSON.parse(local.stdout)[0]);
  },
);
