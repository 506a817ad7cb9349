// An attempt's access to its job's output folder, through the job's claim on that folder.

import { join } from "node:path";
import type { SubmittedJob, TaskResult } from "../../model/attempts/task-work.ts";
import type { JobSpec, OutputDestination } from "../../model/spec.ts";
import type { OutputClaim, PendingOutput } from "../../storage/store.ts";
import { jobStores } from "../job-stores.ts";
import type { AttemptContext } from "./context.ts";
import { checkClaimVisible } from "./shared-paths.ts";

/** The spec of a kind of job that can have an output folder of its own. */
export type SpecWithOutput = Extract<JobSpec, { output: OutputDestination | null }>;

export function outputClaimOf(job: SubmittedJob, { path, earlierJobs }: OutputDestination): OutputClaim {
  return jobStores.at(path).claim(path, job.nonce, earlierJobs?.[0]);
}

/**
 * Gives `work` a place for the attempt's output files, or null if the job has no output folder. The files are sealed
 * for the commit if `work` succeeds, and removed if it fails.
 */
export async function withPendingOutput(
  context: AttemptContext<SpecWithOutput>,
  work: (pending: PendingOutput | null) => Promise<TaskResult>,
): Promise<TaskResult> {
  const { job, spec, attempt, folders, reporter } = context;
  if (!spec.output) return work(null);
  const claim = outputClaimOf(job, spec.output);
  checkClaimVisible(context, spec.output.path);
  const pending = await claim.begin(attempt, {
    directory: join(folders.scratch, `${attempt}.output`),
    onProgress: () => reporter.reportProgress(),
  });
  try {
    const result = await work(pending);
    return { ...result, files: await pending.seal() };
  } catch (error) {
    await pending.drop();
    throw error;
  }
}
