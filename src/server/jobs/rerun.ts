// Running a job again from what the tracker has kept of it.

import { randomUUID } from "node:crypto";
import type { UserInfo } from "../../protocol/api.ts";
import type { JobSummary } from "../../model/job-status.ts";
import { howdahError } from "../../model/errors.ts";
import { isFailedOrKilled } from "../../model/resubmission/fingerprint.ts";
import type { JobId } from "../../model/ids.ts";
import type { JobPermissions } from "../../protocol/schemas/monitoring.ts";
import { findLatestRerun, buildRemainingSpec } from "../../model/resubmission/rerun.ts";
import type { JobSpec } from "../../model/spec.ts";
import { auditEntry, type Caller } from "../auth/audit.ts";
import type { Parts } from "../parts.ts";
import { jobHistoryFor } from "./history.ts";

type Needs = Pick<Parts, "store" | "views" | "staging" | "submissions">;

const NO_CREDENTIALS_REASON = "It uses S3 or HDFS, and the tracker keeps no credentials once a job has ended.";

const hasStores = (spec: JobSpec) => Object.keys(spec.stores ?? {}).length > 0;
const rerunNeedsCliError = (id: JobId, why: string) =>
  howdahError("CONFLICT", `${id} cannot be run again from here. ${why}`, `Run \`howdah job rerun ${id}\`.`);

export async function computeJobRights(parts: Needs, user: UserInfo, id: JobId): Promise<JobPermissions> {
  const { views } = parts;
  const row = await views.findAuthorized(user, "view", id);
  const history = jobHistoryFor(parts, { user, address: "" });
  const isCandidate = row.user_name === user.name && isFailedOrKilled((await findLatestRerun(id, history)).state);
  const rerunObstacle = isCandidate && hasStores(await views.readSpec(row)) ? NO_CREDENTIALS_REASON : null;
  return { mayModify: views.hasRight(user, "modify", row), mayRerun: isCandidate && !rerunObstacle, rerunObstacle };
}

/** With the files that it had. The same `requestId` gives the same new job. */
export async function rerunJob(
  parts: Needs,
  caller: Caller,
  id: JobId,
  requestId: string = randomUUID(),
): Promise<JobSummary> {
  const { store, staging, submissions } = parts;
  const filesGoneError = () => rerunNeedsCliError(id, "The tracker no longer has all of its files.");
  const revise = (part: JobSpec) => {
    if (hasStores(part)) throw rerunNeedsCliError(id, NO_CREDENTIALS_REASON);
    if (staging.findMissingAndRetain(caller.user.name, part.files).length > 0) throw filesGoneError();
    return part;
  };
  const reply = await submissions.submitOnce(caller, `${requestId}/${id}`, () =>
    buildRemainingSpec(id, jobHistoryFor(parts, caller), { revise }),
  );
  if (!("job" in reply)) throw filesGoneError();
  store.audit(auditEntry(caller, "job.rerun", id, `as ${reply.job.id}`));
  await store.flushIgnoringErrors();
  return reply.job;
}
