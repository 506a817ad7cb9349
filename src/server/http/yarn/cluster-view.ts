// The cluster as YARN's ResourceManager would describe it.

import manifest from "../../../../package.json" with { type: "json" };
import type { UserInfo, WorkerInfo } from "../../../protocol/api.ts";
import { HADOOP_VERSION } from "../../../model/hadoop-home.ts";
import { isMapOrReduce } from "../../../model/ids.ts";
import { MiB } from "../../../model/limits.ts";
import { isFinalState, type JobSummary } from "../../../model/job-status.ts";
import * as yarn from "../../../protocol/yarn.ts";
import type { LiveJob } from "../../jobs/live-jobs.ts";
import type { Parts } from "../../parts.ts";
import { toClusterDefaults } from "../../config/scheduling-policy.ts";

interface ContainerUsage {
  containers: number;
  cores: number;
  megabytes: number;
}

const VERSIONS = { resourceManagerVersion: HADOOP_VERSION, hadoopVersion: HADOOP_VERSION };
const NEVER_ABORTED = new AbortController().signal;

const sum = <T>(items: T[], valueOf: (item: T) => number) =>
  items.reduce((total, item) => total + valueOf(item), 0);

const totalOf = (usages: ContainerUsage[]): ContainerUsage => ({
  containers: usages.length,
  cores: sum(usages, ({ cores }) => cores),
  megabytes: sum(usages, ({ megabytes }) => megabytes),
});

export class YarnClusterView {
  readonly #parts: Parts;
  readonly #startedOn = Date.now();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  info() {
    const build = `${HADOOP_VERSION} (Howdah ${manifest.version})`;
    return {
      id: this.#parts.store.cluster.term,
      startedOn: this.#startedOn,
      state: "STARTED",
      haState: "ACTIVE",
      ...VERSIONS,
      resourceManagerBuildVersion: build,
      hadoopBuildVersion: build,
    };
  }

  /** Jobs that have ended are counted for as long as they are in history. */
  async metrics() {
    const { store, board, queues } = this.#parts;
    const rows = await store.db
      .selectFrom("jobs")
      .select(({ fn }) => ["state", fn.countAll().as("all"), fn.count("started_at").as("started")])
      .groupBy("state")
      .execute();
    const jobs = (column: "all" | "started", ...states: string[]) =>
      sum(rows, (row) => (states.includes(row.state) ? Number(row[column]) : 0));
    const live = board.all().filter(({ record }) => !isFinalState(record.state));
    const running = live.filter(({ record }) => record.startedAt !== null).length;
    const used = totalOf(live.flatMap((job) => this.#containersOf(job)));
    const nodes = this.nodes();
    const count = (state: string) => nodes.filter((node) => node.state === state).length;
    const available = {
      megabytes: sum(nodes, (node) => node.availMemoryMB),
      cores: sum(nodes, (node) => node.availableVirtualCores),
    };
    return {
      appsSubmitted: live.length + jobs("all", "SUCCEEDED", "FAILED", "KILLED"),
      appsCompleted: jobs("all", "SUCCEEDED") + jobs("started", "FAILED"),
      appsPending: live.length - running,
      appsRunning: running,
      appsFailed: jobs("all", "FAILED") - jobs("started", "FAILED"),
      appsKilled: jobs("all", "KILLED"),
      reservedMB: 0,
      availableMB: available.megabytes,
      allocatedMB: used.megabytes,
      totalMB: available.megabytes + used.megabytes,
      reservedVirtualCores: 0,
      availableVirtualCores: available.cores,
      allocatedVirtualCores: used.cores,
      totalVirtualCores: available.cores + used.cores,
      containersAllocated: used.containers,
      containersReserved: 0,
      containersPending: sum(
        [...queues.loads().values()],
        ({ tasks }) => tasks.maps.waiting + tasks.reduces.waiting,
      ),
      totalNodes: nodes.length,
      activeNodes: count("RUNNING"),
      lostNodes: count("LOST"),
      unhealthyNodes: count("UNHEALTHY"),
      decommissioningNodes: count("DECOMMISSIONING"),
      decommissionedNodes: count("DECOMMISSIONED"),
      rebootedNodes: 0,
      shutdownNodes: 0,
    };
  }

  async application(user: UserInfo, job: JobSummary) {
    const { board, store, views } = this.#parts;
    const live = isFinalState(job.state) ? undefined : board.get(job.id);
    const used = live ? totalOf(this.#containersOf(live)) : { containers: -1, cores: -1, megabytes: -1 };
    const details =
      job.state === "FAILED" || job.state === "KILLED"
        ? await views.waitForDetails(user, job.id, 0, NEVER_ABORTED)
        : null;
    const [startedTime, finishedTime] = [yarn.isoToUnixMs(job.submittedAt), yarn.isoToUnixMs(job.finishedAt)];
    return {
      id: yarn.applicationIdOf(job.id),
      user: job.user,
      name: job.name,
      queue: job.queue,
      state: yarn.applicationStateOf(job),
      finalStatus: yarn.finalStatusOf(job),
      progress: yarn.progressPercentOf(job),
      trackingUI: live ? "ApplicationMaster" : "History",
      trackingUrl: job.trackingUrl,
      diagnostics: details ? yarn.diagnosticsOf(details) : "",
      clusterId: store.cluster.term,
      applicationType: yarn.applicationTypeOf(job),
      applicationTags: "",
      priority: yarn.priorityNumberOf(job.priority),
      startedTime,
      launchTime: yarn.isoToUnixMs(job.startedAt),
      finishedTime,
      elapsedTime: (finishedTime || Date.now()) - startedTime,
      allocatedMB: used.megabytes,
      allocatedVCores: used.cores,
      runningContainers: used.containers,
    };
  }

  nodes() {
    const byWorker = new Map<string, ContainerUsage[]>();
    for (const container of this.#parts.board.all().flatMap((job) => this.#containersOf(job))) {
      if (!byWorker.has(container.worker)) byWorker.set(container.worker, []);
      byWorker.get(container.worker)!.push(container);
    }
    const silences = new Map(this.#parts.workers.vitals().map(({ name, silentMs }) => [name, silentMs]));
    return this.#parts.workers
      .list()
      .map((worker) => toYarnNode(worker, totalOf(byWorker.get(worker.name) ?? []), silences.get(worker.name)));
  }

  #containersOf({ record }: LiveJob): (ContainerUsage & { worker: string })[] {
    const { queue, resources } = record.job.spec;
    const { withDefaultResources: allot } = toClusterDefaults(this.#parts.settings.current, queue);
    return [...record.attempts].flatMap(({ kind, worker }) => {
      if (!isMapOrReduce(kind)) return [];
      const { cpus = 0, memory = 0 } = allot(resources[kind]);
      return { worker, containers: 1, cores: cpus, megabytes: Math.ceil(memory / MiB) };
    });
  }
}

function toYarnNode(worker: WorkerInfo, used: ContainerUsage, silentMs: number | undefined) {
  const state = yarn.NODE_STATE_BY_WORKER_STATE[worker.state];
  const free = (all: number, taken: number) => (state === "RUNNING" ? Math.max(all - taken, 0) : 0);
  return {
    id: yarn.nodeIdOf(worker),
    rack: `/${worker.rack?.replace(/^\//, "") ?? "default-rack"}`,
    state,
    nodeHostName: worker.host,
    nodeHTTPAddress: yarn.nodeAddressOf(worker),
    lastHealthUpdate: silentMs === undefined ? 0 : Math.round(Date.now() - silentMs),
    healthReport: worker.trouble ?? (state === "UNHEALTHY" ? worker.state : ""),
    version: HADOOP_VERSION,
    numContainers: used.containers,
    usedMemoryMB: used.megabytes,
    availMemoryMB: free(Math.floor(worker.memoryBytes / MiB), used.megabytes),
    usedVirtualCores: used.cores,
    availableVirtualCores: free(worker.slots, used.cores),
  };
}
