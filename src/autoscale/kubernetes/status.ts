// What a Job and its Pod say of a worker.

import type { V1Job, V1Pod } from "@kubernetes/client-node";
import { lastWordsIn } from "../last-words.ts";
import type { Allocation } from "../pool.ts";
import { CONTAINER } from "./job.ts";

/** The kubelet would try these for ever, and hold the Pod's room meanwhile. */
const DEAD_ENDS = [
  "ImagePullBackOff",
  "InvalidImageName",
  "ErrImageNeverPull",
  "CreateContainerConfigError",
  "CreateContainerError",
];

type Standing = Pick<Allocation, "state" | "reason" | "fate">;

const standing = (
  state: Standing["state"],
  reason: string | null = null,
  fate: Standing["fate"] = null,
): Standing => ({
  state,
  reason,
  fate,
});

const inWords = ({ reason, message }: { reason?: string; message?: string }) =>
  [reason, lastWordsIn(message ?? "")].filter(Boolean).join(": ") || null;

const isTrue = (conditions: { type: string; status: string }[] = [], ...types: string[]) =>
  conditions.some(({ type, status }) => types.includes(type) && status === "True");

export function standingOf(job: V1Job, pod: V1Pod | undefined): Standing {
  if (job.metadata!.deletionTimestamp) return standing("ending");
  if (!pod) {
    const isOver = isTrue(job.status?.conditions, "Failed", "FailureTarget", "Complete");
    return isOver
      ? standing("ended", "Its Pod was removed.", "evicted")
      : standing("queued", job.spec!.suspend ? "Suspended" : null);
  }
  const status = pod.status ?? {};
  const { phase, conditions, containerStatuses = [], initContainerStatuses = [] } = status;
  const containers = [...initContainerStatuses, ...containerStatuses];
  const isTakenAway =
    pod.metadata!.deletionTimestamp !== undefined ||
    status.reason === "Evicted" ||
    isTrue(conditions, "DisruptionTarget");

  if (phase === "Succeeded" || phase === "Failed") {
    if (isTakenAway) return standing("ended", "Its Pod was evicted.", "evicted");
    const exit = containers.find(({ state }) => state?.terminated?.exitCode)?.state!.terminated;
    const how = exit ? `ended with status ${exit.exitCode}. ${inWords(exit)}` : `ended. ${inWords(status) ?? ""}`;
    return standing("ended", `The Pod ${pod.metadata!.name} ${how}`.trim(), phase === "Failed" ? "failed" : null);
  }
  if (pod.metadata!.deletionTimestamp) return standing("ending");
  if (containers.some(({ name, state }) => name === CONTAINER && state && !state.waiting))
    return standing("running");

  const waits = containers.flatMap(({ state }) => state?.waiting ?? []);
  const deadEnd = waits.find(({ reason }) => DEAD_ENDS.includes(reason!));
  const unplaced = conditions?.find((each) => each.type === "PodScheduled" && each.status === "False");
  return standing("queued", inWords(deadEnd ?? waits[0] ?? unplaced ?? {}), deadEnd ? "failed" : null);
}
