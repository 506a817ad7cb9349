// The jobs that a submission names in `after`.

import type { JobId } from "../../model/ids.ts";
import { mapJobAndSteps } from "../../model/pipeline-steps.ts";
import { findLatestRerun, type JobHistoryReader } from "../../model/resubmission/rerun.ts";
import type { JobSpec } from "../../model/spec.ts";

/**
 * Makes the job and its steps wait for the newest rerun of each job that they name in `after`. Throws if the user may
 * not see one of those jobs.
 */
export function resolveDependenciesToLatestReruns(
  spec: JobSpec,
  history: Pick<JobHistoryReader, "get">,
): Promise<JobSpec> {
  // The ids of a pipeline's own steps are left unchanged: it finds its steps by them, and its rerun has chosen them.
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
