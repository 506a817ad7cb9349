import { join } from "node:path";
import { COUNTER } from "../model/counters.ts";
import type { DataSpec } from "../model/spec.ts";
import type { WorkResult } from "../model/work.ts";
import type { Claim, PendingOutput } from "../storage/store.ts";
import { jobStores } from "./job-stores.ts";
import type { ProgramHost } from "./programs/program.ts";
import { heaviestPartitions, RunFolder, type Run } from "../shuffle/run-folder.ts";
import type { Wasm } from "../records/wasm.ts";
import type { AttemptContext } from "./context.ts";
import { checkClaimInSight } from "./lifecycle/shared-paths.ts";
import { withProgramHost, type Facts } from "./task-folder.ts";

/** What maps and reduces both work with. */
export interface DataTask {
  host: ProgramHost;
  /** Null if the job's result goes to stdout. */
  pending: PendingOutput | null;
  runs: RunFolder;
}

/** Null for a job with no output folder. */
export function claimOf({ spec, job }: AttemptContext): Claim | null {
  return spec.kind === "pipeline" || !spec.output
    ? null
    : jobStores.at(spec.output.path).claim(spec.output.path, job.nonce, spec.output.earlierJobs?.[0]);
}

/** Leaves an attempt's sealed output, or nothing at all if it fails. */
export async function withPendingOutput(
  context: AttemptContext,
  work: (pending: PendingOutput | null) => Promise<WorkResult>,
): Promise<WorkResult> {
  const [claim, { attempt, folders, reporter }] = [claimOf(context), context];
  if (!claim) return work(null);
  checkClaimInSight(context);
  const pending = await claim.begin(attempt, {
    directory: join(folders.own, `${attempt}.output`),
    onProgress: () => reporter.touch(),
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
  context: AttemptContext<DataSpec>,
  wasm: Wasm,
  facts: Facts,
  work: (task: DataTask) => Promise<WorkResult>,
): Promise<WorkResult> {
  const { attempt, reporter } = context;
  return withPendingOutput(context, async (pending) => {
    const runs = new RunFolder(wasm, join(context.folders.own, attempt), reporter);
    try {
      const result = await withProgramHost(context, { ...facts, outputDirectory: pending?.directory }, (host) =>
        work({ host, pending, runs }),
      );
      return { ...result, counters: reporter.counters.toList() };
    } finally {
      runs.removeAll();
    }
  });
}

/** Moves a map's run to where reduces find it. */
export function keepMapOutput(
  { folders, attempt, reporter }: AttemptContext,
  runs: RunFolder,
  run: Run,
): WorkResult {
  runs.keep(run, join(folders.mapOutputs, attempt));
  reporter.counters.add(COUNTER.materializedBytes, run.bytes);
  return { mapOutput: { bytes: run.bytes, digest: run.digest, heaviest: heaviestPartitions(run) } };
}
