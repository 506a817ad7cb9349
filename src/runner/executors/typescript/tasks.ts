// The plan, maps and reduces of a TypeScript job.

import { reduceGroups } from "../../../sdk/runtime/invoke-job.ts";
import { decodeKey } from "../../../values/serialization/sortable-keys.ts";
import type { Key } from "../../../values/key.ts";
import { wrapJobError } from "../../../sdk/runtime/load-bundle.ts";
import type { EmitSink } from "../../../sdk/runtime/emit-guard.ts";
import { inspectValue } from "../../../values/plain-objects.ts";
import { COUNTER } from "../../../model/counters.ts";
import { totalSplitBytes, type TaskResult } from "../../../model/attempts/task-work.ts";
import { collectSegments } from "../../../shuffle/client/collect-segments.ts";
import { findHotKeys } from "../../../shuffle/hot-keys.ts";
import { Merger } from "../../../shuffle/merger.ts";
import { publishMapOutput, runDataTask, type DataTask } from "../../attempt/data-task.ts";
import { runPlanTask } from "../../lifecycle/plan.ts";
import type { WorkOf } from "../../attempt/context.ts";
import { OWN_PROCESS_MARKS } from "../../../system/processes/marks.ts";
import { withProgramHost, type ProgramHostOptions } from "../../attempt/task-folder.ts";
import type { Wasm } from "../../../records/wasm.ts";
import { BadRecordWriter, mapSplits } from "./map-splits.ts";
import { MergedGroupCursor } from "./merged-group-cursor.ts";
import { writeTaskOutput } from "./task-output.ts";
import { MapOutputCollector } from "./map-output-collector.ts";
import { planTypeScriptJob } from "./plan.ts";
import { JobScript, type TypeScriptAttemptContext } from "./job-script.ts";
import { SkippedLineReporter } from "./skipped-lines.ts";

/** A job's maps write about as much as they read, and a merge holds some of that twice. */
const SCRATCH_BYTES_PER_INPUT_BYTE = 2;

const HOST_OPTIONS: ProgramHostOptions = { hasOwnFolder: true, reporterProtocol: null, marks: OWN_PROCESS_MARKS };

export function runTypeScriptPlan(context: TypeScriptAttemptContext, wasm: Wasm): Promise<TaskResult> {
  return runPlanTask(context, () =>
    withProgramHost(context, HOST_OPTIONS, {}, (host) =>
      JobScript.run(context, host, null, (script) => planTypeScriptJob(context, wasm, script)),
    ),
  );
}

export function runTypeScriptMap(
  context: TypeScriptAttemptContext,
  wasm: Wasm,
  work: WorkOf<"map">,
): Promise<TaskResult> {
  const { kind, index, maps, debugPort } = work;
  return runDataTask(context, wasm, HOST_OPTIONS, { index, maps, isMap: true }, async (task) => {
    if (debugPort !== undefined) await waitForDebugger(context, debugPort);
    return JobScript.run(context, task.host, { kind, index }, (script) =>
      runMap(context, wasm, script, task, work),
    );
  });
}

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

async function runMap(
  context: TypeScriptAttemptContext,
  wasm: Wasm,
  script: JobScript,
  { pending, runs }: DataTask,
  { index, splits, layout, inference }: WorkOf<"map">,
): Promise<TaskResult> {
  const [{ spec }, { counters }] = [context, context.reporter];
  const badRecords = new BadRecordWriter(context, pending, index);
  const mapInto = (sink: EmitSink, betweenBatches = () => {}) =>
    script.withSetupAndTeardown(async (calls) => {
      const shouldContinue = () => {
        betweenBatches();
        return true;
      };
      const skipped = new SkippedLineReporter(context.reporter);
      const mapOptions = {
        splits,
        folderColumns: layout!.folderColumns,
        calls,
        sink,
        limit: spec.limit ?? Infinity,
        shouldContinue,
        onBadRecord: badRecords.add,
        skipped,
      };
      const records = await mapSplits(context, wasm, script, mapOptions).finally(() => skipped.warn());
      counters.add(COUNTER.mapInputRecords, records);
      counters.add(COUNTER.bytesRead, totalSplitBytes(splits));
    });
  try {
    if (layout!.reduces === 0) {
      const { records, inferred } = await writeTaskOutput(context, script, pending, { index, inference }, mapInto);
      counters.add(COUNTER.mapOutputRecords, records);
      return { inferred };
    }
    runs.compressBelowFreeBytes = SCRATCH_BYTES_PER_INPUT_BYTE * layout!.inputBytes;
    const sorter = new MapOutputCollector(wasm, spec, script.definition, layout!, runs);
    await mapInto(sorter, () => checkHeap(sorter));
    await script.call("combine or partition", () => sorter.close());
    const run = await sorter.finish(counters);
    const hotKeys = findHotKeys(run, formatKey);
    return { ...publishMapOutput(context, runs, run), hotKeys };
  } finally {
    await badRecords.close();
  }
}

function formatKey(bytes: Buffer): string {
  const key = decodeKey(bytes, 0, bytes.length);
  return typeof key === "string" ? key : formatKeyPart(key);
}

function formatKeyPart(part: Key): string {
  if (Array.isArray(part)) return `[${part.map(formatKeyPart).join()}]`;
  return typeof part === "string" ? JSON.stringify(part) : inspectValue(part);
}

/** Emptying the combiner's table calls the job's functions. */
function checkHeap(sorter: MapOutputCollector): void {
  try {
    sorter.checkHeap();
  } catch (error) {
    throw wrapJobError(error, "The job's combine or partition");
  }
}

async function runReduce(
  context: TypeScriptAttemptContext,
  wasm: Wasm,
  script: JobScript,
  { pending, runs }: DataTask,
  { index, maps, inference }: WorkOf<"reduce">,
): Promise<TaskResult> {
  const [{ spec, reporter }, { definition }, abortController] = [context, script, new AbortController()];
  const fetched = await collectSegments(context, wasm, {
    partition: index,
    maps,
    runs,
    mayStream: false,
    abortController,
  }).finally(() => abortController.abort());
  const totalBytes = fetched.reduce((sum, { bytes }) => sum + bytes, 0);
  runs.compressBelowFreeBytes = SCRATCH_BYTES_PER_INPUT_BYTE * totalBytes;
  const segments = await new Merger(wasm, runs, { factor: spec.mergeFactor, wrapped: false }).mergeToOnePass(
    fetched,
  );
  let hasRead = false;
  const groups = new MergedGroupCursor(wasm, definition.groupBy, segments.length, (bytes) => {
    [reporter.fraction, hasRead] = [Math.min(reporter.fraction + bytes / totalBytes, 1), true];
    reporter.reportProgress();
  });
  // An async reducer may take long over one block, and must still show that it lives.
  const isAsyncReducer = definition.reduce?.constructor.name === "AsyncFunction";
  const betweenGroups = () =>
    hasRead || isAsyncReducer ? ((hasRead = false), script.reportProgressAndCheckMemory()) : undefined;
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
      script.withSetupAndTeardown(async (calls) => {
        await reduceGroups(definition, groups, { calls, sink, context: jobContext, wrapError, betweenGroups });
        await script.call("flushReduce", () =>
          calls.run("flushReduce", sink, (emit) => definition.flushReduce?.(emit, jobContext)),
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

async function waitForDebugger({ reporter }: TypeScriptAttemptContext, port: number): Promise<void> {
  const inspector = await import("node:inspector");
  inspector.open(port, "127.0.0.1");
  await reporter.showStderr(`Waiting for a debugger at ${inspector.url()}\n`);
  inspector.waitForDebugger();
}
