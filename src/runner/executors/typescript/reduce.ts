import { reduceGroups } from "../../../sdk/runtime/invoke-job.ts";
import { wrapJobError } from "../../../sdk/runtime/load-bundle.ts";
import { inspectValue } from "../../../values/plain-objects.ts";
import { COUNTER } from "../../../model/counters.ts";
import type { TaskResult } from "../../../model/attempts/task-work.ts";
import { allocateSegmentArena, collectSegments } from "../../../shuffle/client/collect-segments.ts";
import { Merger } from "../../../shuffle/merger.ts";
import { runDataTask, type DataTask } from "../../attempt/data-task.ts";
import type { WorkOf } from "../../attempt/context.ts";
import type { Wasm } from "../../../records/wasm.ts";
import { MergedGroupCursor } from "./merged-group-cursor.ts";
import { writeTaskOutput } from "./task-output.ts";
import { JobScript, type TypeScriptAttemptContext } from "./job-script.ts";
import { HOST_OPTIONS, SCRATCH_BYTES_PER_INPUT_BYTE } from "./task-settings.ts";

/** Merges one partition of every map's output, runs the job's `reduce` on each group, and writes a part file. */
export function runTypeScriptReduce(
  context: TypeScriptAttemptContext,
  wasm: Wasm,
  work: WorkOf<"reduce">,
): Promise<TaskResult> {
  const { kind, index, maps } = work;
  return runDataTask(context, wasm, HOST_OPTIONS, { index, maps, isMap: false }, (task) =>
    JobScript.run(context, task.host, { kind, index }, (script) => runReduce(context, wasm, script, task, work)),
  );
}

async function runReduce(
  context: TypeScriptAttemptContext,
  wasm: Wasm,
  script: JobScript,
  { pending, runs }: DataTask,
  { index, maps, inference }: WorkOf<"reduce">,
): Promise<TaskResult> {
  const { spec, reporter } = context;
  const { definition } = script;
  const abortController = new AbortController();
  // The job's `reduce` pulls its values synchronously, so no segment may be left on the network.
  const fetched = await collectSegments(context, allocateSegmentArena(wasm, context.spec), {
    partition: index,
    maps,
    runs,
    mayStream: false,
    abortController,
  }).finally(() => abortController.abort());
  const totalBytes = fetched.reduce((sum, { bytes }) => sum + bytes, 0);
  runs.compressBelowFreeBytes = SCRATCH_BYTES_PER_INPUT_BYTE * totalBytes;
  const merger = new Merger(wasm, runs, { factor: spec.mergeFactor, wrapped: false });
  const segments = await merger.mergeToOnePass(fetched);
  let hasReadBlock = false;
  const groups = new MergedGroupCursor(wasm, definition.groupBy, segments.length, (bytes) => {
    hasReadBlock = true;
    reporter.fraction = Math.min(reporter.fraction + bytes / totalBytes, 1);
    reporter.reportProgress();
  });
  // Progress is reported once for each block. An async reducer may take long over one block, so it reports for each
  // group.
  const isAsyncReducer = definition.reduce?.constructor.name === "AsyncFunction";
  const betweenGroups = () => {
    if (!hasReadBlock && !isAsyncReducer) return undefined;
    hasReadBlock = false;
    return script.reportProgressAndCheckMemory();
  };
  const wrapError = (error: unknown, key: unknown) =>
    wrapJobError(
      error,
      `The job's ${definition.reduce ? "reduce" : "combine or output"}`,
      `It was given the key ${inspectValue(key)}.`,
    );
  const jobContext = script.contextFor("");
  try {
    groups.open(segments);
    const { records, inferred } = await writeTaskOutput(context, script, pending, { index, inference }, (sink) =>
      script.withSetupAndTeardown(async (emitGuard) => {
        await reduceGroups(definition, groups, { emitGuard, sink, context: jobContext, wrapError, betweenGroups });
        await script.call("flushReduce", () =>
          emitGuard.run("flushReduce", sink, (emit) => definition.flushReduce?.(emit, jobContext)),
        );
      }),
    );
    reporter.counters.add(COUNTER.shuffleBytes, totalBytes);
    reporter.counters.add(COUNTER.reduceInputGroups, groups.groups);
    reporter.counters.add(COUNTER.reduceInputRecords, groups.records);
    reporter.counters.add(COUNTER.reduceOutputRecords, records);
    return { inferred };
  } finally {
    groups.close();
  }
}
