// Plain objects whose property names come from data.

import { inspect } from "node:util";

export type PlainObject = Record<string, unknown>;

/** A property of the prototype of a row whose fields have second names (aliases). Its value is the aliases, as JSON. */
const ALIASES = Symbol.for("howdah.aliases");
const MAX_CACHED_PROTOTYPES = 1000;
const aliasPrototypes = new Map<string, object>();

/** Formats a value for a message, on one short line. */
export const inspectValue = (value: unknown): string =>
  // `inspect` shows an error with its stack, which is removed so that it is not mistaken for the message's own stack.
  inspect(value, { depth: 1, breakLength: Infinity, maxStringLength: 120, maxArrayLength: 8 })
    .replaceAll(/\n\s+at .*/g, "")
    .replaceAll(/\s*\n\s*/g, " ")
    .slice(0, 300);

/**
 * Whether a value is fully described by its own properties. Objects of another realm, such as a test sandbox,
 * count.
 */
export function isPlainObject(value: unknown): value is PlainObject {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value) as object | null;
  if (prototype === Object.prototype || prototype === null || ALIASES in prototype) return true;
  return Object.getPrototypeOf(prototype) === null && Object.hasOwn(prototype, "isPrototypeOf");
}

/**
 * Sets a field of any name. A plain assignment to `__proto__` would change the object's prototype, and lose the
 * value.
 */
export function setField(object: PlainObject, name: string, value: unknown): void {
  if (name !== "__proto__") object[name] = value;
  else Object.defineProperty(object, name, { value, writable: true, enumerable: true, configurable: true });
}

/** Returns undefined for a missing field, even one with an inherited name such as `constructor`. */
export function getField(object: PlainObject, name: string): unknown {
  return Object.hasOwn(object, name) ? object[name] : undefined;
}

/** Returns the argument of `createObjectWithAliases` that made this object, if any. */
export const aliasesOf = (object: object): string | undefined => (object as { [ALIASES]?: string })[ALIASES];

/** Returns an empty object on which each alias reads and writes its field. `aliases` is `[alias, field][]` as JSON. */
export function createObjectWithAliases(aliases: string | undefined): PlainObject {
  if (aliases === undefined) return {};
  return Object.create(aliasPrototypes.get(aliases) ?? createAliasPrototype(aliases)) as PlainObject;
}

function createAliasPrototype(aliases: string): object {
  const prototype = Object.defineProperty({}, ALIASES, { value: aliases });
  for (const [alias, field] of JSON.parse(aliases) as [string, string][]) {
    Object.defineProperty(prototype, alias, {
      get(this: PlainObject) {
        return this[field];
      },
      set(this: PlainObject, value: unknown) {
        setField(this, field, value);
      },
    });
  }
  if (aliasPrototypes.size === MAX_CACHED_PROTOTYPES) aliasPrototypes.clear();
  aliasPrototypes.set(aliases, prototype);
  return prototype;
}
