// In Kubernetes, the Service selects the leading tracker by a label. Selecting it by a readiness probe would leave
// every standby unready, and a rollout waits for all Pods to be ready.

import { setTimeout as sleep } from "node:timers/promises";
import { KubernetesApi } from "../../autoscale/kubernetes/api.ts";
import { errorMessage } from "../../model/errors.ts";
import type { Log } from "../../system/log.ts";

const LEADER_LABEL = "howdah/leader";
/** The labels are set repeatedly, in case a former leader's last request arrives late. */
const REPEAT_MS = 5000;

/** Keeps the label on this tracker's own Pod, which is named first, and off the others, until the signal fires. */
export async function maintainLeaderLabel(
  [own, ...others]: string[],
  log: Log,
  signal: AbortSignal,
): Promise<void> {
  const api = new KubernetesApi(undefined, signal);
  const label = (pod: string, value: string | null) =>
    api.patch("pods", pod, { metadata: { labels: { [LEADER_LABEL]: value } } });
  let lastReason = "";
  while (!signal.aborted) {
    try {
      if (!(await label(own!, "true"))) throw new Error(`There is no Pod named ${own}.`);
      for (const pod of others) if (pod !== own) await label(pod, null);
      lastReason = "";
    } catch (error) {
      const reason = errorMessage(error);
      if (reason !== lastReason && !signal.aborted) log.warn({ reason }, "the leader's Pod could not be labelled");
      lastReason = reason;
    }
    await sleep(REPEAT_MS, undefined, { signal }).catch(() => {});
  }
}
