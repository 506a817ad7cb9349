import { howdahError, type Failure } from "../model/errors.ts";
import type { JobId } from "../model/ids.ts";
import type { FinalJobState } from "../model/job-status.ts";
import { traitsOf } from "../model/job-kinds.ts";
import { assertDefined } from "../util/assert.ts";
import type { JobRecord } from "./job-record.ts";
import type { Journal } from "./journal.ts";

/** How many jobs the tracker changes at a time. It answers other requests between two batches. */
export const JOBS_PER_BATCH = 250;

/** What to do with a job that has finished waiting for other jobs. */
export interface DependentAction {
  job: JobId;
  /** Null if the job is to start. */
  stopAs: "FAILED" | "KILLED" | null;
}

/**
 * The jobs that wait for other jobs. A waiting job fails as soon as one of those does not succeed, except that a
 * pipeline waits for all of its steps to end.
 */
export class JobDependencies {
  readonly #journal: Journal<JobRecord>;
  readonly #onResolved: (action: DependentAction) => void;
  readonly #awaited = new Map<JobRecord, Set<JobId>>();
  readonly #dependents = new Map<JobId, Set<JobRecord>>();
  /** For each job that has ended, an iterator over the dependent jobs that have not been resolved yet. */
  readonly #pending = new Set<Iterator<DependentAction | null>>();
  #isResolving = false;

  constructor(journal: Journal<JobRecord>, onResolved: (action: DependentAction) => void) {
    this.#journal = journal;
    this.#onResolved = onResolved;
  }

  /** Makes a job wait for the jobs in its spec's `after`. */
  hold(record: JobRecord): void {
    this.#awaited.set(record, new Set(record.job.spec.after));
    for (const job of record.job.spec.after) {
      const dependents = this.#dependents.get(job) ?? new Set();
      dependents.add(record);
      this.#dependents.set(job, dependents);
    }
  }

  awaitedBy(record: JobRecord): JobId[] {
    return [...(this.#awaited.get(record) ?? [])];
  }

  remove(record: JobRecord): void {
    for (const job of this.awaitedBy(record)) this.#removeDependent(job, record);
    this.#awaited.delete(record);
  }

  jobEnded(job: JobId, state: FinalJobState): void {
    this.#pending.add(this.#resolveDependents(job, state));
    if (this.#isResolving) return;
    this.#isResolving = true;
    this.#resolveBatch();
  }

  /** Works through a queue instead of recursing, since a chain of dependent jobs may be as long as a user likes. */
  #resolveBatch(): void {
    let resolved = 0;
    for (const actions of this.#pending) {
      for (let next = actions.next(); !next.done; next = actions.next()) {
        if (next.value) this.#onResolved(next.value);
        resolved++;
        if (resolved === JOBS_PER_BATCH) return this.#journal.whenDurable(() => this.#resolveBatch());
      }
      this.#pending.delete(actions);
    }
    this.#isResolving = false;
  }

  /** Yields once for each job that waited for `job`: the action for that job, or null if it goes on waiting. */
  *#resolveDependents(job: JobId, state: FinalJobState): Generator<DependentAction | null> {
    for (const record of this.#dependents.get(job) ?? []) {
      const { persisted } = record;
      const awaited = assertDefined(this.#awaited.get(record), "a dependent job is held");
      awaited.delete(job);
      this.#removeDependent(job, record);
      if (state !== "SUCCEEDED" && persisted.cause === null && persisted.killedBy === null) {
        persisted.cause = dependencyFailure(record, job, state);
        this.#journal.jobChanged(record);
      }
      if (awaited.size > 0 && (!traitsOf(record.job.spec).hasOwnTasks || state === "SUCCEEDED")) {
        yield null;
        continue;
      }
      this.remove(record);
      yield { job: record.job.id, stopAs: stopStateOf(record) };
    }
  }

  #removeDependent(job: JobId, record: JobRecord): void {
    const dependents = this.#dependents.get(job);
    dependents?.delete(record);
    if (dependents?.size === 0) this.#dependents.delete(job);
  }
}

function stopStateOf({ persisted }: JobRecord): DependentAction["stopAs"] {
  if (persisted.killedBy !== null) return "KILLED";
  return persisted.cause ? "FAILED" : null;
}

function dependencyFailure({ job: { id, spec } }: JobRecord, job: JobId, state: FinalJobState): Failure {
  const what = state === "FAILED" ? "failed" : "was killed";
  if (spec.kind !== "pipeline")
    return howdahError(
      "DEPENDENCY_FAILED",
      `The job did not start, because ${job}, which it needs, ${what}.`,
      `\`howdah job show ${job}\` says why.`,
    ).failure;
  const kept = spec.intermediate ? ` Their output is kept in ${spec.intermediate} until then.` : "";
  const step = spec.steps.find((each) => each.job === job)?.name;
  return howdahError(
    "DEPENDENCY_FAILED",
    `The step ${step} (${job}) ${what}.`,
    `\`howdah job rerun ${id}\` goes on from the steps that succeeded.${kept}`,
  ).failure;
}
