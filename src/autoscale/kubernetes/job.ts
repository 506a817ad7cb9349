// The Job that runs one worker.

import type { V1Container, V1Job, V1PodSpec } from "@kubernetes/client-node";
import { workerNameOf, workerOptions, type KubernetesSettings, type PoolIdentity } from "../pool.ts";

export const WORKER_LABEL = "howdah/worker";
export const CONTAINER = "worker";
/** Long enough to read the log of one that failed. */
const KEEP_ENDED_SECONDS = 600;
/** The user `node` of Node's own images. */
const ACCOUNT = 1000;

export const labelsOf = ({ name, cluster }: PoolIdentity) => ({ "howdah/cluster": cluster, "howdah/pool": name });
export const prefixOf = ({ name, cluster }: PoolIdentity): string => `howdah-${cluster}-${name}`;
export const secretOf = (identity: PoolIdentity, { secret }: KubernetesSettings): string =>
  secret ?? prefixOf(identity);

export function jobFor(identity: PoolIdentity, id: string, settings: KubernetesSettings): V1Job {
  const labels = {
    "app.kubernetes.io/name": "howdah",
    "app.kubernetes.io/component": "worker",
    ...settings.labels,
    ...labelsOf(identity),
    [WORKER_LABEL]: id,
  };
  const pod: V1PodSpec = {
    restartPolicy: "Never",
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: ACCOUNT,
      runAsGroup: ACCOUNT,
      seccompProfile: { type: "RuntimeDefault" },
    },
    volumes: [{ name: "scratch", emptyDir: {} }],
    containers: [merged(containerFor(identity, id, settings), settings.container)],
  };
  return {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name: `${prefixOf(identity)}-${id}`, labels },
    spec: {
      // The tracker decides whether a worker that has gone is worth replacing.
      backoffLimit: 0,
      ttlSecondsAfterFinished: KEEP_ENDED_SECONDS,
      template: { metadata: { labels, annotations: settings.annotations }, spec: merged(pod, settings.pod) },
    },
  };
}

function containerFor(identity: PoolIdentity, id: string, settings: KubernetesSettings): V1Container {
  const { image, cpus, memory, gpus, command = ["howdah"] } = settings;
  const granted = (name: string, resource: string) => ({ name, valueFrom: { resourceFieldRef: { resource } } });
  const secret = (key: string) => ({
    name: key,
    valueFrom: { secretKeyRef: { name: secretOf(identity, settings), key } },
  });
  const words = [...command, "worker", "start", ...workerOptions(settings), "--gpus", String(gpus)];
  return {
    name: CONTAINER,
    image,
    // These go to the image's entry point, which should reap the processes that tasks leave behind.
    args: [
      ...words.map((word) => word.replaceAll("$", () => "$$")),
      ..."--dir /scratch/worker --slots $(GRANTED_CPUS) --memory $(GRANTED_MEMORY)B --name".split(" "),
      workerNameOf(identity.name, id),
    ],
    env: [
      secret("HOWDAH_TRACKER"),
      secret("HOWDAH_TOKEN"),
      granted("GRANTED_CPUS", "requests.cpu"),
      granted("GRANTED_MEMORY", "limits.memory"),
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

/** Mappings are merged. Lists of named things are joined, and an item replaces one of its name. The rest is replaced. */
function merged<T>(own: T, given: unknown): T {
  if (isMapping(own) && isMapping(given)) {
    const changed = Object.entries(given).map(([key, value]) => [key, merged(own[key], value)]);
    return { ...own, ...Object.fromEntries(changed) } as T;
  }
  if (!Array.isArray(own) || !Array.isArray(given) || !own.every(nameOf)) return given as T;
  return [...own.filter((item) => !given.map(nameOf).includes(nameOf(item))), ...(given as unknown[])] as T;
}
