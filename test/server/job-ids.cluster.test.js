import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { codeOf, startCluster, stop } from "../support/cluster.js";

const reserve = async (cluster, { token } = cluster.admin) =>
  (await cluster.http("POST", "/api/v1/job-ids", { token })).json;

test("a reserved id outlasts a restart, is for its user alone, and gives one job", async () => {
  const cluster = await startCluster({ workerArgs: ["--shared-account"] });
  const alice = await cluster.addUser("alice");
  const bob = await cluster.addUser("bob");
  const spec = await cluster.script(`echo ran >> ${cluster.box.path("runs")}`);
  const reservation = await reserve(cluster, alice);
  const unused = await reserve(cluster, alice);
  await cluster.restartTracker();
  const later = await cluster.run(cluster.script("true"), alice);
  expect([reservation, unused, later].map(({ id }) => id.slice(-4))).toEqual(["0001", "0002", "0003"]);
  expect(await codeOf(alice.jobs.get(reservation.id))).toBe("NOT_FOUND");

  expect(await codeOf(bob.jobs.submit(spec, { reservation }))).toBe("ACCESS_DENIED");
  for (const wrong of [{ id: unused.id }, { id: later.id }, { proof: "" }])
    expect(await codeOf(alice.jobs.submit(spec, { reservation: { ...reservation, ...wrong } }))).toBe(
      "ACCESS_DENIED",
    );
  expect(await codeOf(alice.jobs.submit(spec, { reservation, key: "k" }))).toBe("BAD_REQUEST");

  const copies = await Promise.all([1, 2, 3].map(() => alice.jobs.submit(spec, { reservation })));
  expect(copies.map(({ id }) => id)).toEqual(Array(3).fill(reservation.id));
  expect((await alice.jobs.wait(reservation.id)).state).toBe("SUCCEEDED");
  await cluster.restartTracker();
  expect(await alice.jobs.submit(spec, { reservation })).toMatchObject({ id: reservation.id, isDuplicate: true });
  expect(await codeOf(alice.jobs.submit(await cluster.script("false"), { reservation }))).toBe("CONFLICT");
  expect(cluster.box.read("runs")).toBe("ran\n");
  expect((await alice.jobs.list()).map(({ id }) => id)).toEqual([later.id, reservation.id]);

  await cluster.admin.users.remove("alice");
  const namesake = await cluster.addUser("alice");
  expect(await codeOf(namesake.jobs.submit(spec, { reservation: unused }))).toBe("ACCESS_DENIED");
});

test("a job may wait across a restart for a job with a later id", async () => {
  const cluster = await startCluster({ workers: 0 });
  const reservation = await reserve(cluster);
  const first = await cluster.jobs.submit(await cluster.script("false"));
  await cluster.jobs.submit(await cluster.script("true", { after: [first.id] }), { reservation });
  await cluster.restartTracker();
  await cluster.startWorker("ada");
  expect((await cluster.jobs.wait(reservation.id)).failures).toMatchObject([
    { failure: { code: "DEPENDENCY_FAILED" } },
  ]);
});

test("an id that a restored tracker has forgotten is refused", async () => {
  const cluster = await startCluster({ workers: 0 });
  const { box } = cluster;
  const known = await reserve(cluster);
  expect((await box.howdah("tracker", "backup", "--dir", "tracker", "backup")).code).toBe(0);
  const forgotten = await reserve(cluster);
  await stop(cluster.tracker);
  execFileSync("cp", ["-r", "backup/.", "tracker"], { cwd: box.dir });
  await cluster.startTracker();
  const spec = await cluster.script("true");
  expect(await codeOf(cluster.jobs.submit(spec, { reservation: forgotten }))).toBe("CONFLICT");
  expect(await cluster.jobs.submit(spec, { reservation: known })).toMatchObject({ id: known.id, state: "PREP" });
});

test("a job that has left history cannot be submitted again under its id", async () => {
  const cluster = await startCluster({ settings: { keep: { history: "3s" } } });
  const spec = await cluster.script("true");
  const reservation = await reserve(cluster);
  await cluster.jobs.submit(spec, { reservation });
  await expect.poll(() => cluster.jobs.list()).toEqual([]);
  expect(await codeOf(cluster.jobs.submit(spec, { reservation }))).toBe("CONFLICT");
});
