// Chooses the narrowest column types that hold all of an output's values exactly. docs/reference/column-types.md has
// the rules.

import { createHash } from "node:crypto";
import { MAX_DECIMAL_PRECISION, type DataType, type SchemaField, type ScalarType } from "./data-type.ts";
import { badJobError, type HowdahError } from "../errors.ts";
import { MAX_INFERRED_COLUMNS } from "../limits.ts";
import { countColumns, type NumberRange, type ValueShape, type ValueKind } from "./row-shape.ts";
import { quoteExcerpt, formatCount } from "../../util/text.ts";

const SCALAR_TYPES: Partial<Record<ValueKind, ScalarType>> = {
  boolean: { kind: "boolean" },
  string: { kind: "string" },
  bytes: { kind: "bytes" },
  Date: { kind: "timestamp", digits: 3, zoned: true },
};
/** JavaScript lists an object's fields with such names first, whatever their order was. */
const ARRAY_INDEX = /^(0|[1-9]\d{0,9})$/;

export const isArrayIndexName = (name: string): boolean => ARRAY_INDEX.test(name);

/** Throws if no type holds all the values of some column. */
export function inferColumns(rows: ValueShape, input: SchemaField[]): SchemaField[] {
  if (countColumns(rows) > MAX_INFERRED_COLUMNS) throw tooManyColumnsError();
  for (const column of rows.children) {
    if (column.fitsInput) continue;
    checkSingleScalarKind(column.name, column.kinds);
    const numbers = column.kinds.length === 1 ? column.numbers : undefined;
    if (numbers && !inferNumberType(numbers)) throw noNumberTypeError(column.name, numbers);
  }
  return inferFields(rows, input);
}

/** Equal digests mean equal columns, or equal shapes. */
export const hashSchema = (subject: SchemaField[] | ValueShape): string =>
  createHash("sha256").update(JSON.stringify(subject, withSortedKeys)).digest("base64url");

/** The order of properties depends on whether an object has passed through the tracker's validation. */
function withSortedKeys(_name: string, value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1)));
}

/** Numbers and text in one column are nearly always a mistake, so they are not quietly written as JSON. */
export function checkSingleScalarKind(column: string, kinds: ValueKind[]): void {
  const scalars = kinds.filter((kind) => kind === "number" || kind in SCALAR_TYPES);
  if (scalars.length < 2) return;
  throw badJobError(
    `The output's column ${quoteExcerpt(column)} has values of different types: ${scalars.join(" and ")}.`,
    'Emit one type there, or give the format `columns` in which it is a "string" or "json".',
  );
}

export function tooManyColumnsError(): HowdahError {
  return badJobError(
    `The output's rows have more than the limit of ${formatCount(MAX_INFERRED_COLUMNS)} different fields.`,
    "Where names come from the data, emit a Map, or write jsonLines().",
  );
}

function noNumberTypeError(column: string, { needsDouble }: NumberRange): HowdahError {
  const problem = needsDouble
    ? "a bigint or a Decimal, and also NaN, Infinity, -0 or a very large number"
    : `numbers that need more than ${MAX_DECIMAL_PRECISION} digits between them`;
  return badJobError(
    `The output's column ${quoteExcerpt(column)} has ${problem}, so no type holds all of its values.`,
    'Convert or round them before you emit them, or give the format `columns` in which it is a "string".',
  );
}

function inferFields(struct: ValueShape, input: SchemaField[]): SchemaField[] {
  const positions = new Map(input.map(({ name }, position) => [name, position]));
  const positionOf = ({ name }: { name: string }) => positions.get(name) ?? input.length;
  const fields = struct.children.map((child) => ({
    name: child.name,
    type: inferType(child, input[positionOf(child)]?.type),
  }));
  const wasReordered = fields.some(({ name }) => isArrayIndexName(name) && positions.has(name));
  return wasReordered ? fields.toSorted((a, b) => positionOf(a) - positionOf(b)) : fields;
}

function inferType(shape: ValueShape | undefined, input: DataType | undefined): DataType {
  if (!shape) return input ?? { kind: "null", optional: true };
  const kept = shape.fitsInput ? input : undefined;
  const optional = shape.hasNull || (kept?.optional ?? true);
  const [kind] = shape.kinds;
  const isNested = kept?.kind === "list" || kept?.kind === "map" || kept?.kind === "struct";
  if (kept && (!isNested || !kind)) return { ...kept, optional };
  if (!kind) return { kind: "null", optional };
  const json: DataType = { kind: "json", optional };
  if (shape.kinds.length > 1) return json;
  const child = (name: string) => shape.children.find((each) => each.name === name);
  switch (kind) {
    case "number":
      return { ...((shape.numbers && inferNumberType(shape.numbers)) ?? json), optional };
    case "list":
      return {
        kind,
        element: inferType(child("element"), input?.kind === kind ? input.element : undefined),
        optional,
      };
    case "map": {
      const key = inferType(child("key"), input?.kind === kind ? input.key : undefined);
      const value = inferType(child("value"), input?.kind === kind ? input.value : undefined);
      if (child("key")?.hasNull || key.kind === "json") return json;
      return {
        kind,
        key: { ...(key.kind === "null" ? { kind: "string" } : key), optional: false },
        value,
        optional,
      };
    }
    case "struct": {
      const fields = inferFields(shape, input?.kind === kind ? input.fields : []);
      // Parquet has no struct without fields.
      return fields.length > 0 ? { kind, fields, optional } : json;
    }
    default:
      return { ...(SCALAR_TYPES[kind] ?? json), optional };
  }
}

function inferNumberType(range: NumberRange): ScalarType | undefined {
  const isWhole = range.scale === 0 && !range.hasDecimal && !range.needsDouble;
  if (isWhole && range.bits <= 63) return { kind: "integer", bits: 64, signed: true };
  if (isWhole && range.bits === 64 && !range.hasNegative) return { kind: "integer", bits: 64, signed: false };
  if (!range.hasExact) return { kind: "float", bits: 64 };
  if (range.needsDouble || range.wholeDigits + range.scale > MAX_DECIMAL_PRECISION) return undefined;
  return { kind: "decimal", precision: MAX_DECIMAL_PRECISION, scale: range.scale };
}
