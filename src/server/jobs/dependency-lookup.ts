import { setImmediate as nextTurn } from "node:timers/promises";
import { errorMessage } from "../../model/errors.ts";
import { jobSerialOf, type JobId } from "../../model/ids.ts";
import { isFinalState } from "../../model/job-status.ts";
import type { Log } from "../../system/log.ts";
import type { Tracker } from "../../tracker/tracker.ts";
import { findJob } from "../db/job-queries.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";

interface DependencyLookupDependencies {
  log: Log;
  database: TrackerDatabase;
  tracker: Tracker;
}

const RETRY_MS = 1000;

/** Looks up the final state of jobs that are named in `after` and have already ended, and tells the tracker's core. */
export class DependencyLookup {
  readonly #deps: DependencyLookupDependencies;
  readonly #pending = new Set<JobId>();
  #isRunning = false;

  constructor(deps: DependencyLookupDependencies) {
    this.#deps = deps;
  }

  enqueue(jobs: JobId[]): void {
    for (const job of jobs) this.#pending.add(job);
    if (!this.#isRunning) void this.#lookUpPending();
  }

  async #lookUpPending(): Promise<void> {
    const { database, tracker, log } = this.#deps;
    this.#isRunning = true;
    try {
      for (const job of this.#pending) {
        const row = await findJob(database.db, jobSerialOf(job));
        // A job that has left the history counts as a success: its failure would already have ended its dependents.
        const state = row?.state ?? "SUCCEEDED";
        this.#pending.delete(job);
        if (isFinalState(state)) tracker.jobEnded(job, state);
        await nextTurn();
      }
      this.#isRunning = false;
    } catch (error) {
      log.error({ reason: errorMessage(error) }, "the ends of jobs that others wait for could not be read");
      setTimeout(() => void this.#lookUpPending(), RETRY_MS).unref();
    }
  }
}
