import { availableParallelism } from "node:os";
import { dirname, join } from "node:path";
import { assertDefined } from "../util/assert.ts";
import { deferred } from "../util/deferred.ts";
import { jobIdOfAttempt, type AttemptId, type JobId } from "../model/ids.ts";
import { DEFAULT_GRACE_MS } from "../model/limits.ts";
import type { CompletionStatus } from "../protocol/api.ts";
import type { AttemptReport } from "../protocol/messages.ts";
import { generateJobNonce } from "../model/job-nonce.ts";
import type { JobSpec, Resources } from "../model/spec.ts";
import type { JobEvent, JobResult } from "../model/job-status.ts";
import type { SubmittedJob, TaskWork, AttemptEvent } from "../model/attempts/task-work.ts";
import { currentUserName } from "../system/user.ts";
import type { JobRecord } from "../tracker/job-record.ts";
import type { AttemptRecord } from "../tracker/attempt-record.ts";
import type { Journal } from "../tracker/journal.ts";
import { Tracker } from "../tracker/tracker.ts";
import { Worker } from "../worker/worker.ts";
import { detectLocalCapacity, LOCAL_WORKER_NAME, type LocalCapacity } from "./capacity.ts";
import { ScratchFolder } from "./scratch-folder.ts";
import { StdoutSpool } from "./stdout-spool.ts";

/** Idle runners are bounded because many jobs may share a cluster, and a Java job's runner keeps a JVM. */
const MIN_IDLE_RUNNERS = 8;

export interface LocalClusterOptions {
  /** The folder in which to keep intermediate data. */
  scratch?: string;
  /** How many tasks run at a time. The default is one for each core. */
  slots?: number;
}

export interface LocalJobHandle {
  result: Promise<JobResult>;
  kill(): void;
}

/**
 * Hears of one job's attempts. It is called in the middle of the tracker's work, and must not call the cluster
 * back.
 */
export interface AttemptObserver {
  attemptChanged(attempt: AttemptRecord): void;
  /** Called for each completion event of a map or a reduce. */
  attemptCompleted(attempt: AttemptRecord, status: CompletionStatus): void;
  stderrWritten(attempt: AttemptId, bytes: Buffer): void;
}

/** A tracker and one worker inside this process. They keep their state in memory and use no socket. */
export class LocalCluster {
  readonly slots: number;
  readonly scratch: ScratchFolder;
  readonly stdoutSpool: StdoutSpool;
  readonly #observers = new Map<JobId, AttemptObserver>();
  /** A local job does not outlive its process, so no decision has to wait until it is stored. */
  readonly #journal: Journal<JobRecord> = {
    jobChanged() {},
    attemptChanged: (attempt) => this.#observers.get(attempt.job)?.attemptChanged(attempt),
    attemptCompleted: (attempt, _eventNumber, status) =>
      this.#observers.get(attempt.job)?.attemptCompleted(attempt, status),
    whenDurable: (action) => queueMicrotask(action),
  };
  readonly #tracker = new Tracker(this.#journal, () => performance.now());
  readonly #worker: Worker;
  #isClosing = false;
  /** Takes the tracker's place while a standalone attempt runs. */
  #onStandaloneEvent: ((event: AttemptEvent) => void) | undefined;

  /** Starts a cluster whose worker has the resources that these jobs ask for. */
  static async start(
    options: LocalClusterOptions,
    specs: Pick<JobSpec, "resources" | "stores">[],
  ): Promise<LocalCluster> {
    const machine = detectLocalCapacity(specs, options.slots ?? availableParallelism());
    const stores = Object.fromEntries(specs.flatMap((spec) => Object.entries(spec.stores ?? {})));
    return new LocalCluster(await ScratchFolder.create(options.scratch, stores), machine);
  }

  private constructor(scratch: ScratchFolder, { capacity, gpus }: LocalCapacity) {
    this.slots = assertDefined(capacity.cpus, "a local worker has slots");
    this.scratch = scratch;
    this.stdoutSpool = new StdoutSpool(join(scratch.workDirectory, "stdout"));
    this.#worker = new Worker({
      directory: scratch.workDirectory,
      runners: { spares: 0, idle: Math.max(2 * this.slots, MIN_IDLE_RUNNERS) },
      capacity,
      gpus: gpus.length > 0 ? gpus : null,
      tag: "",
      graceMs: DEFAULT_GRACE_MS.local,
      report: (report) => this.#handleReport(report),
      resolveTenancy: async () => ({
        account: null,
        cluster: null,
        commandOutputs: this.stdoutSpool.folder,
        publicPrefixes: [],
        routeTo: null,
      }),
      async openCache(guard) {
        const { openLocalCache } = await import("./cache.ts");
        return openLocalCache({ scratch: dirname(scratch.workDirectory), guard });
      },
    });
    this.#tracker.updateWorker({
      name: LOCAL_WORKER_NAME,
      host: LOCAL_WORKER_NAME,
      rack: null,
      capacity,
      url: "",
      status: "open",
    });
    this.#tracker.connect(LOCAL_WORKER_NAME, (command) => this.#worker.handleCommand(command), {
      attempts: [],
      jobs: [],
    });
  }

  createJob(id: JobId, spec: JobSpec): SubmittedJob {
    return { id, nonce: generateJobNonce(spec), user: spec.user ?? currentUserName(), spec };
  }

  /** Starts a job. `onEvent` is first called after this method has returned. */
  submit(record: JobRecord, onEvent: (event: JobEvent) => void, observer?: AttemptObserver): LocalJobHandle {
    const { id, nonce, user, spec } = record.job;
    const result = deferred<JobResult>();
    if (spec.kind !== "pipeline" && spec.output)
      this.scratch.recordClaim({
        output: spec.output.path,
        nonce,
        stores: spec.stores,
        isJavaJob: spec.kind === "java",
      });
    if (observer) this.#observers.set(id, observer);
    this.#tracker.add(
      record,
      { publicPrefixes: [], withDefaultResources: (requested) => this.#clampResources(requested), isLocal: true },
      (event) => (event.kind === "ended" ? result.resolve(event.result) : onEvent(event)),
    );
    return { result: result.promise, kill: () => this.#tracker.kill(id, user) };
  }

  /**
   * Runs one attempt without the tracker, so that no retry or commit follows it. Returns a function that kills the
   * attempt. The cluster can run no job afterwards.
   */
  runStandaloneAttempt(
    job: SubmittedJob,
    attempt: AttemptId,
    work: TaskWork,
    onAttemptEvent: (event: AttemptEvent) => void,
  ): () => void {
    this.#onStandaloneEvent = onAttemptEvent;
    this.#worker.handleCommand({ kind: "open", job });
    this.#worker.handleCommand({
      kind: "launch",
      job: job.id,
      attempt,
      work,
      resources: this.#clampResources(job.spec.resources.map),
    });
    return () => this.#worker.handleCommand({ kind: "kill", attempt });
  }

  /** Ends all processes and removes the scratch folder. A job that has not ended yet gets no abort. */
  async close(): Promise<void> {
    this.#isClosing = true;
    await Promise.resolve(); // Lets the commands that are on their way reach the worker.
    await this.#worker.close();
    this.scratch.remove();
  }

  #handleReport(report: AttemptReport): void {
    const { attempt, event } = report;
    if (this.#isClosing) return;
    if (this.#onStandaloneEvent) return this.#onStandaloneEvent(event);
    if (event.kind === "stderr")
      this.#observers.get(jobIdOfAttempt(attempt))?.stderrWritten(attempt, Buffer.from(event.bytes, "latin1"));
    this.#tracker.handleReport(LOCAL_WORKER_NAME, report);
  }

  /** A job that was written for larger machines still runs here. */
  #clampResources(requested: Resources): Resources {
    return { ...requested, cpus: Math.min(requested.cpus ?? 1, this.slots) };
  }
}
