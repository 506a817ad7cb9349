// Running a job again from what the tracker has kept of it.

import { randomUUID } from "node:crypto";
import type { JobSummary, UserInfo } from "../../model/api.ts";
import { refusal } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import type { JobRights } from "../../model/insight.ts";
import { remainderOf } from "../../model/rerun.ts";
import type { JobSpec } from "../../model/spec.ts";
import { launchSteps } from "../../model/steps.ts";
import { act, type Caller } from "../access/audit.ts";
import type { Parts } from "../parts.ts";
import { readRecipe } from "./recipes.ts";

type Needs = Pick<Parts, "store" | "views" | "staging" | "submissions" | "metrics" | "core">;

const NO_CREDENTIALS = "It uses S3 or HDFS, and the tracker keeps no credentials once a job has ended.";

const hasStores = (spec: JobSpec) => Object.keys(spec.stores ?? {}).length > 0;
const onlyByCommand = (id: JobId, why: string) =>
  refusal("CONFLICT", `${id} cannot be run again from here. ${why}`, `Run \`howdah job rerun ${id}\`.`);

export async function rightsOf({ views }: Needs, user: UserInfo, id: JobId): Promise<JobRights> {
  const row = await views.find(user, "view", id);
  const isCandidate = row.user_name === user.name && (row.state === "FAILED" || row.state === "KILLED");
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
  const { store, views, staging, submissions, metrics, core } = parts;
  const history = {
    get: async (job: JobId) => views.summaryOf(await views.find(caller.user, "view", job)),
    recipe: (job: JobId) => readRecipe(parts, caller, job, undefined),
  };
  const filesGone = () => onlyByCommand(id, "The tracker no longer has all of its files.");
  const spec = await remainderOf(id, history, (part) => {
    if (hasStores(part)) throw onlyByCommand(id, NO_CREDENTIALS);
    if (staging.expect(caller.user.name, part.files).length > 0) throw filesGone();
    return part;
  });

  const made: JobId[] = [];
  const submit = async (part: JobSpec, step = "") => {
    const request = { spec: part, requestId: `${requestId}/${step}`, retryFailed: false, dryRun: false, host: "" };
    const reply = await submissions.submit(caller, request);
    if (!("job" in reply)) throw filesGone();
    if (reply.outcome === "accepted") {
      metrics.accepted(part.queue);
      made.push(reply.job.id);
    }
    return reply.job;
  };
  try {
    const job = await submit(
      spec.kind === "pipeline"
        ? await launchSteps(spec, async (name, step) => (await submit(step, name)).id)
        : spec,
    );
    store.audit(act(caller, "job.rerun", id, `as ${job.id}`));
    await store.settled();
    return job;
  } catch (error) {
    for (const step of made.toReversed()) core.kill(step, caller.user.name);
    throw error;
  }
}
