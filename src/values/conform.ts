// Conformers, which convert a value to the canonical form of a column's type, or refuse it. No value is ever rounded or
// truncated.

import { isUtf8 } from "node:buffer";
import { formatNonNullType, type DataType, type SchemaField, type TimeDigits } from "../model/columns/data-type.ts";
import { formatPlural } from "../util/text.ts";
import { absBigInt, Decimal, isDecimalText, isFullPrecisionDouble, powerOfTen } from "./decimal.ts";
import { parseJson, toIsoText, toJson } from "./json.ts";
import { formatNumber, isNumeric, narrowDecimal, SAFE_DIGITS, type Numeric } from "./numbers.ts";
import { inspectValue, getField, isPlainObject, setField, type PlainObject } from "./plain-objects.ts";
import * as temporal from "./temporal.ts";
import { checkWellFormedText, ValueError, prependErrorPath } from "./value-error.ts";

/**
 * Returns the value in its type's canonical form, sharing no mutable object with the original. Throws a
 * `ValueError`.
 */
export type Conformer = (value: unknown) => unknown;

/**
 * Where values come from, which decides how strict a conformer is.
 * - `job`: from `emit`, for a declared type. A field that a struct's type lacks would be lost, so it is refused.
 * - `inferred`: from `emit`, for an inferred type. In addition, a `json` column refuses values that JSON would change.
 * - `file`: from a file with types. Fields that were not declared are left out.
 * - `json`: from JSON or other text. As with `file`, but bytes are base64, and maps are objects whose keys are text.
 */
export type ValueOrigin = "job" | "inferred" | "file" | "json";

type DataTypeOfKind<Kind> = DataType & { kind: Kind };

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const MAX_INT32 = 2 ** 31 - 1;
const MAX_INT64 = 2n ** 63n - 1n;
/** Any timestamp within this many days of 1970 fits in 64 bits of nanoseconds. */
const DAYS_THAT_FIT_AS_NANOS = 106_000;
/** Parquet's interval is three unsigned counts. */
const INTERVAL_FIELDS: SchemaField[] = ["months", "days", "milliseconds"].map((name) => ({
  name,
  type: { kind: "integer", bits: 32, signed: false, optional: false },
}));

/** Returns a conformer: a function that checks a value against `type`, and converts it to the type's canonical form. */
export function createConformer(type: DataType, origin: ValueOrigin): Conformer {
  const conform = createNonNullConformer(type, origin);
  return (value) => {
    if (value !== null && value !== undefined) return conform(value);
    if (type.optional) return null;
    const remedy = 'If it may be, add ? to its type, as in "string?", or `optional: true` to a nested type.';
    throw new ValueError(value, value === null ? "is null" : "is missing", remedy);
  };
}

const wrongTypeError = (value: unknown, type: DataType, remedy?: string) =>
  new ValueError(value, `is not of the type ${formatNonNullType(type)}`, remedy);

function createNonNullConformer(type: DataType, origin: ValueOrigin): Conformer {
  switch (type.kind) {
    case "string":
      return (value) => toText(value, type);
    case "boolean":
    case "null":
      return (value) => {
        if (typeof value !== type.kind) throw wrongTypeError(value, type);
        return value;
      };
    case "uuid":
      return (value) => {
        if (typeof value !== "string" || !UUID.test(value)) throw wrongTypeError(value, type);
        return value.toLowerCase();
      };
    case "json":
      return (value) => {
        if (origin === "inferred") checkIsJson(value);
        return parseJson(toJson(value));
      };
    case "integer":
      return createIntegerConformer(type);
    case "float":
      return (value) => toFloat(value, type);
    case "decimal":
      return createDecimalConformer(type);
    case "date":
      return (value) => toDate(value, type);
    case "time":
      return (value) => toTime(value, type);
    case "timestamp":
      return (value) => toTimestamp(value, type);
    case "bytes":
      return (value) => toBytes(value, type, origin);
    case "interval":
      return createRowConformer(INTERVAL_FIELDS, origin);
    case "list":
      return createListConformer(type, origin);
    case "map":
      return createMapConformer(type, origin);
    case "struct":
      return createRowConformer(type.fields, origin);
  }
}

function checkIsJson(value: unknown): void {
  if (value instanceof Date || value instanceof Uint8Array || value instanceof Map) {
    const problem = "is among values that only JSON holds together, and JSON would change its type";
    throw new ValueError(value, problem, 'Emit values of one kind there, or declare the column as "json".');
  }
  if (Array.isArray(value) || isPlainObject(value)) Object.values(value).forEach(checkIsJson);
}

function toText(value: unknown, type: DataType): string {
  if (typeof value === "string") {
    checkWellFormedText(value);
    return value;
  }
  if (isNumeric(value)) return formatNumber(value);
  if (typeof value === "boolean") return String(value);
  if (value instanceof Date) return toIsoText(value);
  // Hive and Impala store text as plain bytes.
  if (value instanceof Uint8Array && isUtf8(value)) return Buffer.from(value).toString();
  throw wrongTypeError(value, type);
}

/**
 * Converts a numeric value to a `Decimal`. A string of digits is accepted too, since that is how many systems keep
 * 64-bit integers and decimals exact in JSON.
 */
function toDecimal(value: unknown, type: DataType): Decimal {
  if (value instanceof Decimal) return value;
  if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && Number.isFinite(value))
    throw new ValueError(value, "is too large for a number to have kept its digits", "Use a bigint or a Decimal.");
  if (typeof value === "bigint") return new Decimal(value);
  if ((typeof value !== "number" && typeof value !== "string") || !isDecimalText(String(value)))
    throw wrongTypeError(value, type);
  try {
    return new Decimal(value);
  } catch {
    throw outOfRangeError(value, type);
  }
}

const outOfRangeError = (value: unknown, type: DataType, remedy?: string) =>
  new ValueError(value, `is outside the range of ${formatNonNullType(type)}`, remedy);

function createIntegerConformer(type: DataTypeOfKind<"integer">): Conformer {
  const least = type.signed ? -(2n ** BigInt(type.bits - 1)) : 0n;
  const bound = least + 2n ** BigInt(type.bits);
  const toWholeNumber = (value: unknown) => {
    if (typeof value === "bigint" || Number.isSafeInteger(value)) return value as bigint | number;
    const decimal = toDecimal(value, type);
    const whole = decimal.round(0);
    if (whole.compare(decimal) !== 0) throw new ValueError(value, "is not a whole number");
    return whole.unscaled;
  };
  return (value) => {
    const whole = toWholeNumber(value);
    if (whole < least || whole >= bound)
      throw outOfRangeError(value, type, 'Use a wider type, or "decimal(38,0)".');
    // Adding zero turns -0 into 0.
    return type.bits === 64 ? BigInt(whole) : Number(whole) + 0;
  };
}

function createDecimalConformer(type: DataTypeOfKind<"decimal">): Conformer {
  const bound = powerOfTen(type.precision);
  const factor = Number(`1e${type.scale}`);
  const safeBound = type.scale <= SAFE_DIGITS ? 10 ** Math.min(type.precision, SAFE_DIGITS) : 0;
  return (value) => {
    if (typeof value === "number") {
      // A shortcut that avoids parsing: if so few digits give the number back, they are the digits that it prints as.
      const unscaled = Math.round(value * factor);
      if (Math.abs(unscaled) < safeBound && unscaled / factor === value)
        return new Decimal(BigInt(unscaled), type.scale);
    }
    const decimal = toDecimal(value, type);
    const scaled = decimal.round(type.scale);
    if (decimal.scale > type.scale && scaled.compare(decimal) !== 0) {
      const remedy = `Give the column a larger scale, or round it with new Decimal(value).round(${type.scale}).`;
      throw new ValueError(value, `has more than ${formatPlural(type.scale, "decimal")}`, remedy);
    }
    if (absBigInt(scaled.unscaled) >= bound)
      throw outOfRangeError(value, type, "Give the column a larger precision.");
    return scaled;
  };
}

function toFloat(value: unknown, type: DataTypeOfKind<"float">): number {
  if (!isNumeric(value)) throw wrongTypeError(value, type);
  const number = typeof value === "number" ? value : narrowToDouble(new Decimal(value));
  if (typeof number !== "number")
    throw new ValueError(value, "has more digits than a number keeps", 'Use "int64", "decimal(p,s)" or "string".');
  if (type.bits === 64 || !Number.isFinite(number)) return number;
  const isExact = type.bits === 32 ? Math.fround(number) === number : isFloat16(number);
  if (isExact) return number;
  throw new ValueError(
    value,
    `has more digits than a float${type.bits} keeps`,
    'Use "number", or Math.fround(value).',
  );
}

function narrowToDouble(decimal: Decimal): Numeric {
  const nearest = decimal.toNumber();
  return isFullPrecisionDouble(decimal, nearest) ? nearest : narrowDecimal(decimal.unscaled, decimal.scale);
}

/** Whether half precision holds the number: 11 significant bits, steps of at least 2 ** -24, and at most 65,504. */
function isFloat16(number: number): boolean {
  const step = 2 ** Math.max(Math.floor(Math.log2(Math.abs(number))) - 10, -24);
  return Math.abs(number) <= 65_504 && number % step === 0;
}

function toDate(value: unknown, type: DataType): string {
  const text = value instanceof Date ? toIsoText(value).replace("T00:00:00.000Z", "") : value;
  const days = typeof text === "string" ? temporal.parseDate(text) : undefined;
  if (days === undefined) throw wrongTypeError(value, type, 'A date is text such as "2024-02-29".');
  // In Parquet, the greatest 32-bit value and its negation stand for the infinities. The least value is an ordinary
  // date.
  if (Number.isFinite(days) && Math.abs(days) >= MAX_INT32 && days !== -MAX_INT32 - 1)
    throw outOfRangeError(value, type);
  return temporal.formatDate(days);
}

function toTime(value: unknown, type: DataTypeOfKind<"time">): string {
  const nanos = typeof value === "string" ? temporal.parseTime(value) : undefined;
  if (nanos === undefined) throw wrongTypeError(value, type, 'A time is text such as "13:45:00.250".');
  checkFraction(value, nanos, type);
  return temporal.formatTime(nanos);
}

function toTimestamp(value: unknown, type: DataTypeOfKind<"timestamp">): string {
  const text = value instanceof Date ? toIsoText(value) : value;
  const timestamp = typeof text === "string" ? temporal.parseTimestamp(text) : undefined;
  if (!timestamp)
    throw wrongTypeError(value, type, `A timestamp is text such as "2024-02-29T13:45:00${type.zoned ? "Z" : ""}".`);
  if (!Number.isFinite(timestamp.days)) {
    if (type.digits === 9) throw outOfRangeError(value, type);
    return temporal.formatTimestamp(timestamp);
  }
  if (timestamp.zoned && !type.zoned)
    throw new ValueError(value, "has a time zone, and the column is for local times", 'Use "timestamptz".');
  if (!timestamp.zoned && type.zoned)
    throw new ValueError(value, "has no time zone", 'Use "timestamp", or add Z or an offset to the value.');
  checkFraction(value, timestamp.nanos, type);
  if (!fitsInt64(timestamp, type))
    throw outOfRangeError(value, type, "Nanoseconds reach from the year 1677 to 2262.");
  // A fixed number of digits before the Z makes the text sort as the instants do.
  return temporal.formatTimestamp(timestamp, type.digits);
}

function fitsInt64(timestamp: temporal.Timestamp, type: DataTypeOfKind<"timestamp">): boolean {
  if (Math.abs(timestamp.days) < DAYS_THAT_FIT_AS_NANOS) return true;
  // INT96 is read and written as Spark does, through 64 bits of microseconds.
  const ticks = temporal.toEpochTicks(timestamp, 9) / powerOfTen(type.int96 ? 3 : 9 - type.digits);
  // Except in a column of nanoseconds, the greatest value and its negation stand for the infinities.
  if (absBigInt(ticks) === MAX_INT64) return type.digits === 9;
  return ticks === BigInt.asIntN(64, ticks);
}

function checkFraction(value: unknown, nanos: number, type: DataTypeOfKind<"time" | "timestamp">): void {
  const digits = temporal.fractionDigitsOf(nanos);
  if (digits <= type.digits) return;
  const remedy = `Use "${formatNonNullType({ ...type, digits: digits as TimeDigits })}".`;
  throw new ValueError(value, `has more than ${type.digits} digits after its seconds`, remedy);
}

function toBytes(value: unknown, type: DataTypeOfKind<"bytes">, origin: ValueOrigin): Uint8Array {
  const isBase64 = origin === "json" && typeof value === "string";
  if (!isBase64 && !(value instanceof Uint8Array)) throw wrongTypeError(value, type, "Bytes are a Uint8Array.");
  const bytes = isBase64 ? Buffer.from(value, "base64") : Buffer.from(value as Uint8Array);
  // Node's base64 decoder silently skips invalid characters.
  if (isBase64 && bytes.toString("base64") !== value) throw new ValueError(value, "is not base64");
  if (type.length !== undefined && bytes.length !== type.length)
    throw new ValueError(value, `does not have the ${formatPlural(type.length, "byte")} of its column`);
  return bytes;
}

function createListConformer(type: DataTypeOfKind<"list">, origin: ValueOrigin): Conformer {
  const conform = createConformer(type.element, origin);
  return (value) => {
    if (!Array.isArray(value)) throw wrongTypeError(value, type);
    const list: unknown[] = [];
    try {
      for (const element of value) list.push(conform(element));
    } catch (error) {
      throw prependErrorPath(error, list.length);
    }
    return list;
  };
}

function createMapConformer(type: DataTypeOfKind<"map">, origin: ValueOrigin): Conformer {
  const conformKey = createConformer(type.key, origin);
  const conformValue = createConformer(type.value, origin);
  // An object's keys are text, so a key of one of these types is written as JSON.
  const keysAreJson = ["boolean", "float", "list", "map", "struct", "interval"].includes(type.key.kind);
  return (value) => {
    if (!(value instanceof Map) && !isPlainObject(value)) throw wrongTypeError(value, type);
    const map = new Map<unknown, unknown>();
    const entries = value instanceof Map ? [...value] : Object.entries(value);
    for (const [key, element] of entries) {
      try {
        const isJsonText = keysAreJson && !(value instanceof Map);
        map.set(conformKey(isJsonText ? parseMapKey(key as string, type.key) : key), conformValue(element));
      } catch (error) {
        throw prependErrorPath(error, `[${inspectValue(key)}]`);
      }
    }
    if (map.size < entries.length)
      throw new ValueError(value, `has two keys that are one ${formatNonNullType(type.key)}`);
    return map;
  };
}

function parseMapKey(name: string, type: DataType): unknown {
  try {
    return parseJson(name);
  } catch {
    throw wrongTypeError(name, type);
  }
}

/** Returns the conformer for a row or a struct. Its result has each of the `fields`, and no other. */
export function createRowConformer(fields: SchemaField[], origin: ValueOrigin): (value: unknown) => PlainObject {
  const names = new Set(fields.map(({ name }) => name));
  const conformers = fields.map(({ name, type }) => ({ name, conform: createConformer(type, origin) }));
  return (value) => {
    if (Object.prototype.toString.call(value) !== "[object Object]" || value instanceof Decimal)
      throw new ValueError(value, "is not an object with fields");
    const given = value as PlainObject;
    if (origin === "job" || origin === "inferred") checkHasNoOtherField(given, names);
    const row: PlainObject = {};
    for (const { name, conform } of conformers) {
      try {
        setField(row, name, conform(getField(given, name)));
      } catch (error) {
        throw prependErrorPath(error, name);
      }
    }
    return row;
  };
}

function checkHasNoOtherField(row: PlainObject, names: ReadonlySet<string>): void {
  for (const name in row) {
    if (names.has(name) || row[name] === undefined) continue;
    const problem = `has no place among the columns ${[...names].join(", ").slice(0, 300)}`;
    throw prependErrorPath(
      new ValueError(row[name], problem, "Add it to `columns`, or leave it out of the row."),
      name,
    );
  }
}
