import { createHash } from "node:crypto";
import { join } from "node:path";
import { commandJob } from "../client/command-job.ts";
import { absolutePattern, destinationOf, escapeGlob } from "../client/locations.ts";
import { termsOf } from "../client/terms.ts";
import { threw } from "../functions/loading.ts";
import { stepsOf, type StepDefinition } from "../functions/pipeline-steps.ts";
import type { Pipeline, Step, StepInput } from "../functions/pipeline.ts";
import { streamingJob } from "../hadoop/streaming-job.ts";
import { badJob, badOption } from "../model/errors.ts";
import { childOf } from "../model/locations.ts";
import type { PipelineSpec, PipelineStep } from "../model/spec.ts";
import { inputsFor, jobSpecOf, nameOf } from "./job-spec.ts";
import type { LoadedScript, TypeScriptJobOptions } from "./options.ts";

type Options = TypeScriptJobOptions & { directory: string };
type Source = Exclude<StepInput, unknown[]>;

const isStep = (source: unknown): source is Step =>
  typeof source === "object" && source !== null && "step" in source;

export async function pipelineSpecOf(
  pipeline: Pipeline,
  script: LoadedScript,
  options: Options,
): Promise<PipelineSpec> {
  const { directory } = options;
  const { steps, result } = build(pipeline);
  const output = destinationOf(options, directory);
  if (output && !result)
    throw badOption(
      "The pipeline returns no step, so it has nothing to put in --output.",
      "Return the step whose output is its result.",
    );
  const name = options.name ?? nameOf(script.source);
  const given = inputsFor(
    [
      ...new Set(
        steps
          .flatMap(allSourcesOf)
          .flatMap((source) => (typeof source === "object" && "input" in source ? source.input : [])),
      ),
    ],
    options.input,
    directory,
  );

  // The same each time, so that a job with a key stays the same job, and a new run replaces what a failed one left.
  const digest = createHash("sha256")
    .update(JSON.stringify([script.source, script.parameters, given, options.limit]))
    .digest("hex");
  const intermediate = output ? `${output.path}.steps` : join(directory, `.howdah-steps-${digest.slice(0, 12)}`);
  const read = new Set(
    steps
      .flatMap(allSourcesOf)
      .filter(isStep)
      .map(({ step }) => step),
  );
  const folderOf = ({ step }: Step) =>
    step === result?.step && output ? output.path : childOf(intermediate, step);
  const patternsOf = (sources: Source[]) =>
    sources.flatMap((source) =>
      typeof source === "string"
        ? absolutePattern(source, directory)
        : isStep(source)
          ? escapeGlob(folderOf(source))
          : given[source.input]!,
    );

  const specOf = async (step: StepDefinition): Promise<NonNullable<PipelineStep["spec"]>> => {
    const isResult = step.name === result?.step;
    const printsResult = isResult && !output && !read.has(step.name);
    const place = {
      output: folderOf({ step: step.name }),
      overwrite: isResult && output ? output.overwrite : true,
    };
    const { memory = options.memory, cpus = options.cpus, gpus = options.gpus } = step.options;
    const common = {
      ...options,
      name: `${name}/${step.name}`,
      memory,
      cpus,
      gpus,
      output: undefined,
      overwrite: false,
    };
    if (step.kind === "command") {
      const { array, files, archives, retries } = step.options;
      const command = step.body.map((word) => (isStep(word) ? folderOf(word) : word));
      const writes = read.has(step.name) || (isResult && output !== null);
      return commandJob({
        ...common,
        command,
        array,
        files,
        archives,
        retries,
        environment: { ...process.env, ...options.environment },
        ...(writes && place),
      });
    }
    const inputs = Object.entries(sourcesOf(step));
    if (step.kind === "job") {
      const spec = await jobSpecOf(step.body, script, {
        ...common,
        ...(!printsResult && place),
        input: Object.fromEntries(inputs.map(([input, sources]) => [input, patternsOf(sources)])),
        reducers: step.options.reducers ?? (isResult ? options.reducers : undefined),
        limit: allSourcesOf(step).some(isStep) ? undefined : options.limit,
      });
      return { ...spec, script: { ...spec.script, step: step.name }, isIntermediate: !isResult };
    }
    if (printsResult)
      throw badOption(
        `The pipeline's result is that of the streaming step ${step.name}, which cannot go to stdout.`,
        "Give it an --output folder.",
      );
    const patterns = patternsOf(inputs[0]![1]);
    const spec = await streamingJob(
      [
        ...step.body,
        "-input",
        ...patterns.map((pattern) => pattern.replaceAll(",", "\\,")),
        "-output",
        place.output,
        ...(place.overwrite ? ["--overwrite"] : []),
      ],
      options,
    );
    const terms = termsOf(common);
    return {
      ...spec,
      ...terms,
      name: common.name,
      resources: (memory ?? cpus ?? gpus) === undefined ? spec.resources : terms.resources,
    };
  };

  const specs: PipelineStep[] = [];
  for (const step of steps) {
    const needs = [
      ...new Set([...allSourcesOf(step).filter(isStep), ...(step.options.after ?? [])].map((need) => need.step)),
    ];
    if (!needs.every((need) => specs.some((earlier) => earlier.name === need)))
      throw badJob(
        `The step ${step.name} needs something that is not an earlier step of this pipeline.`,
        "Give it what adding that step returned.",
      );
    specs.push({ name: step.name, needs, spec: await specOf(step) });
  }
  const hasIntermediate = specs.some(({ spec }) => spec!.output?.path.startsWith(`${intermediate}/`));
  return {
    kind: "pipeline",
    name,
    ...termsOf({ queue: options.queue, priority: options.priority, view: options.view, modify: options.modify }),
    submitDirectory: directory,
    files: [],
    landmarks: [],
    environment: {},
    taskVariables: {},
    silenceTimeoutMs: null,
    showStderr: false,
    steps: specs,
    intermediate: hasIntermediate ? intermediate : null,
    result: output?.path ?? null,
  };
}

function build(pipeline: Pipeline): ReturnType<typeof stepsOf> {
  try {
    return stepsOf(pipeline);
  } catch (error) {
    throw threw(error, "The pipeline's function");
  }
}

/** By the name of each input. A job's inputs that it does not name are the pipeline's of the same names. */
function sourcesOf(step: StepDefinition): Record<string, Source[]> {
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

const allSourcesOf = (step: StepDefinition) => Object.values(sourcesOf(step)).flat();
