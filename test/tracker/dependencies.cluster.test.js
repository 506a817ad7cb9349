import { expect, test } from "vitest";
import { codeOf, gated, startCluster } from "../support/cluster.js";
import { sh } from "../support/sandbox.js";

test("a pipeline needs no client, and outlives a restart of the tracker", async () => {
  const cluster = await startCluster();
  const { box } = cluster;
  const first = gated(box, 'echo b a > "$HOWDAH_OUTPUT_DIR/words"');
  box.write({
    "job.ts": `import { defineJob, definePipeline } from "howdah";
      const sort = defineJob({ map: (line, emit) => line.split(" ").forEach((word) => emit(word)), reducers: 1 });
      export default definePipeline((steps) =>
        steps.job("sort", sort, { input: steps.command("first", ["sh", "-c", ${JSON.stringify(first)}]) }));`,
  });
  const submit = async () =>
    (await cluster.howdah("run", "job.ts", "--output", "out", "--detach", "--key", "k")).stdout.trim();
  const id = await submit();
  await cluster.started();
  await cluster.restartTracker();
  expect(await submit()).toBe(id);
  box.write({ go: "" });
  expect((await cluster.jobs.wait(id)).state).toBe("SUCCEEDED");
  expect([box.read("out/part-00000"), box.has("out.steps"), await cluster.load()]).toEqual(["a\nb\n", false, {}]);
  expect(await cluster.started()).toHaveLength(1);
});

test("--after waits for a job, says so, and plans only then", async () => {
  const cluster = await startCluster();
  const { box } = cluster;
  const detach = async (...args) => (await cluster.howdah(args[0], "--detach", ...args.slice(1))).stdout.trim();
  const first = await detach("exec", sh(gated(box, "echo made > in")));
  const second = await detach("streaming", "--after", first, "-input", "in", "-output", "out", "-mapper", "cat");
  expect((await cluster.howdah("job", "why", second)).stdout).toContain(first);
  expect([(await cluster.jobs.get(second)).state, box.has("out")]).toEqual(["PREP", false]);
  box.write({ go: "" });
  expect((await cluster.jobs.wait(second)).state).toBe("SUCCEEDED");
  expect(box.read("out/part-00000")).toBe("made\t\n");
  expect(await cluster.howdah("exec", "--after", first, "echo", "late")).toMatchObject({
    code: 0,
    stdout: "late\n",
  });
});

test("a job that is killed stops the chain that waits for it", async () => {
  const cluster = await startCluster();
  const ids = [(await cluster.jobs.submit(await cluster.script(gated(cluster.box)))).id];
  while (ids.length < 3)
    ids.push((await cluster.jobs.submit(await cluster.script("touch ran", { after: [ids.at(-1)] }))).id);
  await cluster.jobs.kill(ids[0]);
  const { state, failures } = await cluster.jobs.wait(ids[2]);
  expect([state, failures[0].failure.code, cluster.box.has("ran")]).toEqual(["FAILED", "DEPENDENCY_FAILED", false]);
  expect(failures[0].failure.message).toContain(ids[1]);
});

test("--after goes by a failed job's newest rerun, and a key still finds the job that waits", async () => {
  const cluster = await startCluster();
  const { box, jobs } = cluster;
  const rerun = async (id) => (await cluster.http("POST", `/api/v1/jobs/${id}/rerun`)).json;
  const needed = await cluster.run(cluster.script(`test -e fixed || exit 1; ${gated(box, "echo needed >> ran")}`));
  const later = await cluster.script("echo later >> ran", { after: [needed.id] });
  const failedRerun = await jobs.wait((await rerun(needed.id)).id);
  const { failures } = await cluster.run(later, cluster.admin, { key: "k" });
  expect(failures[0].failure.message).toContain(`${failedRerun.id}, which it needs, failed`);

  box.write({ fixed: "" });
  const pending = await rerun(needed.id);
  const { id } = await jobs.submit(later, { key: "k", retryFailed: true });
  await cluster.restartTracker();
  expect(await jobs.get(id)).toMatchObject({ state: "PREP", after: [pending.id] });
  box.write({ go: "" });
  expect([(await jobs.wait(id)).state, box.read("ran")]).toEqual(["SUCCEEDED", "needed\nlater\n"]);
  expect((await jobs.submit(later, { key: "k" })).id).toBe(id);
  expect(await codeOf(jobs.submit({ ...later, after: [id] }, { key: "k" }))).toBe("KEY_CONFLICT");
});

test("nobody waits for a job that they may not see, or takes another's recipe", async () => {
  const cluster = await startCluster();
  const alice = await cluster.addUser("alice");
  const bob = await cluster.addUser("bob");
  const hidden = await alice.jobs.submit(await cluster.script("exit 1"));
  const shared = await alice.jobs.submit(await cluster.script("exit 1", { view: ["bob"], modify: ["bob"] }));
  const after = async (id) => codeOf(bob.jobs.submit(await cluster.script("true", { after: [id] })));
  expect(await after(hidden.id)).toMatch(/^(NOT_FOUND|ACCESS_DENIED)$/);
  expect(await after(hidden.id.replace(/\d+$/, "9999"))).toBe("NOT_FOUND");
  await alice.jobs.wait(shared.id);
  const { code, stderr } = await cluster.start(["job", "rerun", shared.id], bob).done;
  expect([code, stderr]).toEqual([1, expect.stringContaining("[ACCESS_DENIED]")]);
  expect((await cluster.http("GET", `/api/v1/jobs/${shared.id}/recipe`, { token: bob.token })).status).toBe(403);
});

test("a pipeline with a step that is refused leaves no job", async () => {
  const cluster = await startCluster({ settings: { limits: { tasksPerJob: 10 } } });
  cluster.box.write({
    "job.ts": `import { definePipeline } from "howdah";
      export default definePipeline((steps) => { steps.command("a", ["true"]); steps.command("b", ["true"], { array: "1-11" }); });`,
  });
  const { code, stderr } = await cluster.howdah("run", "job.ts");
  expect([code, stderr]).toEqual([1, expect.stringContaining("[TOO_MANY_TASKS]")]);
  expect([await cluster.json("job", "list"), await cluster.load()]).toEqual([[], {}]);
});

test("a keyed job is the same job whichever run of its needed job it names", async () => {
  const cluster = await startCluster();
  const submitAfter = (id) => cluster.howdah("exec", "--key=second", "--after", id, "--", "true");
  const needed = await cluster.run(cluster.script("test -e fixed"));
  await submitAfter(needed.id);
  const { id } = (await cluster.jobs.list()).find(({ key }) => key === "second");
  cluster.box.write({ fixed: "" });
  for (const job of [needed.id, id]) await cluster.howdah("job", "rerun", job);
  const { rerunAs } = await cluster.jobs.get(needed.id);
  expect(await submitAfter(rerunAs)).toMatchObject({ code: 0, stderr: expect.stringContaining("not run again") });
});
