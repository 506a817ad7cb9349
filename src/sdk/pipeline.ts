import type { Job } from "./job.ts";
import type { FormatMismatch, UnknownJobFormats } from "./step-types.ts";

/**
 * A step stands for its output folder. `_Output` is what a job writes there, which is checked where another job reads
 * it. It has no member, so that one variable may hold different steps. A plain `Step` may be read in any way.
 */
// oxlint-disable-next-line no-unused-vars
export interface Step<_Output = unknown> {
  readonly step: string;
}

/** What `--input` gives. */
export interface PipelineInput {
  readonly input: string;
}

/** A string is a path or a glob. */
export type StepInput = Step | PipelineInput | string | (Step | PipelineInput | string)[];

export interface StepOptions {
  /** Steps that must succeed first, beside those whose output it reads. */
  after?: Step[];
  /** What each task needs. */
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

/** Options with a mismatch lack this field, so the compiler's error shows the reason. */
type MismatchError<Reason> = [Reason] extends [never] ? unknown : { mismatch: Reason };

export interface PipelineBuilder {
  /** That of `--input PATH`, or of `--input NAME=PATH`. A step reads it unless it names another. */
  readonly input: (name?: string) => PipelineInput;
  /** A step among its inputs must have a format and fields that the job can read. */
  readonly job: <J, const Input = unknown, const Inputs = unknown>(
    name: string,
    // With a plain `Job` here, a job that is written inline would take `unknown` as the type of its records.
    job: J & Job,
    options?: JobStepOptions & { input?: Input; inputs?: Inputs } & MismatchError<
        Mismatches<FormatsOf<J>, Input, Inputs>
      >,
  ) => Step<FieldOf<FormatsOf<J>, "output">>;
  /** The options of `howdah streaming`, less `-input` and `-output`. */
  readonly streaming: (name: string, args: string[], options?: StepOptions & { input?: StepInput }) => Step;
  /** A step among its words becomes that step's folder. Its own output is what it writes to `$HOWDAH_OUTPUT_DIR`. */
  readonly command: (name: string, command: (string | Step)[], options?: CommandStepOptions) => Step;
}

export interface Pipeline {
  readonly kind: "pipeline";
  /** @internal */
  readonly build: (pipeline: PipelineBuilder) => Step | void;
}

/** `build` adds the steps, and returns the one whose output is the pipeline's. It runs again in each task, and must add the same. */
export function definePipeline(build: (pipeline: PipelineBuilder) => Step | void): Pipeline {
  return { kind: "pipeline", build };
}
