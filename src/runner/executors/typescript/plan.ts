// The plan of a TypeScript job: what each map reads, and how many reduces there are. The plan depends only on the input
// and the job, never on the machine, so that a job gives the same files wherever it runs.

import { inputSourcesOf } from "../../../sdk/validate-job.ts";
import type { Format } from "../../../formats/descriptor/format.ts";
import { formatTraitsOf, infersColumns, storesTypes } from "../../../formats/descriptor/format-traits.ts";
import type { SchemaField } from "../../../model/columns/data-type.ts";
import { KiB, MiB } from "../../../model/limits.ts";
import { formatCount, formatPlural } from "../../../util/text.ts";
import type { InputFile, InputSplit, TaskResult } from "../../../model/attempts/task-work.ts";
import { listInput } from "../../../storage/listing/list-input.ts";
import { RecordReader } from "../../../formats/input/record-reader.ts";
import { detectCodecBySuffix } from "../../../formats/codecs/codec-detection.ts";
import { addMapForSplit } from "../../../formats/splits/split-planning.ts";
import { jobStores } from "../../job-stores.ts";
import { withProgramHost } from "../../attempt/task-folder.ts";
import { runPlanTask, type PlannedInput } from "../../lifecycle/plan.ts";
import type { Wasm } from "../../../records/wasm.ts";
import { inferPartitionColumns, readInputSchema, type ListedInput } from "./input-schema.ts";
import { samplePartitionBoundaries } from "./sample-boundaries.ts";
import { JobScript, type TypeScriptAttemptContext } from "./job-script.ts";
import { HOST_OPTIONS } from "./task-settings.ts";

/** A combiner gains from seeing more of each key, so its job has fewer maps. */
const TARGET_MAP_COUNT = { plain: 32, combining: 8 };
const MIN_DEFAULT_SPLIT_BYTES = 4 * MiB;
const MAX_DEFAULT_SPLIT_BYTES = 128 * MiB;
const BYTES_PER_REDUCE = 256 * MiB;
const MAX_DEFAULT_REDUCES = 1000;
/** About how much text shrinks when it is compressed. */
const ASSUMED_COMPRESSION_RATIO = 5;
/** Opening a file takes about as long as reading this many bytes. */
const FILE_OPEN_COST_BYTES = 16 * KiB;

interface JobInput extends ListedInput {
  /** The files and folders that the input's patterns matched. */
  roots: string[];
}

const clamp = (value: number, min: number, max: number) => Math.min(Math.max(value, min), max);

/** Estimates how many bytes of records each stored byte of a file holds. */
function expansionOf({ path }: InputFile, format: Format<unknown>): number {
  const isCompressed = formatTraitsOf(format).compressesInternally || detectCodecBySuffix(path) !== null;
  return isCompressed ? ASSUMED_COMPRESSION_RATIO : 1;
}

export function runTypeScriptPlan(context: TypeScriptAttemptContext, wasm: Wasm): Promise<TaskResult> {
  return runPlanTask(context, () =>
    withProgramHost(context, HOST_OPTIONS, {}, (host) =>
      JobScript.run(context, host, null, (script) => planInput(context, wasm, script)),
    ),
  );
}

async function planInput(context: TypeScriptAttemptContext, wasm: Wasm, script: JobScript): Promise<PlannedInput> {
  const { spec, reporter } = context;
  const { definition } = script;
  const inputs: JobInput[] = [];
  let inputBytes = 0;
  for (const [name, { input: format }] of inputSourcesOf(definition)) {
    const input = await listJobInput(context, name, format);
    inputs.push(input);
    for (const file of input.files) inputBytes += file.size * expansionOf(file, format);
  }

  const { output } = definition;
  const isInferred = output !== undefined && infersColumns(output);
  // On stdout only the first task writes a header. If the columns are inferred, that task must therefore see every row.
  const needsOneWriter = !spec.output && isInferred;
  const needsOneMap = spec.limit !== null || (needsOneWriter && spec.reduces === 0);
  const targetMaps = TARGET_MAP_COUNT[definition.combine ? "combining" : "plain"];
  const defaultSplitBytes = Math.ceil(
    clamp(inputBytes / targetMaps, MIN_DEFAULT_SPLIT_BYTES, MAX_DEFAULT_SPLIT_BYTES),
  );
  const splitBytes = needsOneMap ? Infinity : (spec.splitBytes ?? defaultSplitBytes);

  const reader = new RecordReader({ wasm, stores: jobStores, onRead: () => reporter.reportProgress() });
  const folderColumns: SchemaField[][] = [];
  for (const input of inputs) folderColumns.push(await inferPartitionColumns(reader, input));
  const plan = await assignSplitsToMaps(reader, inputs, folderColumns, splitBytes);

  const defaultReduces =
    spec.limit !== null || !spec.output
      ? 1
      : clamp(Math.ceil(inputBytes / BYTES_PER_REDUCE), 1, MAX_DEFAULT_REDUCES);
  const reduces = Math.min(spec.reduces ?? defaultReduces, needsOneWriter ? 1 : Infinity);
  const inputSchema = isInferred
    ? await readInputSchema(reader, inputs, folderColumns, storesTypes(output))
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

/** Lists the files of one named input, and warns about skipped names and about an input with no files. */
async function listJobInput(
  { spec, reporter }: TypeScriptAttemptContext,
  name: string,
  format: Format<unknown>,
): Promise<JobInput> {
  const { files, bases, roots, hidden } = await listInput(
    spec.inputs[name] ?? [],
    { rules: "howdah", recursive: true, output: spec.output?.path, onWarning: (text) => reporter.warn(text) },
    () => reporter.reportProgress(),
    jobStores,
  );
  if (hidden.count > 0) {
    const unnamed = hidden.count - hidden.first.length;
    const more = unnamed > 0 ? ` and ${formatCount(unnamed)} more` : "";
    reporter.warn(
      `Skipped ${formatPlural(hidden.count, "name")} starting with _ or a dot: ${hidden.first.join(", ")}${more}.`,
    );
  }
  if (files.length === 0) reporter.warn(`There are no files in ${roots.join(", ")}.`);
  return { files, bases, roots, format };
}

/** Cuts large files and groups small ones, so that each map reads about `splitBytes` once decompressed. */
async function assignSplitsToMaps(
  reader: RecordReader,
  inputs: JobInput[],
  folderColumns: SchemaField[][],
  splitBytes: number,
): Promise<InputSplit[][]> {
  const plan: InputSplit[][] = [];
  let lastMapBytes = 0;
  for (const [input, { files, format }] of inputs.entries()) {
    for (const file of files) {
      const expansion = expansionOf(file, format);
      const storedBytes = Math.ceil(splitBytes / expansion);
      for (const split of await reader.planSplits(file, format, folderColumns[input]!, storedBytes)) {
        const bytes = split.length * expansion + FILE_OPEN_COST_BYTES;
        const lastMap = plan.at(-1);
        // A split joins the last map if at least half of it fits there.
        if (lastMap && lastMapBytes + bytes / 2 <= splitBytes) {
          lastMap.push({ ...split, input });
          lastMapBytes += bytes;
        } else {
          addMapForSplit(plan, { ...split, input });
          lastMapBytes = bytes;
        }
      }
    }
  }
  return plan;
}
