// A real cache, with real fetchers, inside the test's own process.

import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { onTestFinished } from "vitest";
import { DependencyCache } from "../../src/cache/cache.ts";
import { commandJob } from "../../src/client/specs/command-job.ts";
import { sandbox } from "./sandbox.js";

export async function openCache({ box = sandbox(), ...options } = {}) {
  const log = [];
  const note = (facts, message) => log.push({ ...facts, message });
  const cache = await DependencyCache.open({
    directory: box.path("cache"),
    budgetBytes: 2 ** 30,
    maxTransfers: 4,
    stallMs: 30_000,
    avoid: [],
    environment: {},
    guard: { guard() {}, unguard() {} },
    log: { info: note, warn: note },
    ...options,
  });
  const tasks = [];
  let closing;
  const close = () => {
    for (const task of tasks) task.kill();
    closing ??= Promise.allSettled(tasks.map(async ({ lease }) => (await lease).release())).then(() =>
      cache.close(),
    );
    return closing;
  };
  onTestFinished(close);

  /** `shipped` has the `files` and `archives` of a command job. */
  async function job(shipped, { user = "alice", publicPrefixes = [] } = {}) {
    const spec = await commandJob({ command: ["true"], directory: box.dir, ...shipped });
    const tenant = {
      job: { id: "job_1_0001", nonce: randomUUID(), user, spec },
      account: null,
      publicPrefixes,
      routeTo: null,
    };
    const ask = () => {
      const attempt = `attempt_${tasks.length}`;
      const stopper = new AbortController();
      const lease = cache.acquire(attempt, tenant, stopper.signal);
      lease.catch(() => {});
      tasks.push({
        lease,
        kill: () => stopper.abort(new Error("killed")),
        status: () => cache.describeWait(attempt, tenant),
      });
      return tasks.at(-1);
    };
    return { ask, end: () => cache.releaseJob(tenant) };
  }

  /** Runs a job of one task, and returns what `look` makes of the task's first file. */
  async function use(shipped, { look = (path) => readFileSync(path, "utf8"), ...who } = {}) {
    const { ask, end } = await job(shipped, who);
    try {
      const { paths, release } = await ask().lease;
      return await Promise.resolve(paths[0]).then(look).finally(release);
    } finally {
      end();
    }
  }

  const entries = () => cache.inspector.list(null, Infinity);
  const problems = async () => (await cache.inspector.check()).problems;
  return {
    box,
    cache,
    log,
    job,
    use,
    close,
    entries,
    problems,
    states: () =>
      entries()
        .map(({ state }) => state)
        .toSorted(),
  };
}
