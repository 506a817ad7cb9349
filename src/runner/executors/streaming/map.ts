import { COUNTER } from "../../../model/counters.ts";
import { badOption } from "../../../model/errors.ts";
import { urlOf } from "../../../model/locations.ts";
import { areSameTypes, describeTypes, type RecordTypes } from "../../../model/record-formats.ts";
import type { MapReduceSpec } from "../../../model/spec.ts";
import { typesAfter, typesOfInput, typesShuffled } from "../../../model/stage-types.ts";
import { bytesIn, type Work, type WorkResult } from "../../../model/work.ts";
import { InputReader } from "../../../formats/input/input-reader.ts";
import { openMapInput } from "../../../formats/input/map-input.ts";
import type { RecordSource } from "../../../records/streams.ts";
import { findHotKeys, keyReaderFor, wrappedKey } from "../../../shuffle/hot-keys.ts";
import { hasSortKeys } from "../../../shuffle/ordering.ts";
import { Sorter } from "../../../shuffle/sorter.ts";
import { createStage } from "./stages/stages.ts";
import type { Wasm } from "../../../records/wasm.ts";
import type { AttemptContext } from "../../context.ts";
import { keepMapOutput, runDataTask } from "../../data-task.ts";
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
    const { types, pour, records } = await openMapInput(wasm, spec.input, reader, splits[0]!);
    const input: RecordSource = async (sink) => {
      for (const split of splits) await pour(split, sink);
      counters.add(COUNTER.bytesRead, inputBytes);
      counters.add(COUNTER.mapInputRecords, records());
      if (reader.lines.skippedLines > 0) counters.add(COUNTER.skippedLines, reader.lines.skippedLines);
    };
    const mapper = createStage(wasm, spec.mapper, "mapper", types, host, counters);
    const mapped = typesAfter(spec.mapper, types);

    if (spec.reduces === 0) {
      const part = { pending: pending!, index, types: mapped };
      counters.add(COUNTER.mapOutputRecords, await writePart(context, wasm, part, (sink) => mapper(input, sink)));
      return {};
    }

    if (spec.shuffleTypes || !typesOfInput(spec.input)) checkDeclared(typesShuffled(spec), mapped, file.path);
    // Or the job would fail only once all of its maps had run.
    if (spec.output.compression === "bzip2") (await import("../../../formats/codecs/bzip2-program.ts")).findBzip2();
    runs.codec = spec.runCodec ?? null;
    const combiner = spec.combiner && createStage(wasm, spec.combiner, "combiner", mapped, host, counters);
    const sorter = new Sorter(wasm, spec, runs, combiner);
    await mapper(input, sorter.sink);
    const run = await sorter.finish(counters);
    const hotKeys = findHotKeys(run, hasSortKeys(spec) ? wrappedKey : keyReaderFor(mapped.key));
    return { ...keepMapOutput(context, runs, run), hotKeys };
  });
}

/** Reduces know only what the spec declares, where a map has seen its file. */
function checkDeclared(declared: RecordTypes, found: RecordTypes, path: string): void {
  if (areSameTypes(declared, found)) return;
  throw badOption(
    `The map of ${path} gives ${describeTypes(found)}, and the job is set up for ${describeTypes(declared)}.`,
    `Add -D mapreduce.map.output.key.class=${found.key} -D mapreduce.map.output.value.class=${found.value}, or -mapper cat to sort them as text.`,
  );
}
