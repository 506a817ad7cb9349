// Deep copies of what a job emits, for holding it while the job goes on and may change the original.

import { Decimal } from "./decimal.ts";
import { writtenFormOf } from "./instances.ts";
import { aliasesOf, isPlainObject, objectWithAliases, setField, type PlainObject } from "./objects.ts";
import { checkDepth, checkWellFormed, ValueError, within } from "./value-error.ts";

export function notCarried(value: unknown): ValueError {
  return new ValueError(
    value,
    "would not arrive as it is",
    "Emit plain objects, arrays, Maps and Sets of strings, numbers, bigints, Decimals, booleans, null, Dates and bytes.",
  );
}

/** A key or a value as the shuffle would give it back. It refuses what the shuffle refuses. */
export const copyForShuffle = (value: unknown): unknown => copy(value, true, 0);

/** A record for an output, where an instance of the job's own class is written as its `toJSON()` or its fields. */
export const copyForOutput = (value: unknown): unknown => copy(value, false, 0);

function copy(value: unknown, isShuffled: boolean, depth: number): unknown {
  if (typeof value === "string" && isShuffled) checkWellFormed(value);
  if (typeof value === "function" || typeof value === "symbol") throw notCarried(value);
  if (typeof value !== "object" || value === null) return value;
  checkDepth(value, depth);
  if (Array.isArray(value)) return copyElements(value, isShuffled, depth);
  if (isPlainObject(value)) return copyFields(value, isShuffled, depth);
  if (value instanceof Decimal) return value;
  if (value instanceof Date) return new Date(value);
  if (value instanceof Uint8Array) return Buffer.from(value);
  if (value instanceof Set) return new Set(copyElements([...value], isShuffled, depth));
  if (value instanceof Map)
    return new Map(Array.from(value, (entry) => copyElements(entry, isShuffled, depth) as [unknown, unknown]));
  if (isShuffled) throw notCarried(value);
  return copy(writtenFormOf(value), isShuffled, depth + 1);
}

function copyElements(elements: unknown[], isShuffled: boolean, depth: number): unknown[] {
  const copies = [];
  try {
    for (const element of elements) copies.push(copy(element, isShuffled, depth + 1));
  } catch (error) {
    throw within(error, copies.length);
  }
  return copies;
}

function copyFields(object: PlainObject, isShuffled: boolean, depth: number): PlainObject {
  const result = objectWithAliases(aliasesOf(object));
  for (const name in object) {
    try {
      if (isShuffled) checkWellFormed(name);
      setField(result, name, copy(object[name], isShuffled, depth + 1));
    } catch (error) {
      throw within(error, name);
    }
  }
  return result;
}
