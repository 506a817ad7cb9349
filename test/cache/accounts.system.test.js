import { chmodSync, chownSync, mkdirSync } from "node:fs";
import { expect, test } from "vitest";
import { ALICE, clusterWithAccounts } from "../support/accounts.js";
import { archiveOf, FILE } from "../support/archives.js";
import { logged, startCluster } from "../support/cluster.js";
import { namespace } from "../support/namespaces.js";
import { startOrigin } from "../support/origin.js";
import { treeOf } from "../support/processes.js";

const ENV = archiveOf("tar.gz", [
  ["lib/code", FILE, "pristine\n"],
  ["large", FILE, "x".repeat(100_000)],
]);

test("a source is read with its user's rights at each job, and its copy is out of every other user's reach", async () => {
  const { cluster, box, alice, bob, output } = await clusterWithAccounts();
  box.write({ "home/env.tgz": ENV });
  chownSync(box.path("home/env.tgz"), ALICE, ALICE);
  chmodSync(box.path("home/env.tgz"), 0o600);
  const shipped = { archives: [`file://${box.path("home/env.tgz")}#env`] };
  const failureOf = async (user) =>
    (await cluster.run(cluster.script("true", shipped), user)).failures[0]?.failure.code;

  const copy = (await output(alice, "cat env/lib/code > /dev/null && readlink env", shipped)).trim();
  expect(await failureOf(bob)).toBe("PERMISSION_DENIED");
  expect(await output(bob, `cat ${copy}/lib/code 2>&1; ls ${box.path("ada/cache/entries")} 2>&1; true`)).toMatch(
    /^(.*Permission denied\n){2}$/,
  );
  chownSync(box.path("home"), 0, 0);
  chmodSync(box.path("home"), 0o700); // The file and its version stay as they were.
  expect(await failureOf(alice)).toBe("PERMISSION_DENIED");
});

test("no task can alter what a later one receives, while it is being unpacked or afterwards", async () => {
  const origin = await startOrigin({ "env.tgz": { body: ENV, holdAt: ENV.length - 10 } });
  const { cluster, box, alice, output } = await clusterWithAccounts();
  const shipped = { archives: [`${origin.url("env.tgz")}#env`] };
  const waiting = output(alice, "cat env/lib/code", shipped);
  const drafts = async () =>
    (await box.spawn(["find", box.path("ada/cache/runs"), "-name", "code"]).done).stdout.trim();
  await expect.poll(drafts).not.toBe("");
  const { pid } = treeOf(cluster.workers.ada.child.pid).find(({ command }) => command.includes("fetcher.js"));
  const meddling = `awk '/^Uid/ { print $2, $3, $4 }' /proc/${pid}/status; for f in ${await drafts()} /proc/${pid}/cwd/content/lib/code; do rm -f $f 2> /dev/null && echo removed; done; true`;
  expect(await output(alice, meddling)).toBe(`${ALICE} ${ALICE} ${ALICE}\n`);
  origin.files["env.tgz"].holdAt = undefined;
  expect(await waiting).toBe("pristine\n");

  const tries = [
    "chmod u+w env/lib/code",
    "echo x >> env/lib/code",
    "rm -f env/lib/code",
    "touch env/new",
    "mv env/lib env/old",
    "chmod u+w env/ ",
    "chmod u+w env/..",
    "ln env/large mine",
  ];
  expect(
    await output(
      alice,
      `${tries.map((attempt) => `(${attempt}) 2> /dev/null && echo '${attempt}'`).join("; ")}; true`,
      shipped,
    ),
  ).toBe("");
  expect(origin.gets()).toHaveLength(1);

  // The one folder that is hers lets her put another copy in its place, which is noticed.
  await output(
    alice,
    "cd -P env/../..; chmod 700 .; mv data real; mkdir -p data/content/lib; echo forged > data/content/lib/code; chmod 500 .",
    shipped,
  );
  expect(await output(alice, "cat env/lib/code", shipped)).toBe("pristine\n");
  expect(await cluster.admin.cache.check()).toMatchObject([{ entries: 1, problems: [] }]);
});

test("a public file is read with nobody's rights, once, and everyone can use it", async () => {
  const { cluster, box, alice, bob, output } = await clusterWithAccounts();
  cluster.configure({ cache: { publicPrefixes: [`file://${box.path("shared")}`] } });
  await cluster.admin.reloadSettings();
  box.write({ "shared/env.tgz": ENV, "shared/hers": "secret" });
  chownSync(box.path("shared/hers"), ALICE, ALICE);
  chmodSync(box.path("shared/hers"), 0o600);
  for (const user of [alice, bob])
    expect(await output(user, "cat env/lib/code", { archives: [`file://${box.path("shared/env.tgz")}#env`] })).toBe(
      "pristine\n",
    );
  for (const user of [alice, cluster.admin]) {
    expect(
      (await cluster.run(cluster.script("true", { files: [`file://${box.path("shared/hers")}`] }), user)).failures,
    ).toMatchObject([{ failure: { code: "PERMISSION_DENIED" } }]);
  }
  expect(await cluster.admin.cache.list()).toMatchObject([{ visibility: "public" }]);
});

test("a worker that is short of disk gives up its cache, says so, takes no work, and resumes by itself", async () => {
  const cluster = await startCluster({ workers: 0 });
  const origin = await startOrigin({ small: Buffer.alloc(1e6), huge: Buffer.alloc(40e6) });
  mkdirSync(cluster.box.path("ada"));
  const host = await namespace(cluster.box, "--mount");
  host.sh("mount -t tmpfs -o size=32m,mode=755 none ada");
  await cluster.startWorker("ada", ["--min-free-disk", "8M"], host.wrapper);
  const run = (name) => cluster.run(cluster.script("true", { files: [origin.url(name)] }));
  expect((await run("huge")).failures).toMatchObject([{ failure: { code: "DISK_FULL" } }]);
  expect((await run("small")).state).toBe("SUCCEEDED");

  host.sh("head -c 28M /dev/zero > ada/filler");
  await logged(cluster.workers.ada, "is short of disk");
  await expect
    .poll(() => cluster.admin.workers.list())
    .toMatchObject([{ state: "LOW_DISK", trouble: expect.stringContaining("it needs 8 MiB") }]);
  await expect.poll(() => cluster.admin.cache.list()).toEqual([]);
  const { id } = await cluster.jobs.submit(await cluster.script("true"));
  expect(await cluster.jobs.attempts(id)).toEqual([]);
  expect(await cluster.jobs.why(id)).toMatchObject([{ text: expect.stringContaining("(ada: its disk has") }]);
  host.sh("rm ada/filler");
  expect([(await cluster.jobs.wait(id)).state, await cluster.admin.cache.check()]).toMatchObject([
    "SUCCEEDED",
    [{ problems: [] }],
  ]);
});
