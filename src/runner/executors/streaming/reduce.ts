import { COUNTER, Counters } from "../../../model/counters.ts";
import type { MapReduceSpec } from "../../../model/spec.ts";
import { typesAfter, typesShuffled } from "../../../model/stage-types.ts";
import type { Work, WorkResult } from "../../../model/work.ts";
import { discardingSink, type RecordSource } from "../../../records/streams.ts";
import { gatherSegments } from "../../../shuffle/gather.ts";
import { Merger } from "../../../shuffle/merger.ts";
import { hasSortKeys } from "../../../shuffle/ordering.ts";
import type { Segment } from "../../../shuffle/run-file.ts";
import { createStage } from "./stages/stages.ts";
import type { Wasm } from "../../../records/wasm.ts";
import type { AttemptContext } from "../../context.ts";
import { runDataTask } from "../../data-task.ts";
import { writePart } from "./part-file.ts";

const bytesOf = (segments: Segment[]) => segments.reduce((sum, segment) => sum + segment.bytes, 0);

/** One partition of every map's output ▶ merge ▶ reducer ▶ a part file. */
export function runReduce(
  context: AttemptContext<MapReduceSpec>,
  wasm: Wasm,
  { index, maps }: Work & { kind: "reduce" },
): Promise<WorkResult> {
  const { spec, reporter } = context;
  const { counters } = reporter;

  const done = new AbortController();
  return runDataTask(context, wasm, { index, maps, isMap: false }, async ({ host, pending, runs }) => {
    runs.codec = spec.runCodec ?? null;
    const fetched = await gatherSegments(context, wasm, { partition: index, maps, runs, mayStream: true, done });
    counters.add(COUNTER.shuffleBytes, bytesOf(fetched));
    const merger = new Merger(wasm, runs, { factor: spec.mergeFactor, wrapped: hasSortKeys(spec) });
    const segments = await merger.narrow(fetched);
    const totalBytes = bytesOf(segments);
    const input: RecordSource = async (sink) => {
      const { records, groups } = await merger.pour(segments, sink, (bytes) => {
        reporter.fraction += bytes / totalBytes;
        reporter.touch(); // A job with no output has no other sign of life.
      });
      counters.add(COUNTER.reduceInputGroups, groups);
      counters.add(COUNTER.reduceInputRecords, records);
    };

    // As in Hadoop, a reducer with no input still runs, but what it prints and counts is thrown away.
    const discarded = segments.length === 0 ? discardingSink(wasm) : null;
    const types = typesShuffled(spec);
    const reducer = createStage(wasm, spec.reducer, "reducer", types, host, discarded ? new Counters() : counters);
    const part = { pending: pending!, index, types: typesAfter(spec.reducer, types) };
    counters.add(
      COUNTER.reduceOutputRecords,
      await writePart(context, wasm, part, (sink) => reducer(input, discarded ?? sink)),
    );
    return {};
  }).finally(() => done.abort());
}
