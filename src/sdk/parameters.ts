// A job's bundle has its own copy of this module, so the copies meet in a global.

type ParameterValue = string | number | boolean;

interface ParameterRegistry {
  /** Each one's default. */
  declared: Map<string, ParameterValue>;
  values: Record<string, ParameterValue>;
}

export interface Parameter<T> {
  readonly value: T;
}

/** @internal */
export const parameterRegistry = (): ParameterRegistry =>
  ((globalThis as Record<symbol, ParameterRegistry>)[Symbol.for("howdah.parameters")] ??= {
    declared: new Map(),
    values: {},
  });

/** Declares `--param NAME=VALUE`, of the type of its default. Call it at the top of a module. */
export function parameter(name: string, defaultValue: string): Parameter<string>;
export function parameter(name: string, defaultValue: number): Parameter<number>;
export function parameter(name: string, defaultValue: boolean): Parameter<boolean>;
export function parameter(name: string, defaultValue: ParameterValue): Parameter<ParameterValue> {
  const shared = parameterRegistry();
  shared.declared.set(name, defaultValue);
  let [seen, value] = [{}, defaultValue];
  return {
    get value() {
      if (seen !== shared.values)
        value = Object.hasOwn((seen = shared.values), name)
          ? (convertParameter(shared.values[name]!, defaultValue) ?? defaultValue)
          : defaultValue;
      return value;
    },
  };
}

/** @internal Undefined if it is no value of the default's type. */
export function convertParameter(given: ParameterValue, defaultValue: ParameterValue): ParameterValue | undefined {
  const text = String(given);
  if (typeof defaultValue === "string") return text;
  if (typeof defaultValue === "boolean") return /^(true|false)$/i.test(text) ? /^t/i.test(text) : undefined;
  return text.trim() === "" || Number.isNaN(Number(text)) ? undefined : Number(text);
}
