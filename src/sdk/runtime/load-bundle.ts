// Loads a job's bundle, and puts what its code throws into words.

import { pathToFileURL } from "node:url";
import { HowdahError } from "../../model/errors.ts";
import { inspectValue } from "../../values/plain-objects.ts";
import type { Job } from "../job.ts";
import { parameterRegistry } from "../parameters.ts";
import type { Pipeline } from "../pipeline.ts";
import { ValueError } from "../../values/value-error.ts";

const MAX_MESSAGE_CHARACTERS = 1000;
/** Frames of Node and of Howdah, which say nothing about the job. */
const NON_JOB_FRAME = /\(?node:|\/dist\/(bin|lib)\/[\w.-]+\.js:|\(<anonymous>\)$/;

let loadCount = 0;

/** Its modules run anew each time, since they may read the parameters as they load. */
export async function loadBundle(path: string, parameters: Record<string, string>): Promise<Job | Pipeline> {
  process.setSourceMapsEnabled(true);
  parameterRegistry().values = parameters;
  try {
    return ((await import(`${pathToFileURL(path).href}?${++loadCount}`)) as { default: Job | Pipeline }).default;
  } catch (error) {
    throw wrapJobError(error, "Loading the job");
  }
}

/** `subject` starts the sentence, and `given` may add another. An error of Howdah's own, or of its disk, stays as it is. */
export function wrapJobError(error: unknown, subject: string, inputDescription = ""): unknown {
  if (error instanceof HowdahError) return error;
  if (error instanceof ValueError) {
    const message = `${subject} emitted what cannot be kept exactly: ${error.reason("the field")}.${inputDescription && ` ${inputDescription}`}`;
    return new HowdahError("FUNCTION_FAILED", message, {
      remedy: error.remedy ?? "",
      stack: jobStackFramesOf(error).join("\n"),
    });
  }
  const what = error instanceof Error ? `${error.name}: ${error.message}` : inspectValue(error);
  const frames = [];
  for (let cause = error, depth = 0; cause instanceof Error && depth < 4; cause = cause.cause, depth++) {
    if (depth > 0) frames.push(`caused by ${cause.name}: ${cause.message.slice(0, MAX_MESSAGE_CHARACTERS)}`);
    frames.push(...jobStackFramesOf(cause));
  }
  const message = `${subject} threw ${what.slice(0, MAX_MESSAGE_CHARACTERS).replace(/\.?$/, ".")}${inputDescription && ` ${inputDescription}`}`;
  return new HowdahError("FUNCTION_FAILED", message, { remedy: "", stack: frames.join("\n") });
}

/** The lines of a stack that are in the job's own code. */
export function jobStackFramesOf({ stack }: Error): string[] {
  return String(stack)
    .split("\n")
    .filter((line) => /^\s+at /.test(line) && !NON_JOB_FRAME.test(line))
    .map((line) => line.trim());
}
