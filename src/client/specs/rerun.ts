import { existsSync } from "node:fs";
import type { JobId } from "../../model/ids.ts";
import { remainderOf, type History } from "../../model/rerun.ts";
import { BUNDLE, type JobSpec } from "../../model/spec.ts";
import { bundle } from "../../sdk/bundler/bundle.ts";

/** What is left to do of a job that has ended, with its code and files as they are now. */
export async function restOf(
  id: JobId,
  history: History,
  { key, after }: { key?: string; after?: JobId[] },
): Promise<JobSpec> {
  const past = key === undefined ? history : await historyBefore(key, id, history);
  return remainderOf(id, past, { revise: withCurrentBundle, after });
}

async function withCurrentBundle(spec: JobSpec): Promise<JobSpec> {
  if (spec.kind !== "typescript" || !existsSync(spec.script.source)) return spec;
  const { shipped } = await bundle(spec.script.source);
  return { ...spec, files: spec.files.map((file) => (file.name === BUNDLE ? shipped : file)) };
}

/** Hides the job's rerun that has this key, so that the same command describes the same job and finds it by its key. */
async function historyBefore(key: string, id: JobId, history: History): Promise<History> {
  const hidden = new Set<JobId | null>();
  for (let job = await history.get(id); job.rerunAs;) {
    job = await history.get(job.rerunAs);
    if (job.key !== key) continue;
    for (const own of [job.id, ...(job.kind === "pipeline" ? job.after : [])]) hidden.add(own);
    break;
  }
  return {
    async get(job) {
      const details = await history.get(job);
      return hidden.has(details.rerunAs) ? { ...details, rerunAs: null } : details;
    },
    recipe: (job) => history.recipe(job),
    outputOf: (job) => history.outputOf(job),
  };
}
