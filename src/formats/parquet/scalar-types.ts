// Converts between Howdah's scalar types and Parquet's physical types with their annotations.

import type { ScalarType, TimeDigits } from "../../model/columns/data-type.ts";
import { MAX_NUMBER_DIGITS } from "../../model/limits.ts";
import { UnsupportedFeatureError } from "./errors.ts";
import { MalformedDataError } from "../../records/byte-strings.ts";
import { CONVERTED_TYPE, PHYSICAL_TYPE, type LogicalType, type SchemaElement, type TimeType } from "./metadata.ts";

export type StorageType = Omit<SchemaElement, "name" | "repetition" | "childCount">;
export type ScalarTypeOfKind<Kind> = ScalarType & { kind: Kind };

/** DuckDB stores an infinite date or timestamp as one of these values, or as its negation. */
export const INFINITE_DAYS = 2 ** 31 - 1;
export const INFINITE_TICKS = 2n ** 63n - 1n;

const INTEGER_BITS = [8, 16, 32, 64] as const;
const MAX_INT32_DIGITS = 9;
const MAX_INT64_DIGITS = 18;
const UUID_BYTES = 16;
const INTERVAL_BYTES = 12;
const TIME_UNITS = { 3: { millis: {} }, 6: { micros: {} }, 9: { nanos: {} } };
const CONVERTED_TIMES: Record<"time" | "timestamp", Partial<Record<TimeDigits, number>>> = {
  time: { 3: CONVERTED_TYPE.timeMillis, 6: CONVERTED_TYPE.timeMicros },
  timestamp: { 3: CONVERTED_TYPE.timestampMillis, 6: CONVERTED_TYPE.timestampMicros },
};
const BYTE_WIDTHS = new Map<number | undefined, number>([
  [PHYSICAL_TYPE.boolean, 1],
  [PHYSICAL_TYPE.int32, 4],
  [PHYSICAL_TYPE.int64, 8],
  [PHYSICAL_TYPE.int96, 12],
  [PHYSICAL_TYPE.float, 4],
  [PHYSICAL_TYPE.double, 8],
]);

/** Returns the size of one value in bytes, or undefined if it varies. A boolean takes a byte until it is packed. */
export function byteWidthOf({ type, typeLength }: StorageType): number | undefined {
  return type === PHYSICAL_TYPE.fixedLengthByteArray ? typeLength : BYTE_WIDTHS.get(type);
}

const fixedLengthBytes = (typeLength: number): StorageType => ({
  type: PHYSICAL_TYPE.fixedLengthByteArray,
  typeLength,
});
const annotatedBytes = (name: "enum" | "json" | "bson"): StorageType => ({
  type: PHYSICAL_TYPE.byteArray,
  convertedType: CONVERTED_TYPE[name],
  logicalType: { [name]: {} },
});

/** Returns the physical type and the annotations with which Howdah writes a type. */
export function toStorageType(type: ScalarType): StorageType {
  switch (type.kind) {
    case "boolean":
      return { type: PHYSICAL_TYPE.boolean };
    case "null":
      return { type: PHYSICAL_TYPE.int32, logicalType: { alwaysNull: {} } };
    case "string":
      if (type.annotation) return annotatedBytes(type.annotation === "JSON" ? "json" : "enum");
      return { type: PHYSICAL_TYPE.byteArray, convertedType: CONVERTED_TYPE.utf8, logicalType: { string: {} } };
    case "json":
      return annotatedBytes("json");
    case "bytes":
      if (type.annotation) return annotatedBytes("bson");
      return type.length === undefined ? { type: PHYSICAL_TYPE.byteArray } : fixedLengthBytes(type.length);
    case "uuid":
      return { ...fixedLengthBytes(UUID_BYTES), logicalType: { uuid: {} } };
    case "interval":
      return { ...fixedLengthBytes(INTERVAL_BYTES), convertedType: CONVERTED_TYPE.interval };
    case "integer":
      return {
        type: type.bits === 64 ? PHYSICAL_TYPE.int64 : PHYSICAL_TYPE.int32,
        convertedType: (type.signed ? CONVERTED_TYPE.int8 : CONVERTED_TYPE.uint8) + INTEGER_BITS.indexOf(type.bits),
        logicalType: { integer: { bitWidth: type.bits, isSigned: type.signed } },
      };
    case "float":
      if (type.bits === 16) return { ...fixedLengthBytes(2), logicalType: { float16: {} } };
      return { type: type.bits === 32 ? PHYSICAL_TYPE.float : PHYSICAL_TYPE.double };
    case "decimal":
      return decimalStorageOf(type);
    case "date":
      return { type: PHYSICAL_TYPE.int32, convertedType: CONVERTED_TYPE.date, logicalType: { date: {} } };
    case "time":
    case "timestamp":
      return timeStorageOf(type);
  }
}

function decimalStorageOf({ precision, scale }: ScalarTypeOfKind<"decimal">): StorageType {
  const annotation = {
    convertedType: CONVERTED_TYPE.decimal,
    scale,
    precision,
    logicalType: { decimal: { scale, precision } },
  };
  if (precision <= MAX_INT32_DIGITS) return { type: PHYSICAL_TYPE.int32, ...annotation };
  if (precision <= MAX_INT64_DIGITS) return { type: PHYSICAL_TYPE.int64, ...annotation };
  const signedBits = (10n ** BigInt(precision)).toString(2).length + 1;
  return { ...fixedLengthBytes(Math.ceil(signedBits / 8)), ...annotation };
}

function timeStorageOf(type: ScalarTypeOfKind<"time" | "timestamp">): StorageType {
  if (type.kind === "timestamp" && type.int96) return { type: PHYSICAL_TYPE.int96 };
  // The format asks for a converted type on local times too, although older readers then take them for UTC.
  const convertedType = CONVERTED_TIMES[type.kind][type.digits];
  const logicalType = { [type.kind]: { isAdjustedToUtc: type.zoned, unit: TIME_UNITS[type.digits] } };
  return {
    type: type.kind === "time" && type.digits === 3 ? PHYSICAL_TYPE.int32 : PHYSICAL_TYPE.int64,
    convertedType,
    logicalType: type.convertedOnly && type.zoned && convertedType !== undefined ? undefined : logicalType,
  };
}

/**
 * Returns the type of a stored column. As in other readers, an annotation from a later version of the format is
 * ignored.
 */
export function toScalarType(storage: StorageType): ScalarType {
  const physical = physicalTypeOf(storage);
  const annotated = (storage.logicalType && logicalTypeOf(storage.logicalType)) ?? convertedTypeOf(storage);
  if (!annotated) return physical;
  if (!canHold(storage, annotated))
    throw new UnsupportedFeatureError(`the annotation ${annotated.kind} on another type's values`);
  return annotated;
}

function physicalTypeOf({ type, typeLength = 0 }: StorageType): ScalarType {
  switch (type) {
    case PHYSICAL_TYPE.boolean:
      return { kind: "boolean" };
    case PHYSICAL_TYPE.int32:
    case PHYSICAL_TYPE.int64:
      return { kind: "integer", bits: type === PHYSICAL_TYPE.int32 ? 32 : 64, signed: true };
    case PHYSICAL_TYPE.int96:
      return { kind: "timestamp", digits: 9, zoned: true, int96: true };
    case PHYSICAL_TYPE.float:
    case PHYSICAL_TYPE.double:
      return { kind: "float", bits: type === PHYSICAL_TYPE.float ? 32 : 64 };
    case PHYSICAL_TYPE.byteArray:
      return { kind: "bytes" };
    case PHYSICAL_TYPE.fixedLengthByteArray:
      if (typeLength < 1) throw new MalformedDataError("values of a fixed length have no length");
      return { kind: "bytes", length: typeLength };
    default:
      throw new UnsupportedFeatureError(`Parquet's physical type ${type}`);
  }
}

function logicalTypeOf(logical: LogicalType): ScalarType | undefined {
  if (logical.string) return { kind: "string" };
  if (logical.enum) return { kind: "string", annotation: "ENUM" };
  if (logical.json) return { kind: "string", annotation: "JSON" };
  if (logical.bson) return { kind: "bytes", annotation: "BSON" };
  if (logical.uuid) return { kind: "uuid" };
  if (logical.float16) return { kind: "float", bits: 16 };
  if (logical.date) return { kind: "date" };
  if (logical.time) return timeTypeOf("time", logical.time);
  if (logical.timestamp) return timeTypeOf("timestamp", logical.timestamp);
  if (logical.decimal) return decimalTypeOf(logical.decimal);
  if (logical.alwaysNull) return { kind: "null" };
  if (logical.geometry) throw new UnsupportedFeatureError("the type GEOMETRY");
  if (logical.geography) throw new UnsupportedFeatureError("the type GEOGRAPHY");
  if (!logical.integer) return undefined;
  const { bitWidth, isSigned } = logical.integer;
  const bits = INTEGER_BITS.find((each) => each === bitWidth);
  if (!bits) throw new UnsupportedFeatureError(`an integer of ${bitWidth} bits`);
  return { kind: "integer", bits, signed: isSigned };
}

function convertedTypeOf({ convertedType, precision = 0, scale = 0 }: StorageType): ScalarType | undefined {
  switch (convertedType) {
    case undefined:
      return undefined;
    case CONVERTED_TYPE.utf8:
      return { kind: "string" };
    case CONVERTED_TYPE.enum:
      return { kind: "string", annotation: "ENUM" };
    case CONVERTED_TYPE.json:
      return { kind: "string", annotation: "JSON" };
    case CONVERTED_TYPE.bson:
      return { kind: "bytes", annotation: "BSON" };
    case CONVERTED_TYPE.decimal:
      return decimalTypeOf({ precision, scale });
    case CONVERTED_TYPE.date:
      return { kind: "date" };
    case CONVERTED_TYPE.interval:
      return { kind: "interval" };
  }
  for (const kind of ["time", "timestamp"] as const) {
    const digits = ([3, 6] as const).find((each) => CONVERTED_TIMES[kind][each] === convertedType);
    if (digits) return { kind, digits, zoned: true, convertedOnly: true };
  }
  const signed = convertedType >= CONVERTED_TYPE.int8;
  const bits = INTEGER_BITS[convertedType - (signed ? CONVERTED_TYPE.int8 : CONVERTED_TYPE.uint8)];
  if (!bits) throw new UnsupportedFeatureError(`Parquet's converted type ${convertedType} on a single value`);
  return { kind: "integer", bits, signed };
}

function timeTypeOf(kind: "time" | "timestamp", { isAdjustedToUtc: zoned, unit }: TimeType): ScalarType {
  if (unit.millis) return { kind, digits: 3, zoned };
  if (unit.micros) return { kind, digits: 6, zoned };
  if (unit.nanos) return { kind, digits: 9, zoned };
  throw new UnsupportedFeatureError(`a ${kind} in an unknown unit`);
}

function decimalTypeOf({ precision, scale }: { precision: number; scale: number }): ScalarType {
  if (precision < 1 || precision > MAX_NUMBER_DIGITS || scale < 0 || scale > precision)
    throw new UnsupportedFeatureError(`the type decimal(${precision},${scale})`);
  return { kind: "decimal", precision, scale };
}

/** Whether an annotation is valid on the column's physical type. */
function canHold(storage: StorageType, type: ScalarType): boolean {
  const isBytes = storage.type === PHYSICAL_TYPE.byteArray || storage.type === PHYSICAL_TYPE.fixedLengthByteArray;
  if (type.kind === "null") return true;
  if (type.kind === "string" || type.kind === "bytes") return isBytes;
  if (type.kind === "decimal")
    return isBytes || storage.type === PHYSICAL_TYPE.int32 || storage.type === PHYSICAL_TYPE.int64;
  const usual = toStorageType(type);
  return storage.type === usual.type && byteWidthOf(storage) === byteWidthOf(usual);
}
