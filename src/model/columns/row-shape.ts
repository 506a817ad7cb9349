// What an output's rows have been seen to hold, where the job declares no `columns`. Each task reports a shape, and the
// tracker merges them. Merging is commutative and idempotent, so the result does not depend on splits or on timing.

import type { SchemaField } from "./data-type.ts";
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
  /** A `bigint` or a `Decimal`, which a double may not hold. */
  hasExact: boolean;
  hasDecimal: boolean;
  /** NaN, an infinity, -0 or a number beyond the safe integers, which only a double holds. */
  needsDouble: boolean;
  hasNegative: boolean;
  /** The most binary digits, decimal digits before the point, and decimal digits after it. */
  bits: number;
  wholeDigits: number;
  scale: number;
}

export interface ValueShape {
  /** In the order of `VALUE_KINDS`. Empty if there have been only nulls. */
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
  /** The first task that has it, and its place among that task's fields. Columns are in this order. */
  firstSeen: [task: number, position: number];
}

/** The columns of the job's input. An output column of the same name keeps its type if its values allow. */
export interface InputSchema {
  fields: SchemaField[];
  /** From a Parquet input's footer, for an output whose columns have the same digest. */
  copied?: { digest: string; metadata: Record<string, string> };
}

/** What a task needs in order to choose its output's columns. */
export interface SchemaInferenceState {
  input?: InputSchema;
  /** Of the rows of the tasks that have ended. */
  shape?: ValueShape;
}

/** What a task says of the columns that it chose. */
export interface SchemaInferenceResult {
  /** Missing if its rows add nothing to the shape that it was given. */
  shape?: ValueShape;
  /** Of the columns of its files. Missing if it had no rows. */
  digest?: string;
  /** A part with no rows, which is published only if no task has any. */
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
      const only = (left ?? right)!;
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

/** An object with very many names that the input does not have is keyed by data, so it becomes JSON. */
export function collapseIfTooWide(shape: ValueShape): void {
  if (shape.children.length <= MAX_INFERRED_STRUCT_FIELDS) return;
  if (shape.children.filter((child) => !child.fitsInput).length <= MAX_INFERRED_STRUCT_FIELDS) return;
  shape.kinds = ["struct", "json"];
  shape.children = [];
}

export const countColumns = (shape: ValueShape): number =>
  shape.children.reduce((count, child) => count + 1 + countColumns(child), 0);
