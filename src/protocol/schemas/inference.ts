// Column types and row shapes, as runners report them. Each schema is built to a fixed depth, which bounds recursion.

import { z } from "zod";
import type { DataType, SchemaField } from "../../model/columns/data-type.ts";
import { MAX_COLUMN_NAME_CHARACTERS, MAX_INFERRED_DEPTH } from "../../model/limits.ts";
import {
  VALUE_KINDS,
  type SchemaInferenceResult,
  type InputSchema,
  type FieldShape,
} from "../../model/columns/row-shape.ts";
import { count } from "./common.ts";

const { object, literal } = z;
const optional = z.boolean();

/** The tracker inspects only nested types. The details of scalar types pass through it to the tasks unchecked. */
const scalarType = z
  .object({ kind: z.string().refine((kind) => !["list", "map", "struct"].includes(kind)), optional })
  .catchall(z.union([z.string(), z.number(), z.boolean()])) as z.ZodType<DataType>;

const fieldListOf = (type: z.ZodType<DataType>): z.ZodType<SchemaField[]> =>
  z.array(object({ name: z.string(), type }));

function dataTypeToDepth(depth: number): z.ZodType<DataType> {
  if (depth === 1) return scalarType;
  const inner = dataTypeToDepth(depth - 1);
  return z.union([
    scalarType,
    z.discriminatedUnion("kind", [
      object({ kind: literal("list"), element: inner, optional }).loose(),
      object({ kind: literal("map"), key: inner, value: inner, optional }).loose(),
      object({ kind: literal("struct"), fields: fieldListOf(inner), optional }).loose(),
    ]),
  ]);
}

const shapeProperties = {
  kinds: z.array(z.enum(VALUE_KINDS)).max(VALUE_KINDS.length),
  hasNull: z.boolean(),
  fitsInput: z.boolean(),
  numbers: object({
    hasExact: z.boolean(),
    hasDecimal: z.boolean(),
    needsDouble: z.boolean(),
    hasNegative: z.boolean(),
    bits: count,
    wholeDigits: count,
    scale: count,
  }).optional(),
};

function childrenToDepth(depth: number): z.ZodType<FieldShape[]> {
  if (depth === 0) return z.tuple([]);
  const name = z.string().max(MAX_COLUMN_NAME_CHARACTERS);
  return z.array(
    object({ ...shapeProperties, name, firstSeen: z.tuple([count, count]), children: childrenToDepth(depth - 1) }),
  );
}

export const schemaFields = z.lazy(() => fieldListOf(dataTypeToDepth(MAX_INFERRED_DEPTH)));

export const inputSchema = object({
  fields: schemaFields,
  copied: object({ digest: z.string(), metadata: z.record(z.string(), z.string()) }).optional(),
}) satisfies z.ZodType<InputSchema>;

export const inferenceResult = object({
  shape: z.lazy(() => object({ ...shapeProperties, children: childrenToDepth(MAX_INFERRED_DEPTH) })).optional(),
  digest: z.string().max(64).optional(),
  emptyPart: z.string().optional(),
}) satisfies z.ZodType<SchemaInferenceResult>;
