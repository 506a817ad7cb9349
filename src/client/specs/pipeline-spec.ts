import { createHash } from "node:crypto";
import { join } from "node:path";
import { destinationOf } from "../locations.ts";
import { termsOf } from "./submit-options.ts";
import { threw } from "../../sdk/loading.ts";
import { stepsOf } from "../../sdk/pipeline-steps.ts";
import type { Pipeline } from "../../sdk/pipeline.ts";
import { badJob, badOption } from "../../model/errors.ts";
import { childOf } from "../../model/locations.ts";
import type { PipelineSpec, PipelineStep } from "../../model/spec.ts";
import { newIntermediateId } from "../../model/steps.ts";
import { inputsFor, nameOf } from "./job-spec.ts";
import type { LoadedScript } from "./options.ts";
import { withInputsProtected } from "./pipeline-inputs.ts";
import { inputsReadBy, stepSpecOf, stepsReadBy, type PipelineContext } from "./step-spec.ts";

export async function pipelineSpecOf(
  pipeline: Pipeline,
  script: LoadedScript,
  options: PipelineContext["options"],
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
  const given = inputsFor([...new Set(steps.flatMap(inputsReadBy))], options.input, directory);

  // The same each time, so that a job with a key stays the same job.
  const digest = createHash("sha256")
    .update(JSON.stringify([script.source, script.parameters, given, options.limit]))
    .digest("hex");
  const allRuns = output ? `${output.path}.steps` : join(directory, `.howdah-steps-${digest.slice(0, 12)}`);
  const intermediateId = newIntermediateId();
  const intermediate = childOf(allRuns, intermediateId);
  const read = new Set(steps.flatMap(stepsReadBy));
  const context = { name, steps, script, options, given, intermediate, output, result: result?.step, read };

  const specs: PipelineStep[] = [];
  for (const step of steps) {
    const needs = [...new Set([...stepsReadBy(step), ...(step.options.after ?? []).map((need) => need.step)])];
    if (!needs.every((need) => specs.some((earlier) => earlier.name === need)))
      throw badJob(
        `The step ${step.name} needs something that is not an earlier step of this pipeline.`,
        "Give it what adding that step returned.",
      );
    specs.push({ name: step.name, needs, spec: await stepSpecOf(step, context) });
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
    steps: output?.overwrite ? withInputsProtected(specs, result!.step, output.path, intermediate) : specs,
    intermediateId,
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
