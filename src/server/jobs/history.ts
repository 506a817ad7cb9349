import type { Readable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { SubmittedJob } from "../../model/attempts/task-work.ts";
import { howdahError } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import { ownedOutputOf } from "../../model/pipeline-steps.ts";
import type { JobHistoryReader, RerunSpec } from "../../model/resubmission/rerun.ts";
import { JobRecord } from "../../tracker/job-record.ts";
import { buildRerunSpec } from "../../tracker/rerun-spec.ts";
import { accessDeniedError } from "../auth/acls.ts";
import { auditEntry, type Caller } from "../auth/audit.ts";
import { loadAttemptsOfJob } from "../db/attempt-queries.ts";
import type { JobRow } from "../db/tables.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import type { StagingArea } from "../staging/staging-area.ts";
import type { JobQueryService } from "./query-service.ts";

interface JobHistoryDependencies {
  database: TrackerDatabase;
  jobQueries: JobQueryService;
  staging: StagingArea;
}

/**
 * Reads what a rerun or a replay needs of an earlier job. A job's environment and files are for its owner alone,
 * whoever else may see or kill the job.
 */
export class JobHistory {
  readonly #deps: JobHistoryDependencies;

  constructor(deps: JobHistoryDependencies) {
    this.#deps = deps;
  }

  /** The tracker's jobs, limited to what the caller may see and run again. */
  readerFor(caller: Caller): JobHistoryReader {
    const rerunSpec = (job: JobId) => this.readRerunSpec(caller, job, undefined);
    return {
      get: async (job) => {
        await nextTurn(); // A chain of reruns may be long, and other requests must be answered while it is followed.
        return this.#deps.jobQueries.details(caller.user, job);
      },
      rerunSpec,
      outputOf: async (job) => ownedOutputOf(await rerunSpec(job)),
    };
  }

  /** If `map` is the index of a map that has run, the result includes that task's work, for a replay. */
  async readRerunSpec(caller: Caller, id: JobId, map: number | undefined): Promise<RerunSpec> {
    const { database } = this.#deps;
    const { row, job } = await this.#loadOwnJob(caller, id);
    const attempts = await loadAttemptsOfJob(database.db, row.serial);
    const record = new JobRecord(job);
    record.recoverAttempts(attempts);
    record.state = row.state;
    database.audit(auditEntry(caller, "job.recipe", id));
    const mapAttempt = attempts.find(({ kind, index }) => kind === "map" && index === map);
    return buildRerunSpec(record, mapAttempt ? [mapAttempt.index] : []);
  }

  async openStagedFile(caller: Caller, id: JobId, sha256: string): Promise<Readable> {
    const { job } = await this.#loadOwnJob(caller, id);
    const isShipped = job.spec.files.some(({ staged }) => staged?.sha256 === sha256);
    const file = isShipped ? await this.#deps.staging.read(job.user, sha256) : null;
    if (file) return file.stream;
    throw howdahError(
      "NOT_FOUND",
      "The tracker no longer has that file of the job's.",
      "It keeps them for the time that keep.stagedFiles sets.",
    );
  }

  async #loadOwnJob({ user }: Caller, id: JobId): Promise<{ row: JobRow; job: SubmittedJob }> {
    const { jobQueries } = this.#deps;
    const row = await jobQueries.findAuthorized(user, "view", id);
    if (row.user_name !== user.name)
      throw accessDeniedError(
        user,
        `run ${id} again`,
        "Its environment and its files are for its owner alone. Submit a job of your own.",
      );
    const spec = await jobQueries.readSpec(row);
    return { row, job: { id, nonce: row.nonce, user: row.user_name, spec } };
  }
}
