// Builds the manifest of the Kubernetes Job that runs one worker.

import type { V1Container, V1Job, V1PodSpec } from "@kubernetes/client-node";
import { workerNameOf, workerStartArgs, type KubernetesPoolSettings, type PoolIdentity } from "../provider.ts";

export const WORKER_LABEL = "howdah/worker";
export const WORKER_CONTAINER = "worker";
/** A finished Job is kept long enough for someone to read a failed worker's log. */
const FINISHED_JOB_TTL_SECONDS = 600;
/** The user `node` of Node's own images. */
const WORKER_UID = 1000;

export const poolLabels = ({ name, cluster }: PoolIdentity) => ({ "howdah/cluster": cluster, "howdah/pool": name });
export const resourceNamePrefix = ({ name, cluster }: PoolIdentity): string => `howdah-${cluster}-${name}`;
export const joinSecretName = (identity: PoolIdentity, { secret }: KubernetesPoolSettings): string =>
  secret ?? resourceNamePrefix(identity);

export function buildWorkerJob(identity: PoolIdentity, id: string, settings: KubernetesPoolSettings): V1Job {
  const labels = {
    "app.kubernetes.io/name": "howdah",
    "app.kubernetes.io/component": "worker",
    ...settings.labels,
    ...poolLabels(identity),
    [WORKER_LABEL]: id,
  };
  const pod: V1PodSpec = {
    restartPolicy: "Never",
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: WORKER_UID,
      runAsGroup: WORKER_UID,
      seccompProfile: { type: "RuntimeDefault" },
    },
    volumes: [{ name: "scratch", emptyDir: {} }],
    containers: [mergeManifest(buildWorkerContainer(identity, id, settings), settings.container)],
  };
  return {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name: `${resourceNamePrefix(identity)}-${id}`, labels },
    spec: {
      // The tracker decides whether a worker that has gone is worth replacing.
      backoffLimit: 0,
      ttlSecondsAfterFinished: FINISHED_JOB_TTL_SECONDS,
      template: { metadata: { labels, annotations: settings.annotations }, spec: mergeManifest(pod, settings.pod) },
    },
  };
}

function buildWorkerContainer(identity: PoolIdentity, id: string, settings: KubernetesPoolSettings): V1Container {
  const { image, cpus, memory, gpus, command = ["howdah"] } = settings;
  const resourceEnvVar = (name: string, resource: string) => ({
    name,
    valueFrom: { resourceFieldRef: { resource } },
  });
  const secret = (key: string) => ({
    name: key,
    valueFrom: { secretKeyRef: { name: joinSecretName(identity, settings), key } },
  });
  const argv = [...command, "worker", "start", ...workerStartArgs(settings), "--gpus", String(gpus)];
  return {
    name: WORKER_CONTAINER,
    image,
    // `args` leaves the image's entry point in place, to reap orphaned processes. Kubernetes reads `$$` as `$`.
    args: [
      ...argv.map((word) => word.replaceAll("$", () => "$$")),
      ..."--dir /scratch/worker --slots $(GRANTED_CPUS) --memory $(GRANTED_MEMORY)B --name".split(" "),
      workerNameOf(identity.name, id),
    ],
    env: [
      secret("HOWDAH_TRACKER"),
      secret("HOWDAH_TOKEN"),
      resourceEnvVar("GRANTED_CPUS", "requests.cpu"),
      resourceEnvVar("GRANTED_MEMORY", "limits.memory"),
    ],
    resources: {
      requests: { cpu: String(cpus), memory: String(memory) },
      limits: { memory: String(memory), ...(gpus > 0 && { "nvidia.com/gpu": String(gpus) }) },
    },
    volumeMounts: [{ name: "scratch", mountPath: "/scratch" }],
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
    terminationMessagePolicy: "FallbackToLogsOnError",
  };
}

const isMapping = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const nameOf = (item: unknown) => (isMapping(item) ? item.name : undefined);

/**
 * Merges mappings key by key. In a list of named items, an override replaces the item of the same name, or else is
 * added. Any other value is replaced by its override.
 */
function mergeManifest<T>(base: T, overrides: unknown): T {
  if (isMapping(base) && isMapping(overrides)) {
    const changed = Object.entries(overrides).map(([key, value]) => [key, mergeManifest(base[key], value)]);
    return { ...base, ...Object.fromEntries(changed) } as T;
  }
  if (!Array.isArray(base) || !Array.isArray(overrides) || !base.every(nameOf)) return overrides as T;
  return [
    ...base.filter((item) => !overrides.map(nameOf).includes(nameOf(item))),
    ...(overrides as unknown[]),
  ] as T;
}
