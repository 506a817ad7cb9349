import {
  MAX_DECIMAL_PRECISION,
  type DataType,
  type SchemaField,
  type ScalarType,
  type TimeDigits,
} from "../../model/columns/data-type.ts";
import { badJobError } from "../../model/errors.ts";
import { findClosestMatch } from "../../util/text.ts";
import { inspectValue, isPlainObject } from "../../values/plain-objects.ts";

/** Times have microseconds by default, as in SQL, Spark and DuckDB. */
const DEFAULT_TIME_DIGITS = 6;

const SCALAR_TYPES = new Map<string, ScalarType>([
  ["number", { kind: "float", bits: 64 }],
  ["float32", { kind: "float", bits: 32 }],
]);
for (const kind of ["string", "boolean", "date", "uuid", "bytes", "json"] as const)
  SCALAR_TYPES.set(kind, { kind });
for (const bits of [8, 16, 32, 64] as const) {
  SCALAR_TYPES.set(`int${bits}`, { kind: "integer", bits, signed: true });
  SCALAR_TYPES.set(`uint${bits}`, { kind: "integer", bits, signed: false });
}
for (const given of [undefined, 3, 6, 9] as const) {
  const digits: TimeDigits = given ?? DEFAULT_TIME_DIGITS;
  const suffix = given ? `(${given})` : "";
  SCALAR_TYPES.set(`time${suffix}`, { kind: "time", digits, zoned: false });
  SCALAR_TYPES.set(`timestamp${suffix}`, { kind: "timestamp", digits, zoned: false });
  SCALAR_TYPES.set(`timestamptz${suffix}`, { kind: "timestamp", digits, zoned: true });
}

const TYPES_HELP =
  'A type is "string", "boolean", "number", "int32", "int64", "decimal(p,s)", "date", "time", "timestamp", "timestamptz", "bytes" or another of docs/reference/column-types.md, with ? if it may be null, or { list: TYPE }, { map: [KEY, TYPE] } or { struct: COLUMNS }.';

/** Parses and checks a format's `columns`, since the job may be plain JavaScript. `path` names an enclosing struct. */
export function parseColumns(columns: unknown, path = ""): SchemaField[] {
  if (!isPlainObject(columns) || Object.keys(columns).length === 0) {
    throw badJobError(
      `${path ? `The struct ${path}` : "A format"} cannot have ${inspectValue(columns)} as its columns.`,
      'They must be names with their types, such as { id: "string", amount: "number?" }.',
    );
  }
  return Object.entries(columns).map(([name, type]) => ({
    name,
    type: parseType(type, path ? `${path}.${name}` : name),
  }));
}

function parseType(given: unknown, path: string): DataType {
  const badType = (remedy: string) =>
    badJobError(`The column ${path} cannot have the type ${inspectValue(given)}.`, remedy);
  if (typeof given === "string") {
    const optional = given.endsWith("?");
    const name = optional ? given.slice(0, -1) : given;
    const scalar = SCALAR_TYPES.get(name) ?? parseDecimal(name);
    if (scalar) return { ...scalar, optional };
    if (name.startsWith("decimal"))
      throw badType(
        `Write decimal(p,s), with up to ${MAX_DECIMAL_PRECISION} digits p, of which s follow the point.`,
      );
    const guess = findClosestMatch(name, SCALAR_TYPES.keys());
    throw badType(guess ? `Did you mean "${guess}"?` : TYPES_HELP);
  }
  const { optional = false, ...nested } = isPlainObject(given) ? given : {};
  if (typeof optional !== "boolean" || Object.keys(nested).length !== 1) throw badType(TYPES_HELP);
  if ("list" in nested) return { kind: "list", element: parseType(nested.list, `${path}[]`), optional };
  if ("struct" in nested) return { kind: "struct", fields: parseColumns(nested.struct, path), optional };
  if (!Array.isArray(nested.map) || nested.map.length !== 2) throw badType(TYPES_HELP);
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
