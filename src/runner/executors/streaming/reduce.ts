import { COUNTER, Counters } from "../../../model/counters.ts";
import type { MapReduceSpec } from "../../../model/spec.ts";
import { stageOutputTypes, shuffleWritableTypes } from "../../../model/stage-writable-types.ts";
import type { TaskResult } from "../../../model/attempts/task-work.ts";
import { discardingSink, type RecordSource } from "../../../records/sources-and-sinks.ts";
import { allocateSegmentArena, collectSegments } from "../../../shuffle/client/collect-segments.ts";
import { Merger } from "../../../shuffle/merger.ts";
import { hasSortKeys } from "../../../shuffle/ordering.ts";
import type { Segment } from "../../../shuffle/run-file.ts";
import { streamingHostOptions } from "./host-options.ts";
import { createStage } from "./stages/create-stage.ts";
import type { Wasm } from "../../../records/wasm.ts";
import type { AttemptContext, WorkOf } from "../../attempt/context.ts";
import { runDataTask } from "../../attempt/data-task.ts";
import { writeTaskPart } from "./part-output.ts";

const totalBytesOf = (segments: Segment[]) => segments.reduce((sum, segment) => sum + segment.bytes, 0);

/** Merges one partition of every map's output, runs the reducer on it, and writes a part file. */
export function runStreamingReduce(
  context: AttemptContext<MapReduceSpec>,
  wasm: Wasm,
  { index, maps }: WorkOf<"reduce">,
): Promise<TaskResult> {
  const { spec, reporter } = context;
  const { counters } = reporter;

  const abortController = new AbortController();
  const variableValues = { index, maps, isMap: false };
  return runDataTask(context, wasm, streamingHostOptions(spec), variableValues, async ({ host, pending, runs }) => {
    runs.codec = spec.runCodec ?? null;
    const fetched = await collectSegments(context, allocateSegmentArena(wasm, context.spec), {
      partition: index,
      maps,
      runs,
      mayStream: true,
      abortController,
    });
    counters.add(COUNTER.shuffleBytes, totalBytesOf(fetched));
    const merger = new Merger(wasm, runs, { factor: spec.mergeFactor, wrapped: hasSortKeys(spec) });
    const segments = await merger.mergeToOnePass(fetched);
    const totalBytes = totalBytesOf(segments);
    const input: RecordSource = async (sink) => {
      const { records, groups } = await merger.mergeInto(segments, sink, (bytes) => {
        reporter.fraction += bytes / totalBytes;
        reporter.reportProgress(); // A job with no output has no other sign of life.
      });
      counters.add(COUNTER.reduceInputGroups, groups);
      counters.add(COUNTER.reduceInputRecords, records);
    };

    // As in Hadoop, a reducer with no input still runs, but what it prints and counts is thrown away.
    const discardSink = segments.length === 0 ? discardingSink(wasm) : null;
    const types = shuffleWritableTypes(spec);
    const reducerCounters = discardSink ? new Counters() : counters;
    const reducer = createStage(wasm, spec.reducer, "reducer", types, host, reducerCounters);
    const part = { pending, index, types: stageOutputTypes(spec.reducer, types) };
    const records = await writeTaskPart(context, wasm, part, (sink) => reducer(input, discardSink ?? sink));
    counters.add(COUNTER.reduceOutputRecords, records);
    return {};
  }).finally(() => abortController.abort());
}
