// The columns that an input's `name=value` folders give its rows.

import { BadRecord } from "../../values/bad-record.ts";
import { createConformer } from "../../values/conform.ts";
import { isDecimalText } from "../../values/decimal.ts";
import { formatNumber, parseNumber } from "../../values/numbers.ts";
import { isPlainObject, setField } from "../../values/plain-objects.ts";
import { ValueError, prependErrorPath } from "../../values/value-error.ts";
import type { DataType, SchemaField, ScalarType } from "../../model/columns/data-type.ts";
import { HowdahError } from "../../model/errors.ts";
import { parsePartitionValues } from "./hive-partitions.ts";
import type { RecordBatch } from "./record-batch.ts";

/** The types that a folder column may be inferred to have, in order of preference. Any other column is text. */
const INFERRED_TYPES: ScalarType[] = [
  { kind: "integer", bits: 64, signed: true },
  { kind: "float", bits: 64 },
  { kind: "boolean" },
  { kind: "date" },
];

/**
 * Returns the distinct texts of each folder column of an input. `bases[i]` is the path under which `paths[i]` was
 * listed.
 */
export function collectFolderTexts(paths: string[], bases: string[]): Map<string, Set<string>> {
  const columns = new Map<string, Set<string>>();
  for (const [index, path] of paths.entries()) {
    if (!path.includes("=")) continue;
    for (const [name, text] of parsePartitionValues(path, bases[index])) {
      const texts = columns.get(name) ?? new Set();
      columns.set(name, texts);
      if (text !== null) texts.add(text);
    }
  }
  return columns;
}

/**
 * Infers a folder column's type. The type that the writer `recorded` wins if all the texts fit it. Otherwise a type is
 * chosen only if each text is exactly how its value would be written, so `007` stays text.
 */
export function inferFolderType(texts: Set<string>, recorded: DataType | undefined): DataType {
  const fitsAll = (type: DataType, isExact: (text: string, value: unknown) => boolean) => {
    const conform = createConformer(type, "file");
    try {
      return [...texts].every((text) => isExact(text, conform(parseFolderValue(text, type))));
    } catch {
      return false; // A text is not a value of this type.
    }
  };
  if (recorded && fitsAll(recorded, () => true)) return { ...recorded, optional: true };
  const isAsWritten = (text: string, value: unknown) =>
    text === (typeof value === "number" ? formatNumber(value) : String(value));
  const candidates = INFERRED_TYPES.map((type) => ({ ...type, optional: true }));
  return candidates.find((type) => fitsAll(type, isAsWritten)) ?? { kind: "string", optional: true };
}

/**
 * Returns the value as a typed file would give it. Text that does not fit the type stays text, for a conformer to
 * refuse.
 */
function parseFolderValue(text: string | null, { kind }: DataType): unknown {
  if (text === null) return null;
  if (kind === "boolean" && /^(true|false)$/i.test(text)) return text.toLowerCase() === "true";
  if (kind === "float" && /^(NaN|-?Infinity)$/.test(text)) return Number(text);
  const isNumber = kind === "integer" || kind === "float" || kind === "decimal";
  return isNumber && isDecimalText(text) ? parseNumber(text) : text;
}

/**
 * Returns the value of each folder column for one file. If columns are `declared`, only they are returned, in their
 * types.
 */
export function resolveFolderValues(
  path: string,
  columns: SchemaField[],
  declared: SchemaField[] | undefined,
): Map<string, unknown> {
  if (columns.length === 0) return new Map();
  const texts = parsePartitionValues(path);
  if (!declared)
    return new Map(columns.map(({ name, type }) => [name, parseFolderValue(texts.get(name) ?? null, type)]));
  const values = new Map<string, unknown>();
  for (const { name, type } of declared) {
    // Hive writes names in lower case.
    const column =
      columns.find((each) => each.name === name) ??
      columns.find((each) => each.name.toLowerCase() === name.toLowerCase());
    const text = column && texts.get(column.name);
    if (text === undefined) continue;
    try {
      values.set(name, createConformer(type, "file")(parseFolderValue(text, type)));
    } catch (error) {
      if (!(error instanceof ValueError)) throw error;
      prependErrorPath(error, name);
      throw new HowdahError("INPUT_UNCLEAR", `The input ${path} is in a folder ${error.reason("whose")}.`, {
        remedy: error.remedy ?? "Correct `columns`, or leave that folder out of the input.",
      });
    }
  }
  return values;
}

/** Adds the folders' values to each row, unless it has the field. A row that is a list gets them at its end. */
export function addFolderValues(
  { records }: RecordBatch,
  values: Map<string, unknown>,
  rowsAreLists: boolean,
): void {
  for (const record of records) {
    if (rowsAreLists && !(record instanceof BadRecord)) (record as unknown[]).push(...values.values());
    if (!isPlainObject(record)) continue;
    for (const [name, value] of values) if (!Object.hasOwn(record, name)) setField(record, name, value);
  }
}
