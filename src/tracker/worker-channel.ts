import type { SubmittedJob } from "../model/attempts/task-work.ts";
import type { WorkerCommand } from "../protocol/messages.ts";
import type { JobId } from "../model/ids.ts";
import type { SchedulerWorkerInfo } from "../scheduler/protocol.ts";
import type { AttemptRecord } from "./attempt-record.ts";
import type { JobRecord } from "./job-record.ts";
import type { Journal } from "./journal.ts";
import { shortHostName } from "./scheduler-adapter.ts";

export interface WorkerDescriptor extends SchedulerWorkerInfo {
  /** Where other workers fetch this worker's map output. */
  url: string;
  /** The scheduler sees the status "away" instead while the worker is not connected. */
  status: "open" | "draining" | "lowDisk" | "lost";
}

export type SendCommand = (command: WorkerCommand) => void;

/** The tracker's side of one worker: its connection, its running attempts, and what it has been told so far. */
export class WorkerChannel {
  descriptor: WorkerDescriptor;
  /** Null while the worker is not connected. */
  connection: SendCommand | null = null;
  readonly attempts = new Set<AttemptRecord>();
  /** The jobs that the worker has open and must be told to release, each with the number of map events sent. */
  readonly openJobs = new Map<JobId, number>();
  readonly #journal: Journal<JobRecord>;

  constructor(descriptor: WorkerDescriptor, journal: Journal<JobRecord>) {
    this.descriptor = descriptor;
    this.#journal = journal;
  }

  get schedulerInfo(): SchedulerWorkerInfo {
    const { descriptor } = this;
    const isAway = this.connection === null && descriptor.status !== "lost";
    return { ...descriptor, host: shortHostName(descriptor.host), status: isAway ? "away" : descriptor.status };
  }

  /**
   * Sends a command once the decision behind it is durable. The command goes only to the present connection. If that
   * breaks, the reconciliation in `Tracker.connect` makes up for the loss.
   */
  send(command: WorkerCommand): void {
    const send = this.connection;
    if (send) this.#journal.whenDurable(() => send(command));
  }

  sendCredentials({ id, spec: { stores } }: SubmittedJob): void {
    if (stores && this.openJobs.has(id)) this.send({ kind: "renewCredentials", job: id, stores });
  }

  /** Sends the job's map events that the worker has not had yet. One copy serves all of the worker's reduces. */
  sendMapOutputEvents({ job, mapOutputEvents }: JobRecord, urlOf: (worker: string) => string): void {
    const sentCount = this.openJobs.get(job.id);
    if (!this.connection || sentCount === undefined) return;
    if (sentCount > 0 && sentCount === mapOutputEvents.length) return;
    const events = mapOutputEvents.slice(sentCount);
    const holders = new Set(events.flatMap((event) => (event.state === "done" ? event.worker : [])));
    const urls = [...holders].map((name): [string, string] => [name, urlOf(name)]);
    this.openJobs.set(job.id, mapOutputEvents.length);
    this.send({ kind: "updateMapOutputs", job: job.id, update: { isSnapshot: sentCount === 0, events, urls } });
  }

  releaseJob(job: JobId): void {
    if (!this.openJobs.has(job)) return;
    this.openJobs.delete(job);
    this.send({ kind: "release", job });
  }
}
