// What the plan learns of its inputs' columns: those that folders give, and those whose types an output may keep.

import type { Format } from "../../../sdk/formats.ts";
import { parseColumns } from "../../../sdk/parse-columns.ts";
import type { DataType, Field } from "../../../model/columns/data-type.ts";
import { digestOf } from "../../../model/columns/infer-columns.ts";
import { MAX_INFERRED_COLUMNS, MAX_INFERRED_DEPTH } from "../../../model/limits.ts";
import type { InputSchema } from "../../../model/columns/row-shape.ts";
import type { InputFile } from "../../../model/work.ts";
import { folderTextsOf, inferFolderType } from "../../../formats/input/folder-columns.ts";
import { FOLDER_COLUMNS_KEY } from "../../../sdk/output/hive-folders.ts";
import { metadataToCopy } from "../../../formats/parquet/copied-metadata.ts";
import type { RecordReader } from "../../../formats/input/record-reader.ts";

const FOOTERS_AT_ONCE = 16;
const TEXT: DataType = { kind: "string", optional: true };

export interface ListedInput {
  format: Format<unknown>;
  files: InputFile[];
  bases: string[];
}

export async function folderColumnsOf(
  reader: RecordReader,
  { format, files, bases }: ListedInput,
): Promise<Field[]> {
  if (format.kind === "lines" || format.kind === "wholeFiles") return [];
  const paths = files.map(({ path }) => path);
  const columns = [...folderTextsOf(paths, bases)];
  const isText = format.kind === "csv" || format.kind === "tsv";
  if (isText || format.options.columns || columns.length === 0)
    return columns.map(([name]) => ({ name, type: TEXT }));
  const recorded =
    format.kind === "parquet" ? recordedColumnsIn((await reader.schemaOf(files[0]!, format)).metadata) : [];
  return columns.map(([name, texts]) => ({
    name,
    type: inferFolderType(texts, recorded.find((field) => field.name === name)?.type),
  }));
}

/** Another program may have copied or changed the entry, so one that makes no sense is ignored. */
function recordedColumnsIn(metadata: Record<string, string>): Field[] {
  try {
    const fields = JSON.parse(metadata[FOLDER_COLUMNS_KEY] ?? "[]") as Field[];
    return fields.filter(({ type }) => depthOf(type) === 1);
  } catch {
    return [];
  }
}

/** `folderColumns` has a list for each input. A CSV output needs only the order of the names. */
export async function inputSchemaOf(
  reader: RecordReader,
  inputs: ListedInput[],
  folderColumns: Field[][],
  needsTypes: boolean,
): Promise<InputSchema | undefined> {
  let fields: Field[] = [];
  let copied: InputSchema["copied"];
  for (const { format, files } of inputs) {
    if (format.options.columns) {
      fields = mergeFields(fields, parseColumns(format.options.columns));
      continue;
    }
    const relevant = needsTypes && format.kind === "parquet" ? files : files.slice(0, 1);
    for (let start = 0; start < relevant.length; start += FOOTERS_AT_ONCE) {
      const some = relevant.slice(start, start + FOOTERS_AT_ONCE);
      for (const schema of await Promise.all(some.map((file) => reader.schemaOf(file, format)))) {
        const metadata = metadataToCopy(schema.metadata);
        if (Object.keys(metadata).length > 0) copied ??= { digest: digestOf(schema.fields), metadata };
        fields = mergeFields(fields, schema.fields);
      }
    }
  }
  const names = new Set(fields.map(({ name }) => name));
  fields = mergeFields(
    fields,
    folderColumns.flat().filter(({ name }) => !names.has(name)),
  );
  fields = fields.filter(({ type }) => depthOf(type) <= MAX_INFERRED_DEPTH).slice(0, MAX_INFERRED_COLUMNS);
  if (fields.length === 0) return undefined;
  return needsTypes ? { fields, copied } : { fields: fields.map(({ name }) => ({ name, type: TEXT })) };
}

function mergeFields(a: Field[], b: Field[]): Field[] {
  const types = new Map(a.map(({ name, type }) => [name, type]));
  for (const { name, type } of b) {
    const known = types.get(name);
    types.set(name, known ? widerOf(known, type) : type);
  }
  return Array.from(types, ([name, type]) => ({ name, type }));
}

/** For a column whose type differs between files. If neither holds the other, values that miss the first get a new one. */
function widerOf(a: DataType, b: DataType): DataType {
  const optional = a.optional || b.optional;
  if (a.kind === "list" && b.kind === "list") return { ...a, element: widerOf(a.element, b.element), optional };
  if (a.kind === "struct" && b.kind === "struct")
    return { ...a, fields: mergeFields(a.fields, b.fields), optional };
  if (a.kind === "map" && b.kind === "map")
    return { ...a, key: widerOf(a.key, b.key), value: widerOf(a.value, b.value), optional };
  if (a.kind === "decimal" && b.kind === "decimal") {
    const scale = Math.max(a.scale, b.scale);
    return { ...a, precision: Math.max(a.precision - a.scale, b.precision - b.scale) + scale, scale, optional };
  }
  const isWider = a.kind === "null" || (a.kind === b.kind && widthOf(b) > widthOf(a));
  return { ...(isWider ? b : a), optional };
}

const widthOf = (type: DataType) => ("bits" in type ? type.bits : "digits" in type ? type.digits : 0);

function depthOf(type: DataType): number {
  if (type.kind === "list") return 1 + depthOf(type.element);
  if (type.kind === "map") return 1 + Math.max(depthOf(type.key), depthOf(type.value));
  if (type.kind !== "struct") return 1;
  return 1 + type.fields.reduce((deepest, field) => Math.max(deepest, depthOf(field.type)), 0);
}
