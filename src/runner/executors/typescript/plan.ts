// Decides what each map reads, and how many reducers there are. Only the input and the job count, never the machine.

import { inputSourcesOf } from "../../../sdk/validate-job.ts";
import type { Format } from "../../../formats/descriptor/format.ts";
import { infersColumns } from "../../../formats/rows/record-converters.ts";
import type { SchemaField } from "../../../model/columns/data-type.ts";
import { KiB, MiB } from "../../../model/limits.ts";
import { formatCount, formatPlural } from "../../../util/text.ts";
import type { InputFile, InputSplit } from "../../../model/attempts/task-work.ts";
import { listInput } from "../../../storage/listing/list-input.ts";
import { RecordReader } from "../../../formats/input/record-reader.ts";
import { wholeFileSplit } from "../../../formats/streams/split-stream.ts";
import { detectCodecBySuffix } from "../../../formats/codecs/codec-detection.ts";
import { isSplittableText } from "../../../formats/text/encoding.ts";
import { rejectBinaryFormat, SIGNATURE_BYTES } from "../../../formats/splits/magic-numbers.ts";
import { addMapForSplit, splitFileBySize } from "../../../formats/input/splits.ts";
import { jobStores } from "../../job-stores.ts";
import type { PlannedInput } from "../../lifecycle/plan.ts";
import type { Wasm } from "../../../records/wasm.ts";
import { inferPartitionColumns, readInputSchema } from "./input-schema.ts";
import { samplePartitionBoundaries } from "./sample-boundaries.ts";
import type { JobScript, TypeScriptAttemptContext } from "./job-script.ts";

/** A combiner gains from seeing more of each key, so its job has fewer maps. */
const TARGET_MAP_COUNT = { plain: 32, combining: 8 };
const SPLIT_BYTES = { least: 4 * MiB, most: 128 * MiB };
const BYTES_PER_REDUCE = 256 * MiB;
const MAX_DEFAULT_REDUCES = 1000;
/** About what text shrinks by, and what opening a file costs. */
const ASSUMED_COMPRESSION_RATIO = 5;
const FILE_OPEN_COST_BYTES = 16 * KiB;

const isCompressed = ({ path }: InputFile, { kind }: Format<unknown>) =>
  kind === "parquet" || detectCodecBySuffix(path) !== null;

export async function planTypeScriptJob(
  context: TypeScriptAttemptContext,
  wasm: Wasm,
  script: JobScript,
): Promise<PlannedInput> {
  const [{ spec, reporter }, { definition }] = [context, script];
  const onProgress = () => reporter.reportProgress();
  const inputs = [];
  for (const [name, { input: format }] of inputSourcesOf(definition)) {
    const { files, bases, roots, hidden } = await listInput(
      spec.inputs[name] ?? [],
      { rules: "howdah", recursive: true, output: spec.output?.path, onWarning: (text) => reporter.warn(text) },
      onProgress,
      jobStores,
    );
    const more =
      hidden.count > hidden.first.length ? ` and ${formatCount(hidden.count - hidden.first.length)} more` : "";
    if (hidden.count > 0)
      reporter.warn(
        `Skipped ${formatPlural(hidden.count, "name")} starting with _ or a dot: ${hidden.first.join(", ")}${more}.`,
      );
    if (files.length === 0) reporter.warn(`There are no files in ${roots.join(", ")}.`);
    inputs.push({
      files,
      bases,
      roots,
      format,
      weightOf: (file: InputFile, bytes: number) =>
        bytes * (isCompressed(file, format) ? ASSUMED_COMPRESSION_RATIO : 1),
    });
  }
  const inputBytes = inputs.reduce(
    (sum, { files, weightOf }) => files.reduce((bytes, file) => bytes + weightOf(file, file.size), sum),
    0,
  );
  const targetSplitBytes = inputBytes / TARGET_MAP_COUNT[definition.combine ? "combining" : "plain"];
  const output = definition.output;
  // On stdout only the first task writes a header, so it must see every row.
  const isInferred = output !== undefined && infersColumns(output);
  const isOneStream = !spec.output && isInferred;
  const isOneMap = spec.limit !== null || (isOneStream && spec.reduces === 0);
  const splitBytes = isOneMap
    ? Infinity
    : (spec.splitBytes ?? Math.ceil(Math.min(Math.max(targetSplitBytes, SPLIT_BYTES.least), SPLIT_BYTES.most)));

  const plan: InputSplit[][] = [];
  const reader = new RecordReader({ wasm, stores: jobStores, onRead: onProgress });
  const folderColumns = [];
  for (const input of inputs) folderColumns.push(await inferPartitionColumns(reader, input));
  let lastMapBytes = Infinity;
  for (const [input, { files, format, weightOf }] of inputs.entries()) {
    for (const file of files) {
      const storedBytes = Math.ceil(splitBytes / weightOf(file, 1));
      for (const split of await splitFile(reader, file, format, folderColumns[input]!, storedBytes)) {
        const bytes = weightOf(file, split.length) + FILE_OPEN_COST_BYTES;
        const joinsLast = plan.length > 0 && lastMapBytes + bytes / 2 <= splitBytes;
        if (joinsLast) plan.at(-1)!.push({ ...split, input });
        else addMapForSplit(plan, { ...split, input });
        lastMapBytes = bytes + (joinsLast ? lastMapBytes : 0);
      }
    }
  }

  const reducesBySize =
    spec.limit !== null || !spec.output
      ? 1
      : Math.min(Math.max(Math.ceil(inputBytes / BYTES_PER_REDUCE), 1), MAX_DEFAULT_REDUCES);
  const reduces = Math.min(spec.reduces ?? reducesBySize, isOneStream ? 1 : Infinity);
  const inputSchema = isInferred
    ? await readInputSchema(reader, inputs, folderColumns, output.kind === "parquet")
    : undefined;
  const layout = { reduces, inputBytes, folderColumns };
  const boundaries =
    definition.order && reduces > 1
      ? await samplePartitionBoundaries(context, wasm, script, plan.flat(), layout)
      : null;
  return {
    result: { plan, layout: { ...layout, boundaries }, inputSchema },
    reduces,
    inputPaths: inputs.flatMap(({ roots, files }) => [...roots, ...files.map(({ path }) => path)]),
  };
}

async function splitFile(
  reader: RecordReader,
  file: InputFile,
  format: Format<unknown>,
  folderColumns: SchemaField[],
  splitBytes: number,
): Promise<InputSplit[]> {
  const { kind, options } = format;
  if (file.size <= 1.1 * splitBytes || kind === "wholeFiles") return [wholeFileSplit(file)];
  if (kind === "parquet") {
    const { planParquetSplits: cutParquet } = await import("../../../formats/parquet/reader.ts");
    return reader.opener.withFile(wholeFileSplit(file), (input) => cutParquet(input, file, splitBytes));
  }
  const codec = detectCodecBySuffix(file.path);
  const isCsv = kind === "csv" || kind === "tsv";
  if (codec !== null && (codec !== "bzip2" || isCsv)) return [wholeFileSplit(file)];
  const space = Buffer.alloc(SIGNATURE_BYTES);
  const start = space.subarray(
    0,
    await reader.opener.withStream(wholeFileSplit(file), (bytes) => bytes.read(space)),
  );
  // A later split of such a file could fail first, with a message that misses the cause.
  rejectBinaryFormat(file.path, start);
  if (!isSplittableText(file.path, start, options.encoding)) return [wholeFileSplit(file)];
  if (!isCsv) return [...splitFileBySize(file, splitBytes)];
  const { fields } = await reader.resolveColumns(file, format, folderColumns);
  return (await import("../../../formats/csv/splits.ts")).planCsvSplits(
    reader.opener,
    file,
    options,
    fields,
    splitBytes,
  );
}
