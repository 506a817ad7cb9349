// The jobs that a submission names in `after`.

import type { JobId } from "../../model/ids.ts";
import { latestRunOf, type History } from "../../model/rerun.ts";
import type { JobSpec } from "../../model/spec.ts";
import { mapParts } from "../../model/steps.ts";

/** Makes the job and its steps wait for the newest run of each job that they name. Throws if the user may not see one. */
export function withLatestNeeds(spec: JobSpec, history: Pick<History, "get">): Promise<JobSpec> {
  // A pipeline finds its steps by their ids, and a rerun of it has chosen their runs already.
  const stepJobs = spec.kind === "pipeline" ? spec.steps.flatMap(({ job }) => job ?? []) : [];
  const latestRuns = new Map<JobId, JobId>(stepJobs.map((job) => [job, job]));
  return mapParts(spec, async (part) => {
    for (const id of part.after) if (!latestRuns.has(id)) latestRuns.set(id, (await latestRunOf(id, history)).id);
    if (part.after.every((id) => latestRuns.get(id) === id)) return part;
    const after = new Set(part.after.map((id) => latestRuns.get(id) ?? id));
    return { ...part, after: [...after], namedAfter: part.after };
  });
}
