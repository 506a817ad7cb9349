import type { Format, FormatVariant } from "../formats/descriptor/format.ts";
import type { JobFormats, FormattedRecords, WritesPairs } from "./step-types.ts";
import type { Key } from "../values/key.ts";

/**
 * Sends a key and a value to the shuffle. A value is anything that a key may be, or undefined, or an array, a plain
 * object, a `Map` or a `Set` of values.
 */
export type Emit<K, V> = (key: K, value: V) => void;

/** Writes one record to the job's output. An output with no record type of its own also takes a key and its value. */
export type Write<Out> = unknown extends Out
  ? (keyOrRecord: unknown, value?: unknown) => void
  : (record: Out) => void;

export interface Context {
  readonly task: { readonly kind: "map" | "reduce"; readonly index: number };
  /** The path of the file that is being read. Empty in a reduce. */
  readonly inputPath: string;
  /** Adds a whole number to one of the job's counters. */
  readonly count: (name: string, amount?: number) => void;
  /** Returns the path of one of the job's side files. */
  readonly file: (name: string) => string;
  /** Ends this call of `map`, and treats its record as a bad one. */
  readonly reject: (reason: string) => never;
}

type JobFunctionResult = void | Promise<unknown>;

/**
 * The pairs that an output accepts besides its records: any pair if it names no fields, or else pairs with its
 * fields.
 */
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
  /** The job's name. The default is the name of the job's file. */
  name?: string;
  input?: Format<In, unknown, InVariant>;
  map?: (record: In, emit: MapEmit<K, V, Out>, context: Context) => JobFunctionResult;
  /**
   * Several named inputs, each with its own format and `map`, in place of `input` and `map`. A key's values arrive in
   * the order of these inputs.
   */
  inputs?: Record<string, InputSource<K, V>>;
  /**
   * Merges two values of one key, of which `a` is the earlier. The function must be associative, and may change and
   * return `a`.
   */
  combine?: (a: V, b: V) => V;
  /** Is called once for each key. `values` can be iterated only once, and may hold more than fits in memory. */
  reduce?: (key: KeyOf<K, V>, values: Iterable<V>, emit: OutputEmit<Out>, context: Context) => JobFunctionResult;
  output?: Format<ReadBack, Out, OutVariant>;

  /** Runs before each task's first record. */
  setup?: (context: Context) => JobFunctionResult;
  /** Runs after a map task's last record. */
  flushMap?: (emit: MapEmit<K, V, Out>, context: Context) => JobFunctionResult;
  /** Runs after a reduce task's last key. */
  flushReduce?: (emit: OutputEmit<Out>, context: Context) => JobFunctionResult;
  /** Runs at the end of each task, even if the task failed. */
  teardown?: (context: Context) => JobFunctionResult;

  /**
   * Groups tuple keys by this many leading parts. The other parts sort each group's values, and `reduce` gets the
   * group's first key.
   */
  groupBy?: number;
  /** Chooses each key's reducer, from 0. */
  partition?: (key: KeyOf<K, V>, reducers: number) => number;
  /** With `total`, the part files are sorted as a whole when they are read in the order of their names. */
  order?: "total";
  /** The number of reduce tasks. By default it is chosen from the size of the input. */
  reducers?: number;
  /** How many calls of an async `map` or `reduce` may be under way in one task. The output keeps its order. */
  concurrency?: number;
  /** How many bad records may be set aside before the job fails. */
  maxBadRecords?: number;
  /** Side files to ship with the job. Their paths are relative to the job's own folder. */
  files?: string[];
}

declare const jobType: unique symbol;

/**
 * A job, as `defineJob` returns it. A pipeline checks `_Formats`, which no member uses, so that one variable may hold
 * jobs of different formats.
 */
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
 * Defines a MapReduce job.
 *
 * Without type arguments, the formats give the types of the records, and an annotation such as `emit: Emit<string,
 * number>` on `map` gives the types of the keys and values.
 *
 * With type arguments, TypeScript infers nothing. `K` and `V` are what `map` emits, `In` is what `map` is given, and
 * `Out` is what the job writes. Leave the other type arguments out.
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

/** Makes one of a job's `inputs` from a format and the `map` for its records. */
export function from<In, K = Key, V = unknown, Variant extends FormatVariant = FormatVariant>(
  input: Format<In, unknown, Variant>,
  map: (record: In, emit: Emit<K, V>, context: Context) => JobFunctionResult,
): InputSource<K, V, FormattedRecords<Variant, In>> {
  return { input, map };
}
