import { z } from "zod";
import { MAX_FIELD_NUMBER, MAX_LINE_BYTES, MAX_WRITTEN_BLOCK_BYTES } from "../../model/limits.ts";

const { strictObject: object, literal, discriminatedUnion: oneOf } = z;

const writable = z.string().min(1).max(1000);
export const writableTypes = object({ key: writable, value: writable });
export const framing = z.enum(["typed", "raw"]);

function isPattern({ source, flags }: { source: string; flags: string }): boolean {
  try {
    return new RegExp(source, flags).unicode;
  } catch {
    return false;
  }
}

const pattern = object({ source: z.string().max(100_000), flags: z.string().regex(/^[imsu]*$/) }).refine(
  isPattern,
  "must be a regular expression with the flag u",
);
const recordMarker = z.string().min(1);

export const inputFormat = oneOf("kind", [
  object({ kind: literal("sequence"), as: z.enum(["stored", "text", "bytes"]) }),
  object({ kind: literal("auto") }),
  object({ kind: literal("fixed"), recordBytes: z.int().min(1).max(MAX_LINE_BYTES) }),
  object({ kind: literal("marked"), begin: recordMarker, end: recordMarker }),
  object({ kind: literal("matched"), begin: pattern, end: pattern }),
]);

export const outputFormat = oneOf("kind", [
  object({
    kind: literal("sequence"),
    compresses: z.enum(["records", "blocks"]),
    blockBytes: z.int().min(1).max(MAX_WRITTEN_BLOCK_BYTES),
    serializedAs: writableTypes.optional(),
    indexInterval: z.int().min(1).optional(),
  }),
  object({ kind: literal("nothing") }),
]);

const field = z.int().min(0).max(MAX_FIELD_NUMBER);
const fieldRanges = z.array(z.tuple([field, field]));
const fieldSelection = object({
  kind: literal("fields"),
  separator: z.string().min(1),
  source: z.enum(["value", "keyAndValue", "keySeparatorAndValue"]),
  key: fieldRanges,
  value: fieldRanges,
  restFrom: field.nullable(),
});

export const libraryMappers = [
  object({ kind: literal("inverse") }),
  object({ kind: literal("tokens") }),
  object({ kind: literal("matches"), pattern, group: z.int().min(0) }),
  fieldSelection,
] as const;

export const libraryReducers = [object({ kind: literal("longSum") }), fieldSelection] as const;
