// JSON that keeps every digit. `JSON.parse` and `JSON.stringify` do the work wherever that is exact.

import { randomUUID } from "node:crypto";
import { Decimal } from "./decimal.ts";
import { instanceToPlainValue } from "./class-instances.ts";
import { formatNumber, parseNumber, SAFE_DIGITS } from "./numbers.ts";
import { isPlainObject } from "./plain-objects.ts";
import { checkValueDepth, ValueError, prependErrorPath } from "./value-error.ts";

/** Matches a JSON string or number. Strings are matched so that digits inside them are not taken for numbers. */
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
/** Matches more digits than a double keeps. The class is written out, which lets V8 skip ahead in the text. */
const LONG_DIGIT_RUN = new RegExp("[\\d.]".repeat(SAFE_DIGITS + 1));
/** Only an exponent of three or more digits can take a number beyond the range of a double. */
const LONG_EXPONENT = /\d[eE][+-]?\d{3,}(?![\w"-])/;

/** A random prefix for the placeholders in `parseJson`, which no data has. */
let placeholderPrefix: string | undefined;

/** Like `JSON.parse`, but a number that a double would change becomes a `bigint` or a `Decimal`. */
export function parseJson(text: string): unknown {
  const parsed: unknown = JSON.parse(text);
  if (!LONG_DIGIT_RUN.test(text) && !LONG_EXPONENT.test(text)) return parsed;
  // Each such number is replaced by a placeholder string, and is put back as the text is parsed again.
  const exact: unknown[] = [];
  placeholderPrefix ??= randomUUID();
  const prefix = placeholderPrefix;
  const marked = text.replace(STRING_OR_NUMBER, (token) => {
    if (token.startsWith('"')) return token;
    const value = parseNumber(token);
    if (typeof value === "number") return token;
    exact.push(value);
    return `"${prefix}${exact.length - 1}"`;
  });
  if (exact.length === 0) return parsed;
  return JSON.parse(marked, (_name, value: unknown) =>
    typeof value === "string" && value.startsWith(prefix) ? exact[Number(value.slice(prefix.length))] : value,
  );
}

export const toBase64 = (bytes: Uint8Array): string =>
  Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64");

export function toIsoText(date: Date): string {
  if (Number.isNaN(date.getTime())) throw new ValueError(date, "is no moment in time");
  return date.toISOString();
}

/** Bytes become base64, a `Date` ISO text and a `Map` an object. Throws a `ValueError` for what JSON cannot hold. */
export function toJson(value: unknown): string {
  return isPlainJson(value, 0) ? JSON.stringify(value ?? null) : stringifyValue(value, 0);
}

/** Whether `JSON.stringify` writes the value exactly. */
function isPlainJson(value: unknown, depth: number): boolean {
  if (typeof value === "number") return Math.abs(value) <= Number.MAX_SAFE_INTEGER && !Object.is(value, -0);
  if (typeof value !== "object")
    return typeof value === "string" || typeof value === "boolean" || value === undefined;
  if (value === null) return true;
  checkValueDepth(value, depth);
  if (Array.isArray(value)) return value.every((element) => isPlainJson(element, depth + 1));
  if (!isPlainObject(value)) return false;
  for (const name in value) if (!isPlainJson(value[name], depth + 1)) return false;
  return true;
}

function stringifyValue(value: unknown, depth: number): string {
  if (value === null || value === undefined) return "null";
  if (typeof value === "string" || typeof value === "boolean") return JSON.stringify(value);
  if (typeof value === "number" && !Number.isFinite(value))
    throw new ValueError(
      value,
      "is not a JSON number: JSON has no NaN or Infinity",
      "Emit null or text in its place.",
    );
  if (typeof value === "number" || typeof value === "bigint" || value instanceof Decimal)
    return formatNumber(value);
  if (value instanceof Uint8Array) return `"${toBase64(value)}"`;
  if (value instanceof Date) return `"${toIsoText(value)}"`;
  checkValueDepth(value, depth);
  if (Array.isArray(value))
    return `[${Array.from(value, (element, index) => stringifyMember(element, index, depth)).join()}]`;
  if (value instanceof Map) return stringifyObject(toStringKeyedEntries(value), depth);
  if (typeof value !== "object") throw new ValueError(value, "cannot be written, since it is not JSON");
  const isWrittenAsItIs = isPlainObject(value) && typeof value.toJSON !== "function";
  return isWrittenAsItIs
    ? stringifyObject(Object.entries(value), depth)
    : stringifyValue(instanceToPlainValue(value), depth + 1);
}

function stringifyMember(value: unknown, pathSegment: string | number, depth: number): string {
  try {
    return stringifyValue(value, depth + 1);
  } catch (error) {
    throw prependErrorPath(error, pathSegment);
  }
}

function stringifyObject(entries: [string, unknown][], depth: number): string {
  const members = entries
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${JSON.stringify(name)}:${stringifyMember(value, name, depth)}`);
  return `{${members.join()}}`;
}

/** Turns the keys of a `Map` into property names. A key that is not text becomes its own JSON, without quotes. */
function toStringKeyedEntries(map: Map<unknown, unknown>): [string, unknown][] {
  const entries = Array.from(map, ([key, value]): [string, unknown] => {
    const json = toJson(key);
    return [json.startsWith('"') ? (JSON.parse(json) as string) : json, value];
  });
  if (new Set(entries.map(([name]) => name)).size < entries.length)
    throw new ValueError(map, "has two keys that JSON would write alike", "Emit [...map], a list of pairs.");
  return entries;
}
