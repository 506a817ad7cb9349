import { badJobError } from "../model/errors.ts";
import { NAME_PATTERN, NAME_DESCRIPTION } from "../model/name-patterns.ts";
import { quoteExcerpt } from "../util/text.ts";
import type { Job } from "./job.ts";
import type { CommandStepOptions, JobStepOptions, Pipeline, Step, StepInput, StepOptions } from "./pipeline.ts";

type StepKind = "job" | "streaming" | "command";

export type StepDefinition = { name: string } & (
  | { kind: "job"; body: Job; options: JobStepOptions }
  | { kind: "streaming"; body: string[]; options: StepOptions & { input?: StepInput } }
  | { kind: "command"; body: (string | Step)[]; options: CommandStepOptions }
);

const MAX_STEPS = 200;

/** Runs a pipeline's function and collects its steps. A step can name only earlier steps, so there can be no cycle. */
export function buildPipelineSteps({ build }: Pipeline): { steps: StepDefinition[]; result: Step | undefined } {
  const steps: StepDefinition[] = [];
  const createStepAdder =
    (kind: StepKind) =>
    (name: string, body: unknown, options = {}) => {
      if (typeof name !== "string" || !NAME_PATTERN.test(name))
        throw badJobError(`${quoteExcerpt(String(name))} cannot name a step.`, `A name is ${NAME_DESCRIPTION}.`);
      if (steps.some((step) => step.name === name))
        throw badJobError(`Two steps are named ${name}.`, "Give each its own name.");
      steps.push({ kind, name, body, options } as StepDefinition);
      if (steps.length > MAX_STEPS)
        throw badJobError(
          `The pipeline has more than the limit of ${MAX_STEPS} steps.`,
          "Use arrays, or several pipelines.",
        );
      return { step: name };
    };
  const result =
    build({
      input: (input = "") => ({ input }),
      job: createStepAdder("job"),
      streaming: createStepAdder("streaming"),
      command: createStepAdder("command"),
    }) ?? undefined;
  if (steps.length > 0 && (result === undefined || typeof result.step === "string")) return { steps, result };
  throw badJobError(
    "The pipeline has no steps, or returns something that is not one of them.",
    "Its function adds steps, returns one or nothing, and is not async.",
  );
}
