import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../support/arbitraries.js";
import { all, startCluster, stop } from "../support/cluster.js";

test("killed at any moment, the tracker loses no job that it acknowledged, and runs no task twice", async () => {
  const cluster = await startCluster({ workers: 2 });
  const { box, jobs } = cluster;
  const note = `echo $HOWDAH_JOB_ID.$HOWDAH_TASK_INDEX$mapreduce_task_id >> ${box.path("runs")}`;
  box.write({
    "in/0": "b\na\n",
    "in/1": "c\nb\n",
    "in/2": "a\nb\n",
    "map.sh": `${note}; cat`,
    "reduce.sh": `${note}; uniq -c`,
  });
  const specFor = (number) =>
    number % 2
      ? cluster.script(note, { array: "1-5" })
      : cluster.streaming(
          "-input",
          "in",
          "-output",
          `out/${number}`,
          "-files",
          "map.sh,reduce.sh",
          "-mapper",
          "sh map.sh",
          "-reducer",
          "sh reduce.sh",
          "-numReduceTasks",
          "2",
        );

  let isStormy = true;
  let numbers = 0;
  const acknowledged = [];
  const users = [0, 1, 2].map(async () => {
    while (isStormy) {
      const { id } = await jobs.submit(await specFor(numbers++));
      acknowledged.push(id);
      expect(await jobs.wait(id)).toMatchObject({ state: "SUCCEEDED", failedAttempts: 0 });
    }
  });
  for (const [round, lifeMs] of fc.sample(fc.noBias(fc.nat(1500)), seeded(25)).entries()) {
    await stop(cluster.tracker);
    cluster.tracker = cluster.spawnTracker();
    // Some die before they are ready. Others die with new work under way, however slow this machine is.
    const before = acknowledged.length;
    const isBusy = round % 4 === 0;
    if (isBusy) await expect.poll(() => acknowledged.length).toBeGreaterThan(before);
    await sleep(isBusy ? lifeMs / 20 : lifeMs);
  }
  await cluster.restartTracker();
  isStormy = false;
  await Promise.all(users);

  const listed = await jobs.list({ limit: Infinity });
  expect(listed.map(({ id }) => id).toSorted()).toEqual(acknowledged.toSorted());
  expect(listed.filter(({ restarts }) => restarts > 0).length).toBeGreaterThan(2);
  const runs = box.read("runs").trimEnd().split("\n");
  expect([runs.length, new Set(runs).size]).toEqual([5 * listed.length, 5 * listed.length]);
  for (const { id } of listed) {
    const events = await all(jobs.events(id));
    expect(events.map(({ number }) => number)).toEqual([...events.keys()]);
    expect(events.filter(({ status }) => status === "SUCCEEDED")).toHaveLength(5);
  }
  const results = box.list("out").map((number) =>
    box
      .list(`out/${number}`)
      .map((name) => box.read(`out/${number}/${name}`).replace(/\s+/g, ""))
      .join(),
  );
  expect([...new Set(results)]).toEqual([",2a1c,3b"]);
  expect(await cluster.admin.audit({ action: "job.submit", result: "OK", limit: Infinity })).toHaveLength(
    listed.length,
  );
  expect(await cluster.load()).toEqual({});
}, 300_000);
