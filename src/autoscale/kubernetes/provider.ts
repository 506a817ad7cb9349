import { randomBytes } from "node:crypto";
import type { CoreV1Event, V1Job, V1Pod } from "@kubernetes/client-node";
import { summarizeLogTail } from "../log-tail.ts";
import type {
  PoolAllocation,
  JoinVariables,
  KubernetesPoolSettings,
  PoolProvider,
  PoolIdentity,
} from "../provider.ts";
import { KubernetesApi } from "./api.ts";
import { buildWorkerJob, poolLabels, resourceNamePrefix, joinSecretName, WORKER_LABEL } from "./worker-job.ts";
import { toAllocationStatus } from "./status.ts";

const idOf = ({ metadata }: V1Job | V1Pod) => metadata!.labels![WORKER_LABEL]!;

/** Runs each worker as a Job with one Pod. A pool finds its Jobs by their labels. */
export class KubernetesPoolProvider implements PoolProvider {
  readonly #identity: PoolIdentity;
  readonly #settings: KubernetesPoolSettings;
  readonly #api: KubernetesApi;

  constructor(identity: PoolIdentity, settings: KubernetesPoolSettings) {
    this.#identity = identity;
    this.#settings = settings;
    this.#api = new KubernetesApi(settings.namespace);
  }

  async list(): Promise<PoolAllocation[]> {
    const labels = Object.entries(poolLabels(this.#identity)).map((pair) => pair.join("="));
    const query = { labelSelector: [...labels, WORKER_LABEL].join() };
    // Jobs are listed before Pods, so that a Job that has ended is never seen without the Pod that says why.
    const jobs = await this.#api.list<V1Job>("jobs", query);
    const pods = new Map((await this.#api.list<V1Pod>("pods", query)).map((pod) => [idOf(pod), pod]));
    const allocations = jobs.map((job) => ({
      id: idOf(job),
      ...toAllocationStatus(job, pods.get(idOf(job))),
      time: null,
    }));
    const podless = allocations.findLast(({ id, state }) => state === "queued" && !pods.has(id));
    if (podless) podless.reason ??= await this.#findPodCreationFailure(podless.id);
    return allocations;
  }

  async launch(variables: JoinVariables): Promise<string> {
    const name = joinSecretName(this.#identity, this.#settings);
    const content = { stringData: variables };
    const secretExisted = await this.#api.patch("secrets", name, content);
    if (!secretExisted)
      await this.#api.create("secrets", { metadata: { name, labels: poolLabels(this.#identity) }, ...content });
    const id = randomBytes(4).toString("hex");
    await this.#api.create("jobs", buildWorkerJob(this.#identity, id, this.#settings));
    return id;
  }

  async stop(ids: string[]): Promise<void> {
    for (const id of ids) await this.#api.remove("jobs", this.#jobNameOf(id));
  }

  describeLogTail(id: string): Promise<string> {
    return Promise.resolve(`Its Job is ${this.#jobNameOf(id)}`);
  }

  /**
   * Finds why a quota or a policy refused a Job's Pod, which only an Event says. The reason is optional, so a failure
   * to list the Events gives null.
   */
  async #findPodCreationFailure(id: string): Promise<string | null> {
    const fieldSelector = `involvedObject.name=${this.#jobNameOf(id)},reason=FailedCreate`;
    const events = await this.#api.list<CoreV1Event>("events", { fieldSelector }).catch(() => []);
    return summarizeLogTail(events.at(-1)?.message ?? "") || null;
  }

  #jobNameOf(id: string): string {
    return `${resourceNamePrefix(this.#identity)}-${id}`;
  }
}
