// Builds the spec of one step of a pipeline, which runs as a job of its own.

import { commandJob } from "../client/specs/command-job.ts";
import { resolveLocationPattern } from "../client/locations.ts";
import { escapeGlob, splitAtTopLevelCommas } from "../storage/listing/globs.ts";
import { checkFormatsMatch } from "./step-formats.ts";
import { resolveCommonOptions } from "../client/specs/common-options.ts";
import { inputSourcesOf } from "../sdk/validate-job.ts";
import { lines } from "../sdk/formats.ts";
import type { StepDefinition } from "../sdk/pipeline-steps.ts";
import type { Step, StepInput } from "../sdk/pipeline.ts";
import { streamingJob } from "../hadoop/streaming/streaming-job.ts";
import { badOptionError } from "../model/errors.ts";
import { joinLocation } from "../model/files/locations.ts";
import type { OutputDestination, StepSpec } from "../model/spec.ts";
import { buildTypeScriptSpec } from "../client/specs/typescript-spec.ts";
import type { LoadedScript, TypeScriptJobOptions } from "../client/specs/typescript-options.ts";

type StepSource = Exclude<StepInput, unknown[]>;

/** What all the steps of one pipeline have in common. */
export interface PipelineSpecContext {
  name: string;
  steps: StepDefinition[];
  script: LoadedScript;
  options: TypeScriptJobOptions & { directory: string };
  /** The patterns of each `--input`, by its name. */
  inputPatterns: Record<string, string[]>;
  intermediate: string;
  output: OutputDestination | null;
  /** The step whose output is the pipeline's. */
  result: string | undefined;
  /** The steps whose output another step reads. */
  consumedSteps: Set<string>;
}

export async function buildStepSpec(step: StepDefinition, context: PipelineSpecContext): Promise<StepSpec> {
  const { script, options, output, consumedSteps } = context;
  const isResult = step.name === context.result;
  const printsResult = isResult && !output && !consumedSteps.has(step.name);
  const destination = {
    output: stepOutputFolder(step.name, context),
    overwrite: isResult && output ? output.overwrite : true,
  };
  const { memory = options.memory, cpus = options.cpus, gpus = options.gpus } = step.options;
  const name = `${context.name}/${step.name}`;
  const common = { ...options, name, memory, cpus, gpus, output: undefined, overwrite: false };

  if (step.kind === "command") {
    const { array, files, archives, retries } = step.options;
    const command = step.body.map((word) => (isStep(word) ? stepOutputFolder(word.step, context) : word));
    const environment = { ...process.env, ...options.environment };
    const writes = consumedSteps.has(step.name) || (isResult && output !== null);
    return commandJob({
      ...common,
      command,
      array,
      files,
      archives,
      retries,
      environment,
      ...(writes && destination),
    });
  }

  const inputs = Object.entries(sourcesByInput(step));
  if (step.kind === "job") {
    const spec = await buildTypeScriptSpec(step.body, script, {
      ...common,
      ...(!printsResult && destination),
      input: Object.fromEntries(inputs.map(([input, sources]) => [input, resolveSourcePatterns(sources, context)])),
      reducers: step.options.reducers ?? (isResult ? options.reducers : undefined),
      limit: stepsReadBy(step).length > 0 ? undefined : options.limit,
    });
    checkFormats(step, context.steps);
    return { ...spec, script: { ...spec.script, step: step.name }, isIntermediate: !isResult };
  }

  if (printsResult)
    throw badOptionError(
      `The pipeline's result is that of the streaming step ${step.name}, which cannot go to stdout.`,
      "Give it an --output folder.",
    );
  // -input takes a comma list. The commas inside braces belong to the glob.
  const patterns = resolveSourcePatterns(inputs[0]![1], context).map((pattern) =>
    splitAtTopLevelCommas(pattern).join("\\,"),
  );
  const argv = [
    ...step.body,
    "-input",
    ...patterns,
    "-output",
    destination.output,
    ...(destination.overwrite ? ["--overwrite"] : []),
  ];
  const spec = await streamingJob(argv, options);
  const submitOptions = resolveCommonOptions(common);
  const resources = (memory ?? cpus ?? gpus) === undefined ? spec.resources : submitOptions.resources;
  return { ...spec, ...submitOptions, name, resources, input: { ...spec.input, listingRules: "howdah" } };
}

/** Checks each input of a TypeScript step against the TypeScript steps that write it. */
function checkFormats(step: StepDefinition & { kind: "job" }, steps: StepDefinition[]): void {
  const sources = sourcesByInput(step);
  for (const [name, { input }] of inputSourcesOf(step.body.definition)) {
    const namesRead = (sources[name] ?? []).filter(isStep).map((source) => source.step);
    for (const writer of steps) {
      // A streaming step or a command may write files of any format.
      if (writer.kind !== "job" || !namesRead.includes(writer.name)) continue;
      const output = writer.body.definition.output ?? lines();
      checkFormatsMatch({ step: step.name, input: name, format: input }, { step: writer.name, format: output });
    }
  }
}

export const stepsReadBy = (step: StepDefinition): string[] =>
  allSourcesOf(step)
    .filter(isStep)
    .map((source) => source.step);

/** Returns the names of the pipeline's inputs that the step reads. */
export const inputsReadBy = (step: StepDefinition): string[] =>
  allSourcesOf(step).flatMap((source) => (typeof source === "object" && "input" in source ? source.input : []));

function stepOutputFolder(step: string, { result, output, intermediate }: PipelineSpecContext): string {
  return step === result && output ? output.path : joinLocation(intermediate, step);
}

function resolveSourcePatterns(sources: StepSource[], context: PipelineSpecContext): string[] {
  return sources.flatMap((source) => {
    if (typeof source === "string") return resolveLocationPattern(source, context.options.directory);
    return isStep(source)
      ? escapeGlob(stepOutputFolder(source.step, context))
      : context.inputPatterns[source.input]!;
  });
}

const isStep = (source: unknown): source is Step =>
  typeof source === "object" && source !== null && "step" in source;

/** Returns what each of a step's inputs reads. By default, an input reads the pipeline's input of the same name. */
function sourcesByInput(step: StepDefinition): Record<string, StepSource[]> {
  if (step.kind === "command") return { "": step.body.filter(isStep) };
  const { input, inputs = {} } = step.options as { input?: StepInput; inputs?: Record<string, StepInput> };
  const names = step.kind === "job" ? Object.keys(step.body?.definition?.inputs ?? { "": true }) : [""];
  const named: Record<string, StepInput> = {
    ...Object.fromEntries(names.map((name) => [name, { input: name }])),
    ...inputs,
    ...(input && { "": input }),
  };
  return Object.fromEntries(Object.entries(named).map(([name, sources]) => [name, [sources].flat()]));
}

const allSourcesOf = (step: StepDefinition) => Object.values(sourcesByInput(step)).flat();
