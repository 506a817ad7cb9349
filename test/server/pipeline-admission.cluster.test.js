import { rmSync } from "node:fs";
import { typescriptJob } from "howdah";
import { expect, test } from "vitest";
import { codeOf, gated, startCluster, stop } from "../support/cluster.js";
import { openSqlite } from "../../src/server/db/sqlite.ts";
import { sql } from "kysely";

const command = (script) => ({ kind: "command", command: ["sh", "-c", script] });
const pipelineOf = (steps) => ({ kind: "pipeline", steps, intermediate: null, result: null });
const chainOf = (length) =>
  pipelineOf(
    Array.from({ length }, (_, index) => ({
      name: `step${index}`,
      needs: index === 0 ? [] : [`step${index - 1}`],
      spec: command("true"),
    })),
  );
const post = (cluster, body, options) => cluster.http("POST", "/api/v1/jobs", { body, ...options });

test("a pipeline's steps count together against the quotas, and a refusal leaves no job, id or key", async () => {
  const cluster = await startCluster({ workers: 0, settings: { limits: { waitingJobsPerUser: 4 } } });
  const refused = await post(cluster, { spec: chainOf(4), key: "k" });
  expect([refused.code, await cluster.jobs.list()]).toEqual(["TOO_MANY_WAITING", []]);
  expect(refused.json.error.message).toContain("The pipeline, which is 5 jobs");

  const copies = await Promise.all([1, 2, 3].map(() => post(cluster, { spec: chainOf(3), key: "k" })));
  expect(copies.map(({ json }) => json.outcome).toSorted()).toEqual(["accepted", "duplicate", "duplicate"]);
  expect((await cluster.jobs.list()).map(({ id, key }) => [id.slice(-4), key])).toEqual([
    ["0004", "k"],
    ["0003", null],
    ["0002", null],
    ["0001", null],
  ]);

  const changed = chainOf(3);
  changed.steps[1].spec = command("false");
  expect((await post(cluster, { spec: changed, key: "k" })).json.error.message).toContain("in: step1's command.");
  expect((await post(cluster, { spec: chainOf(2), key: "k" })).code).toBe("KEY_CONFLICT");
  const backwards = pipelineOf(chainOf(2).steps.toReversed());
  expect((await post(cluster, { spec: backwards })).code).toBe("BAD_REQUEST");
});

test("if the database refuses a pipeline's own row, none of its steps is stored or run", async () => {
  const cluster = await startCluster({ workers: 0 });
  await stop(cluster.tracker);
  const db = openSqlite(cluster.box.path("tracker/state/tracker.db"));
  await sql`create trigger refuse before insert on jobs when new.kind = 'pipeline'
    begin select raise(abort, 'refused by the test'); end`.execute(db);
  await db.destroy();
  await cluster.startTracker();
  // More steps than one statement inserts.
  expect((await post(cluster, { spec: chainOf(100) })).status).toBeGreaterThanOrEqual(500);
  expect([await cluster.jobs.list(), await cluster.load()]).toEqual([[], {}]);
});

test("a key finds its pipeline, and --retry-failed goes on from the steps that succeeded if it can", async () => {
  const cluster = await startCluster();
  const { box, jobs } = cluster;
  box.write({
    "job.ts": `import { definePipeline } from "howdah";
      export default definePipeline((steps) => {
        const first = steps.command("first", ["sh", "-c", 'echo first >> ran; touch "$HOWDAH_OUTPUT_DIR/x"']);
        return steps.command("last", ["sh", "-c", 'test "$DAY" = two && cp "$0"/x "$HOWDAH_OUTPUT_DIR"', first]);
      });`,
  });
  const specFor = (DAY, output) => typescriptJob("job.ts", { directory: box.dir, output, environment: { DAY } });
  const retry = (day, key) => cluster.run(specFor(day, key), cluster.admin, { key, retryFailed: true });

  const failed = await retry("one", "a");
  const second = await retry("two", "a");
  expect([failed.state, second.state, second.rerunOf]).toEqual(["FAILED", "SUCCEEDED", failed.id]);
  expect([box.read("ran"), box.has("a/x"), box.has("a.steps")]).toEqual(["first\n", true, false]);
  const warnings = [];
  const onWarning = (text) => warnings.push(text);
  expect((await jobs.submit(await specFor("three", "a"), { key: "a", onWarning })).id).toBe(second.id);
  expect(warnings).toEqual([expect.stringContaining("differs from this command's in DAY.")]);
  rmSync(box.path("a"), { recursive: true });
  expect(await codeOf(retry("two", "a"))).toBe("OUTPUT_DAMAGED");

  await retry("one", "b");
  rmSync(box.path("b.steps"), { recursive: true });
  expect([(await retry("two", "b")).state, (await retry("two", "b")).state]).toEqual(["FAILED", "SUCCEEDED"]);
});

test("--retry-failed completes a pipeline's partial output, or runs every index if it has been removed", async () => {
  const cluster = await startCluster();
  const { box } = cluster;
  box.write({
    "job.ts": `import { definePipeline } from "howdah";
      export default definePipeline((steps) => {
        const first = steps.command("first", ["sh", "-c", 'echo first >> ran; touch "$HOWDAH_OUTPUT_DIR/x"']);
        const script = 'i=$HOWDAH_TASK_INDEX; test $i = 1 -o -e fixed && echo $i >> ran && cp "$0"/x "$HOWDAH_OUTPUT_DIR/$i"';
        return steps.command("last", ["sh", "-c", script, first], { array: "1-2" });
      });`,
  });
  const retry = async (output) =>
    cluster.run(typescriptJob("job.ts", { directory: box.dir, output }), cluster.admin, {
      key: output,
      retryFailed: true,
    });
  for (const output of ["kept", "removed"]) await retry(output);
  box.write({ fixed: "" });
  rmSync(box.path("removed"), { recursive: true });
  for (const [output, ran] of [
    ["kept", ["2"]],
    ["removed", ["1", "2"]],
  ]) {
    rmSync(box.path("ran"));
    expect((await retry(output)).state).toBe("SUCCEEDED");
    expect([box.read("ran").trim().split("\n").toSorted(), box.list(output)]).toEqual([
      ran,
      ["1", "2", "_SUCCESS"],
    ]);
  }
});

test("the page's rerun waits for the rerun of a needed job, across a restart, and only an owner links a rerun", async () => {
  const cluster = await startCluster();
  const { box, jobs } = cluster;
  const rerun = (id) => cluster.http("POST", `/api/v1/jobs/${id}/rerun`);
  const needed = await cluster.run(cluster.script(`test -e fixed || exit 1; ${gated(box, "echo needed >> ran")}`));
  const later = await cluster.run(cluster.script("echo later >> ran", { after: [needed.id], view: ["bob"] }));
  expect((await rerun(later.id)).json.error.message).toBe(`${later.id} needs ${needed.id}, which failed.`);

  const bob = await cluster.addUser("bob");
  const forged = await post(cluster, { spec: { ...command("true"), rerunOf: later.id } }, { token: bob.token });
  expect(forged.code).toBe("ACCESS_DENIED");

  box.write({ fixed: "" });
  const pending = (await rerun(needed.id)).json;
  const replies = await Promise.all([rerun(later.id), rerun(later.id)]);
  expect(replies.map(({ status }) => status).toSorted()).toEqual([200, 409]);
  await cluster.started();
  await cluster.restartTracker();
  const { rerunAs } = await jobs.get(later.id);
  expect(await jobs.get(rerunAs)).toMatchObject({ state: "PREP", after: [pending.id], rerunOf: later.id });
  expect((await cluster.http("GET", `/api/v1/jobs/${later.id}/rights`)).json.mayRerun).toBe(false);
  box.write({ go: "" });
  expect([(await jobs.wait(rerunAs)).state, box.read("ran")]).toEqual(["SUCCEEDED", "needed\nlater\n"]);
});

test("--after takes the place of a needed job that failed", async () => {
  const cluster = await startCluster();
  const needed = await cluster.run(cluster.script("false"));
  const later = await cluster.run(cluster.script("echo later", { after: [needed.id] }));
  const other = await cluster.run(cluster.script("true"));
  expect(await cluster.howdah("job", "rerun", later.id, "--after", other.id)).toMatchObject({
    code: 0,
    stdout: "later\n",
  });
});
