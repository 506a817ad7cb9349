import { COUNTER } from "../../model/counters.ts";
import { urlOf } from "../../model/locations.ts";
import type { MapReduceSpec } from "../../model/spec.ts";
import { bytesIn, type Work, type WorkResult } from "../../model/work.ts";
import { InputReader } from "../input/input-reader.ts";
import type { RecordSource } from "../records.ts";
import { findHotKeys, plainKey, wrappedKey } from "../shuffle/hot-keys.ts";
import { hasSortKeys } from "../shuffle/ordering.ts";
import { Sorter } from "../shuffle/sorter.ts";
import { createStage } from "../stages/stages.ts";
import type { Wasm } from "../wasm.ts";
import type { AttemptContext } from "./context.ts";
import { keepMapOutput, runDataTask } from "./data-task.ts";
import { writePart } from "./part-file.ts";

/** Input ▶ mapper ▶ one sorted run for the reduces, or a part file if there are none. */
export function runMap(
  context: AttemptContext<MapReduceSpec>,
  wasm: Wasm,
  { index, maps, splits }: Work & { kind: "map" },
): Promise<WorkResult> {
  const { spec, reporter } = context;
  const { counters } = reporter;
  const { file, start, length } = splits[0]!;
  const facts = { index, maps, isMap: true, inputUrl: urlOf(file.path), inputStart: start, inputLength: length };

  return runDataTask(context, wasm, facts, async ({ host, pending, runs }) => {
    const inputBytes = bytesIn(splits);
    const reader = new InputReader(wasm, spec.input, () => {
      reporter.fraction = reader.opener.bytesRead / (inputBytes + 1);
      reporter.touch();
    });
    const input: RecordSource = async (sink) => {
      for (const split of splits) await reader.pour(split, sink);
      counters.add(COUNTER.bytesRead, inputBytes);
      counters.add(COUNTER.mapInputRecords, reader.lines.lines);
      if (reader.lines.skippedLines > 0) counters.add(COUNTER.skippedLines, reader.lines.skippedLines);
    };
    const mapper = createStage(wasm, spec.mapper, "mapper", host, counters);

    if (spec.reduces === 0) {
      const part = { output: spec.output, pending: pending!, index, reporter };
      counters.add(COUNTER.mapOutputRecords, await writePart(wasm, part, (sink) => mapper(input, sink)));
      return {};
    }

    const sorter = new Sorter(
      wasm,
      spec,
      runs,
      spec.combiner && createStage(wasm, spec.combiner, "combiner", host, counters),
    );
    await mapper(input, sorter.sink);
    const run = await sorter.finish(counters);
    const hotKeys = findHotKeys(run, spec.reduces, hasSortKeys(spec) ? wrappedKey : plainKey);
    return { ...keepMapOutput(context, runs, run, spec.reduces), hotKeys };
  });
}
