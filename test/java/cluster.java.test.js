import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { codeOf, startCluster, stop, textOf } from "../support/cluster.js";
import { clusterHome, eventually, faultsFor, startConsole } from "../support/java-cluster.js";
import { jobJar } from "../support/java.js";
import { countersIn, defines, sandbox } from "../support/sandbox.js";

const PASSWORD = "open sesame, open";
const attemptOf = (job, name) => `${job.replace("job", "attempt")}_${name}`;

test("Hadoop's client and Howdah's commands see and control a Java job as they do any other", async () => {
  const queues = { default: {}, lab: { submit: ["alice"] } };
  const cluster = await startCluster({ box: sandbox({ in: "b\na\n" }), workers: 0, settings: { queues } });
  const { box } = cluster;
  const alice = await cluster.addUser("alice");
  const bob = await cluster.addUser("bob");
  const home = await clusterHome(cluster, alice, "alice");
  const own = await startConsole(box, home);
  const other = await startConsole(box, await clusterHome(cluster, bob, "bob"));
  const howdah = (...args) => cluster.start(args, alice).done;

  const faults = faultsFor(box, "out");
  for (const attempt of ["m_000000_0", "m_000000_1", "m_000000_2"]) faults.holdAt(`${attempt}.started`);
  const job = await own.submit("out", {
    "mapreduce.job.queuename": "lab",
    "mapreduce.job.priority": "HIGH",
    "mapreduce.job.acl-view-job": "bob",
  });
  const stagedBytes = (await cluster.metrics()).staged_bytes;
  const hidden = await own.submit("hidden", { "mapreduce.job.acl-view-job": "alice" });
  expect((await cluster.metrics()).staged_bytes - stagedBytes).toBeLessThan(stagedBytes / 50);
  expect(await other.call("submit", defines({ "mapreduce.job.queuename": "lab" }), "in", "no")).toMatch(/bob.*lab/);
  expect(await alice.jobs.why(job)).toMatchObject([{ code: "NO_WORKERS" }]);
  expect(await other.call("status", job)).toBe("PREP alice lab HIGH sign lines");
  expect(await other.call("jobs")).toBe(`${job} PREP`);
  expect(await own.call("queues")).toBe("default 1, lab 1");
  expect(await other.call("status", hidden)).toContain("may not view");
  expect(await other.call("kill", job)).toContain("may not modify");
  expect(await own.call("kill", hidden)).toBe("KILLED");
  await own.call("priority", job, "LOW");
  expect(await alice.jobs.get(job)).toMatchObject({ kind: "java", priority: "LOW", output: box.path("out") });

  await cluster.startWorker("ada", ["--shared-account"]);
  await faults.untilReached("m_000000_0.started");
  expect([await other.call("maps", job), await other.call("workers")]).toEqual(["RUNNING", "1"]);
  await own.call("killTask", job, attemptOf(job, "m_000000_0"));
  await faults.untilReached("m_000000_1.started");
  await own.call("failTask", job, attemptOf(job, "m_000000_1"));
  await faults.untilReached("m_000000_2.started");
  faults.release("m_000000_2.started");
  expect((await alice.jobs.wait(job)).state).toBe("SUCCEEDED");
  expect(await other.call("events", job)).toBe(
    "m_000000_0 KILLED, m_000000_1 FAILED, m_000000_2 SUCCEEDED, r_000000_0 SUCCEEDED",
  );
  expect([await other.call("maps", job), await other.call("records", job)]).toEqual(["COMPLETE", "2"]);
  expect((await howdah("job", "show", job)).stdout).toMatch(/sign lines[^]*Reduce output records/);
  expect(await textOf(alice.jobs.logs(job))).toContain(`The password has ${PASSWORD.length} bytes.`);

  // The job's credentials reached its task, and are in no reply and in no file of the tracker's.
  const forms = [0, 1, 2].map((skipped) => btoa(PASSWORD.slice(skipped, skipped + 15)));
  const holdsPassword = (text) => [PASSWORD, ...forms].some((form) => text.includes(form));
  for (const path of ["", "/recipe", "/settings", "/attempts"]) {
    const { status, text } = await cluster.http("GET", `/api/v1/jobs/${job}${path}`, { token: alice.token });
    expect([status, holdsPassword(text)], path).toEqual([200, false]);
  }
  for (const entry of readdirSync(box.path("tracker"), { recursive: true, withFileTypes: true }))
    if (entry.isFile())
      expect(holdsPassword(readFileSync(join(entry.parentPath, entry.name), "latin1")), entry.name).toBe(false);

  faultsFor(box, "killed").holdAt("r_000000_0.written");
  const killed = await own.submit("killed");
  await faultsFor(box, "killed").untilReached("r_000000_0.written");
  await home.output("mapred", "job", "-kill", killed);
  expect([(await alice.jobs.wait(killed)).state, box.has("killed")]).toEqual(["KILLED", false]);
  expect((await howdah("job", "rerun", killed)).stderr).toContain("Run the command that submitted it again.");
  expect((await cluster.http("POST", `/api/v1/jobs/${killed}/rerun`, { token: alice.token })).code).toBe(
    "CONFLICT",
  );
  const replay = await howdah("job", "replay", attemptOf(killed, "m_000000_0"));
  expect(replay.stderr).toContain("mapreduce.framework.name=local");
  expect(await codeOf(bob.jobs.get(hidden))).toBe("ACCESS_DENIED");
});

test("a driver outlasts a tracker's restart, a worker without Java and a straggler", async () => {
  const box = sandbox({ "in/1": "a\n", "in/2": "b\n", "in/3": "c\n" });
  const cluster = await startCluster({ box, workers: 0 });
  const home = await clusterHome(cluster);
  mkdirSync(box.path("tools"));
  for (const tool of ["sh", "mkfifo"]) symlinkSync(`/usr/bin/${tool}`, box.path(`tools/${tool}`));
  const faults = faultsFor(box, "out");
  faults.holdAt("m_000000_0.started");
  faults.holdAt("r_000000_0.granted");
  const properties = { faults: faults.folder, committer: "task", "mapreduce.reduce.speculative": false };
  await cluster.startWorker("ada", ["--slots", "3"]);
  await cluster.startWorker("bare", ["--slots", "4"], ["env", "-u", "JAVA_HOME", `PATH=${box.path("tools")}`]);
  const driver = home.start(
    ["hadoop", "jar", await jobJar("cluster"), "SignLines", defines(properties), "in", "out"].flat(),
  );
  await eventually(() => driver.stderr).toContain("`java` was not found");
  await faults.untilReached("m_000000_0.started");
  await cluster.startWorker("bo");

  await faults.untilReached("r_000000_0.granted");
  await stop(cluster.tracker);
  faults.release("r_000000_0.granted");
  await faults.untilReached("r_000000_0.committed");
  await cluster.startTracker();
  const { code, stderr } = await driver.done;
  expect(code, stderr).toBe(0);
  expect(box.read("out/part-r-00000")).toBe("a\tr_000000_0\nb\tr_000000_0\nc\tr_000000_0\n");
  expect(stderr).toContain("map 100% reduce 100%");
  expect(countersIn(stderr)["Map-Reduce Framework"]).toMatchObject({ "Map input records": "3" });
  const [{ id }] = await cluster.jobs.list();
  expect(await cluster.jobs.attempts(id)).toContainEqual(
    expect.objectContaining({ task: "map", index: 0, isSpeculative: true, state: "SUCCEEDED" }),
  );
});
