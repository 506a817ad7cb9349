// A job's parameters. A job's bundle has its own copy of this module, so the copies share their state through a
// global.

type ParameterValue = string | number | boolean;

interface ParameterRegistry {
  /** The default of each declared parameter, by name. */
  declared: Map<string, ParameterValue>;
  values: Record<string, ParameterValue>;
}

export interface Parameter<T> {
  readonly value: T;
}

/** @internal */
export function parameterRegistry(): ParameterRegistry {
  const globals = globalThis as Record<symbol, ParameterRegistry | undefined>;
  const key = Symbol.for("howdah.parameters");
  globals[key] ??= { declared: new Map(), values: {} };
  return globals[key];
}

/**
 * Declares a parameter that `--param NAME=VALUE` sets. The default gives its type. Call this at the top of a module.
 */
export function parameter(name: string, defaultValue: string): Parameter<string>;
export function parameter(name: string, defaultValue: number): Parameter<number>;
export function parameter(name: string, defaultValue: boolean): Parameter<boolean>;
export function parameter(name: string, defaultValue: ParameterValue): Parameter<ParameterValue> {
  const shared = parameterRegistry();
  shared.declared.set(name, defaultValue);
  // A job may read a parameter for each record, so the value is converted again only when the values are replaced.
  let convertedFrom = {};
  let value = defaultValue;
  return {
    get value() {
      if (convertedFrom !== shared.values) {
        convertedFrom = shared.values;
        const isGiven = Object.hasOwn(shared.values, name);
        value = isGiven ? (convertParameter(shared.values[name]!, defaultValue) ?? defaultValue) : defaultValue;
      }
      return value;
    },
  };
}

/**
 * Converts a value to the type of the default. Undefined if the value is not valid for that type.
 * @internal
 */
export function convertParameter(given: ParameterValue, defaultValue: ParameterValue): ParameterValue | undefined {
  const text = String(given);
  if (typeof defaultValue === "string") return text;
  if (typeof defaultValue === "boolean") return /^(true|false)$/i.test(text) ? /^t/i.test(text) : undefined;
  return text.trim() === "" || Number.isNaN(Number(text)) ? undefined : Number(text);
}
