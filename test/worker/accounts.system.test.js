// The accounts are real ones, in an /etc/passwd and /etc/group that only the workers' mount namespace sees.

import { chmodSync, chownSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { expect, test } from "vitest";
import { ALICE, BOB, clusterWithAccounts, STAFF } from "../support/accounts.js";
import { job as jobFile } from "../support/anywhere.js";
import { textOf } from "../support/cluster.js";
import { python } from "../support/sandbox.js";

test("each user's tasks run under the account that was set, and cannot read another's files or the worker's token", async () => {
  const { cluster, box, alice, bob, output } = await clusterWithAccounts();
  expect(await output(alice, 'id -un; id -G; echo "$HOME"')).toBe(
    `alice\n${ALICE} ${STAFF}\n${box.path("alice")}\n`,
  );
  expect(await output(cluster.admin, "id -u")).toBe("0\n");

  box.write({ shipped: "alice's shipped secret" });
  const script = `echo "alice's printed secret"; echo "alice's logged secret" >&2; cp shipped copy; echo $$; exec sleep 300`;
  const running = await alice.jobs.submit(
    await cluster.script(script, {
      files: ["shipped"],
      environment: { PATH: "/usr/bin:/bin", SECRET: "alice's variable" },
    }),
  );
  await expect.poll(() => textOf(alice.jobs.logs(running.id, { stream: "stdout" }))).toMatch(/\n\d+\n$/);
  const pid = (await textOf(alice.jobs.logs(running.id, { stream: "stdout" }))).split("\n")[1];

  // Every file is named outright, so that nothing rests on a folder that cannot be listed.
  const found = await box.spawn(["find", box.path("ada"), box.path("tracker"), "-type", "f"]).done;
  const paths = [
    ...found.stdout.trimEnd().split("\n"),
    `/proc/${pid}/environ`,
    `/proc/${cluster.workers.ada.child.pid}/environ`,
  ];
  expect(paths.map((path) => readFileSync(path, "latin1")).join()).toMatch(
    /^(?=[^]*shipped secret)(?=[^]*printed secret)(?=[^]*logged secret)(?=[^]*alice's variable)(?=[^]*hwd_)/,
  );
  expect(
    await output(
      bob,
      `for path in ${paths.join(" ")}; do test -r $path && echo $path; done; kill -0 ${pid} 2> /dev/null && echo signal; id -un`,
    ),
  ).toBe("robert\n");
});

test("a name alone never leads to an account, and a system account is never used", async () => {
  const { cluster } = await clusterWithAccounts();
  const cases = [
    ["robert", null, "has no account of the operating system"],
    ["carol", "daemon", "daemon is a system account"],
    ["dave", "nobody", "nobody is a system account"],
    ["erin", "0", "has no account named 0"],
    ["frank", "nosuch", "has no account named nosuch"],
  ];
  for (const [name, osUser, reason] of cases) {
    const job = await cluster.run(
      cluster.script("true", { sandbox: true }),
      await cluster.addUser(name, { osUser }),
    );
    expect(job.failures).toMatchObject([
      { failure: { code: "NO_ACCOUNT", message: expect.stringContaining(reason) } },
    ]);
  }
});

test("data is touched only as its user, so a mount that shuts root out works, and another's is out of reach", async () => {
  const { cluster, box, host, alice, bob } = await clusterWithAccounts();
  await cluster.startWorker("bo", [], host.wrapper);
  box.write({ "export/in/0": "b\na\n", "export/in/1": "a\n" });
  mkdirSync(box.path("mounted"));
  for (const path of ["export", "mounted"]) chownSync(box.path(path), ALICE, ALICE);
  chmodSync(box.path("export"), 0o700);
  python(
    "import tarfile, io\nwith tarfile.open('lib.tgz', 'w:gz') as t:\n i = tarfile.TarInfo('count'); i.size = 7; t.addfile(i, io.BytesIO(b'uniq -c'))",
    { cwd: box.dir },
  );

  // FUSE lets only the mount's own user in, and refuses root as NFS's root_squash does.
  const asAlice = `setpriv --reuid ${ALICE} --regid ${ALICE} --clear-groups --inh-caps +sys_admin,+dac_override --ambient-caps +sys_admin,+dac_override`;
  box.spawn([...host.wrapper, ...asAlice.split(" "), "bindfs", "-f", "--no-allow-other", "export", "mounted"]);
  await expect.poll(() => host.sh("ls mounted 2>&1 || true")).toContain("Permission denied");

  const job = (input) =>
    cluster.streaming(
      "-input",
      input,
      "-output",
      "mounted/out",
      "-archives",
      "lib.tgz",
      "-mapper",
      "cat",
      "-reducer",
      "sh lib.tgz/count",
    );
  expect(await cluster.run(job("mounted/in"), alice)).toMatchObject({ state: "SUCCEEDED", failures: [] });
  expect([
    box.read("export/out/part-00000").replace(/\s+/g, " "),
    statSync(box.path("export/out/part-00000")).uid,
  ]).toEqual([" 2 a 1 b ", ALICE]);
  expect((await cluster.run(job("export/in"), bob)).failures).toMatchObject([
    { failure: { code: "PERMISSION_DENIED" } },
  ]);
  await expect
    .poll(() =>
      ["ada", "bo"].flatMap((worker) => box.list(`${worker}/work`).filter((name) => name.startsWith("job"))),
    )
    .toEqual([]);
});

test("the worker follows no link that a task made, when it serves a log or cleans up", async () => {
  const { cluster, box, bob } = await clusterWithAccounts();
  box.write({ "precious/file": "root's own" });
  const log = `${box.path("ada/logs")}/$HOWDAH_JOB_ID/stdout`;
  const script = `ln -s ${box.path("precious")} link; ln -s ${box.path("precious")} "$TMPDIR/link"; mkdir -p deep/er; chmod 0 deep
    echo mine; until test -n "$(ls ${log})"; do sleep 0.02; done; ln -sf ${box.path("tracker/worker.env")} ${log}/*; ln -s ${box.path("precious")} ${log}/link`;
  const { id, state } = await cluster.run(cluster.script(script, { sandbox: true }), bob);
  expect([state, await textOf(bob.jobs.logs(id))]).toEqual(["FAILED", ""]);
  await expect.poll(() => box.list("ada/work")).toEqual([]);
  expect([box.read("precious/file"), statSync(box.path(`ada/logs/${id}/stdout`)).uid]).toEqual(["root's own", BOB]);
});

test("a TypeScript job's code runs under its user's account, in its plan too", async () => {
  const { cluster, box, alice } = await clusterWithAccounts();
  mkdirSync(box.path("alice"));
  chownSync(box.path("alice"), ALICE, ALICE);
  box.write({
    "alice/in": "a\n",
    "job.ts": jobFile(
      `order: "total", reducers: 2, map(line, emit) { appendFileSync("${box.path("alice/ids")}", process.getuid() + "\\n"); emit(line, process.env.HOWDAH_TOKEN ?? "no token"); }`,
      'import { appendFileSync } from "node:fs";',
    ),
  });
  const { code, stderr } = await cluster.start(
    ["run", "job.ts", "--input", "alice/in", "--output", "alice/out"],
    alice,
  ).done;
  expect(code, stderr).toBe(0);
  expect(box.read("alice/ids")).toBe(`${ALICE}\n${ALICE}\n`);
  expect(box.read("alice/out/part-00000") + box.read("alice/out/part-00001")).toBe("a\tno token\n");
  expect(statSync(box.path("alice/out/part-00000")).uid).toBe(ALICE);
});
