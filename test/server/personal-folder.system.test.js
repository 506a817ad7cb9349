import { mkdirSync } from "node:fs";
import { hostname } from "node:os";
import { expect, test } from "vitest";
import { logged, stop } from "../support/cluster.js";
import { namespace } from "../support/namespaces.js";
import { executable, HOWDAH, PROJECT, sandbox } from "../support/sandbox.js";

/** A machine with a /var/tmp of its own, and the user's home on a network file system. */
async function loginNode() {
  const box = sandbox({ "bin/squeue": executable("#!/bin/sh\n"), "bin/sbatch": executable("#!/bin/sh\nexit 1\n") });
  for (const folder of ["export", "nfs"]) mkdirSync(box.path(folder));
  const host = await namespace(box, "--mount", "--net");
  box.spawn([...host.wrapper, "bindfs", "-f", "-o", "subtype=sshfs", "export", "nfs"]);
  await expect.poll(() => host.sh("cat /proc/mounts")).toContain("fuse.sshfs");
  host.sh("ip link set lo up; mount -t tmpfs none /var/tmp");
  const env = { XDG_STATE_HOME: box.path("nfs"), PATH: `${box.path("bin")}:${box.env.PATH}` };
  const start = (...args) => box.spawn([...host.wrapper, ...HOWDAH, ...args], env);
  const folder = box.path(`nfs/howdah/tracker-${hostname()}`);
  const up = async () => {
    const run = start("up", "--pool", "slurm", "--max-workers", "20");
    await logged(run, `howdah login ${folder}/admin.env`);
    expect(await start("login", `${folder}/admin.env`).done).toMatchObject({ code: 0 });
    return run;
  };
  const jobs = async () => JSON.parse((await start("job", "list", "--json").done).stdout);
  const unpackReleasedState = () =>
    host.sh(
      `tar --no-same-owner -xzpf ${PROJECT}/test/fixtures/stored/schema-2.tar.gz; mv tracker /var/tmp/howdah-0`,
    );
  return { host, folder, start, up, jobs, unpackReleasedState };
}

test("a pool's tracker moves its state from /var/tmp to a network home, where only this machine may open it", async () => {
  const { host, folder, start, up, jobs, unpackReleasedState } = await loginNode();
  unpackReleasedState();
  const first = await up();
  const before = await jobs();
  expect(before).toContainEqual(expect.objectContaining({ name: "ended", state: "SUCCEEDED" }));
  expect(before).toContainEqual(expect.objectContaining({ name: "command", state: "PREP" }));
  expect(await start("tracker", "backup", "--dir", folder, "backup").done).toMatchObject({ code: 0 });
  expect(await stop(first, "SIGINT")).toMatchObject({ code: 0 });

  host.sh("rm -r /var/tmp/*");
  const second = await up();
  expect((await jobs()).map(({ id, state }) => [id, state])).toEqual(before.map(({ id, state }) => [id, state]));
  await stop(second, "SIGINT");
  host.sh(`printf login2 > ${folder}/state/host`);
  for (const words of [["start"], ["backup", "another"]])
    expect((await start("tracker", ...words, "--dir", folder).done).stderr).toContain("Run this on login2");
});

test("state in /var/tmp that is another user's is left alone", async () => {
  const { host, up, jobs, unpackReleasedState } = await loginNode();
  unpackReleasedState();
  host.sh("chown 42001 /var/tmp/howdah-0");
  await up();
  expect([await jobs(), host.sh("ls /var/tmp/howdah-0/state")]).toEqual([
    [],
    expect.stringContaining("tracker.db"),
  ]);
});
