import { availableParallelism } from "node:os";
import { dirname, join } from "node:path";
import { deferred } from "../util/deferred.ts";
import type { AttemptId, JobId } from "../model/ids.ts";
import { DEFAULT_GRACE_MS } from "../model/limits.ts";
import type { AttemptReport } from "../protocol/messages.ts";
import { generateJobNonce } from "../model/job-nonce.ts";
import type { JobSpec, Resources } from "../model/spec.ts";
import type { JobEvent, JobResult } from "../model/job-status.ts";
import type { SubmittedJob, TaskWork, AttemptEvent } from "../model/attempts/task-work.ts";
import { currentUserName } from "../system/user.ts";
import type { JobRecord } from "../tracker/job-record.ts";
import { NO_JOURNAL } from "../tracker/journal.ts";
import { Tracker } from "../tracker/tracker.ts";
import { Worker } from "../worker/worker.ts";
import { detectLocalCapacity } from "./capacity.ts";
import { ScratchFolder } from "./scratch-folder.ts";

const LOCAL_WORKER_NAME = "local";

export interface LocalClusterOptions {
  /** The folder in which to keep intermediate data. */
  scratch?: string;
  /** How many tasks run at a time. One for each core by default. */
  slots?: number;
}

export interface LocalJobHandle {
  result: Promise<JobResult>;
  kill(): void;
}

/** A cluster of one inside this process: the tracker and one worker, with state in memory and no socket. */
export class LocalCluster {
  readonly slots: number;
  readonly scratch: ScratchFolder;
  readonly #tracker = new Tracker(NO_JOURNAL, () => performance.now());
  readonly #worker: Worker;
  readonly #stdoutDirectory: string;
  #isClosing = false;
  #handleReport = (report: AttemptReport): unknown => this.#tracker.handleReport(LOCAL_WORKER_NAME, report);

  /** It has what these jobs need. */
  static async start(
    options: LocalClusterOptions,
    specs: Pick<JobSpec, "resources" | "stores">[],
  ): Promise<LocalCluster> {
    const machine = detectLocalCapacity(specs, options.slots ?? availableParallelism());
    const stores = Object.fromEntries(specs.flatMap((spec) => Object.entries(spec.stores ?? {})));
    return new LocalCluster(await ScratchFolder.create(options.scratch, stores), machine);
  }

  private constructor(scratch: ScratchFolder, { capacity, gpus }: ReturnType<typeof detectLocalCapacity>) {
    this.slots = capacity.cpus!;
    this.scratch = scratch;
    this.#stdoutDirectory = join(scratch.workDirectory, "stdout");
    this.#worker = new Worker({
      directory: scratch.workDirectory,
      runners: { spares: 0, idle: Infinity },
      capacity,
      gpus: gpus.length > 0 ? gpus : null,
      tag: "",
      graceMs: DEFAULT_GRACE_MS.local,
      report: (report) => this.#isClosing || this.#handleReport(report),
      resolveTenancy: async () => ({
        account: null,
        cluster: null,
        commandOutputs: this.#stdoutDirectory,
        publicPrefixes: [],
        routeTo: null,
      }),
      openCache: async (guard) =>
        (await import("./cache.ts")).openLocalCache({ scratch: dirname(scratch.workDirectory), guard }),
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

  /** `onEvent` is first called after this has returned. */
  submit(record: JobRecord, onEvent: (event: JobEvent) => void): LocalJobHandle {
    const { id, nonce, user, spec } = record.job;
    const result = deferred<JobResult>();
    if (spec.kind !== "pipeline" && spec.output)
      this.scratch.recordClaim({ output: spec.output.path, nonce, stores: spec.stores });
    this.#tracker.add(
      record,
      { publicPrefixes: [], withDefaultResources: (requested) => this.#clampResources(requested), isLocal: true },
      (event) => (event.kind === "ended" ? result.resolve(event.result) : onEvent(event)),
    );
    return { result: result.promise, kill: () => this.#tracker.kill(id, user) };
  }

  /** Runs one attempt with no tracker, so that nothing follows from it. The cluster can run no job afterwards. */
  runStandaloneAttempt(
    job: SubmittedJob,
    attempt: AttemptId,
    work: TaskWork,
    onAttemptEvent: (event: AttemptEvent) => void,
  ): () => void {
    this.#handleReport = ({ event }) => onAttemptEvent(event);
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

  /** The file that holds a command's stdout. There is none until it has written something. */
  stdoutPathOf(attempt: AttemptId): string {
    return join(this.#stdoutDirectory, attempt);
  }

  /** Leaves no process and no scratch file. Jobs should have ended: one that has not gets no abort step. */
  async close(): Promise<void> {
    this.#isClosing = true;
    await Promise.resolve(); // Lets orders that are on their way arrive.
    await this.#worker.close();
    this.scratch.remove();
  }

  /** A job that was written for larger machines still runs here. */
  #clampResources(requested: Resources): Resources {
    return { ...requested, cpus: Math.min(requested.cpus!, this.slots) };
  }
}
