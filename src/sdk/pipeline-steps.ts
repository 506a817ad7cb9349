import { badJob } from "../model/errors.ts";
import { NAME, NAME_FORM } from "../model/names.ts";
import { excerpt } from "../util/text.ts";
import type { Job } from "./job.ts";
import type { CommandStepOptions, JobStepOptions, Pipeline, Step, StepInput, StepOptions } from "./pipeline.ts";

type Kind = "job" | "streaming" | "command";

export type StepDefinition = { name: string } & (
  | { kind: "job"; body: Job; options: JobStepOptions }
  | { kind: "streaming"; body: string[]; options: StepOptions & { input?: StepInput } }
  | { kind: "command"; body: (string | Step)[]; options: CommandStepOptions }
);

const MAX_STEPS = 200;

/** Each can name only those before it, so there is no cycle. */
export function stepsOf({ build }: Pipeline): { steps: StepDefinition[]; result: Step | undefined } {
  const steps: StepDefinition[] = [];
  const adder =
    (kind: Kind) =>
    (name: string, body: unknown, options = {}) => {
      if (typeof name !== "string" || !NAME.test(name))
        throw badJob(`${excerpt(String(name))} cannot name a step.`, `A name is ${NAME_FORM}.`);
      if (steps.some((step) => step.name === name))
        throw badJob(`Two steps are named ${name}.`, "Give each its own name.");
      if (steps.push({ kind, name, body, options } as StepDefinition) > MAX_STEPS)
        throw badJob(
          `The pipeline has more than the limit of ${MAX_STEPS} steps.`,
          "Use arrays, or several pipelines.",
        );
      return { step: name };
    };
  const result =
    build({
      input: (input = "") => ({ input }),
      job: adder("job"),
      streaming: adder("streaming"),
      command: adder("command"),
    }) ?? undefined;
  if (steps.length > 0 && (result === undefined || typeof result.step === "string")) return { steps, result };
  throw badJob(
    "The pipeline has no steps, or returns something that is not one of them.",
    "Its function adds steps, returns one or nothing, and is not async.",
  );
}
