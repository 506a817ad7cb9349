// The shape of an output's rows: the types that were seen in each field, for a job that declares no `columns`. Each
// task reports a shape, and the tracker merges them. Merging is commutative and idempotent, so the result does not
// depend on splits or on timing.

import type { SchemaField } from "./data-type.ts";
import { assertDefined } from "../../util/assert.ts";
import { MAX_INFERRED_STRUCT_FIELDS } from "../limits.ts";

/** `json` stands for a value that is too deep or too wide to have columns of its own. */
export const VALUE_KINDS = [
  "boolean",
  "number",
  "string",
  "bytes",
  "Date",
  "list",
  "map",
  "struct",
  "json",
] as const;
export type ValueKind = (typeof VALUE_KINDS)[number];

export interface NumberRange {
  /** Whether there was a `bigint` or a `Decimal`, which a double may not hold. */
  hasExact: boolean;
  hasDecimal: boolean;
  /** Whether there was a NaN, an infinity, -0 or a number beyond the safe integers, which only a double holds. */
  needsDouble: boolean;
  hasNegative: boolean;
  /** The most binary digits of any number. */
  bits: number;
  /** The most decimal digits before the point. */
  wholeDigits: number;
  /** The most decimal digits after the point. */
  scale: number;
}

export interface ValueShape {
  /** The kinds of value that were seen, in the order of `VALUE_KINDS`. Empty if there have been only nulls. */
  kinds: ValueKind[];
  /** Whether a value was null or missing. */
  hasNull: boolean;
  /** Whether the input has a column in the same place, whose type holds every value exactly. */
  fitsInput: boolean;
  numbers?: NumberRange;
  /** A struct's fields, a list's `element`, or a map's `key` and `value`. Empty if `kinds` has several. */
  children: FieldShape[];
}

export interface FieldShape extends ValueShape {
  name: string;
  /** The first task that has the field, and the field's position in that task's rows. Columns are in this order. */
  firstSeen: [task: number, position: number];
}

/** The columns of the job's input. An output column of the same name keeps its type if its values allow. */
export interface InputSchema {
  fields: SchemaField[];
  /** Metadata from a Parquet input's footer, which is copied to an output whose columns have the same digest. */
  copied?: { digest: string; metadata: Record<string, string> };
}

/** What a task needs in order to choose its output's columns. */
export interface SchemaInferenceState {
  input?: InputSchema;
  /** The merged shape of the rows of the tasks that have ended. */
  shape?: ValueShape;
}

/** A task's report of the columns that it chose. */
export interface SchemaInferenceResult {
  /** Missing if the task's rows add nothing to the shape that it was given. */
  shape?: ValueShape;
  /** The digest of the columns of the task's files. Missing if the task had no rows. */
  digest?: string;
  /** A part file with no rows, which is published only if no task has any rows. */
  emptyPart?: string;
}

export function mergeShapes(a: ValueShape, b: ValueShape): ValueShape {
  const merged: ValueShape = {
    kinds: VALUE_KINDS.filter((kind) => a.kinds.includes(kind) || b.kinds.includes(kind)),
    hasNull: a.hasNull || b.hasNull,
    fitsInput: a.fitsInput && b.fitsInput,
    numbers: a.numbers && b.numbers ? mergeRanges(a.numbers, b.numbers) : (a.numbers ?? b.numbers),
    children: [],
  };
  if (merged.kinds.length === 1) merged.children = mergeChildren(a, b);
  return merged;
}

function mergeChildren(a: ValueShape, b: ValueShape): FieldShape[] {
  const inA = new Map(a.children.map((child) => [child.name, child]));
  const inB = new Map(b.children.map((child) => [child.name, child]));
  const bothAreStructs = a.kinds[0] === "struct" && b.kinds[0] === "struct";
  const children = [...new Set([...inA.keys(), ...inB.keys()])].map((name): FieldShape => {
    const left = inA.get(name);
    const right = inB.get(name);
    if (!left || !right) {
      const only = assertDefined(left ?? right, "each name comes from one of the two shapes");
      return { ...only, hasNull: only.hasNull || bothAreStructs };
    }
    const firstSeen = byFirstSeen(left, right) <= 0 ? left.firstSeen : right.firstSeen;
    const child = { name, firstSeen, ...mergeShapes(left, right) };
    collapseIfTooWide(child);
    return child;
  });
  return children.toSorted(byFirstSeen);
}

const byFirstSeen = (a: FieldShape, b: FieldShape) =>
  a.firstSeen[0] - b.firstSeen[0] || a.firstSeen[1] - b.firstSeen[1];

function mergeRanges(a: NumberRange, b: NumberRange): NumberRange {
  return {
    hasExact: a.hasExact || b.hasExact,
    hasDecimal: a.hasDecimal || b.hasDecimal,
    needsDouble: a.needsDouble || b.needsDouble,
    hasNegative: a.hasNegative || b.hasNegative,
    bits: Math.max(a.bits, b.bits),
    wholeDigits: Math.max(a.wholeDigits, b.wholeDigits),
    scale: Math.max(a.scale, b.scale),
  };
}

/** Gives an object the type JSON if it has very many names that the input lacks. Such names are data, not columns. */
export function collapseIfTooWide(shape: ValueShape): void {
  if (shape.children.length <= MAX_INFERRED_STRUCT_FIELDS) return;
  if (shape.children.filter((child) => !child.fitsInput).length <= MAX_INFERRED_STRUCT_FIELDS) return;
  shape.kinds = ["struct", "json"];
  shape.children = [];
}

export const countColumns = (shape: ValueShape): number =>
  shape.children.reduce((count, child) => count + 1 + countColumns(child), 0);
