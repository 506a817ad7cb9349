import { COUNTER } from "../../../model/counters.ts";
import { badOptionError } from "../../../model/errors.ts";
import { locationToUrl } from "../../../model/files/locations.ts";
import {
  areSameWritableTypes,
  describeWritableTypes,
  WRITABLE,
  type WritableClass,
  type WritableTypes,
} from "../../../model/record-formats.ts";
import type { MapReduceSpec } from "../../../model/spec.ts";
import { stageOutputTypes, inputWritableTypes, shuffleWritableTypes } from "../../../model/stage-writable-types.ts";
import { totalSplitBytes, type TaskResult } from "../../../model/attempts/task-work.ts";
import { checkCanCompress } from "../../../formats/codecs/compressors.ts";
import { SplitOpener } from "../../../formats/splits/split-opener.ts";
import { openMapInput } from "../../../formats/input/map-input.ts";
import type { RecordSource } from "../../../records/sources-and-sinks.ts";
import { findHotKeys, formatPlainKey, formatWrappedKey, type KeyFormatter } from "../../../shuffle/hot-keys.ts";
import { KiB } from "../../../model/limits.ts";
import { getWritableSerializer } from "../../../formats/typed-bytes/writables.ts";
import { toUnicode } from "../../../records/byte-strings.ts";
import { streamingHostOptions } from "./host-options.ts";
import { hasSortKeys } from "../../../shuffle/ordering.ts";
import { MapOutputSorter } from "../../../shuffle/map-output-sorter.ts";
import { createStage } from "./stages/create-stage.ts";
import type { Wasm } from "../../../records/wasm.ts";
import type { AttemptContext, WorkOf } from "../../attempt/context.ts";
import { jobStores } from "../../job-stores.ts";
import { publishMapOutput, runDataTask } from "../../attempt/data-task.ts";
import { assertDefined } from "../../../util/assert.ts";
import { writeTaskPart } from "./part-output.ts";

/** A report of hot keys shows a longer binary key as "…". */
const MAX_SHOWN_KEY_BYTES = 64 * KiB;

/** Runs the mapper on a map's splits. The result is one sorted run file, or a part file if the job has no reduces. */
export function runStreamingMap(
  context: AttemptContext<MapReduceSpec>,
  wasm: Wasm,
  { index, maps, splits }: WorkOf<"map">,
): Promise<TaskResult> {
  const { spec, reporter } = context;
  const { counters } = reporter;
  const firstSplit = assertDefined(splits[0], "a map has a split");
  const { file, start, length } = firstSplit;
  const variableValues = {
    index,
    maps,
    isMap: true,
    inputUrl: locationToUrl(file.path),
    inputStart: start,
    inputLength: length,
  };

  return runDataTask(context, wasm, streamingHostOptions(spec), variableValues, async (task) => {
    const { host: programHost, pending: pendingOutput, runs: runFolder } = task;
    const inputBytes = totalSplitBytes(splits);
    const onRead = () => {
      // The added byte avoids a division by zero for an empty input.
      reporter.fraction = opener.bytesRead / (inputBytes + 1);
      reporter.reportProgress();
    };
    const opener: SplitOpener = new SplitOpener({ wasm, stores: jobStores, onRead });
    const { types, readInto, recordsRead, skippedLines } = await openMapInput({
      wasm,
      opener,
      spec: spec.input,
      firstSplit,
    });
    const input: RecordSource = async (sink) => {
      for (const split of splits) await readInto(split, sink);
      counters.add(COUNTER.bytesRead, inputBytes);
      counters.add(COUNTER.mapInputRecords, recordsRead());
      if (skippedLines() > 0) counters.add(COUNTER.skippedLines, skippedLines());
    };
    const mapper = createStage(wasm, spec.mapper, "mapper", types, programHost, counters);
    const mapOutputTypes = stageOutputTypes(spec.mapper, types);

    if (spec.reduces === 0) {
      const part = { pending: pendingOutput, index, types: mapOutputTypes };
      const records = await writeTaskPart(context, wasm, part, (sink) => mapper(input, sink));
      counters.add(COUNTER.mapOutputRecords, records);
      return {};
    }

    // The spec can be wrong about the types only if it declares some, or if they depend on the input file.
    const typesDependOnFile = inputWritableTypes(spec.input) === null;
    if (spec.shuffleTypes || typesDependOnFile)
      checkMapOutputTypes(shuffleWritableTypes(spec), mapOutputTypes, file.path);
    // Only reduces compress the output, but without this check the job would fail only after all of its maps had run.
    if (spec.output.compression) await checkCanCompress(spec.output.compression);
    runFolder.codec = spec.runCodec ?? null;
    const combiner =
      spec.combiner && createStage(wasm, spec.combiner, "combiner", mapOutputTypes, programHost, counters);
    const sorter = new MapOutputSorter(wasm, spec, runFolder, combiner);
    await mapper(input, sorter.sink);
    const run = await sorter.finish(counters);
    // With a custom order or `aggregate`, a record is stored under a sort key, and its real key is wrapped in its
    // value.
    const formatKey = hasSortKeys(spec) ? formatWrappedKey : keyFormatterFor(mapOutputTypes.key);
    const hotKeys = findHotKeys(run, formatKey);
    return { ...publishMapOutput(context, runFolder, run), hotKeys };
  });
}

/** A binary key is shown as it would be in a text part file, unless it is too long to be worth converting. */
function keyFormatterFor(writable: WritableClass): KeyFormatter {
  if (writable === WRITABLE.text) return formatPlainKey;
  return (key) =>
    key.length > MAX_SHOWN_KEY_BYTES
      ? "…"
      : toUnicode(getWritableSerializer(writable).show(key.toString("latin1")));
}

/** A map learns its types from its file, but reduces rely on the types in the spec, so the two must agree. */
function checkMapOutputTypes(declared: WritableTypes, found: WritableTypes, path: string): void {
  if (areSameWritableTypes(declared, found)) return;
  throw badOptionError(
    `The map of ${path} gives ${describeWritableTypes(found)}, and the job is set up for ${describeWritableTypes(declared)}.`,
    `Add -D mapreduce.map.output.key.class=${found.key} -D mapreduce.map.output.value.class=${found.value}, or -mapper cat to sort them as text.`,
  );
}
