// Converts what a job emits to the lines and rows that formats write. A task and `testJob` both check output here.

import type { SchemaField } from "../../model/columns/data-type.ts";
import { formatTraitsOf, isTabular } from "../descriptor/format-traits.ts";
import type { Format } from "../descriptor/format.ts";
import { createRowConformer } from "../../values/conform.ts";
import { copyForOutput } from "../../values/deep-copy.ts";
import { Decimal } from "../../values/decimal.ts";
import { toBase64, toIsoText, toJson } from "../../values/json.ts";
import { isPlainObject, setField, type PlainObject } from "../../values/plain-objects.ts";
import { checkWellFormedText, ValueError } from "../../values/value-error.ts";

/** Takes the arguments of one `emit`. `isPair` tells `emit(key, value)` from `emit(record)`. */
export type RecordConverter<T> = (keyOrRecord: unknown, value: unknown, isPair: boolean) => T;

const BREAK_IN_KEY = /[\t\n\r]/;
const BREAK_IN_VALUE = /[\n\r]/;

/** Returns the converter for an output that has no columns. */
export function lineConverterFor(format: Format<unknown>): RecordConverter<string> {
  return formatTraitsOf(format).columns === "none" ? toLine : toJsonLine;
}

const toLine: RecordConverter<string> = (key, value) => {
  const keyText = Array.isArray(key)
    ? key.map((part) => formatLineField(part, BREAK_IN_KEY)).join("\t")
    : formatLineField(key, value === undefined ? BREAK_IN_VALUE : BREAK_IN_KEY);
  return value === undefined ? keyText : `${keyText}\t${formatLineField(value, BREAK_IN_VALUE)}`;
};

function formatLineField(value: unknown, breaks: RegExp): string {
  if (typeof value !== "string") return formatNonString(value);
  if (breaks.test(value)) {
    const problem = /[\n\r]/.test(value)
      ? "a line break, which would end its line"
      : "a tab, which would end its field";
    throw new ValueError(
      value,
      `has ${problem} in lines()`,
      "Write jsonLines() or csv(), which keep any text, or replace the character. For several fields, emit a tuple.",
    );
  }
  checkWellFormedText(value);
  return value;
}

function formatNonString(value: unknown): string {
  if (typeof value === "number" || typeof value === "bigint" || value instanceof Decimal) return String(value);
  if (value === null || value === undefined) return "";
  if (value instanceof Date) return toIsoText(value);
  return value instanceof Uint8Array ? toBase64(value) : toJson(value);
}

const toJsonLine: RecordConverter<string> = (key, value, isPair) =>
  toJson(isPair ? { key, value: value ?? null } : key);

/**
 * Returns the converter for an output with columns. A row shares no object with what was emitted. With `fields`, a
 * row has exactly those fields, converted to their types. A list that is emitted to CSV with no header stays a list
 * of cells.
 */
export function createRowConverter(
  format: Format<unknown>,
  fields: SchemaField[] | undefined,
): RecordConverter<PlainObject | unknown[]> {
  const conform = fields && createRowConformer(fields, "job");
  const takesLists = format.options.header === false && !format.options.partitionBy;
  const flattensPairs = isTabular(format);
  return (keyOrRecord, value, isPair) => {
    if (isPair) {
      const row = pairToRow(copyForOutput(keyOrRecord), copyForOutput(value), flattensPairs);
      return conform ? conform(row) : row;
    }
    if (takesLists && Array.isArray(keyOrRecord))
      return fields && conform
        ? conform(cellsToRow(keyOrRecord, fields))
        : (copyForOutput(keyOrRecord) as unknown[]);
    const row = conform && isPlainObject(keyOrRecord) ? keyOrRecord : copyForOutput(keyOrRecord);
    if (!isPlainObject(row)) throw new ValueError(row, "is no row", "Emit an object, or a key and a value.");
    return conform ? conform(row) : row;
  };
}

/** In a flat row, a tuple key becomes `key_1` and so on, and the fields of an object value replace `value`. */
function pairToRow(key: unknown, value: unknown, isFlat: boolean): PlainObject {
  if (!isFlat) return { key, value: value ?? null };
  const keys = Array.isArray(key)
    ? Object.fromEntries(key.map((part, index) => [`key_${index + 1}`, part]))
    : { key };
  const isSpread = isPlainObject(value) && !Object.keys(keys).some((name) => Object.hasOwn(value, name));
  return isSpread ? { ...keys, ...value } : { ...keys, value };
}

function cellsToRow(cells: unknown[], fields: SchemaField[]): PlainObject {
  if (cells.length > fields.length) throw new ValueError(cells, `has more cells than the ${fields.length} columns`);
  const row: PlainObject = {};
  for (const [position, { name }] of fields.entries()) setField(row, name, cells[position]);
  return row;
}
