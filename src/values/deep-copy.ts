// Deep copies of what a job emits. A value that is held for later is copied, because the job may change the original.

import { Decimal } from "./decimal.ts";
import { instanceToPlainValue } from "./class-instances.ts";
import { aliasesOf, isPlainObject, createObjectWithAliases, setField, type PlainObject } from "./plain-objects.ts";
import { checkValueDepth, checkWellFormedText, ValueError, prependErrorPath } from "./value-error.ts";

export function unserializableValueError(value: unknown): ValueError {
  return new ValueError(
    value,
    "would not arrive as it is",
    "Emit plain objects, arrays, Maps and Sets of strings, numbers, bigints, Decimals, booleans, null, Dates and bytes.",
  );
}

/** Copies a key or a value as the shuffle would give it back, and throws for any value that the shuffle refuses. */
export const copyForShuffle = (value: unknown): unknown => deepCopy(value, true, 0);

/** Copies a record for an output. An instance of the job's own class becomes its `toJSON()` or its fields. */
export const copyForOutput = (value: unknown): unknown => deepCopy(value, false, 0);

function deepCopy(value: unknown, isForShuffle: boolean, depth: number): unknown {
  if (typeof value === "string" && isForShuffle) checkWellFormedText(value);
  if (typeof value === "function" || typeof value === "symbol") throw unserializableValueError(value);
  if (typeof value !== "object" || value === null) return value;
  checkValueDepth(value, depth);
  if (Array.isArray(value)) return copyElements(value, isForShuffle, depth);
  if (isPlainObject(value)) return copyFields(value, isForShuffle, depth);
  if (value instanceof Decimal) return value;
  if (value instanceof Date) return new Date(value);
  if (value instanceof Uint8Array) return Buffer.from(value);
  if (value instanceof Set) return new Set(copyElements([...value], isForShuffle, depth));
  if (value instanceof Map)
    return new Map(Array.from(value, (entry) => copyElements(entry, isForShuffle, depth) as [unknown, unknown]));
  if (isForShuffle) throw unserializableValueError(value);
  return deepCopy(instanceToPlainValue(value), isForShuffle, depth + 1);
}

function copyElements(elements: unknown[], isForShuffle: boolean, depth: number): unknown[] {
  const copies = [];
  try {
    for (const element of elements) copies.push(deepCopy(element, isForShuffle, depth + 1));
  } catch (error) {
    throw prependErrorPath(error, copies.length);
  }
  return copies;
}

function copyFields(object: PlainObject, isForShuffle: boolean, depth: number): PlainObject {
  const result = createObjectWithAliases(aliasesOf(object));
  for (const name in object) {
    try {
      if (isForShuffle) checkWellFormedText(name);
      setField(result, name, deepCopy(object[name], isForShuffle, depth + 1));
    } catch (error) {
      throw prependErrorPath(error, name);
    }
  }
  return result;
}
