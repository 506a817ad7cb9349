import type { CompletionStatus } from "../protocol/api.ts";
import type { AttemptRecord } from "./attempt-record.ts";

/** The write-ahead log of the tracker's decisions. Everything that one event writes is stored whole or not at all. */
export interface Journal<Job> {
  jobChanged(job: Job): void;
  attemptChanged(attempt: AttemptRecord): void;
  attemptCompleted(attempt: AttemptRecord, eventNumber: number, status: CompletionStatus): void;
  /** Runs the action once all earlier writes are durable, and never synchronously. Actions keep their order. */
  whenDurable(action: () => void): void;
}
