import { join } from "node:path";
import { COUNTER } from "../model/counters.ts";
import type { DataJobSpec } from "../model/spec.ts";
import type { TaskResult } from "../model/attempts/task-work.ts";
import type { OutputClaim, PendingOutput } from "../storage/store.ts";
import { jobStores } from "./job-stores.ts";
import type { ProgramHost } from "./programs/run-program.ts";
import { largestPartitions, RunFolder, type SortedRun } from "../shuffle/run-folder.ts";
import type { Wasm } from "../records/wasm.ts";
import type { AttemptContext } from "./context.ts";
import { checkClaimVisible } from "./lifecycle/shared-paths.ts";
import { withProgramHost, type TaskVariableValues } from "./task-folder.ts";

/** What maps and reduces both work with. */
export interface DataTask {
  host: ProgramHost;
  /** Null if the job's result goes to stdout. */
  pending: PendingOutput | null;
  runs: RunFolder;
}

/** Null for a job with no output folder. */
export function outputClaimOf({ spec, job }: AttemptContext): OutputClaim | null {
  return spec.kind === "pipeline" || !spec.output
    ? null
    : jobStores.at(spec.output.path).claim(spec.output.path, job.nonce, spec.output.earlierJobs?.[0]);
}

/** Leaves an attempt's sealed output, or nothing at all if it fails. */
export async function withPendingOutput(
  context: AttemptContext,
  work: (pending: PendingOutput | null) => Promise<TaskResult>,
): Promise<TaskResult> {
  const [claim, { attempt, folders, reporter }] = [outputClaimOf(context), context];
  if (!claim) return work(null);
  checkClaimVisible(context);
  const pending = await claim.begin(attempt, {
    directory: join(folders.scratch, `${attempt}.output`),
    onProgress: () => reporter.reportProgress(),
  });
  try {
    return { ...(await work(pending)), files: await pending.seal() };
  } catch (error) {
    await pending.drop();
    throw error;
  }
}

/** Sets a map or a reduce up, and leaves nothing of it but its output. */
export function runDataTask(
  context: AttemptContext<DataJobSpec>,
  wasm: Wasm,
  variableValues: TaskVariableValues,
  work: (task: DataTask) => Promise<TaskResult>,
): Promise<TaskResult> {
  const { attempt, reporter } = context;
  return withPendingOutput(context, async (pending) => {
    const runs = new RunFolder(wasm, join(context.folders.scratch, attempt), reporter);
    try {
      const result = await withProgramHost(
        context,
        { ...variableValues, outputDirectory: pending?.directory },
        (host) => work({ host, pending, runs }),
      );
      return { ...result, counters: reporter.counters.toList() };
    } finally {
      runs.removeAll();
    }
  });
}

/** Moves a map's run to where reduces find it. */
export function publishMapOutput(
  { folders, attempt, reporter }: AttemptContext,
  runs: RunFolder,
  run: SortedRun,
): TaskResult {
  runs.moveOut(run, join(folders.mapOutputs, attempt));
  reporter.counters.add(COUNTER.materializedBytes, run.bytes);
  return { mapOutput: { bytes: run.bytes, digest: run.digest, heaviest: largestPartitions(run) } };
}
