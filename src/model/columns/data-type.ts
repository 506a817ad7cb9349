// The one type system of all record formats. docs/reference/column-types.md has each type's form in a job and in each
// format.

/** Digits after the seconds: milliseconds, microseconds or nanoseconds. */
export type TimeDigits = 3 | 6 | 9;

export type ScalarType =
  | { kind: "boolean" | "date" | "uuid" | "interval" }
  /**
   * `annotation` is Parquet's logical type for the text or bytes. It is kept so that a copy of the column has it
   * too.
   */
  | { kind: "string"; annotation?: "JSON" | "ENUM" }
  | { kind: "bytes"; annotation?: "BSON"; length?: number }
  | { kind: "integer"; bits: 8 | 16 | 32 | 64; signed: boolean }
  | { kind: "float"; bits: 16 | 32 | 64 }
  | { kind: "decimal"; precision: number; scale: number }
  /** `zoned` is Parquet's `isAdjustedToUTC`. A time of day is shown without a zone either way. */
  | { kind: "time"; digits: TimeDigits; zoned: boolean; convertedOnly?: boolean }
  /**
   * `int96` is the twelve-byte form that Hive, Impala and Spark write. `convertedOnly` is for a Parquet column with a
   * converted type and no logical type, which DuckDB shows without a zone.
   */
  | { kind: "timestamp"; digits: TimeDigits; zoned: boolean; int96?: boolean; convertedOnly?: boolean }
  /** Any JSON value. A job sees the parsed value, and a file holds its text. */
  | { kind: "json" }
  /** A column that holds nothing but nulls. */
  | { kind: "null" };

export type NestedType =
  | { kind: "list"; element: DataType }
  | { kind: "map"; key: DataType; value: DataType }
  | { kind: "struct"; fields: SchemaField[] };

export type DataType = (ScalarType | NestedType) & { optional: boolean };

export interface SchemaField {
  name: string;
  type: DataType;
}

/** The most digits of a decimal that Spark, Hive and DuckDB read. */
export const MAX_DECIMAL_PRECISION = 38;

/** A type as messages show it, such as `list<decimal(10,2)?>`. */
export function formatDataType(type: DataType): string {
  return formatNonNullType(type) + (type.optional ? "?" : "");
}

export function formatNonNullType(type: DataType): string {
  switch (type.kind) {
    case "integer":
      return `${type.signed ? "" : "u"}int${type.bits}`;
    case "float":
      return type.bits === 64 ? "number" : `float${type.bits}`;
    case "decimal":
      return `decimal(${type.precision},${type.scale})`;
    case "time":
      return `time(${type.digits})`;
    case "timestamp":
      return `timestamp${type.zoned ? "tz" : ""}(${type.digits})`;
    case "list":
      return `list<${formatDataType(type.element)}>`;
    case "map":
      return `map<${formatDataType(type.key)}, ${formatDataType(type.value)}>`;
    case "struct":
      return `struct<${type.fields.map((field) => `${field.name}: ${formatDataType(field.type)}`).join(", ")}>`;
    default:
      return type.kind;
  }
}
