import { howdahError } from "../../model/errors.ts";
import type { AttemptId, JobId } from "../../model/ids.ts";
import { isFinalState, type JobState } from "../../model/job-status.ts";
import type { Priority } from "../../model/spec.ts";
import type { Tracker } from "../../tracker/tracker.ts";
import { auditEntry, type Caller } from "../auth/audit.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import type { LiveJobRegistry } from "./live-jobs.ts";
import type { JobQueryService } from "./query-service.ts";

interface JobControlDependencies {
  database: TrackerDatabase;
  tracker: Tracker;
  liveJobs: LiveJobRegistry;
  jobQueries: JobQueryService;
}

/** Kills jobs and attempts, and changes priorities. Each method resolves once its change is durable. */
export class JobControl {
  readonly #deps: JobControlDependencies;

  constructor(deps: JobControlDependencies) {
    this.#deps = deps;
  }

  /** Killing a job that has ended does nothing. Returns its state, after waiting a while for it to end. */
  async kill(caller: Caller, id: JobId, waitMs: number, signal: AbortSignal): Promise<JobState> {
    const { database, tracker, liveJobs, jobQueries } = this.#deps;
    await jobQueries.findAuthorized(caller.user, "modify", id);
    await database.applyAndAudit(auditEntry(caller, "job.kill", id), () => tracker.kill(id, caller.user.name));
    await liveJobs.watch(id, waitMs, signal);
    return jobQueries.summaryOf(await jobQueries.findAuthorized(caller.user, "modify", id)).state;
  }

  async killAllJobsOfUser(user: string, caller: Caller): Promise<void> {
    const { database, tracker, liveJobs } = this.#deps;
    await database.flushIgnoringErrors(); // A job that is still being stored becomes live, and is killed too.
    await liveJobs.forEachNewestFirst(({ record: { job } }) => {
      if (job.user === user) tracker.kill(job.id, caller.user.name);
    });
  }

  async setPriority(caller: Caller, id: JobId, priority: Priority): Promise<void> {
    const { database, tracker, liveJobs, jobQueries } = this.#deps;
    await jobQueries.findAuthorized(caller.user, "modify", id);
    const record = liveJobs.get(id)?.record;
    if (!record || isFinalState(record.state))
      throw howdahError("CONFLICT", `${id} has ended.`, "Only a job that waits or runs has a priority to change.");
    await database.applyAndAudit(auditEntry(caller, "job.priority", id, priority), () =>
      tracker.setPriority(record, priority),
    );
  }

  /**
   * Stops a running attempt. With `fail` it counts towards its task's limit of attempts, and with `kill` it does not.
   */
  async stopAttempt(caller: Caller, id: AttemptId, verb: "kill" | "fail"): Promise<void> {
    const { database, tracker, jobQueries } = this.#deps;
    await jobQueries.attempt(caller.user, "modify", id);
    const attempt = jobQueries.findRunningAttempt(id);
    if (!attempt) throw howdahError("CONFLICT", `${id} has ended.`, "Only a running attempt can be stopped.");
    const { failure } = howdahError("FAILED_BY_REQUEST", `The attempt was failed by ${caller.user.name}.`, "");
    await database.applyAndAudit(auditEntry(caller, `attempt.${verb}`, id), () =>
      tracker.stopAttempt(attempt, verb === "kill" ? { kind: "killed" } : { kind: "failed", failure }),
    );
  }
}
