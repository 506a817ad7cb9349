// Running a job again from what the tracker has kept of it.

import { randomUUID } from "node:crypto";
import type { JobSummary, UserInfo } from "../../protocol/api.ts";
import { refusal } from "../../model/errors.ts";
import { isReplaceable } from "../../model/fingerprint.ts";
import type { JobId } from "../../model/ids.ts";
import type { JobRights } from "../../protocol/insight.ts";
import { latestRunOf, remainderOf } from "../../model/rerun.ts";
import type { JobSpec } from "../../model/spec.ts";
import { act, type Caller } from "../auth/audit.ts";
import type { Parts } from "../parts.ts";
import { historyFor } from "./history.ts";

type Needs = Pick<Parts, "store" | "views" | "staging" | "submissions">;

const NO_CREDENTIALS = "It uses S3 or HDFS, and the tracker keeps no credentials once a job has ended.";

const hasStores = (spec: JobSpec) => Object.keys(spec.stores ?? {}).length > 0;
const onlyByCommand = (id: JobId, why: string) =>
  refusal("CONFLICT", `${id} cannot be run again from here. ${why}`, `Run \`howdah job rerun ${id}\`.`);

export async function rightsOf(parts: Needs, user: UserInfo, id: JobId): Promise<JobRights> {
  const { views } = parts;
  const row = await views.find(user, "view", id);
  const history = historyFor(parts, { user, address: "" });
  const isCandidate = row.user_name === user.name && isReplaceable((await latestRunOf(id, history)).state);
  const rerunObstacle = isCandidate && hasStores(await views.specOf(row)) ? NO_CREDENTIALS : null;
  return { mayModify: views.may(user, "modify", row), mayRerun: isCandidate && !rerunObstacle, rerunObstacle };
}

/** With the files that it had. The same `requestId` gives the same new job. */
export async function rerun(
  parts: Needs,
  caller: Caller,
  id: JobId,
  requestId: string = randomUUID(),
): Promise<JobSummary> {
  const { store, staging, submissions } = parts;
  const filesGone = () => onlyByCommand(id, "The tracker no longer has all of its files.");
  const revise = (part: JobSpec) => {
    if (hasStores(part)) throw onlyByCommand(id, NO_CREDENTIALS);
    if (staging.expect(caller.user.name, part.files).length > 0) throw filesGone();
    return part;
  };
  const reply = await submissions.submitOnce(caller, `${requestId}/${id}`, () =>
    remainderOf(id, historyFor(parts, caller), { revise }),
  );
  if (!("job" in reply)) throw filesGone();
  store.audit(act(caller, "job.rerun", id, `as ${reply.job.id}`));
  await store.settled();
  return reply.job;
}
