import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { gated, startCluster } from "../support/cluster.js";
import { signalTree } from "../support/processes.js";
import { IN_OUT } from "../support/sandbox.js";

/** So many that each stage of a commit lasts long enough to be caught in. */
const FILES = 8000;
const STAGES = {
  "gathers the winners' files": (_out, claim) => existsSync(join(claim, "gathering")),
  "publishes them": (out) => existsSync(join(out, "0000")),
};

test.for(Object.keys(STAGES))(
  "a commit that is paused while it %s cannot touch the next job's output",
  async (stage) => {
    const cluster = await startCluster({ settings: { workerTimeout: "2s" } });
    const { box, jobs } = cluster;
    const sideFiles = `cd "$mapreduce_task_output_dir"; seq -w 0 ${FILES} | xargs touch`;
    box.write({ in: "first\n", second: "second\n", "reduce.sh": `cat; ${gated(box, sideFiles)}` });
    const { id } = await jobs.submit(
      await cluster.streaming(IN_OUT, "-mapper", "cat", "-file", "reduce.sh", "-reducer", "sh reduce.sh"),
    );
    await cluster.started();
    const claim = box.path(`out/_temporary/${box.list("out/_temporary")[0]}`);
    const signal = signalTree(cluster.workers.ada.child.pid, "SIGCONT");
    onTestFinished(() => signal("SIGCONT"));
    box.write({ go: "" });
    for (const deadline = Date.now() + 60_000; !STAGES[stage](box.path("out"), claim) && Date.now() < deadline;);
    signal("SIGSTOP");
    expect([existsSync(claim), box.has("out/_SUCCESS")]).toEqual([true, false]);

    await jobs.kill(id);
    await cluster.startWorker("bo");
    expect([(await jobs.wait(id)).state, box.has("out")]).toEqual(["KILLED", false]);
    await cluster.run(cluster.streaming("-input", "second", "-output", "out", "-mapper", "cat"));

    // The commit goes on alone at first, since its worker would stop it at once.
    signal("SIGCONT");
    cluster.workers.ada.child.kill("SIGSTOP");
    await sleep(1000);
    cluster.workers.ada.child.kill("SIGCONT");
    await expect.poll(() => box.list("ada/work")).toEqual([]);
    expect([box.list("out"), box.read("out/part-00000")]).toEqual([["_SUCCESS", "part-00000"], "second\t\n"]);
  },
);
