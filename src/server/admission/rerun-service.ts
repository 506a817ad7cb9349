import { randomUUID } from "node:crypto";
import { howdahError } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import { traitsOf } from "../../model/job-kinds.ts";
import type { JobSummary } from "../../model/job-status.ts";
import { isFailedOrKilled } from "../../model/resubmission/fingerprint.ts";
import { findLatestRerun, buildRemainingSpec } from "../../model/resubmission/rerun.ts";
import type { JobSpec } from "../../model/spec.ts";
import type { UserInfo } from "../../protocol/api.ts";
import type { JobPermissions } from "../../protocol/schemas/monitoring.ts";
import { auditEntry, type Caller } from "../auth/audit.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import type { JobHistory } from "../jobs/history.ts";
import type { JobQueryService } from "../jobs/query-service.ts";
import type { StagingArea } from "../staging/staging-area.ts";
import type { SubmissionService } from "./submission-service.ts";

interface RerunServiceDependencies {
  database: TrackerDatabase;
  jobQueries: JobQueryService;
  jobHistory: JobHistory;
  staging: StagingArea;
  submissions: SubmissionService;
}

const NO_CREDENTIALS_REASON = "It uses S3 or HDFS, and the tracker keeps no credentials once a job has ended.";

const hasStores = (spec: JobSpec) => Object.keys(spec.stores ?? {}).length > 0;
const rerunNeedsCliError = (id: JobId, why: string) =>
  howdahError("CONFLICT", `${id} cannot be run again from here. ${why}`, `Run \`howdah job rerun ${id}\`.`);

/**
 * Runs a job again from what the tracker has kept of it, for a caller such as the web page that cannot build a
 * spec.
 */
export class RerunService {
  readonly #deps: RerunServiceDependencies;

  constructor(deps: RerunServiceDependencies) {
    this.#deps = deps;
  }

  async permissionsOf(user: UserInfo, id: JobId): Promise<JobPermissions> {
    const { jobQueries, jobHistory } = this.#deps;
    const row = await jobQueries.findAuthorized(user, "view", id);
    const history = jobHistory.readerFor({ user, address: "" });
    const isCandidate =
      row.user_name === user.name &&
      traitsOf(row).supportsRerun &&
      isFailedOrKilled((await findLatestRerun(id, history)).state);
    const rerunObstacle = isCandidate && hasStores(await jobQueries.readSpec(row)) ? NO_CREDENTIALS_REASON : null;
    return {
      mayModify: jobQueries.hasRight(user, "modify", row),
      mayRerun: isCandidate && !rerunObstacle,
      rerunObstacle,
    };
  }

  /** Reruns a job with the staged files that it had. The request is idempotent: one `requestId` gives one new job. */
  async rerun(caller: Caller, id: JobId, requestId: string = randomUUID()): Promise<JobSummary> {
    const { database, jobHistory, staging, submissions } = this.#deps;
    const filesGoneError = () => rerunNeedsCliError(id, "The tracker no longer has all of its files.");
    const revise = (part: JobSpec) => {
      if (hasStores(part)) throw rerunNeedsCliError(id, NO_CREDENTIALS_REASON);
      const missing = staging.findMissingAndRetain(caller.user.name, part.files);
      if (missing.length > 0) throw filesGoneError();
      return part;
    };
    const reply = await submissions.submitOnce(caller, `${requestId}/${id}`, () =>
      buildRemainingSpec(id, jobHistory.readerFor(caller), { revise }),
    );
    if (!("job" in reply)) throw filesGoneError();
    database.audit(auditEntry(caller, "job.rerun", id, `as ${reply.job.id}`));
    await database.flushIgnoringErrors();
    return reply.job;
  }
}
