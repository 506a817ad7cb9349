// The part of the plan task that all kinds of job share: the checks before it, and the claim on the output after it.

import type { TaskResult } from "../../model/attempts/task-work.ts";
import { hasErrorCode, HowdahError } from "../../model/errors.ts";
import { locationOfSource } from "../../model/files/shipped-files.ts";
import { readBootIdentity } from "../../storage/boot-identity.ts";
import { partialOutputExistsError } from "../../storage/commit/claim-errors.ts";
import { formatCount } from "../../util/text.ts";
import type { AttemptContext } from "../attempt/context.ts";
import { outputClaimOf, type SpecWithOutput } from "../attempt/job-output.ts";
import { checkSharedPaths } from "../attempt/shared-paths.ts";
import { checkNeededOutputs, listPipelineInputPaths } from "./pipeline-steps.ts";
import { locateSplits } from "./split-locality.ts";

/** What an executor has worked out from a job's input. */
export interface PlannedInput {
  result: TaskResult;
  reduces: number;
  /** The files and folders that the job reads, which its output may not replace. */
  inputPaths: string[];
}

/** Plans a job. The output is claimed last, so that a job which cannot start leaves nothing behind. */
export async function runPlanTask(
  context: AttemptContext<SpecWithOutput>,
  planInput: () => Promise<PlannedInput>,
): Promise<TaskResult> {
  const { spec, cluster, reporter } = context;
  checkSharedPaths(context);
  await checkNeededOutputs(context);
  const { result, reduces, inputPaths } = await planInput();
  const splitsByMap = result.plan ?? [];
  checkTaskCount(splitsByMap.length + reduces, cluster?.grant.maxTasks ?? Infinity);
  if (cluster && spec.stores) await locateSplits(splitsByMap.flat(), () => reporter.reportProgress());
  await claimOutput(context, inputPaths);
  return result;
}

export async function claimOutput(context: AttemptContext<SpecWithOutput>, inputPaths: string[]): Promise<void> {
  const { spec, cluster, job } = context;
  if (!spec.output) return;
  const shippedPaths = spec.files.flatMap(({ source }) => locationOfSource(source) ?? []);
  const protectedPaths = [...inputPaths, ...shippedPaths, ...(await listPipelineInputPaths(context))];
  // A local job's claim is stale once its machine has restarted. A cluster's job outlives such a restart.
  const boot = cluster ? undefined : readBootIdentity();
  try {
    await outputClaimOf(job, spec.output).acquire({ ...spec.output, protectedPaths, boot });
  } catch (error) {
    if (!spec.partialOutputOf || !hasErrorCode(error, "OUTPUT_EXISTS")) throw error;
    throw partialOutputExistsError(spec.output.path, spec.partialOutputOf);
  }
}

export function checkTaskCount(tasks: number, limit: number): void {
  if (tasks <= limit) return;
  const message = `The job's input makes ${formatCount(tasks)} tasks, and the cluster's limit is ${formatCount(limit)}.`;
  throw new HowdahError("TOO_MANY_TASKS", message, {
    remedy: "Use larger splits or fewer files, or ask an administrator to raise limits.tasksPerJob.",
  });
}
