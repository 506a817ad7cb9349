import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { all, codeOf, gated, startCluster, textOf } from "../support/cluster.js";
import { defines, IN_OUT, sh } from "../support/sandbox.js";

const allowed = (call) =>
  call.then(
    () => true,
    (error) => (error.code === "ACCESS_DENIED" ? false : Promise.reject(error)),
  );

test("a job's ACLs decide who sees it, its counters and its logs, and who changes it", async () => {
  const settings = { queues: { default: { administer: ["group:ops"] }, other: {} } };
  const cluster = await startCluster({ settings, workerArgs: ["--shared-account"] });
  const people = { admin: cluster.admin };
  for (const [name, groups] of Object.entries({
    owner: [],
    viewer: [],
    teammate: ["team"],
    modifier: [],
    operator: ["ops"],
    stranger: ["owner"],
  })) {
    people[name] = await cluster.addUser(name, { groups });
  }
  const spec = await cluster.script(`echo private; ${gated(cluster.box)}`, {
    view: ["viewer", "group:team"],
    modify: ["modifier"],
  });
  const { id } = await people.owner.jobs.submit(spec);
  await cluster.started();
  const [attempt] = await cluster.jobs.attempts(id);

  const rights = {};
  for (const [name, { jobs, token }] of Object.entries(people)) {
    const views = [
      (await jobs.list()).length === 1,
      await allowed(jobs.get(id)),
      await allowed(jobs.attempts(id)),
      await allowed(all(jobs.events(id))),
      (await cluster.http("GET", `/api/v1/attempts/${attempt.id}/logs/stdout`, { token })).status === 200,
    ];
    expect(new Set(views).size, name).toBe(1);
    rights[name] = `${views[0] ? "view" : "-"} ${(await allowed(jobs.setPriority(id, "LOW"))) ? "modify" : "-"}`;
  }
  expect(rights).toEqual({
    admin: "view modify",
    owner: "view modify",
    operator: "view modify",
    viewer: "view -",
    teammate: "view -",
    modifier: "- modify",
    stranger: "- -",
  });

  const { viewer, modifier, operator } = people;
  for (const call of [
    () => viewer.jobs.kill(id),
    () => viewer.jobs.killAttempt(attempt.id),
    () => viewer.jobs.failAttempt(attempt.id),
  ]) {
    expect(await allowed(call())).toBe(false);
  }
  expect(await modifier.jobs.kill(id, { waitMs: 30_000 })).toBe("KILLED");
  expect(await viewer.jobs.get(id)).toMatchObject({ killedBy: "modifier", priority: "LOW" });
  expect([await textOf(viewer.jobs.logs(id)), await allowed(modifier.jobs.get(id))]).toEqual(["private\n", false]);
  expect([await allowed(operator.queues.stop("default")), await allowed(operator.queues.stop("other"))]).toEqual([
    true,
    false,
  ]);
});

test("a list is filled with what its reader may see, however many other jobs lie between", async () => {
  const cluster = await startCluster({ workers: 0 });
  const bob = await cluster.addUser("bob");
  const first = await cluster.jobs.submit(
    await cluster.streaming(IN_OUT, defines({ "mapreduce.job.acl-view-job": "al,bob staff" })),
  );
  const hidden = await cluster.script("true", { view: ["al"] });
  await Promise.all(Array.from({ length: 250 }, () => cluster.jobs.submit(hidden)));
  const own = await bob.jobs.submit(hidden);
  expect((await bob.jobs.list({ limit: 2 })).map(({ id }) => id)).toEqual([own.id, first.id]);
  expect((await bob.jobs.get(first.id)).acls.view).toEqual(["al", "bob", "group:staff"]);
});

test("only administrators manage users, tokens, workers and settings, or read the audit log", async () => {
  const cluster = await startCluster();
  const bob = await cluster.addUser("bob");
  const [adminToken] = await cluster.admin.tokens.list();
  const calls = [
    () => bob.users.list(),
    () => bob.users.add("eve"),
    () => bob.users.set("bob", { isAdministrator: true }),
    () => bob.users.remove("bob"),
    () => bob.tokens.issue("bob"),
    () => bob.tokens.issue(null),
    () => bob.tokens.revoke(adminToken.id),
    () => bob.workers.drain("ada"),
    () => bob.queues.stop("default"),
    () => bob.reloadSettings(),
    () => bob.audit(),
  ];
  for (const call of calls) expect(await codeOf(call())).toBe("ACCESS_DENIED");
  expect(await cluster.admin.audit({ user: "bob", result: "ACCESS_DENIED" })).toHaveLength(calls.length);
  expect(await bob.tokens.list()).toMatchObject([{ user: "bob" }]);
  expect(await codeOf(cluster.admin.users.remove("admin"))).toBe("CONFLICT");
  expect(await codeOf(cluster.admin.users.set("bob", { osUser: "root" }))).toBe("BAD_REQUEST");
  await cluster.admin.users.set("bob", { isAdministrator: true });
  expect(await bob.users.list()).toHaveLength(2);
});

test("tokens expire and can be revoked, and a removed user's jobs are killed", async () => {
  const cluster = await startCluster({ workers: 0 });
  const tokenFrom = async (...args) => {
    const { stdout } = await cluster.howdah("user", ...args);
    expect(stdout).toMatch(/^hwd_\S+\n$/);
    return cluster.as(stdout.trim());
  };
  const first = await tokenFrom("add", "bob", "--group", "a,b", "--group", "c", "--os-user", "robert");
  const brief = await tokenFrom("token", "bob", "--expires", "1ms");
  const second = await tokenFrom("token", "bob", "--expires", "1d");
  expect((await cluster.json("user", "list"))[1]).toEqual({
    name: "bob",
    isAdministrator: false,
    groups: ["a", "b", "c"],
    osUser: "robert",
  });
  await expect(brief.jobs.list()).rejects.toThrow("The token expired at");
  expect((await cluster.howdah("token", "revoke", first.token.split("_")[1])).code).toBe(0);

  await cluster.restartTracker();
  expect(await codeOf(first.jobs.list())).toBe("UNAUTHENTICATED");
  const { id } = await second.jobs.submit(await cluster.script("true"));
  const third = await tokenFrom("token", "bob", "--revoke-others");
  expect(await codeOf(second.jobs.list())).toBe("UNAUTHENTICATED");
  await cluster.howdah("user", "set", "bob", "--no-group", "--no-os-user");
  expect(await third.users.me()).toMatchObject({ groups: [], osUser: null });
  expect((await cluster.howdah("user", "remove", "bob")).code).toBe(0);
  expect(await codeOf(third.jobs.list())).toBe("UNAUTHENTICATED");
  expect(await cluster.jobs.get(id)).toMatchObject({ state: "KILLED", user: "bob" });
});

test("a worker's token cannot submit, a user's cannot join, and a revoked one ends its workers", async () => {
  const cluster = await startCluster();
  const asWorker = cluster.as(cluster.workerToken);
  expect(await codeOf(asWorker.jobs.submit(await cluster.script("true")))).toBe("ACCESS_DENIED");
  expect(await codeOf(asWorker.jobs.list())).toBe("ACCESS_DENIED");
  expect(await cluster.howdah("worker", "start", "--dir", "impostor")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("The user admin may not join as a worker"),
  });

  await cluster.admin.tokens.revoke((await cluster.admin.tokens.list()).find(({ user }) => user === null).id);
  expect(await cluster.workers.ada.done).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("[UNAUTHENTICATED]"),
  });
  expect(await cluster.workerStates()).toEqual({ ada: "LOST" });
});

test("only the first administrator's tasks run under a worker's own account, unless that is shared", async () => {
  const cluster = await startCluster();
  const bob = await cluster.addUser("bob");
  const deputy = await cluster.addUser("deputy", { isAdministrator: true });
  const spec = await cluster.script("touch ran");
  for (const user of [bob, deputy]) {
    expect(await cluster.run(spec, user)).toMatchObject({
      state: "FAILED",
      failures: [{ failure: { code: "NO_ACCOUNT", remedy: expect.stringContaining("--shared-account") } }],
    });
  }
  expect(cluster.box.has("ran")).toBe(false);
  expect(cluster.workers.ada.stderr.includes("will run as root")).toBe(process.getuid() === 0);
  await cluster.startWorker("bo", ["--shared-account"]);
  for (let round = 0; round < 2; round++) expect((await cluster.run(spec, bob)).state).toBe("SUCCEEDED");
});

test("no token or job's variable is stored in the clear, shown or logged, and a task gets none of its worker's", async () => {
  const cluster = await startCluster({ workers: 0 });
  const { box } = cluster;
  box.env.WORKERS_OWN = "cloud-role";
  const worker = cluster.start(["worker", "start", "--dir", "ada"], cluster.as(cluster.workerToken));
  const bob = await cluster.addUser("bob");
  box.write({ in: "a\n" });
  const mapper = `sh -c 'env > ${box.path("environment")}'`;
  const job = await cluster.run(
    cluster.streaming(IN_OUT, "-mapper", mapper, "-cmdenv", "PASSWORD=open-sesame", "-D", "my.key=swordfish"),
  );
  expect(box.read("environment")).toMatch(/^PASSWORD=open-sesame$/m);
  expect(box.read("environment")).not.toMatch(/hwd_|cloud-role/);
  expect((await cluster.howdah("exec", sh("env | grep -c -e HOWDAH_TOKEN -e HOWDAH_TRACKER"))).stdout).toBe("0\n");

  const stored = ["tracker/state", "ada"].flatMap((folder) =>
    readdirSync(box.path(folder), { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile()),
  );
  const everything = [
    ...stored
      .filter(({ parentPath }) => !parentPath.includes("/ada/work"))
      .map(({ parentPath, name }) => readFileSync(join(parentPath, name), "latin1")),
    JSON.stringify([job, await cluster.admin.audit(), await cluster.admin.tokens.list()]),
    cluster.tracker.stderr,
    worker.stderr,
  ].join();
  const secrets = [cluster.token, cluster.workerToken, bob.token].map((token) => token.split(".")[0].slice(-20));
  expect(everything).toContain(job.id);
  expect([...secrets, "open-sesame", "swordfish"].filter((secret) => everything.includes(secret))).toEqual([]);
  const modeOf = (name) => (statSync(box.path(`tracker/${name}`)).mode & 0o777).toString(8);
  expect(["admin.env", "worker.env", "state", "keys"].map(modeOf)).toEqual(["600", "600", "700", "700"]);
});

test("each act writes one audit record, which a user's text can neither forge nor break", async () => {
  const cluster = await startCluster();
  const { admin, jobs } = cluster;
  const [{ id: last }] = await admin.audit({ limit: 1 });
  const forgery = 'x"\n2027-01-01 00:00:00  admin  127.0.0.1  user.remove  OK\tbob\x1b[2K\u2028';
  const { id } = await jobs.submit(await cluster.script("sleep 300", { name: forgery }), { key: forgery });
  await jobs.setPriority(id, "HIGH");
  await jobs.kill(id);
  await codeOf(jobs.submit(await cluster.script("true", { queue: forgery })));
  await admin.queues.stop("default");
  await admin.queues.start("default");
  await admin.workers.drain("ada");
  await admin.users.add("bob");
  await admin.users.remove("bob");
  await admin.reloadSettings();
  await cluster.http("GET", "/api/v1/jobs", { token: "hwd_wrong" });

  const records = (await admin.audit()).filter((record) => record.id > last).toReversed();
  expect(records.map(({ user, action, result }) => `${user} ${action} ${result}`)).toEqual([
    "admin job.submit OK",
    "admin job.priority OK",
    "admin job.kill OK",
    "admin job.submit QUEUE_UNKNOWN",
    "admin queue.stop OK",
    "admin queue.start OK",
    "admin worker.drain OK",
    "admin user.add OK",
    "admin user.remove OK",
    "admin settings.reload OK",
    "null job.list UNAUTHENTICATED",
  ]);
  expect(JSON.parse(records[0].detail).name).toBe(forgery);
  expect(await cluster.json("audit", "--target", id, "--since", "1h")).toEqual(records.slice(0, 3).toReversed());
  const lineCountOf = async (...args) =>
    (await cluster.howdah(...args)).stdout.trimEnd().split(/[\p{Cc}\u2028]/u).length;
  expect([await lineCountOf("audit", "--limit", "11"), await lineCountOf("job", "list")]).toEqual([12, 2]);
});
