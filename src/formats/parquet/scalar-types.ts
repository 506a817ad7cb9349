// Howdah's scalar types as Parquet's physical types with their annotations, in both directions.

import type { ScalarType, TimeDigits } from "../../model/columns/data-type.ts";
import { MAX_NUMBER_DIGITS } from "../../model/limits.ts";
import { Malformed, Unsupported } from "./errors.ts";
import { CONVERTED, PHYSICAL, type LogicalType, type SchemaElement, type TimeType } from "./metadata.ts";

export type Storage = Omit<SchemaElement, "name" | "repetition" | "childCount">;
type TypeOf<Kind> = ScalarType & { kind: Kind };

const INTEGER_BITS = [8, 16, 32, 64] as const;
const MAX_INT32_DIGITS = 9;
const MAX_INT64_DIGITS = 18;
const UUID_BYTES = 16;
const INTERVAL_BYTES = 12;
const UNITS = { 3: { millis: {} }, 6: { micros: {} }, 9: { nanos: {} } };
const CONVERTED_TIMES: Record<"time" | "timestamp", Partial<Record<TimeDigits, number>>> = {
  time: { 3: CONVERTED.timeMillis, 6: CONVERTED.timeMicros },
  timestamp: { 3: CONVERTED.timestampMillis, 6: CONVERTED.timestampMicros },
};
const WIDTHS = new Map<number | undefined, number>([
  [PHYSICAL.boolean, 1],
  [PHYSICAL.int32, 4],
  [PHYSICAL.int64, 8],
  [PHYSICAL.int96, 12],
  [PHYSICAL.float, 4],
  [PHYSICAL.double, 8],
]);

/** The bytes of one value, or undefined if they vary. A boolean has a byte until it is packed into a page. */
export function widthOf({ type, typeLength }: Storage): number | undefined {
  return type === PHYSICAL.fixedLengthByteArray ? typeLength : WIDTHS.get(type);
}

const fixed = (typeLength: number): Storage => ({ type: PHYSICAL.fixedLengthByteArray, typeLength });
const annotatedBytes = (name: "enum" | "json" | "bson"): Storage => ({
  type: PHYSICAL.byteArray,
  convertedType: CONVERTED[name],
  logicalType: { [name]: {} },
});

/** How Howdah writes a type. */
export function storageOf(type: ScalarType): Storage {
  switch (type.kind) {
    case "boolean":
      return { type: PHYSICAL.boolean };
    case "null":
      return { type: PHYSICAL.int32, logicalType: { alwaysNull: {} } };
    case "string":
      if (type.annotation) return annotatedBytes(type.annotation === "JSON" ? "json" : "enum");
      return { type: PHYSICAL.byteArray, convertedType: CONVERTED.utf8, logicalType: { string: {} } };
    case "json":
      return annotatedBytes("json");
    case "bytes":
      if (type.annotation) return annotatedBytes("bson");
      return type.length === undefined ? { type: PHYSICAL.byteArray } : fixed(type.length);
    case "uuid":
      return { ...fixed(UUID_BYTES), logicalType: { uuid: {} } };
    case "interval":
      return { ...fixed(INTERVAL_BYTES), convertedType: CONVERTED.interval };
    case "integer":
      return {
        type: type.bits === 64 ? PHYSICAL.int64 : PHYSICAL.int32,
        convertedType: (type.signed ? CONVERTED.int8 : CONVERTED.uint8) + INTEGER_BITS.indexOf(type.bits),
        logicalType: { integer: { bitWidth: type.bits, isSigned: type.signed } },
      };
    case "float":
      if (type.bits === 16) return { ...fixed(2), logicalType: { float16: {} } };
      return { type: type.bits === 32 ? PHYSICAL.float : PHYSICAL.double };
    case "decimal":
      return decimalStorageOf(type);
    case "date":
      return { type: PHYSICAL.int32, convertedType: CONVERTED.date, logicalType: { date: {} } };
    case "time":
    case "timestamp":
      return timeStorageOf(type);
  }
}

function decimalStorageOf({ precision, scale }: TypeOf<"decimal">): Storage {
  const annotation = {
    convertedType: CONVERTED.decimal,
    scale,
    precision,
    logicalType: { decimal: { scale, precision } },
  };
  if (precision <= MAX_INT32_DIGITS) return { type: PHYSICAL.int32, ...annotation };
  if (precision <= MAX_INT64_DIGITS) return { type: PHYSICAL.int64, ...annotation };
  const signedBits = (10n ** BigInt(precision)).toString(2).length + 1;
  return { ...fixed(Math.ceil(signedBits / 8)), ...annotation };
}

function timeStorageOf(type: TypeOf<"time" | "timestamp">): Storage {
  if (type.kind === "timestamp" && type.int96) return { type: PHYSICAL.int96 };
  // The format asks for a converted type on local times too, although older readers then take them for UTC.
  const convertedType = CONVERTED_TIMES[type.kind][type.digits];
  const logicalType = { [type.kind]: { isAdjustedToUtc: type.zoned, unit: UNITS[type.digits] } };
  return {
    type: type.kind === "time" && type.digits === 3 ? PHYSICAL.int32 : PHYSICAL.int64,
    convertedType,
    logicalType: type.convertedOnly && type.zoned && convertedType !== undefined ? undefined : logicalType,
  };
}

/** The type of a stored column. As in other readers, an annotation from a later version of the format is ignored. */
export function scalarTypeOf(storage: Storage): ScalarType {
  const physical = physicalTypeOf(storage);
  const annotated = (storage.logicalType && logicalTypeOf(storage.logicalType)) ?? convertedTypeOf(storage);
  if (!annotated) return physical;
  if (!canHold(storage, annotated))
    throw new Unsupported(`the annotation ${annotated.kind} on another type's values`);
  return annotated;
}

function physicalTypeOf({ type, typeLength = 0 }: Storage): ScalarType {
  switch (type) {
    case PHYSICAL.boolean:
      return { kind: "boolean" };
    case PHYSICAL.int32:
    case PHYSICAL.int64:
      return { kind: "integer", bits: type === PHYSICAL.int32 ? 32 : 64, signed: true };
    case PHYSICAL.int96:
      return { kind: "timestamp", digits: 9, zoned: true, int96: true };
    case PHYSICAL.float:
    case PHYSICAL.double:
      return { kind: "float", bits: type === PHYSICAL.float ? 32 : 64 };
    case PHYSICAL.byteArray:
      return { kind: "bytes" };
    case PHYSICAL.fixedLengthByteArray:
      if (typeLength < 1) throw new Malformed("values of a fixed length have no length");
      return { kind: "bytes", length: typeLength };
    default:
      throw new Unsupported(`Parquet's physical type ${type}`);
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
  if (logical.geometry) throw new Unsupported("the type GEOMETRY");
  if (logical.geography) throw new Unsupported("the type GEOGRAPHY");
  if (!logical.integer) return undefined;
  const { bitWidth, isSigned } = logical.integer;
  const bits = INTEGER_BITS.find((each) => each === bitWidth);
  if (!bits) throw new Unsupported(`an integer of ${bitWidth} bits`);
  return { kind: "integer", bits, signed: isSigned };
}

function convertedTypeOf({ convertedType, precision = 0, scale = 0 }: Storage): ScalarType | undefined {
  switch (convertedType) {
    case undefined:
      return undefined;
    case CONVERTED.utf8:
      return { kind: "string" };
    case CONVERTED.enum:
      return { kind: "string", annotation: "ENUM" };
    case CONVERTED.json:
      return { kind: "string", annotation: "JSON" };
    case CONVERTED.bson:
      return { kind: "bytes", annotation: "BSON" };
    case CONVERTED.decimal:
      return decimalTypeOf({ precision, scale });
    case CONVERTED.date:
      return { kind: "date" };
    case CONVERTED.interval:
      return { kind: "interval" };
  }
  for (const kind of ["time", "timestamp"] as const) {
    const digits = ([3, 6] as const).find((each) => CONVERTED_TIMES[kind][each] === convertedType);
    if (digits) return { kind, digits, zoned: true, convertedOnly: true };
  }
  const signed = convertedType >= CONVERTED.int8;
  const bits = INTEGER_BITS[convertedType - (signed ? CONVERTED.int8 : CONVERTED.uint8)];
  if (!bits) throw new Unsupported(`Parquet's converted type ${convertedType} on a single value`);
  return { kind: "integer", bits, signed };
}

function timeTypeOf(kind: "time" | "timestamp", { isAdjustedToUtc: zoned, unit }: TimeType): ScalarType {
  if (unit.millis) return { kind, digits: 3, zoned };
  if (unit.micros) return { kind, digits: 6, zoned };
  if (unit.nanos) return { kind, digits: 9, zoned };
  throw new Unsupported(`a ${kind} in an unknown unit`);
}

function decimalTypeOf({ precision, scale }: { precision: number; scale: number }): ScalarType {
  if (precision < 1 || precision > MAX_NUMBER_DIGITS || scale < 0 || scale > precision)
    throw new Unsupported(`the type decimal(${precision},${scale})`);
  return { kind: "decimal", precision, scale };
}

function canHold(storage: Storage, type: ScalarType): boolean {
  const isBytes = storage.type === PHYSICAL.byteArray || storage.type === PHYSICAL.fixedLengthByteArray;
  if (type.kind === "null") return true;
  if (type.kind === "string" || type.kind === "bytes") return isBytes;
  if (type.kind === "decimal") return isBytes || storage.type === PHYSICAL.int32 || storage.type === PHYSICAL.int64;
  const usual = storageOf(type);
  return storage.type === usual.type && widthOf(storage) === widthOf(usual);
}
