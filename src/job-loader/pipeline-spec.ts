import { createHash } from "node:crypto";
import { join } from "node:path";
import { resolveDestination } from "../client/locations.ts";
import { resolveCommonOptions } from "../client/specs/common-options.ts";
import { wrapJobError } from "../sdk/runtime/load-bundle.ts";
import { buildPipelineSteps } from "../sdk/pipeline-steps.ts";
import type { Pipeline } from "../sdk/pipeline.ts";
import { badJobError, badOptionError } from "../model/errors.ts";
import { joinLocation } from "../model/files/locations.ts";
import type { PipelineSpec, PipelineStep, StepSpec } from "../model/spec.ts";
import { newIntermediateId } from "../model/pipeline-steps.ts";
import { resolveNamedInputs, defaultJobName } from "../client/specs/typescript-spec.ts";
import type { LoadedScript } from "../client/specs/typescript-options.ts";
import { protectInputsFromOverwrite } from "./pipeline-overwrite-check.ts";
import { inputsReadBy, buildStepSpec, stepsReadBy, type PipelineSpecContext } from "./step-spec.ts";

export async function buildPipelineSpec(
  pipeline: Pipeline,
  script: LoadedScript,
  options: PipelineSpecContext["options"],
): Promise<PipelineSpec> {
  const { directory } = options;
  const { steps, result } = collectSteps(pipeline);
  const output = resolveDestination(options, directory);
  if (output && !result)
    throw badOptionError(
      "The pipeline returns no step, so it has nothing to put in --output.",
      "Return the step whose output is its result.",
    );
  const name = options.name ?? defaultJobName(script.source);
  const inputPatterns = resolveNamedInputs([...new Set(steps.flatMap(inputsReadBy))], options.input, directory);

  // The digest is the same for each submission, so that a job with an idempotency key keeps its fingerprint.
  const digest = createHash("sha256")
    .update(JSON.stringify([script.source, script.parameters, inputPatterns, options.limit]))
    .digest("hex");
  const intermediateRoot = output
    ? `${output.path}.steps`
    : join(directory, `.howdah-steps-${digest.slice(0, 12)}`);
  const intermediateId = newIntermediateId();
  const intermediate = joinLocation(intermediateRoot, intermediateId);
  const consumedSteps = new Set(steps.flatMap(stepsReadBy));
  const context = {
    name,
    steps,
    script,
    options,
    inputPatterns,
    intermediate,
    output,
    result: result?.step,
    consumedSteps,
  };

  const specs: (PipelineStep & { spec: StepSpec })[] = [];
  for (const step of steps) {
    const needs = [...new Set([...stepsReadBy(step), ...(step.options.after ?? []).map((need) => need.step)])];
    if (!needs.every((need) => specs.some((earlier) => earlier.name === need)))
      throw badJobError(
        `The step ${step.name} needs something that is not an earlier step of this pipeline.`,
        "Give it what adding that step returned.",
      );
    specs.push({ name: step.name, needs, spec: await buildStepSpec(step, context) });
  }
  const hasIntermediate = specs.some(({ spec }) => spec.output?.path.startsWith(`${intermediate}/`));
  return {
    kind: "pipeline",
    name,
    ...resolveCommonOptions({
      queue: options.queue,
      priority: options.priority,
      view: options.view,
      modify: options.modify,
    }),
    submitDirectory: directory,
    files: [],
    landmarks: [],
    environment: {},
    taskVariables: {},
    silenceTimeoutMs: null,
    showStderr: false,
    steps:
      output?.overwrite && result
        ? protectInputsFromOverwrite(specs, result.step, output.path, intermediate)
        : specs,
    intermediateId,
    intermediate: hasIntermediate ? intermediate : null,
    result: output?.path ?? null,
  };
}

function collectSteps(pipeline: Pipeline): ReturnType<typeof buildPipelineSteps> {
  try {
    return buildPipelineSteps(pipeline);
  } catch (error) {
    throw wrapJobError(error, "The pipeline's function");
  }
}
