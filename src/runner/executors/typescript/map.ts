import { decodeKey } from "../../../values/serialization/sortable-keys.ts";
import type { Key } from "../../../values/key.ts";
import { wrapJobError } from "../../../sdk/runtime/load-bundle.ts";
import type { EmitSink } from "../../../sdk/runtime/emit-guard.ts";
import { inspectValue } from "../../../values/plain-objects.ts";
import { COUNTER } from "../../../model/counters.ts";
import { totalSplitBytes, type TaskResult } from "../../../model/attempts/task-work.ts";
import { findHotKeys } from "../../../shuffle/hot-keys.ts";
import { publishMapOutput, runDataTask, type DataTask } from "../../attempt/data-task.ts";
import type { WorkOf } from "../../attempt/context.ts";
import type { Wasm } from "../../../records/wasm.ts";
import { mapSplits } from "./map-splits.ts";
import { writeTaskOutput } from "./task-output.ts";
import { MapOutputCollector } from "./map-output-collector.ts";
import { JobScript, type TypeScriptAttemptContext } from "./job-script.ts";
import { SkippedLineReporter } from "./skipped-lines.ts";
import { BadRecordWriter } from "./bad-record-writer.ts";
import { HOST_OPTIONS, SCRATCH_BYTES_PER_INPUT_BYTE } from "./task-settings.ts";
import { assertDefined } from "../../../util/assert.ts";

/** Runs the job's `map` on its splits. The result is one sorted run file, or a part file if the job has no reduces. */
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

async function runMap(
  context: TypeScriptAttemptContext,
  wasm: Wasm,
  script: JobScript,
  { pending, runs }: DataTask,
  work: WorkOf<"map">,
): Promise<TaskResult> {
  const { spec, reporter } = context;
  const { counters } = reporter;
  const { index, splits, inference } = work;
  const layout = assertDefined(work.layout, "a TypeScript job's map has the layout from its plan");
  const badRecords = new BadRecordWriter(context, pending, index);
  const mapInto = (sink: EmitSink, betweenBatches = () => {}) =>
    script.withSetupAndTeardown(async (calls) => {
      const shouldContinue = () => {
        betweenBatches();
        return true;
      };
      const skipped = new SkippedLineReporter(reporter);
      const mapOptions = {
        splits,
        folderColumns: layout.folderColumns,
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
    if (layout.reduces === 0) {
      const { records, inferred } = await writeTaskOutput(context, script, pending, { index, inference }, mapInto);
      counters.add(COUNTER.mapOutputRecords, records);
      return { inferred };
    }
    runs.compressBelowFreeBytes = SCRATCH_BYTES_PER_INPUT_BYTE * layout.inputBytes;
    const collector = new MapOutputCollector(wasm, spec, script.definition, layout, runs);
    await mapInto(collector, () => checkHeap(collector));
    await script.call("combine or partition", () => collector.close());
    const run = await collector.finish(counters);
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

/** The check may flush the combine table, which calls the job's functions, so an error is reported as the job's. */
function checkHeap(collector: MapOutputCollector): void {
  try {
    collector.checkHeap();
  } catch (error) {
    throw wrapJobError(error, "The job's combine or partition");
  }
}

async function waitForDebugger({ reporter }: TypeScriptAttemptContext, port: number): Promise<void> {
  const inspector = await import("node:inspector");
  inspector.open(port, "127.0.0.1");
  await reporter.showStderr(`Waiting for a debugger at ${inspector.url()}\n`);
  inspector.waitForDebugger();
}
