// What a plan learns about its inputs' columns: the columns that `name=value` folders give, and the input's schema,
// whose types an output with inferred columns keeps.

import type { Format } from "../../../formats/descriptor/format.ts";
import { formatTraitsOf, storesTypes } from "../../../formats/descriptor/format-traits.ts";
import { parseColumns } from "../../../formats/descriptor/parse-columns.ts";
import type { DataType, SchemaField } from "../../../model/columns/data-type.ts";
import { hashSchema } from "../../../model/columns/infer-columns.ts";
import { MAX_INFERRED_COLUMNS, MAX_INFERRED_DEPTH } from "../../../model/limits.ts";
import type { InputSchema } from "../../../model/columns/row-shape.ts";
import type { InputFile } from "../../../model/attempts/task-work.ts";
import { collectFolderTexts, inferFolderType } from "../../../formats/rows/folder-columns.ts";
import { PARTITION_COLUMNS_KEY } from "../../../formats/rows/hive-partitions.ts";
import { selectMetadataToCopy } from "../../../formats/parquet/write/copied-metadata.ts";
import type { RecordReader } from "../../../formats/input/record-reader.ts";

const MAX_CONCURRENT_FOOTER_READS = 16;
const TEXT_TYPE: DataType = { kind: "string", optional: true };

export interface ListedInput {
  format: Format<unknown>;
  files: InputFile[];
  /** For each file, the folder below which `name=value` folders count as columns. */
  bases: string[];
}

/** Returns the columns that an input's Hive-style partition folders give, with their types. */
export async function inferPartitionColumns(
  reader: RecordReader,
  { format, files, bases }: ListedInput,
): Promise<SchemaField[]> {
  const traits = formatTraitsOf(format);
  if (traits.columns === "none") return [];
  const paths = files.map(({ path }) => path);
  const columns = [...collectFolderTexts(paths, bases)];
  const isText = traits.columns === "named";
  if (isText || format.options.columns || columns.length === 0)
    return columns.map(([name]) => ({ name, type: TEXT_TYPE }));
  const recorded = storesTypes(format)
    ? parseRecordedPartitionColumns((await reader.readSchema(files[0]!, format)).metadata)
    : [];
  return columns.map(([name, texts]) => ({
    name,
    type: inferFolderType(texts, recorded.find((field) => field.name === name)?.type),
  }));
}

/**
 * Reads the partition columns that Howdah records in a Parquet file. Another program may have changed that entry, so an
 * invalid one is ignored.
 */
function parseRecordedPartitionColumns(metadata: Record<string, string>): SchemaField[] {
  try {
    const fields = JSON.parse(metadata[PARTITION_COLUMNS_KEY] ?? "[]") as SchemaField[];
    return fields.filter(({ type }) => depthOf(type) === 1);
  } catch {
    return [];
  }
}

/**
 * Merges the schemas of all inputs into one. `folderColumns` has a list for each input. Without `needsTypes`, as for a
 * CSV output, only the names and their order matter, so only the first file of each input is read.
 */
export async function readInputSchema(
  reader: RecordReader,
  inputs: ListedInput[],
  folderColumns: SchemaField[][],
  needsTypes: boolean,
): Promise<InputSchema | undefined> {
  let fields: SchemaField[] = [];
  let copied: InputSchema["copied"];
  for (const { format, files } of inputs) {
    if (format.options.columns) {
      fields = mergeFields(fields, parseColumns(format.options.columns));
      continue;
    }
    const relevant = needsTypes && storesTypes(format) ? files : files.slice(0, 1);
    for (let start = 0; start < relevant.length; start += MAX_CONCURRENT_FOOTER_READS) {
      const fileBatch = relevant.slice(start, start + MAX_CONCURRENT_FOOTER_READS);
      for (const schema of await Promise.all(fileBatch.map((file) => reader.readSchema(file, format)))) {
        const metadata = selectMetadataToCopy(schema.metadata);
        if (Object.keys(metadata).length > 0) copied ??= { digest: hashSchema(schema.fields), metadata };
        fields = mergeFields(fields, schema.fields);
      }
    }
  }
  const names = new Set(fields.map(({ name }) => name));
  const folderOnlyFields = folderColumns.flat().filter(({ name }) => !names.has(name));
  fields = mergeFields(fields, folderOnlyFields);
  fields = fields.filter(({ type }) => depthOf(type) <= MAX_INFERRED_DEPTH).slice(0, MAX_INFERRED_COLUMNS);
  if (fields.length === 0) return undefined;
  return needsTypes ? { fields, copied } : { fields: fields.map(({ name }) => ({ name, type: TEXT_TYPE })) };
}

function mergeFields(a: SchemaField[], b: SchemaField[]): SchemaField[] {
  const types = new Map(a.map(({ name, type }) => [name, type]));
  for (const { name, type } of b) {
    const known = types.get(name);
    types.set(name, known ? widenType(known, type) : type);
  }
  return Array.from(types, ([name, type]) => ({ name, type }));
}

/**
 * Chooses the type of a column whose type differs between files. If neither type can hold the other's values, the first
 * is chosen, and a type is inferred later from the values that do not fit it.
 */
function widenType(a: DataType, b: DataType): DataType {
  const optional = a.optional || b.optional;
  if (a.kind === "list" && b.kind === "list") return { ...a, element: widenType(a.element, b.element), optional };
  if (a.kind === "struct" && b.kind === "struct")
    return { ...a, fields: mergeFields(a.fields, b.fields), optional };
  if (a.kind === "map" && b.kind === "map")
    return { ...a, key: widenType(a.key, b.key), value: widenType(a.value, b.value), optional };
  if (a.kind === "decimal" && b.kind === "decimal") {
    const scale = Math.max(a.scale, b.scale);
    return { ...a, precision: Math.max(a.precision - a.scale, b.precision - b.scale) + scale, scale, optional };
  }
  const isWider = a.kind === "null" || (a.kind === b.kind && widthOf(b) > widthOf(a));
  return { ...(isWider ? b : a), optional };
}

function widthOf(type: DataType): number {
  if ("bits" in type) return type.bits;
  return "digits" in type ? type.digits : 0;
}

function depthOf(type: DataType): number {
  if (type.kind === "list") return 1 + depthOf(type.element);
  if (type.kind === "map") return 1 + Math.max(depthOf(type.key), depthOf(type.value));
  if (type.kind !== "struct") return 1;
  return 1 + type.fields.reduce((deepest, field) => Math.max(deepest, depthOf(field.type)), 0);
}
