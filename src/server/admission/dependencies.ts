// The jobs that a submission names in `after`.

import type { JobId } from "../../model/ids.ts";
import { mapJobAndSteps } from "../../model/pipeline-steps.ts";
import { findLatestRerun, type JobHistoryReader } from "../../model/resubmission/rerun.ts";
import type { JobSpec } from "../../model/spec.ts";

/**
 * Makes the job and its steps wait for the newest run of each job that they name. Throws if the user may not see
 * one.
 */
export function resolveDependenciesToLatestReruns(
  spec: JobSpec,
  history: Pick<JobHistoryReader, "get">,
): Promise<JobSpec> {
  // A pipeline finds its steps by their ids, and a rerun of it has chosen their runs already.
  const stepJobs = spec.kind === "pipeline" ? spec.steps.flatMap(({ job }) => job ?? []) : [];
  const latestReruns = new Map<JobId, JobId>(stepJobs.map((job) => [job, job]));
  return mapJobAndSteps(spec, async (part) => {
    for (const id of part.after) {
      if (latestReruns.has(id)) continue;
      const latest = await findLatestRerun(id, history);
      latestReruns.set(id, latest.id);
    }
    if (part.after.every((id) => latestReruns.get(id) === id)) return part;
    const after = new Set(part.after.map((id) => latestReruns.get(id) ?? id));
    return { ...part, after: [...after], namedAfter: part.after };
  });
}
