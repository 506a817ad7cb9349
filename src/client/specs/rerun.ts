import { existsSync } from "node:fs";
import type { JobId } from "../../model/ids.ts";
import { buildRemainingSpec, type JobHistoryReader } from "../../model/resubmission/rerun.ts";
import { JOB_BUNDLE_NAME, type JobSpec } from "../../model/spec.ts";
import { traitsOf } from "../../model/job-kinds.ts";
import { bundleJob } from "../../sdk/bundler/bundle.ts";

/** Builds a spec for the work that an ended job left undone, with the job's code and files as they are now. */
export async function buildRerunJobSpec(
  id: JobId,
  history: JobHistoryReader,
  { key, after }: { key?: string; after?: JobId[] },
): Promise<JobSpec> {
  const visibleHistory = key === undefined ? history : await hideKeyedRerun(key, id, history);
  return buildRemainingSpec(id, visibleHistory, { revise: withCurrentBundle, after });
}

async function withCurrentBundle(spec: JobSpec): Promise<JobSpec> {
  if (spec.kind !== "typescript" || !existsSync(spec.script.source)) return spec;
  const { shipped } = await bundleJob(spec.script.source);
  return { ...spec, files: spec.files.map((file) => (file.name === JOB_BUNDLE_NAME ? shipped : file)) };
}

/** Hides the job's rerun that has this key, so that the same command describes the same job and finds it by its key. */
async function hideKeyedRerun(key: string, id: JobId, history: JobHistoryReader): Promise<JobHistoryReader> {
  const hidden = new Set<JobId | null>();
  for (let job = await history.get(id); job.rerunAs;) {
    job = await history.get(job.rerunAs);
    if (job.key !== key) continue;
    for (const own of [job.id, ...(traitsOf(job).hasOwnTasks ? [] : job.after)]) hidden.add(own);
    break;
  }
  return {
    async get(job) {
      const details = await history.get(job);
      return hidden.has(details.rerunAs) ? { ...details, rerunAs: null } : details;
    },
    rerunSpec: (job) => history.rerunSpec(job),
    outputOf: (job) => history.outputOf(job),
  };
}
