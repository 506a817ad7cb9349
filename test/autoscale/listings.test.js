// States that the real servers of the services tests cannot easily be brought into.

import { expect, test } from "vitest";
import { buildWorkerJob } from "../../src/autoscale/kubernetes/worker-job.ts";
import { toAllocationStatus } from "../../src/autoscale/kubernetes/status.ts";
import { parseSqueueOutput } from "../../src/autoscale/slurm/squeue.ts";
import { poolsSchema } from "../../src/server/config/pools.ts";

test.for([
  ["7|RUNNING|2-00:00:00|1:02:03|None", { state: "running", time: { limitMs: 172_800_000, leftMs: 3_723_000 } }],
  ["7|RUNNING|UNLIMITED|UNLIMITED|None", { state: "running", time: null }],
  ["7|RUNNING|1:00|INVALID|None", { time: { limitMs: 60_000, leftMs: 0 } }],
  ["7|PENDING|1:00|1:00|ReqNodeNotAvail, Reserved", { state: "queued", reason: "ReqNodeNotAvail, Reserved" }],
  ["7|SUSPENDED|1:00|0:30|None", { state: "running", failureKind: null }],
  ["7|TIMEOUT|1:00|INVALID|TimeLimit", { state: "ended", failureKind: null }],
  ["7|PREEMPTED|1:00|0:30|None", { state: "ended", failureKind: "evicted" }],
  ["7|OUT_OF_MEMORY|1:00|0:30|OutOfMemory", { state: "ended", failureKind: "failed" }],
])("squeue's line %s", ([line, allocation]) => {
  expect(parseSqueueOutput("a greeting from a wrapper\n".concat(line, "\n"))).toMatchObject([
    { id: "7", ...allocation },
  ]);
});

const exited = (exitCode, reason) => ({
  containerStatuses: [{ name: "worker", state: { terminated: { exitCode, reason } } }],
});

test.for([
  [{ ...exited(137, "Error"), reason: "Evicted" }, "evicted", "evicted"],
  [{ ...exited(137, "Error"), conditions: [{ type: "DisruptionTarget", status: "True" }] }, "evicted", "evicted"],
  [exited(137, "OOMKilled"), "failed", "status 137. OOMKilled"],
  [{ reason: "OutOfcpu", message: "Node didn't have enough" }, "failed", "OutOfcpu: Node didn't have enough"],
])("a Pod that failed with %j", ([status, failureKind, reason]) => {
  const pod = { metadata: { name: "p" }, status: { phase: "Failed", ...status } };
  expect(toAllocationStatus({ metadata: {} }, pod)).toEqual({
    state: "ended",
    failureKind,
    reason: expect.stringContaining(reason),
  });
});

test("a pool's own fields are merged into its Pods", () => {
  const volumes = [
    { name: "scratch", hostPath: { path: "/nvme" } },
    { name: "data", nfs: { server: "filer", path: "/data" } },
  ];
  const given = {
    pod: { volumes, securityContext: { runAsUser: 5 } },
    container: { env: [{ name: "TZ", value: "UTC" }], resources: { limits: { cpu: "2" } } },
  };
  const settings = poolsSchema.parse({ p: { kind: "kubernetes", image: "i", maxWorkers: 1, ...given } }).get("p");
  const { spec } = buildWorkerJob({ name: "p", cluster: "c" }, "1", settings).spec.template;
  expect(spec).toMatchObject({ volumes, securityContext: { runAsUser: 5, runAsNonRoot: true } });
  const [{ env, resources }] = spec.containers;
  expect(env.map(({ name }) => name)).toEqual(expect.arrayContaining(["HOWDAH_TOKEN", "TZ"]));
  expect(resources.limits).toEqual({ cpu: "2", memory: String(4 * 2 ** 30) });
});
