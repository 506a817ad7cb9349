import {
  MAX_DECIMAL_PRECISION,
  type DataType,
  type Field,
  type ScalarType,
  type TimeDigits,
} from "../model/columns/data-type.ts";
import { badJob } from "../model/errors.ts";
import { nearest } from "../util/text.ts";
import { describe, isPlainObject } from "../values/objects.ts";

/** Microseconds, as in SQL, Spark and DuckDB. */
const DEFAULT_TIME_DIGITS = 6;

const SCALARS = new Map<string, ScalarType>([
  ["number", { kind: "float", bits: 64 }],
  ["float32", { kind: "float", bits: 32 }],
]);
for (const kind of ["string", "boolean", "date", "uuid", "bytes", "json"] as const) SCALARS.set(kind, { kind });
for (const bits of [8, 16, 32, 64] as const) {
  SCALARS.set(`int${bits}`, { kind: "integer", bits, signed: true });
  SCALARS.set(`uint${bits}`, { kind: "integer", bits, signed: false });
}
for (const given of [undefined, 3, 6, 9] as const) {
  const digits: TimeDigits = given ?? DEFAULT_TIME_DIGITS;
  const suffix = given ? `(${given})` : "";
  SCALARS.set(`time${suffix}`, { kind: "time", digits, zoned: false });
  SCALARS.set(`timestamp${suffix}`, { kind: "timestamp", digits, zoned: false });
  SCALARS.set(`timestamptz${suffix}`, { kind: "timestamp", digits, zoned: true });
}

const ALL_TYPES =
  'A type is "string", "boolean", "number", "int32", "int64", "decimal(p,s)", "date", "time", "timestamp", "timestamptz", "bytes" or another of docs/reference/column-types.md, with ? if it may be null, or { list: TYPE }, { map: [KEY, TYPE] } or { struct: COLUMNS }.';

/** Checks a format's `columns`, since the job may be plain JavaScript. `path` is that of the struct that has them. */
export function parseColumns(columns: unknown, path = ""): Field[] {
  if (!isPlainObject(columns) || Object.keys(columns).length === 0) {
    throw badJob(
      `${path ? `The struct ${path}` : "A format"} cannot have ${describe(columns)} as its columns.`,
      'They must be names with their types, such as { id: "string", amount: "number?" }.',
    );
  }
  return Object.entries(columns).map(([name, type]) => ({
    name,
    type: parseType(type, path ? `${path}.${name}` : name),
  }));
}

function parseType(given: unknown, path: string): DataType {
  const badType = (remedy: string) => badJob(`The column ${path} cannot have the type ${describe(given)}.`, remedy);
  if (typeof given === "string") {
    const optional = given.endsWith("?");
    const name = optional ? given.slice(0, -1) : given;
    const scalar = SCALARS.get(name) ?? parseDecimal(name);
    if (scalar) return { ...scalar, optional };
    if (name.startsWith("decimal"))
      throw badType(
        `Write decimal(p,s), with up to ${MAX_DECIMAL_PRECISION} digits p, of which s follow the point.`,
      );
    const guess = nearest(name, SCALARS.keys());
    throw badType(guess ? `Did you mean "${guess}"?` : ALL_TYPES);
  }
  const { optional = false, ...nested } = isPlainObject(given) ? given : {};
  if (typeof optional !== "boolean" || Object.keys(nested).length !== 1) throw badType(ALL_TYPES);
  if ("list" in nested) return { kind: "list", element: parseType(nested.list, `${path}[]`), optional };
  if ("struct" in nested) return { kind: "struct", fields: parseColumns(nested.struct, path), optional };
  if (!Array.isArray(nested.map) || nested.map.length !== 2) throw badType(ALL_TYPES);
  const key = parseType(nested.map[0], `${path}'s key`);
  if (key.optional) throw badType("A map's key cannot be null. Remove its ?.");
  return { kind: "map", key, value: parseType(nested.map[1], `${path}[]`), optional };
}

function parseDecimal(name: string): ScalarType | undefined {
  const match = /^decimal\((\d+), ?(\d+)\)$/.exec(name);
  const precision = Number(match?.[1]);
  const scale = Number(match?.[2]);
  const isValid = precision >= 1 && precision <= MAX_DECIMAL_PRECISION && scale <= precision;
  return isValid ? { kind: "decimal", precision, scale } : undefined;
}
