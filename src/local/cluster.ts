import { availableParallelism } from "node:os";
import { dirname, join } from "node:path";
import { deferred } from "../util/deferred.ts";
import type { AttemptId, JobId } from "../model/ids.ts";
import { DEFAULT_GRACE_MS } from "../model/limits.ts";
import type { AttemptNews, Report } from "../protocol/messages.ts";
import { newNonce } from "../util/nonces.ts";
import type { JobSpec, Resources } from "../model/spec.ts";
import type { JobEvent, JobResult } from "../model/status.ts";
import type { Job, Work } from "../model/work.ts";
import { userName } from "../system/user.ts";
import type { JobRecord } from "../tracker/job-record.ts";
import { NO_JOURNAL } from "../tracker/journal.ts";
import { Tracker } from "../tracker/tracker.ts";
import { Worker } from "../worker/worker.ts";
import { localCapacity } from "./machine.ts";
import { Scratch } from "./scratch.ts";

const WORKER = "local";

export interface LocalOptions {
  /** The folder in which to keep intermediate data. */
  scratch?: string;
  /** How many tasks run at a time. One for each core by default. */
  slots?: number;
}

export interface JobHandle {
  result: Promise<JobResult>;
  kill(): void;
}

/** A cluster of one inside this process: the tracker and one worker, with state in memory and no socket. */
export class LocalCluster {
  readonly slots: number;
  readonly scratch: Scratch;
  readonly #tracker = new Tracker(NO_JOURNAL, () => performance.now());
  readonly #worker: Worker;
  readonly #stdouts: string;
  #closing = false;
  #hear = (report: Report): unknown => this.#tracker.report(WORKER, report);

  /** It has what these jobs need. */
  static async start(options: LocalOptions, specs: Pick<JobSpec, "resources" | "stores">[]): Promise<LocalCluster> {
    const machine = localCapacity(specs, options.slots ?? availableParallelism());
    const stores = Object.fromEntries(specs.flatMap((spec) => Object.entries(spec.stores ?? {})));
    return new LocalCluster(await Scratch.create(options.scratch, stores), machine);
  }

  private constructor(scratch: Scratch, { capacity, gpus }: ReturnType<typeof localCapacity>) {
    this.slots = capacity.cpus!;
    this.scratch = scratch;
    this.#stdouts = join(scratch.workDirectory, "stdout");
    this.#worker = new Worker({
      directory: scratch.workDirectory,
      runners: { spares: 0, idle: Infinity },
      capacity,
      gpus: gpus.length > 0 ? gpus : null,
      tag: "",
      graceMs: DEFAULT_GRACE_MS.local,
      report: (report) => this.#closing || this.#hear(report),
      tenancyFor: async () => ({
        account: null,
        cluster: null,
        commandOutputs: this.#stdouts,
        publicPrefixes: [],
        routeTo: null,
      }),
      openCache: async (guard) =>
        (await import("./cache.ts")).openLocalCache({ scratch: dirname(scratch.workDirectory), guard }),
    });
    this.#tracker.describe({ name: WORKER, host: WORKER, rack: null, capacity, url: "", status: "open" });
    this.#tracker.connect(WORKER, (order) => this.#worker.obey(order), { attempts: [], jobs: [] });
  }

  prepare(id: JobId, spec: JobSpec): Job {
    return { id, nonce: newNonce(spec), user: spec.user ?? userName(), spec };
  }

  /** `onEvent` is first called after this has returned. */
  submit(record: JobRecord, onEvent: (event: JobEvent) => void): JobHandle {
    const { id, nonce, user, spec } = record.job;
    const result = deferred<JobResult>();
    if (spec.kind !== "pipeline" && spec.output)
      this.scratch.noteClaim({ output: spec.output.path, nonce, stores: spec.stores });
    this.#tracker.add(
      record,
      { publicPrefixes: [], allot: (asked) => this.#allot(asked), isLocal: true },
      (event) => (event.kind === "ended" ? result.resolve(event.result) : onEvent(event)),
    );
    return { result: result.promise, kill: () => this.#tracker.kill(id, user) };
  }

  /** Runs one attempt with no tracker, so that nothing follows from it. The cluster can run no job afterwards. */
  runAlone(job: Job, attempt: AttemptId, work: Work, onNews: (news: AttemptNews) => void): () => void {
    this.#hear = ({ news }) => onNews(news);
    this.#worker.obey({ kind: "open", job });
    this.#worker.obey({
      kind: "launch",
      job: job.id,
      attempt,
      work,
      resources: this.#allot(job.spec.resources.map),
    });
    return () => this.#worker.obey({ kind: "kill", attempt });
  }

  /** The file that holds a command's stdout. There is none until it has written something. */
  stdoutOf(attempt: AttemptId): string {
    return join(this.#stdouts, attempt);
  }

  /** Leaves no process and no scratch file. Jobs should have ended: one that has not gets no abort step. */
  async close(): Promise<void> {
    this.#closing = true;
    await Promise.resolve(); // Lets orders that are on their way arrive.
    await this.#worker.close();
    this.scratch.remove();
  }

  /** A job that was written for larger machines still runs here. */
  #allot(asked: Resources): Resources {
    return { ...asked, cpus: Math.min(asked.cpus!, this.slots) };
  }
}
