// What a job emits, as the lines and rows that formats write. A task and `testJob` both check their output here.

import type { Field } from "../../model/columns/data-type.ts";
import type { Format } from "../formats.ts";
import { rowConformerFor } from "../../values/conform.ts";
import { copyForOutput } from "../../values/copy.ts";
import { Decimal } from "../../values/decimal.ts";
import { toBase64, toIsoText, toJson } from "../../values/json.ts";
import { isPlainObject, setField, type PlainObject } from "../../values/objects.ts";
import { checkWellFormed, ValueError } from "../../values/value-error.ts";

export type RecordMaker<T> = (keyOrRecord: unknown, value: unknown, isPair: boolean) => T;

const BREAK_IN_KEY = /[\t\n\r]/;
const BREAK_IN_VALUE = /[\n\r]/;

/** Whether the format's records are rows with columns, and not lines or any JSON value. */
export const hasColumns = ({ kind, options }: Format<unknown>): boolean =>
  kind !== "lines" && (kind !== "jsonLines" || options.columns !== undefined || options.partitionBy !== undefined);

/** Whether the columns of the format's files are chosen from the rows. */
export const infersColumns = ({ kind, options }: Format<unknown>): boolean =>
  (kind === "csv" || kind === "tsv" || kind === "parquet") && options.columns === undefined;

export const toLine: RecordMaker<string> = (key, value) => {
  const keyText = Array.isArray(key)
    ? key.map((part) => fieldOf(part, BREAK_IN_KEY)).join("\t")
    : fieldOf(key, value === undefined ? BREAK_IN_VALUE : BREAK_IN_KEY);
  return value === undefined ? keyText : `${keyText}\t${fieldOf(value, BREAK_IN_VALUE)}`;
};

function fieldOf(value: unknown, breaks: RegExp): string {
  if (typeof value !== "string") return textOf(value);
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
  checkWellFormed(value);
  return value;
}

function textOf(value: unknown): string {
  if (typeof value === "number" || typeof value === "bigint" || value instanceof Decimal) return String(value);
  if (value === null || value === undefined) return "";
  if (value instanceof Date) return toIsoText(value);
  return value instanceof Uint8Array ? toBase64(value) : toJson(value);
}

export const toJsonLine: RecordMaker<string> = (key, value, isPair) =>
  toJson(isPair ? { key, value: value ?? null } : key);

/**
 * A row shares nothing with what was emitted. With `fields` it has just those, in their types' forms. It is a list of
 * cells where the job emits one to a CSV file that has no header.
 */
export function rowMakerFor(
  format: Format<unknown>,
  fields: Field[] | undefined,
): RecordMaker<PlainObject | unknown[]> {
  const conform = fields && rowConformerFor(fields, "job");
  const takesLists = format.options.header === false && !format.options.partitionBy;
  return (keyOrRecord, value, isPair) => {
    if (isPair) {
      const row = rowOfPair(copyForOutput(keyOrRecord), copyForOutput(value), format.kind !== "jsonLines");
      return conform ? conform(row) : row;
    }
    if (takesLists && Array.isArray(keyOrRecord))
      return fields && conform ? conform(named(keyOrRecord, fields)) : (copyForOutput(keyOrRecord) as unknown[]);
    const row = conform && isPlainObject(keyOrRecord) ? keyOrRecord : copyForOutput(keyOrRecord);
    if (!isPlainObject(row)) throw new ValueError(row, "is no row", "Emit an object, or a key and a value.");
    return conform ? conform(row) : row;
  };
}

/** In a table, a tuple becomes `key_1` and so on, and a value with fields gives those in place of `value`. */
function rowOfPair(key: unknown, value: unknown, isFlat: boolean): PlainObject {
  if (!isFlat) return { key, value: value ?? null };
  const keys = Array.isArray(key)
    ? Object.fromEntries(key.map((part, index) => [`key_${index + 1}`, part]))
    : { key };
  const isSpread = isPlainObject(value) && !Object.keys(keys).some((name) => Object.hasOwn(value, name));
  return isSpread ? { ...keys, ...value } : { ...keys, value };
}

function named(cells: unknown[], fields: Field[]): PlainObject {
  if (cells.length > fields.length) throw new ValueError(cells, `has more cells than the ${fields.length} columns`);
  const row: PlainObject = {};
  for (const [position, { name }] of fields.entries()) setField(row, name, cells[position]);
  return row;
}
