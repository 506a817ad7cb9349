// Jobs that print more than a worker's disk or the tracker's can hold.

import { expect, test } from "vitest";
import { startCluster, TestCluster, textOf } from "../support/cluster.js";
import { smallDisk } from "../support/small-disk.js";

const array = (last) => ({ array: `1-${last}` });

test("a job prints more in all than its worker's disk holds, and one that prints for ever stalls nobody", async () => {
  const cluster = await startCluster({ workers: 0 });
  const disk = await smallDisk(cluster.box, "ada", "size=24m");
  await cluster.startWorker("ada", [], disk.wrapper);
  expect((await cluster.run(cluster.script("head -c 3000000 /dev/zero", array(12)))).state).toBe("SUCCEEDED");
  expect(await cluster.run(cluster.script("yes", array(4)))).toMatchObject({
    state: "FAILED",
    failures: expect.arrayContaining([
      expect.objectContaining({
        failure: expect.objectContaining({ code: "DISK_FULL", remedy: expect.stringContaining("--output") }),
      }),
    ]),
  });
  expect((await cluster.run(cluster.script("echo still"))).state).toBe("SUCCEEDED");
  expect(cluster.workers.ada.stderr).not.toContain("short of disk");
});

test("logs stop short of filling the tracker's disk, and the room of deleted ones is used again", async () => {
  const cluster = new TestCluster();
  const disk = await smallDisk(cluster.box, "tracker/state", "size=48m");
  await cluster.startTracker(disk.wrapper);
  await cluster.startWorker("ada");
  const print = () => cluster.run(cluster.script("head -c 14000000 /dev/zero"));
  const first = await print();
  expect(first.state).toBe("SUCCEEDED");
  expect(await print()).toMatchObject({ state: "FAILED", failures: [{ failure: { code: "TRACKER_DISK_FULL" } }] });
  expect(await textOf(cluster.jobs.logs((await cluster.run(cluster.script("echo still"))).id))).toBe("still\n");
  await cluster.jobs.deleteLogs(first.id);
  expect((await print()).state).toBe("SUCCEEDED");
});
