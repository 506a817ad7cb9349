// Decides what each map reads, and how many reducers there are. Only the input and the job count, never the machine.

import { sourcesOf } from "../../../sdk/checks.ts";
import type { Format } from "../../../sdk/formats.ts";
import { infersColumns } from "../../../sdk/output/records.ts";
import type { Field } from "../../../model/columns/data-type.ts";
import { KiB, MiB } from "../../../model/limits.ts";
import { formatCount, plural } from "../../../util/text.ts";
import type { InputFile, Split } from "../../../model/work.ts";
import { listInput } from "../../../storage/list-input.ts";
import { RecordReader } from "../../../formats/input/record-reader.ts";
import { wholeOf } from "../../../formats/text/text.ts";
import { codecOf } from "../../../formats/codecs/compression.ts";
import { isSplittableText } from "../../../formats/text/encoding.ts";
import { refuseBinaryFormat, SIGNATURE_BYTES } from "../../../formats/input/signatures.ts";
import { addMap, cut } from "../../../formats/input/splits.ts";
import { jobStores } from "../../job-stores.ts";
import type { Planned } from "../../lifecycle/steps.ts";
import type { Wasm } from "../../../records/wasm.ts";
import { folderColumnsOf, inputSchemaOf } from "./input-schema.ts";
import { sampleBoundaries } from "./sample-boundaries.ts";
import type { Script, ScriptContext } from "./script.ts";

/** A combiner gains from seeing more of each key, so its job has fewer maps. */
const WANTED_MAPS = { plain: 32, combining: 8 };
const SPLIT_BYTES = { least: 4 * MiB, most: 128 * MiB };
const BYTES_PER_REDUCE = 256 * MiB;
const MAX_CHOSEN_REDUCES = 1000;
/** About what text shrinks by, and what opening a file costs. */
const COMPRESSION = 5;
const FILE_BYTES = 16 * KiB;

const isPacked = ({ path }: InputFile, { kind }: Format<unknown>) => kind === "parquet" || codecOf(path) !== null;

export async function planJob(context: ScriptContext, wasm: Wasm, script: Script): Promise<Planned> {
  const [{ spec, reporter }, { definition }] = [context, script];
  const touch = () => reporter.touch();
  const inputs = [];
  for (const [name, { input: format }] of sourcesOf(definition)) {
    const { files, bases, roots, hidden } = await listInput(
      spec.inputs[name] ?? [],
      { rules: "howdah", recursive: true, output: spec.output?.path, onWarning: (text) => reporter.warn(text) },
      touch,
      jobStores,
    );
    const more =
      hidden.count > hidden.first.length ? ` and ${formatCount(hidden.count - hidden.first.length)} more` : "";
    if (hidden.count > 0)
      reporter.warn(
        `Skipped ${plural(hidden.count, "name")} starting with _ or a dot: ${hidden.first.join(", ")}${more}.`,
      );
    if (files.length === 0) reporter.warn(`There are no files in ${roots.join(", ")}.`);
    inputs.push({
      files,
      bases,
      roots,
      format,
      weightOf: (file: InputFile, bytes: number) => bytes * (isPacked(file, format) ? COMPRESSION : 1),
    });
  }
  const inputBytes = inputs.reduce(
    (sum, { files, weightOf }) => files.reduce((bytes, file) => bytes + weightOf(file, file.size), sum),
    0,
  );
  const wanted = inputBytes / WANTED_MAPS[definition.combine ? "combining" : "plain"];
  const output = definition.output;
  // On stdout only the first task writes a header, so it must see every row.
  const isInferred = output !== undefined && infersColumns(output);
  const isOneStream = !spec.output && isInferred;
  const isOneMap = spec.limit !== null || (isOneStream && spec.reduces === 0);
  const splitBytes = isOneMap
    ? Infinity
    : (spec.splitBytes ?? Math.ceil(Math.min(Math.max(wanted, SPLIT_BYTES.least), SPLIT_BYTES.most)));

  const plan: Split[][] = [];
  const reader = new RecordReader(wasm, touch);
  const folderColumns = [];
  for (const input of inputs) folderColumns.push(await folderColumnsOf(reader, input));
  let lastMapBytes = Infinity;
  for (const [input, { files, format, weightOf }] of inputs.entries()) {
    for (const file of files) {
      const storedBytes = Math.ceil(splitBytes / weightOf(file, 1));
      for (const split of await cutFile(reader, file, format, folderColumns[input]!, storedBytes)) {
        const bytes = weightOf(file, split.length) + FILE_BYTES;
        const joinsLast = plan.length > 0 && lastMapBytes + bytes / 2 <= splitBytes;
        if (joinsLast) plan.at(-1)!.push({ ...split, input });
        else addMap(plan, { ...split, input });
        lastMapBytes = bytes + (joinsLast ? lastMapBytes : 0);
      }
    }
  }

  const bySize =
    spec.limit !== null || !spec.output
      ? 1
      : Math.min(Math.max(Math.ceil(inputBytes / BYTES_PER_REDUCE), 1), MAX_CHOSEN_REDUCES);
  const reduces = Math.min(spec.reduces ?? bySize, isOneStream ? 1 : Infinity);
  const inputSchema = isInferred
    ? await inputSchemaOf(reader, inputs, folderColumns, output.kind === "parquet")
    : undefined;
  const layout = { reduces, inputBytes, folderColumns };
  const boundaries =
    definition.order && reduces > 1 ? await sampleBoundaries(context, wasm, script, plan.flat(), layout) : null;
  return {
    result: { plan, layout: { ...layout, boundaries }, inputSchema },
    paths: inputs.flatMap(({ roots, files }) => [...roots, ...files.map(({ path }) => path)]),
  };
}

async function cutFile(
  reader: RecordReader,
  file: InputFile,
  format: Format<unknown>,
  folderColumns: Field[],
  splitBytes: number,
): Promise<Split[]> {
  const { kind, options } = format;
  if (file.size <= 1.1 * splitBytes || kind === "wholeFiles") return [wholeOf(file)];
  if (kind === "parquet") {
    const { cutParquet } = await import("../../../formats/parquet/reader.ts");
    return reader.opener.withFile(wholeOf(file), (input) => cutParquet(input, file, splitBytes));
  }
  const codec = codecOf(file.path);
  const isCsv = kind === "csv" || kind === "tsv";
  if (codec !== null && (codec !== "bzip2" || isCsv)) return [wholeOf(file)];
  const space = Buffer.alloc(SIGNATURE_BYTES);
  const start = space.subarray(0, await reader.opener.withBytes(wholeOf(file), (bytes) => bytes.read(space)));
  // A later split of such a file could fail first, with a message that misses the cause.
  refuseBinaryFormat(file.path, start);
  if (!isSplittableText(file.path, start, options.encoding)) return [wholeOf(file)];
  if (!isCsv) return [...cut(file, splitBytes)];
  const { fields } = await reader.columnsOf(file, format, folderColumns);
  return (await import("../../../formats/csv/splits.ts")).cutCsv(reader.opener, file, options, fields, splitBytes);
}
