// Pools, with scripts in place of Slurm's commands so that a test can delay them. slurm.services.test.js uses Slurm.

import Database from "libsql";
import { expect, onTestFinished, test } from "vitest";
import { gated, startCluster, stop } from "../support/cluster.js";
import { executable, sandbox } from "../support/sandbox.js";

function startWithSlurm(box, commands) {
  box.write(
    Object.fromEntries(
      Object.entries(commands).map(([name, text]) => [`bin/${name}`, executable(`#!/bin/sh\n${text}\n`)]),
    ),
  );
  box.env.PATH = `${box.path("bin")}:${box.env.PATH}`;
  return startCluster({ box, workers: 0, settings: { pools: { batch: { kind: "slurm", maxWorkers: 5 } } } });
}

test("a tracker that is replaced between two launches does not make the second", async () => {
  const box = sandbox();
  const cluster = await startWithSlurm(box, { squeue: "true", sbatch: gated(box, "echo 1") });
  expect(await cluster.howdah("exec", "--detach", "--array", "1-5", "--", "true")).toMatchObject({ code: 0 });
  await cluster.started();
  const database = new Database(box.path("tracker/state/tracker.db"));
  database.exec("pragma busy_timeout = 30000; update cluster set epoch = epoch + 1");
  database.close();
  box.write({ go: "" });
  expect((await cluster.tracker.done).stderr).toContain("taken over");
  expect(await cluster.started()).toHaveLength(1);
});

test("nothing is launched while the pool's workers cannot be listed", async () => {
  const box = sandbox({ go: "" });
  const squeue = `test -e ${box.path("up")} || { echo "Unable to contact slurm controller" >&2; exit 1; }
    echo '7|PENDING|1:00|1:00|Priority'`;
  const cluster = await startWithSlurm(box, { squeue, sbatch: gated(box, "echo 8") });
  const { id } = await cluster.jobs.submit(await cluster.script("true"));
  const why = async () => (await cluster.jobs.why(id)).find(({ code }) => code === "POOL")?.text;
  await expect.poll(why).toBe("The pool batch cannot start workers. Unable to contact slurm controller");
  box.write({ up: "" });
  await expect.poll(why).toBe("The pool batch has 1 worker waiting for a machine (Priority).");
  expect([box.has("started"), (await cluster.admin.pools.list())[0].workers.queued]).toEqual([false, 1]);
});

test("only administrators read the log of a worker that failed", async () => {
  const box = sandbox();
  const sbatch = `cat > /dev/null
    for word; do case $word in --output=*) echo "cannot mount /home/carol" > "$(dirname "\${word#*=}")/7.log";; esac; done
    echo 7`;
  const cluster = await startWithSlurm(box, { squeue: "true", sbatch });
  const bob = await cluster.addUser("bob");
  const { id } = await bob.jobs.submit(await cluster.script("true"));
  const seenBy = async (user) => JSON.stringify([await user.pools.list(), await user.jobs.why(id)]);
  await expect.poll(() => seenBy(cluster.admin)).toMatch(/cannot mount \/home\/carol.*cannot mount \/home\/carol/);

  expect(await seenBy(bob)).toMatch(/The pool batch cannot start workers.*An administrator can see the reason/);
  const metrics = await cluster.http("GET", "/metrics", { token: bob.token });
  expect(metrics.text).toContain('howdah_pool_failing{pool="batch"} 1');
  expect((await seenBy(bob)) + metrics.text).not.toContain("carol");
});

test("a pool that is removed while the tracker is stopped has its workers stopped by the next", async () => {
  const box = sandbox();
  const queue = box.path("queue");
  const cancelled = box.path("cancelled");
  const cluster = await startWithSlurm(box, {
    squeue: `cat ${queue} 2>/dev/null || true`,
    sbatch: `echo '7|PENDING|1:00|1:00|Priority' > ${queue}; echo 7`,
    scancel: `echo "$@" > ${cancelled}; rm ${queue}`,
  });
  await cluster.jobs.submit(await cluster.script("true"));
  const database = new Database(box.path("tracker/state/tracker.db"));
  onTestFinished(() => database.close());
  const storedPools = () => database.prepare("select place from pools").all().length;
  await expect.poll(storedPools).toBe(1);
  await stop(cluster.tracker);
  cluster.configure({});
  await cluster.startTracker();
  await expect.poll(storedPools).toBe(0);
  expect([box.read("cancelled"), await cluster.admin.pools.list()]).toEqual([expect.stringMatching(/\b7$/m), []]);
});
