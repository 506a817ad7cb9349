// Records the shape of the rows that one task emits: their fields, and the kinds and ranges of the fields' values. An
// output with no declared columns gets its schema from the merged shapes of all tasks.

import { MAX_DECIMAL_PRECISION, type DataType, type SchemaField } from "../../model/columns/data-type.ts";
import { checkSingleScalarKind, tooManyColumnsError } from "../../model/columns/infer-columns.ts";
import { MAX_COLUMN_NAME_CHARACTERS, MAX_INFERRED_COLUMNS, MAX_INFERRED_DEPTH } from "../../model/limits.ts";
import {
  collapseIfTooWide,
  VALUE_KINDS,
  type FieldShape,
  type NumberRange,
  type ValueShape,
  type ValueKind,
} from "../../model/columns/row-shape.ts";
import { assertDefined } from "../../util/assert.ts";
import { createConformer } from "../../values/conform.ts";
import { absBigInt, Decimal } from "../../values/decimal.ts";
import type { Numeric } from "../../values/numbers.ts";
import type { PlainObject } from "../../values/plain-objects.ts";
import { checkWellFormedText, ValueError, prependErrorPath } from "../../values/value-error.ts";

/** The kind of value that a job sees for each type. */
const KINDS_OF_TYPES: Record<DataType["kind"], ValueKind | null> = {
  boolean: "boolean",
  integer: "number",
  float: "number",
  decimal: "number",
  string: "string",
  uuid: "string",
  date: "string",
  time: "string",
  timestamp: "string",
  bytes: "bytes",
  list: "list",
  map: "map",
  struct: "struct",
  interval: "struct",
  json: null,
  null: null,
};
/** The powers of ten that a double holds exactly, which end at 1e22. */
const POWERS_OF_TEN = Array.from({ length: 23 }, (_, exponent) => Number(`1e${exponent}`));

/** One column, or one part of a nested one. */
interface ColumnNode {
  shape: FieldShape;
  /** The type of the input's column of the same name, which the output keeps if every value fits it. */
  input: DataType | undefined;
  fitsInput: (value: unknown, kind: ValueKind) => boolean;
  children: Map<string, ColumnNode>;
  /** The number of struct values that the column has had. */
  structCount: number;
  /** The parent's `structCount` when this field was last present. */
  lastSeenAt: number;
}

export class ShapeObserver {
  readonly #taskIndex: number;
  readonly #root: ColumnNode;
  readonly #hasTypes: boolean;
  #columnCount = 0;

  /** Without `hasTypes`, only the columns' names are recorded, which is all that CSV needs. */
  constructor(taskIndex: number, input: SchemaField[], hasTypes: boolean) {
    this.#taskIndex = taskIndex;
    this.#hasTypes = hasTypes;
    this.#root = this.#newNode("", { kind: "struct", fields: input, optional: false }, 0);
  }

  get shape(): ValueShape {
    const { kinds, hasNull, fitsInput, children } = this.#root.shape;
    return { kinds, hasNull, fitsInput, children };
  }

  /** `row` is a copy made by `copyForOutput`. */
  add(row: PlainObject): void {
    if (this.#root.structCount === 0) this.#root.shape.kinds.push("struct");
    this.#addFields(this.#root, row, 0);
  }

  #addFields(node: ColumnNode, fields: PlainObject, depth: number): void {
    node.structCount++;
    let present = 0;
    for (const name in fields) {
      const child = node.children.get(name) ?? this.#addChild(node, name);
      child.lastSeenAt = node.structCount;
      present++;
      try {
        if (this.#hasTypes) this.#addValue(child, fields[name], depth + 1);
      } catch (error) {
        throw prependErrorPath(error, name);
      }
    }
    if (present === node.children.size) return;
    // A field that this struct lacks counts as null.
    for (const child of node.children.values()) child.shape.hasNull ||= child.lastSeenAt < node.structCount;
  }

  #addValue(node: ColumnNode, value: unknown, depth: number): void {
    const { shape } = node;
    if (value === null || value === undefined) {
      shape.hasNull = true;
      return;
    }
    const ownKind = kindOf(value);
    const isNested = ownKind === "list" || ownKind === "map" || ownKind === "struct";
    const kind = isNested && (depth >= MAX_INFERRED_DEPTH || node.input?.kind === "json") ? "json" : ownKind;
    shape.fitsInput &&= node.fitsInput(value, kind);
    if (!shape.kinds.includes(kind)) this.#addKind(node, kind, depth);
    if (kind === "number") {
      shape.numbers ??= emptyRange();
      addNumber(shape.numbers, value as Numeric);
    }
    // A column with values of several kinds has no parts to infer.
    if (shape.kinds.length > 1) return;
    if (kind === "list") {
      for (const element of value as unknown[]) this.#addPart(node, "element", element, depth);
    } else if (kind === "map") {
      for (const [key, element] of value as Map<unknown, unknown>) {
        this.#addPart(node, "key", key, depth);
        this.#addPart(node, "value", element, depth);
      }
    } else if (kind === "struct") {
      this.#addFields(node, value as PlainObject, depth);
      collapseIfTooWide(shape);
      if (shape.children.length === 0) this.#dropChildren(node);
    }
  }

  #addPart(node: ColumnNode, name: string, value: unknown, depth: number): void {
    this.#addValue(node.children.get(name) ?? this.#addChild(node, name), value, depth + 1);
  }

  #addKind(node: ColumnNode, kind: ValueKind, depth: number): void {
    const { shape } = node;
    shape.kinds = VALUE_KINDS.filter((each) => each === kind || shape.kinds.includes(each));
    if (depth === 1 && !shape.fitsInput) checkSingleScalarKind(shape.name, shape.kinds);
    if (shape.kinds.length > 1) this.#dropChildren(node);
  }

  #addChild(parent: ColumnNode, name: string): ColumnNode {
    if (name.length > MAX_COLUMN_NAME_CHARACTERS)
      throw new ValueError(
        name,
        `is over the limit of ${MAX_COLUMN_NAME_CHARACTERS} characters for a column's name`,
      );
    checkWellFormedText(name);
    const parentKind = assertDefined(parent.shape.kinds[0], "a column with parts has a kind");
    const child = this.#newNode(name, childTypeOf(parent.input, parentKind, name), parent.children.size);
    child.shape.hasNull = parent.structCount > 1;
    parent.children.set(name, child);
    parent.shape.children.push(child.shape);
    this.#columnCount++;
    // Only the row itself is refused. A nested struct that is too wide collapses after this value, and frees its
    // columns.
    if (this.#columnCount > MAX_INFERRED_COLUMNS && parent === this.#root) throw tooManyColumnsError();
    return child;
  }

  #dropChildren(node: ColumnNode): void {
    for (const child of node.children.values()) this.#dropChildren(child);
    this.#columnCount -= node.children.size;
    node.children.clear();
    node.shape.children = [];
  }

  #newNode(name: string, input: DataType | undefined, position: number): ColumnNode {
    const firstSeen: FieldShape["firstSeen"] = [this.#taskIndex, position];
    const shape = { name, firstSeen, kinds: [], hasNull: false, fitsInput: input !== undefined, children: [] };
    return {
      shape,
      input,
      fitsInput: input ? createTypeMatcher(input) : () => false,
      children: new Map(),
      structCount: 0,
      lastSeenAt: 0,
    };
  }
}

function kindOf(value: unknown): ValueKind {
  if (typeof value === "string") return "string";
  if (typeof value === "number" || typeof value === "bigint" || value instanceof Decimal) return "number";
  if (typeof value === "boolean") return "boolean";
  if (Array.isArray(value)) return "list";
  if (value instanceof Uint8Array) return "bytes";
  if (value instanceof Date) return "Date";
  if (value instanceof Set) throw new ValueError(value, "has no column type", "Emit [...set], a list.");
  return value instanceof Map ? "map" : "struct";
}

function childTypeOf(type: DataType | undefined, kind: ValueKind, name: string): DataType | undefined {
  if (type?.kind !== kind) return undefined;
  if (type.kind === "list") return type.element;
  if (type.kind === "map") return name === "key" ? type.key : type.value;
  return type.kind === "struct" ? type.fields.find((field) => field.name === name)?.type : undefined;
}

/** Returns a test of whether a value fits `type`. A nested value is tested only by its kind, and its parts later. */
function createTypeMatcher(type: DataType): ColumnNode["fitsInput"] {
  if (type.kind === "json") return () => true;
  const expected = KINDS_OF_TYPES[type.kind];
  const isAnyOfItsKind = type.kind === expected && !("length" in type) && !("annotation" in type);
  if (isAnyOfItsKind) return (_value, kind) => kind === expected;
  const conform = createConformer(type, "job");
  const isJsonText = type.kind === "string" && type.annotation === "JSON";
  return (value, kind) => {
    if (kind !== expected && !(kind === "Date" && type.kind === "timestamp")) return false;
    if (Object.is(value, -0)) return type.kind === "float";
    try {
      const conformed = conform(value);
      if (isJsonText) JSON.parse(value as string);
      return type.kind !== "uuid" || conformed === value;
    } catch {
      return false; // The conformer, or the JSON parser, refused the value.
    }
  };
}

const emptyRange = (): NumberRange => ({
  hasExact: false,
  hasDecimal: false,
  needsDouble: false,
  hasNegative: false,
  bits: 0,
  wholeDigits: 0,
  scale: 0,
});

/** Widens `range` to hold `value`. */
function addNumber(range: NumberRange, value: Numeric): void {
  if (typeof value === "number") {
    const magnitude = Math.abs(value);
    if (!(magnitude <= Number.MAX_SAFE_INTEGER) || Object.is(value, -0)) range.needsDouble = true;
    if (range.needsDouble || range.scale > MAX_DECIMAL_PRECISION) return;
    range.hasNegative ||= value < 0;
    if (fitsDigitRange(range, magnitude)) return;
    const text = String(magnitude);
    const point = text.indexOf(".");
    if (point > 0 && !text.includes("e")) {
      range.wholeDigits = Math.max(range.wholeDigits, magnitude < 1 ? 0 : point);
      range.scale = Math.max(range.scale, text.length - point - 1);
      return;
    }
  }
  const { unscaled, scale } = value instanceof Decimal ? value : new Decimal(value);
  range.hasExact ||= typeof value !== "number";
  range.hasDecimal ||= value instanceof Decimal;
  range.hasNegative ||= unscaled < 0n;
  range.wholeDigits = Math.max(range.wholeDigits, String(absBigInt(unscaled)).length - scale);
  range.scale = Math.max(range.scale, scale);
  // In two's complement, -(2 ** 63) has as many digits as 2 ** 63 - 1.
  if (typeof value === "bigint")
    range.bits = Math.max(range.bits, (value < 0n ? ~value : value).toString(2).length);
}

/** Whether the number certainly has no more digits than the range. This test is much quicker than counting them. */
function fitsDigitRange({ wholeDigits, scale }: NumberRange, magnitude: number): boolean {
  if (!(magnitude < POWERS_OF_TEN[Math.min(wholeDigits, 22)]!)) return false;
  if (Number.isInteger(magnitude)) return true;
  const power = POWERS_OF_TEN[Math.min(scale, 22)]!;
  return magnitude * power < 1e15 && Math.round(magnitude * power) / power === magnitude;
}
