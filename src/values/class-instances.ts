import { ValueError } from "./value-error.ts";

/** Returns what an output writes for an instance of the job's own class: its `toJSON()`, or else its fields. */
export function instanceToPlainValue(instance: object): unknown {
  const { toJSON } = instance as { toJSON?: unknown };
  if (typeof toJSON === "function") return toJSON.call(instance);
  if (Symbol.iterator in instance)
    throw new ValueError(instance, "cannot be written, since it is an iterable and no array", "Emit [...value].");
  // A built-in object such as a Promise, or one with only private fields, would be written as {}.
  const fields = { ...instance };
  if (Object.prototype.toString.call(instance) === "[object Object]" && Object.keys(fields).length > 0)
    return fields;
  throw new ValueError(
    instance,
    "cannot be written, since it has no fields that say what it is",
    "Emit a plain object.",
  );
}
