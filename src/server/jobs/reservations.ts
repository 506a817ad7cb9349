import type { SubmittedJob } from "../../model/attempts/task-work.ts";
import type { StagingArea } from "../staging/staging-area.ts";

/** What one unfinished job counts against the quotas. */
export interface JobReservation {
  /** Frees the job's place among the waiting jobs. Calling it again does nothing. */
  stopWaiting(): void;
  /** Frees everything, when the job has ended or could not be stored. */
  release(): void;
}

/** Counts what unfinished jobs hold, for admission's quotas: places in queues, memory for specs, and staged files. */
export class JobReservations {
  readonly #staging: StagingArea;
  readonly #waitingJobsByQueue = new Map<string, number>();
  readonly #waitingJobsByUser = new Map<string, number>();
  readonly #specBytesByUser = new Map<string, number>();
  #specBytes = 0;

  constructor(staging: StagingArea) {
    this.#staging = staging;
  }

  waitingJobsInQueue(queue: string): number {
    return this.#waitingJobsByQueue.get(queue) ?? 0;
  }

  waitingJobsOfUser(user: string): number {
    return this.#waitingJobsByUser.get(user) ?? 0;
  }

  queuesWithWaitingJobs(): string[] {
    return [...this.#waitingJobsByQueue.keys()];
  }

  heldSpecBytes(user: string): { inCluster: number; ofUser: number } {
    return { inCluster: this.#specBytes, ofUser: this.#specBytesByUser.get(user) ?? 0 };
  }

  reserve({ user, spec }: SubmittedJob, specBytes: number): JobReservation {
    const countHeld = (change: 1 | -1) => {
      this.#specBytes += change * specBytes;
      addTo(this.#specBytesByUser, user, change * specBytes);
      this.#staging.adjustReferences(user, spec.files, change);
    };
    const countWaiting = (change: 1 | -1) => {
      addTo(this.#waitingJobsByQueue, spec.queue, change);
      addTo(this.#waitingJobsByUser, user, change);
    };
    let isWaiting = true;
    const stopWaiting = () => {
      if (isWaiting) countWaiting(-1);
      isWaiting = false;
    };
    countWaiting(1);
    countHeld(1);
    return {
      stopWaiting,
      release() {
        stopWaiting();
        countHeld(-1);
      },
    };
  }
}

function addTo(counts: Map<string, number>, name: string, change: number): void {
  const count = (counts.get(name) ?? 0) + change;
  if (count === 0) counts.delete(name);
  else counts.set(name, count);
}
