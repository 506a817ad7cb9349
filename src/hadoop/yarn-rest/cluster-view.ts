// The cluster as YARN's ResourceManager would describe it.

import manifest from "../../../package.json" with { type: "json" };
import { HADOOP_VERSION } from "../../model/hadoop-home.ts";
import { isFinalState, type JobSummary, type JobState } from "../../model/job-status.ts";
import { MiB } from "../../model/limits.ts";
import type { UserInfo, WorkerInfo } from "../../protocol/api.ts";
import * as yarn from "../../protocol/yarn.ts";
import type { PlacedTask, YarnClusterSource, JobCount } from "./cluster-source.ts";

interface ContainerUsage {
  containers: number;
  cores: number;
  megabytes: number;
}

const VERSIONS = { resourceManagerVersion: HADOOP_VERSION, hadoopVersion: HADOOP_VERSION };

const sum = <T>(items: T[], valueOf: (item: T) => number) =>
  items.reduce((total, item) => total + valueOf(item), 0);

const totalOf = (tasks: PlacedTask[]): ContainerUsage => ({
  containers: tasks.length,
  cores: sum(tasks, ({ resources }) => resources.cpus ?? 0),
  megabytes: sum(tasks, ({ resources }) => Math.ceil((resources.memory ?? 0) / MiB)),
});

export class YarnClusterView {
  readonly #source: YarnClusterSource;
  readonly #startedOn = Date.now();

  constructor(source: YarnClusterSource) {
    this.#source = source;
  }

  info() {
    const build = `${HADOOP_VERSION} (Howdah ${manifest.version})`;
    return {
      id: this.#source.term,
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
    const stored = await this.#source.countStoredJobs();
    const jobs = (field: keyof JobCount, ...states: JobState[]) =>
      sum(states, (state) => stored.get(state)?.[field] ?? 0);
    const unfinished = this.#source.countUnfinishedJobs();
    const used = totalOf(this.#source.listRunningTasks());
    const nodes = this.nodes();
    const count = (state: string) => nodes.filter((node) => node.state === state).length;
    const available = {
      megabytes: sum(nodes, (node) => node.availMemoryMB),
      cores: sum(nodes, (node) => node.availableVirtualCores),
    };
    return {
      appsSubmitted: unfinished.all + jobs("all", "SUCCEEDED", "FAILED", "KILLED"),
      appsCompleted: jobs("all", "SUCCEEDED") + jobs("started", "FAILED"),
      appsPending: unfinished.all - unfinished.started,
      appsRunning: unfinished.started,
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
      containersPending: this.#source.countWaitingTasks(),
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
    const tasks = isFinalState(job.state) ? null : this.#source.listRunningTasksOf(job.id);
    const used = tasks ? totalOf(tasks) : { containers: -1, cores: -1, megabytes: -1 };
    const hasDiagnostics = job.state === "FAILED" || job.state === "KILLED";
    const details = hasDiagnostics ? await this.#source.getJobDetails(user, job.id) : null;
    const startedTime = yarn.isoToUnixMs(job.submittedAt);
    const finishedTime = yarn.isoToUnixMs(job.finishedAt);
    return {
      id: yarn.applicationIdOf(job.id),
      user: job.user,
      name: job.name,
      queue: job.queue,
      state: yarn.applicationStateOf(job),
      finalStatus: yarn.finalStatusOf(job),
      progress: yarn.progressPercentOf(job),
      trackingUI: tasks ? "ApplicationMaster" : "History",
      trackingUrl: job.trackingUrl,
      diagnostics: details ? yarn.diagnosticsOf(details) : "",
      clusterId: this.#source.term,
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
    const tasksByWorker = new Map<string, PlacedTask[]>();
    for (const task of this.#source.listRunningTasks()) {
      const tasks = tasksByWorker.get(task.worker) ?? [];
      tasks.push(task);
      tasksByWorker.set(task.worker, tasks);
    }
    return this.#source
      .listWorkers()
      .map((worker) => toYarnNode(worker, totalOf(tasksByWorker.get(worker.name) ?? []), worker.silentMs));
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
