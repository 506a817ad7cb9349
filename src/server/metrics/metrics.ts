import { collectDefaultMetrics, Counter, Gauge, Registry } from "prom-client";
import type { Autoscaler } from "../../autoscale/autoscaler.ts";
import type { ErrorCode } from "../../model/errors.ts";
import type { FinalJobState } from "../../model/job-status.ts";
import { WORKER_STATES } from "../../protocol/api.ts";
import type { SettingsFile } from "../config/settings-file.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import type { ClusterUsage } from "../insight/cluster-usage.ts";
import type { Queues } from "../jobs/queues.ts";
import type { LogStore } from "../logs/log-store.ts";
import type { StagingArea } from "../staging/staging-area.ts";
import type { WorkerRegistry } from "../workers/registry.ts";
import { addPoolMetrics } from "./pool-metrics.ts";
import { addWorkerMetrics } from "./worker-metrics.ts";

interface TrackerMetricsDependencies {
  settings: SettingsFile;
  database: TrackerDatabase;
  usage: ClusterUsage;
  queues: Queues;
  workers: WorkerRegistry;
  autoscaler: Autoscaler;
  staging: StagingArea;
  logStore: LogStore;
}
type Labels = Record<string, string>;

/** A figure that is given twice: as `howdah_NAME` for the cluster, and as `howdah_queue_NAME` for each queue. */
class ClusterAndQueueMetric {
  readonly #cluster: Counter | Gauge;
  readonly #queues: Counter | Gauge;

  constructor(
    Kind: typeof Counter | typeof Gauge,
    registry: Registry,
    name: string,
    help: string,
    labelNames: string[] = [],
  ) {
    this.#cluster = new Kind({ name: `howdah_${name}`, help, labelNames, registers: [registry] });
    this.#queues = new Kind({
      name: `howdah_queue_${name}`,
      help,
      labelNames: ["queue", ...labelNames],
      registers: [registry],
    });
  }

  add(queue: string | null, amount: number, labels: Labels = {}): void {
    this.#cluster.inc(labels, amount);
    if (queue !== null) this.#queues.inc({ queue, ...labels }, amount);
  }

  reset(): void {
    this.#cluster.reset();
    this.#queues.reset();
  }
}

/** The tracker's Prometheus metrics. Counters start from 0 with each term, and gauges are computed for each scrape. */
export class TrackerMetrics {
  readonly #deps: TrackerMetricsDependencies;
  readonly #registry = new Registry();
  readonly #submitted = new ClusterAndQueueMetric(
    Counter,
    this.#registry,
    "jobs_submitted_total",
    "Jobs accepted.",
  );
  readonly #refused = new ClusterAndQueueMetric(Counter, this.#registry, "jobs_refused_total", "Jobs refused.", [
    "reason",
  ]);
  readonly #ended = new ClusterAndQueueMetric(Counter, this.#registry, "jobs_ended_total", "Jobs ended.", [
    "state",
  ]);
  readonly #loads = {
    preparing: new ClusterAndQueueMetric(Gauge, this.#registry, "jobs_preparing", "Jobs in PREP."),
    running: new ClusterAndQueueMetric(Gauge, this.#registry, "jobs_running", "Jobs in RUNNING."),
    waitingTasks: new ClusterAndQueueMetric(Gauge, this.#registry, "tasks_waiting", "Tasks that have yet to run.", [
      "kind",
    ]),
    runningTasks: new ClusterAndQueueMetric(Gauge, this.#registry, "tasks_running", "Tasks that are running.", [
      "kind",
    ]),
  };
  readonly #shares = {
    used: this.#gauge("queue_used_ratio", "The part of the cluster that the queue uses.", ["queue"]),
    fair: this.#gauge("queue_fair_share_ratio", "The part that it is entitled to, given all queues' demand.", [
      "queue",
    ]),
  };
  readonly #workers = this.#gauge("workers", "Workers.", ["state"]);
  readonly #slots = this.#gauge("slots", "Slots of the workers that take work.");
  readonly #stagedBytes = this.#gauge("staged_bytes", "What staged files take on the tracker's disk.");
  readonly #logBytes = this.#gauge("log_bytes", "What finished attempts' stdout and stderr take in the database.");
  readonly #epoch = this.#gauge("tracker_epoch", "How many times the tracker has started.");

  constructor(deps: TrackerMetricsDependencies) {
    this.#deps = deps;

    addWorkerMetrics(this.#registry, deps.workers);
    addPoolMetrics(this.#registry, deps.autoscaler);
    collectDefaultMetrics({ register: this.#registry, eventLoopMonitoringPrecision: 100 });
  }

  get contentType(): string {
    return this.#registry.contentType;
  }

  countEnded(queue: string, state: FinalJobState): void {
    this.#ended.add(queue, 1, { state });
  }

  countAccepted(queue: string): void {
    this.#submitted.add(queue, 1);
  }

  /**
   * Counts a refused submission. Only a configured queue becomes a label, so that users cannot create time series
   * at will.
   */
  countRefused(queue: string | undefined, reason: ErrorCode): void {
    const isConfigured = queue !== undefined && this.#deps.settings.current.queues.has(queue);
    this.#refused.add(isConfigured ? queue : null, 1, { reason });
  }

  scrape(): Promise<string> {
    const { queues, workers, staging, database } = this.#deps;
    const { preparing, running, waitingTasks, runningTasks } = this.#loads;
    for (const gauge of Object.values(this.#loads)) gauge.reset();
    for (const [queue, { jobs, tasks }] of queues.loads()) {
      // Adding 0 makes a counter appear before its first event.
      this.#submitted.add(queue, 0);
      for (const state of ["SUCCEEDED", "FAILED", "KILLED"]) this.#ended.add(queue, 0, { state });
      preparing.add(queue, jobs.PREP);
      running.add(queue, jobs.RUNNING);
      for (const [kind, phase] of Object.entries({ map: tasks.maps, reduce: tasks.reduces })) {
        waitingTasks.add(queue, phase.waiting, { kind });
        runningTasks.add(queue, phase.running, { kind });
      }
    }
    for (const gauge of Object.values(this.#shares)) gauge.reset();
    for (const [queue, { used, fair }] of this.#deps.usage.queueShares()) {
      this.#shares.used.set({ queue }, used);
      this.#shares.fair.set({ queue }, fair);
    }
    const all = workers.list();
    for (const state of WORKER_STATES)
      this.#workers.set({ state }, all.filter((worker) => worker.state === state).length);
    this.#slots.set(all.reduce((sum, { state, slots }) => sum + (state === "ACTIVE" ? slots : 0), 0));
    this.#stagedBytes.set(staging.bytes);
    this.#logBytes.set(this.#deps.logStore.usage.totalBytes);
    this.#epoch.set(database.cluster.epoch);
    return this.#registry.metrics();
  }

  #gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    return new Gauge({ name: `howdah_${name}`, help, labelNames, registers: [this.#registry] });
  }
}
