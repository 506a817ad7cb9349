import { howdahError, type Failure } from "../model/errors.ts";
import type { JobId } from "../model/ids.ts";
import type { FinalJobState } from "../model/job-status.ts";
import { traitsOf } from "../model/job-kinds.ts";
import type { JobRecord } from "./job-record.ts";

/** What a job that waited is to do now. */
export interface DependentAction {
  job: JobId;
  /** Null to start. */
  stopAs: "FAILED" | "KILLED" | null;
}

/** Which jobs wait for which. A job fails with the first that does not succeed, but a pipeline sees all of its steps out. */
export class JobDependencies {
  readonly #awaited = new Map<JobRecord, Set<JobId>>();
  readonly #dependents = new Map<JobId, Set<JobRecord>>();

  hold(record: JobRecord): void {
    this.#awaited.set(record, new Set(record.job.spec.after));
    for (const job of record.job.spec.after)
      this.#dependents.set(job, (this.#dependents.get(job) ?? new Set()).add(record));
  }

  awaitedBy(record: JobRecord): JobId[] {
    return [...(this.#awaited.get(record) ?? [])];
  }

  remove(record: JobRecord): void {
    for (const job of this.awaitedBy(record)) this.#removeDependent(job, record);
    this.#awaited.delete(record);
  }

  /** Yields once for each job that waited for `job`: what that one is to do, or null if it goes on waiting. */
  *resolveDependents(
    job: JobId,
    state: FinalJobState,
    onCause: (record: JobRecord) => void,
  ): Generator<DependentAction | null> {
    for (const record of this.#dependents.get(job) ?? []) {
      const { persisted } = record;
      const awaited = this.#awaited.get(record)!;
      awaited.delete(job);
      this.#removeDependent(job, record);
      if (state !== "SUCCEEDED" && persisted.cause === null && persisted.killedBy === null) {
        persisted.cause = dependencyFailure(record, job, state);
        onCause(record);
      }
      if (awaited.size > 0 && (!traitsOf(record.job.spec).hasOwnTasks || state === "SUCCEEDED")) {
        yield null;
        continue;
      }
      this.remove(record);
      yield {
        job: record.job.id,
        stopAs: persisted.killedBy !== null ? "KILLED" : persisted.cause ? "FAILED" : null,
      };
    }
  }

  #removeDependent(job: JobId, record: JobRecord): void {
    const dependents = this.#dependents.get(job);
    if (dependents?.delete(record) && dependents.size === 0) this.#dependents.delete(job);
  }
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
