// A job's bundle has its own copy of this module, so the copies meet in a global.

type Scalar = string | number | boolean;

interface Registry {
  /** Each one's default. */
  declared: Map<string, Scalar>;
  values: Record<string, Scalar>;
}

export interface Parameter<T> {
  readonly value: T;
}

/** @internal */
export const registry = (): Registry =>
  ((globalThis as Record<symbol, Registry>)[Symbol.for("howdah.parameters")] ??= {
    declared: new Map(),
    values: {},
  });

/** Declares `--param NAME=VALUE`, of the type of its default. Call it at the top of a module. */
export function parameter(name: string, byDefault: string): Parameter<string>;
export function parameter(name: string, byDefault: number): Parameter<number>;
export function parameter(name: string, byDefault: boolean): Parameter<boolean>;
export function parameter(name: string, byDefault: Scalar): Parameter<Scalar> {
  const shared = registry();
  shared.declared.set(name, byDefault);
  let [seen, value] = [{}, byDefault];
  return {
    get value() {
      if (seen !== shared.values)
        value = Object.hasOwn((seen = shared.values), name)
          ? (convert(shared.values[name]!, byDefault) ?? byDefault)
          : byDefault;
      return value;
    },
  };
}

/** @internal Undefined if it is no value of the default's type. */
export function convert(given: Scalar, byDefault: Scalar): Scalar | undefined {
  const text = String(given);
  if (typeof byDefault === "string") return text;
  if (typeof byDefault === "boolean") return /^(true|false)$/i.test(text) ? /^t/i.test(text) : undefined;
  return text.trim() === "" || Number.isNaN(Number(text)) ? undefined : Number(text);
}
