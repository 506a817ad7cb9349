import type { Format, FormatVariant } from "../formats/descriptor/format.ts";
import type { JobFormats, FormattedRecords, WritesPairs } from "./step-types.ts";
import type { Key } from "../values/key.ts";

/** A value is whatever a key may be, or undefined, or an array, a plain object, a `Map` or a `Set` of values. */
export type Emit<K, V> = (key: K, value: V) => void;

/** Writes to the job's output: one record, or where the output has no type of its own, also a key and its value. */
export type Write<Out> = unknown extends Out
  ? (keyOrRecord: unknown, value?: unknown) => void
  : (record: Out) => void;

export interface Context {
  readonly task: { readonly kind: "map" | "reduce"; readonly index: number };
  /** The file that is being read. Empty in a reduce. */
  readonly inputPath: string;
  /** Adds a whole number to one of the job's counters. */
  readonly count: (name: string, amount?: number) => void;
  /** Where one of the job's side files is. */
  readonly file: (name: string) => string;
  /** Ends this call of `map`, and treats its record as a bad one. */
  readonly reject: (reason: string) => never;
}

type JobFunctionResult = void | Promise<unknown>;

/** The pairs that an output takes beside its records: any if it names no fields, or else those that have its fields. */
type WritePair<Out> = unknown extends Out
  ? unknown
  : [Out] extends [string]
    ? Emit<unknown, unknown>
    : string extends keyof Out
      ? Emit<unknown, unknown>
      : [Out] extends [{ key: infer K }]
        ? Emit<K, PairValue<Omit<Out, "key">>>
        : [Out] extends [{ key_1: unknown }]
          ? Emit<readonly Key[], PairValue<Omit<Out, `key_${number}`>>>
          : unknown;

type PairValue<Fields> = [keyof Fields] extends ["value"] ? Fields[keyof Fields] : Fields;

type OutputEmit<Out> = Write<Out> & WritePair<Out>;

/** A job with neither keys nor values only maps, and its `map` writes the output. */
type MapEmit<K, V, Out> = [K] extends [never]
  ? [V] extends [never]
    ? OutputEmit<NoInfer<Out>>
    : Emit<Key, V>
  : Emit<K, V>;

/** A job whose types come from `combine` alone may have any key. */
type KeyOf<K, V> = [K] extends [never] ? ([V] extends [never] ? never : Key) : K;

declare const sourceType: unique symbol;

export interface InputSource<K, V, Input = unknown> {
  readonly input: Format<unknown>;
  readonly map: (record: never, emit: Emit<K, V>, context: Context) => JobFunctionResult;
  readonly [sourceType]?: Input;
}

/** The type parameters after `Out` are for inference only. They tell a pipeline what the job reads and writes. */
export interface JobDefinition<
  K = never,
  V = never,
  In = string,
  Out = unknown,
  InVariant extends FormatVariant = FormatVariant,
  OutVariant extends FormatVariant = FormatVariant,
  ReadBack = unknown,
> {
  /** Its file's name by default. */
  name?: string;
  input?: Format<In, unknown, InVariant>;
  map?: (record: In, emit: MapEmit<K, V, Out>, context: Context) => JobFunctionResult;
  /** In place of `input` and `map`: several inputs by name, each with its own. A key's values come in this order. */
  inputs?: Record<string, InputSource<K, V>>;
  /** Merges two values of one key, the earlier first. It must be associative, and may change and return `a`. */
  combine?: (a: V, b: V) => V;
  /** `values` can be gone through once, and may be more than memory holds. */
  reduce?: (key: KeyOf<K, V>, values: Iterable<V>, emit: OutputEmit<Out>, context: Context) => JobFunctionResult;
  output?: Format<ReadBack, Out, OutVariant>;

  /** Before each task's first record. */
  setup?: (context: Context) => JobFunctionResult;
  /** After a map's last record, and after a reduce's last key. */
  flushMap?: (emit: MapEmit<K, V, Out>, context: Context) => JobFunctionResult;
  flushReduce?: (emit: OutputEmit<Out>, context: Context) => JobFunctionResult;
  /** At each task's end, also if it failed. */
  teardown?: (context: Context) => JobFunctionResult;

  /** Groups tuple keys by this many of their parts. The rest sort each group's values, and `reduce` gets the first key. */
  groupBy?: number;
  /** Chooses each key's reducer, from 0. */
  partition?: (key: KeyOf<K, V>, reducers: number) => number;
  /** With `total`, the part files in order of their names are one sorted whole. */
  order?: "total";
  /** By default chosen from the size of the input. */
  reducers?: number;
  /** How many calls of an async `map` or `reduce` may be under way in one task. The output keeps its order. */
  concurrency?: number;
  /** How many bad records may be set aside before the job fails. */
  maxBadRecords?: number;
  /** Side files, from the job's own folder. */
  files?: string[];
}

declare const jobType: unique symbol;

/** `_Formats` is what a pipeline checks. It has no member, so that one variable may hold jobs of different formats. */
// oxlint-disable-next-line no-unused-vars
export interface Job<In = unknown, Out = unknown, _Formats = unknown> {
  readonly kind: "job";
  /** @internal */
  readonly definition: UntypedJobDefinition;
  readonly [jobType]?: { in: In; out: Out };
}

/** @internal */
export type UntypedJobDefinition = Omit<JobDefinition<Key, unknown, unknown>, "inputs"> & {
  inputs?: Record<string, UntypedInputSource>;
};
/** @internal */
export type UntypedInputSource = Required<Pick<JobDefinition<Key, unknown, unknown>, "input" | "map">>;

/** Lets the compiler infer which fields a definition has, and the types of its `inputs`. */
type DefinedFields<Field extends string, Sources> = { [Name in Field]?: unknown } & { inputs?: Sources };

type InputsOf<Sources> = {
  [Name in keyof Sources]: Sources[Name] extends InputSource<unknown, unknown, infer Input> ? Input : unknown;
} & {};

/**
 * Without type arguments, the formats give the types of the records, and an annotation such as
 * `emit: Emit<string, number>` on `map` gives those of the keys and values.
 *
 * With type arguments, TypeScript infers nothing. `K` and `V` are what `map` emits, `In` is what it is given, and `Out`
 * is what the job writes. Leave the others out.
 */
export function defineJob<
  K extends Key = never,
  V = never,
  In = string,
  Out = unknown,
  InVariant extends FormatVariant = FormatVariant,
  OutVariant extends FormatVariant = FormatVariant,
  ReadBack = unknown,
  Sources = unknown,
  Field extends keyof JobDefinition = keyof JobDefinition,
>(
  definition: JobDefinition<K, V, In, Out, InVariant, OutVariant, ReadBack> & DefinedFields<Field, Sources>,
): Job<
  In,
  WritesPairs<Field, V> extends true ? [KeyOf<K, V>, V] : Out,
  NoInfer<
    JobFormats<
      Field,
      KeyOf<K, V>,
      V,
      FormattedRecords<InVariant, In>,
      InputsOf<Sources>,
      FormattedRecords<OutVariant, Out>,
      ReadBack
    >
  >
> {
  return { kind: "job", definition: definition as unknown as UntypedJobDefinition };
}

/** One of a job's `inputs`. */
export function from<In, K = Key, V = unknown, Variant extends FormatVariant = FormatVariant>(
  input: Format<In, unknown, Variant>,
  map: (record: In, emit: Emit<K, V>, context: Context) => JobFunctionResult,
): InputSource<K, V, FormattedRecords<Variant, In>> {
  return { input, map };
}
