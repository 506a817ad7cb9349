import { howdahError } from "../../model/errors.ts";
import type { AttemptId, JobId } from "../../model/ids.ts";
import type { Priority } from "../../model/spec.ts";
import { isFinalState, type JobState } from "../../model/job-status.ts";
import { auditEntry, type Caller } from "../auth/audit.ts";
import type { Parts } from "../parts.ts";

type Needs = Pick<Parts, "store" | "core" | "board" | "views">;

/** What people do to jobs that were accepted. Each change is answered once it is stored. */
export class JobControl {
  readonly #parts: Needs;

  constructor(parts: Needs) {
    this.#parts = parts;
  }

  /** Killing a job that has ended does nothing. Returns its state, after waiting a while for it to end. */
  async kill(caller: Caller, id: JobId, waitMs: number, signal: AbortSignal): Promise<JobState> {
    const { store, core, board, views } = this.#parts;
    await views.findAuthorized(caller.user, "modify", id);
    await store.applyAndAudit(auditEntry(caller, "job.kill", id), () => core.kill(id, caller.user.name));
    await board.watch(id, waitMs, signal);
    return views.summaryOf(await views.findAuthorized(caller.user, "modify", id)).state;
  }

  async killAllJobsOfUser(user: string, caller: Caller): Promise<void> {
    const { store, core, board } = this.#parts;
    await store.flushIgnoringErrors(); // Lets in the jobs that were being stored.
    await board.forEachNewestFirst(({ record: { job } }) => {
      if (job.user === user) core.kill(job.id, caller.user.name);
    });
  }

  async setPriority(caller: Caller, id: JobId, priority: Priority): Promise<void> {
    const { store, core, board, views } = this.#parts;
    await views.findAuthorized(caller.user, "modify", id);
    const record = board.get(id)?.record;
    if (!record || isFinalState(record.state))
      throw howdahError("CONFLICT", `${id} has ended.`, "Only a job that waits or runs has a priority to change.");
    await store.applyAndAudit(auditEntry(caller, "job.priority", id, priority), () =>
      core.setPriority(record, priority),
    );
  }

  /** A killed attempt costs its task nothing, and a failed one uses up one of its tries. */
  async stopAttempt(caller: Caller, id: AttemptId, verb: "kill" | "fail"): Promise<void> {
    const { store, core, views } = this.#parts;
    await views.attempt(caller.user, "modify", id);
    const attempt = views.findRunningAttempt(id);
    if (!attempt) throw howdahError("CONFLICT", `${id} has ended.`, "Only a running attempt can be stopped.");
    const { failure } = howdahError("FAILED_BY_REQUEST", `The attempt was failed by ${caller.user.name}.`, "");
    await store.applyAndAudit(auditEntry(caller, `attempt.${verb}`, id), () =>
      core.stopAttempt(attempt, verb === "kill" ? { kind: "killed" } : { kind: "failed", failure }),
    );
  }
}
