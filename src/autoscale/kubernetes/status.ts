// Derives an allocation's state from a Kubernetes Job and its Pod.

import type { V1Job, V1Pod } from "@kubernetes/client-node";
import { summarizeLogTail } from "../log-tail.ts";
import type { PoolAllocation } from "../provider.ts";
import { WORKER_CONTAINER } from "./worker-job.ts";

/** A container that waits for one of these reasons counts as failed. The kubelet would keep retrying for ever. */
const FATAL_WAITING_REASONS = [
  "ImagePullBackOff",
  "InvalidImageName",
  "ErrImageNeverPull",
  "CreateContainerConfigError",
  "CreateContainerError",
];

type AllocationStatus = Pick<PoolAllocation, "state" | "reason" | "failureKind">;

const allocationStatus = (
  state: AllocationStatus["state"],
  reason: string | null = null,
  failureKind: AllocationStatus["failureKind"] = null,
): AllocationStatus => ({
  state,
  reason,
  failureKind,
});

const describeReason = ({ reason, message }: { reason?: string; message?: string }) =>
  [reason, summarizeLogTail(message ?? "")].filter(Boolean).join(": ") || null;

const hasCondition = (conditions: { type: string; status: string }[] = [], ...types: string[]) =>
  conditions.some(({ type, status }) => types.includes(type) && status === "True");

export function toAllocationStatus(job: V1Job, pod: V1Pod | undefined): AllocationStatus {
  if (job.metadata!.deletionTimestamp) return allocationStatus("ending");
  if (!pod) {
    const isOver = hasCondition(job.status?.conditions, "Failed", "FailureTarget", "Complete");
    return isOver
      ? allocationStatus("ended", "Its Pod was removed.", "evicted")
      : allocationStatus("queued", job.spec!.suspend ? "Suspended" : null);
  }
  const status = pod.status ?? {};
  const { phase, conditions, containerStatuses = [], initContainerStatuses = [] } = status;
  const containers = [...initContainerStatuses, ...containerStatuses];
  const isEvicted =
    pod.metadata!.deletionTimestamp !== undefined ||
    status.reason === "Evicted" ||
    hasCondition(conditions, "DisruptionTarget");

  if (phase === "Succeeded" || phase === "Failed") {
    if (isEvicted) return allocationStatus("ended", "Its Pod was evicted.", "evicted");
    const exit = containers.find(({ state }) => state?.terminated?.exitCode)?.state!.terminated;
    const how = exit
      ? `ended with status ${exit.exitCode}. ${describeReason(exit)}`
      : `ended. ${describeReason(status) ?? ""}`;
    return allocationStatus(
      "ended",
      `The Pod ${pod.metadata!.name} ${how}`.trim(),
      phase === "Failed" ? "failed" : null,
    );
  }
  if (pod.metadata!.deletionTimestamp) return allocationStatus("ending");
  if (containers.some(({ name, state }) => name === WORKER_CONTAINER && state && !state.waiting))
    return allocationStatus("running");

  const waits = containers.flatMap(({ state }) => state?.waiting ?? []);
  const fatalWait = waits.find(({ reason }) => FATAL_WAITING_REASONS.includes(reason!));
  const unscheduled = conditions?.find((each) => each.type === "PodScheduled" && each.status === "False");
  return allocationStatus(
    "queued",
    describeReason(fatalWait ?? waits[0] ?? unscheduled ?? {}),
    fatalWait ? "failed" : null,
  );
}
