// Loads a job's bundle, and turns the errors that its code throws into failures.

import { pathToFileURL } from "node:url";
import { HowdahError } from "../../model/errors.ts";
import { inspectValue } from "../../values/plain-objects.ts";
import type { Job } from "../job.ts";
import { parameterRegistry } from "../parameters.ts";
import type { Pipeline } from "../pipeline.ts";
import { ValueError } from "../../values/value-error.ts";

const MAX_MESSAGE_CHARACTERS = 1000;
const MAX_CAUSES = 3;
/** Frames of Node and of Howdah, which say nothing about the job. */
const NON_JOB_FRAME = /\(?node:|\/dist\/(bin|lib)\/[\w.-]+\.js:|\(<anonymous>\)$/;

let loadCount = 0;

/** Imports a job's bundle. Each call evaluates its modules again, because they may read parameters as they load. */
export async function loadBundle(path: string, parameters: Record<string, string>): Promise<Job | Pipeline> {
  process.setSourceMapsEnabled(true);
  parameterRegistry().values = parameters;
  loadCount++;
  try {
    // Node caches modules by URL, so a new query makes it evaluate the bundle again.
    const bundle = (await import(`${pathToFileURL(path).href}?${loadCount}`)) as { default: Job | Pipeline };
    return bundle.default;
  } catch (error) {
    throw wrapJobError(error, "Loading the job");
  }
}

/**
 * Wraps an error from the job's code. `subject` starts the message, and `inputDescription` may add a sentence to it.
 * A `HowdahError` is returned unchanged.
 */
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

  const message = `${subject} threw ${what.slice(0, MAX_MESSAGE_CHARACTERS).replace(/\.?$/, ".")}${inputDescription && ` ${inputDescription}`}`;
  return new HowdahError("FUNCTION_FAILED", message, { remedy: "", stack: stackWithCauses(error).join("\n") });
}

/** The job's own stack frames for an error and for each of its causes. */
function stackWithCauses(error: unknown): string[] {
  const lines = [];
  let cause = error;
  for (let depth = 0; cause instanceof Error && depth <= MAX_CAUSES; depth++) {
    if (depth > 0) lines.push(`caused by ${cause.name}: ${cause.message.slice(0, MAX_MESSAGE_CHARACTERS)}`);
    lines.push(...jobStackFramesOf(cause));
    cause = cause.cause;
  }
  return lines;
}

/** The lines of a stack that are in the job's own code. */
export function jobStackFramesOf({ stack }: Error): string[] {
  return String(stack)
    .split("\n")
    .filter((line) => /^\s+at /.test(line) && !NON_JOB_FRAME.test(line))
    .map((line) => line.trim());
}
