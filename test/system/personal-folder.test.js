import { mkdirSync } from "node:fs";
import { expect, test } from "vitest";
import { logged, stop } from "../support/cluster.js";
import { namespace } from "../support/namespaces.js";
import { executable, HOWDAH, sandbox } from "../support/sandbox.js";

test("with its home on a network file system, a pool's tracker takes a local folder that is its user's alone", async () => {
  const box = sandbox({ "bin/squeue": executable("#!/bin/sh\n") });
  for (const folder of ["export", "home"]) mkdirSync(box.path(folder));
  const host = await namespace(box, "--mount", "--net");
  box.spawn([...host.wrapper, "bindfs", "-f", "-o", "subtype=sshfs", "export", "home"]);
  await expect.poll(() => host.sh("cat /proc/mounts")).toContain("fuse.sshfs");
  host.sh("ip link set lo up; mount -t tmpfs none /var/tmp");
  const env = { XDG_STATE_HOME: box.path("home"), PATH: `${box.path("bin")}:${box.env.PATH}` };
  const up = () => box.spawn([...host.wrapper, ...HOWDAH, "up", "--pool", "slurm", "--max-workers", "20"], env);

  const first = up();
  await logged(first, "howdah login /var/tmp/howdah-0/admin.env");
  expect(await stop(first, "SIGINT")).toMatchObject({ code: 0 });
  host.sh("chown 42001 /var/tmp/howdah-0");
  expect(await up().done).toMatchObject({ code: 1, stderr: expect.stringContaining("yours alone") });
});
