import type { Job } from "./job.ts";
import type { FormatMismatch, UnknownJobFormats } from "./step-types.ts";

/**
 * A step stands for its output folder. `_Output` describes what a job writes there, and is checked where another job
 * reads it. No member uses `_Output`, so that one variable may hold different steps. A plain `Step` may be read in
 * any format.
 */
// oxlint-disable-next-line no-unused-vars
export interface Step<_Output = unknown> {
  readonly step: string;
}

/** An input that the user names with `--input`. */
export interface PipelineInput {
  readonly input: string;
}

/** A string is a path or a glob. */
export type StepInput = Step | PipelineInput | string | (Step | PipelineInput | string)[];

export interface StepOptions {
  /** Steps that must succeed first, besides the steps whose output this step reads. */
  after?: Step[];
  /** The memory that each task needs, such as `2G`. */
  memory?: string;
  cpus?: number;
  gpus?: number;
}

export interface CommandStepOptions extends StepOptions {
  array?: string;
  files?: string[];
  archives?: string[];
  retries?: number;
}

export interface JobStepOptions extends StepOptions {
  input?: StepInput;
  inputs?: Record<string, StepInput>;
  reducers?: number;
}

type FormatsOf<J> =
  J extends Job<infer In, infer Out, infer Formats>
    ? unknown extends Formats
      ? UnknownJobFormats<In, Out>
      : Formats
    : never;

type FieldOf<T, Name> = Name extends keyof T ? T[Name] : unknown;

type MismatchesIn<Given, Reader> = Given extends readonly (infer Each)[]
  ? MismatchesIn<Each, Reader>
  : Given extends Step<infer Output>
    ? unknown extends Output
      ? never
      : FormatMismatch<Output, Reader>
    : never;

type Mismatches<Formats, Input, Inputs> =
  | MismatchesIn<Input, FieldOf<Formats, "input">>
  | {
      [
        Name in keyof Inputs & string
      ]: `${Name}: ${MismatchesIn<Inputs[Name], FieldOf<FieldOf<Formats, "inputs">, Name>>}`;
    }[keyof Inputs & string];

/** On a mismatch, requires a `mismatch` field that no options have, so that the compiler's error shows the reason. */
type MismatchError<Reason> = [Reason] extends [never] ? unknown : { mismatch: Reason };

export interface PipelineBuilder {
  /** The input that `--input PATH` or `--input NAME=PATH` gives. A step reads the unnamed input by default. */
  readonly input: (name?: string) => PipelineInput;
  /** Adds a TypeScript job. Each step among its inputs must write a format and fields that the job can read. */
  readonly job: <J, const Input = unknown, const Inputs = unknown>(
    name: string,
    // With a plain `Job` here, a job that is written inline would take `unknown` as the type of its records.
    job: J & Job,
    options?: JobStepOptions & { input?: Input; inputs?: Inputs } & MismatchError<
        Mismatches<FormatsOf<J>, Input, Inputs>
      >,
  ) => Step<FieldOf<FormatsOf<J>, "output">>;
  /** Adds a streaming job. `args` are the options of `howdah streaming`, without `-input` and `-output`. */
  readonly streaming: (name: string, args: string[], options?: StepOptions & { input?: StepInput }) => Step;
  /**
   * Adds a command job, whose output is what it writes to `$HOWDAH_OUTPUT_DIR`. A step among the command's words is
   * replaced by that step's output folder.
   */
  readonly command: (name: string, command: (string | Step)[], options?: CommandStepOptions) => Step;
}

export interface Pipeline {
  readonly kind: "pipeline";
  /** @internal */
  readonly build: (pipeline: PipelineBuilder) => Step | void;
}

/**
 * Defines a pipeline. `build` adds the steps, and returns the step whose output is the pipeline's. `build` runs again
 * in each task, and must add the same steps each time.
 */
export function definePipeline(build: (pipeline: PipelineBuilder) => Step | void): Pipeline {
  return { kind: "pipeline", build };
}
