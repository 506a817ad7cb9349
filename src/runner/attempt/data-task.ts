// What the maps and reduces of streaming and TypeScript jobs share: the kernels, run files and pending output.

import { join } from "node:path";
import type { TaskResult } from "../../model/attempts/task-work.ts";
import { COUNTER } from "../../model/counters.ts";
import type { DataJobSpec } from "../../model/job-kinds.ts";
import { Wasm } from "../../records/wasm.ts";
import { largestPartitions, RunFolder, type SortedRun } from "../../shuffle/run-folder.ts";
import type { PendingOutput } from "../../storage/store.ts";
import type { ProgramHost } from "../programs/run-program.ts";
import type { AttemptContext } from "./context.ts";
import { withPendingOutput } from "./job-output.ts";
import { withProgramHost, type ProgramHostOptions, type TaskVariableValues } from "./task-folder.ts";

/** The resources of one attempt of a map or a reduce. */
export interface DataTask {
  /** Starts the task's programs, such as a streaming mapper. */
  host: ProgramHost;
  /** Takes the attempt's part files, which stay hidden until the commit. Null if the job's result goes to stdout. */
  pending: PendingOutput | null;
  /** The scratch folder for the attempt's sorted run files. */
  runs: RunFolder;
}

/** A runner serves one job, so one instance with that job's sort buffer size serves all of its attempts. */
let sharedWasm: Wasm | undefined;

/** Lends the runner's kernels to an attempt, and frees all that the attempt allocates in them. */
export function withKernels<T>(
  { spec }: AttemptContext<DataJobSpec>,
  work: (wasm: Wasm) => Promise<T>,
): Promise<T> {
  sharedWasm ??= new Wasm(spec.sortBufferBytes);
  const wasm = sharedWasm;
  return wasm.withAllocationScope(() => work(wasm));
}

/** Sets up a map or a reduce and runs `work`. Afterwards nothing of the attempt is left but its output. */
export function runDataTask(
  context: AttemptContext<DataJobSpec>,
  wasm: Wasm,
  hostOptions: ProgramHostOptions,
  variableValues: TaskVariableValues,
  work: (task: DataTask) => Promise<TaskResult>,
): Promise<TaskResult> {
  const { attempt, folders, reporter } = context;
  return withPendingOutput(context, async (pending) => {
    const runs = new RunFolder(wasm, join(folders.scratch, attempt), reporter);
    const allValues = { ...variableValues, outputDirectory: pending?.directory };
    try {
      const result = await withProgramHost(context, hostOptions, allValues, (host) =>
        work({ host, pending, runs }),
      );
      return { ...result, counters: reporter.counters.toList() };
    } finally {
      runs.removeAll();
    }
  });
}

/** Moves a map's run file to the folder in which reduces find it. */
export function publishMapOutput(
  { folders, attempt, reporter }: AttemptContext,
  runs: RunFolder,
  run: SortedRun,
): TaskResult {
  runs.moveOut(run, join(folders.mapOutputs, attempt));
  reporter.counters.add(COUNTER.materializedBytes, run.bytes);
  return { mapOutput: { bytes: run.bytes, digest: run.digest, heaviest: largestPartitions(run) } };
}
