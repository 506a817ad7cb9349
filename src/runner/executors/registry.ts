import type { TaskResult, TaskWork } from "../../model/attempts/task-work.ts";
import type { JobSpec } from "../../model/spec.ts";
import { assert } from "../../util/assert.ts";
import type { AttemptContext } from "../attempt/context.ts";
import { commandExecutor } from "./command/executor.ts";
import type { Executor, TaskHandler } from "./executor.ts";
import { javaExecutor } from "./java/executor.ts";
import { pipelineExecutor } from "./pipeline/executor.ts";
import { streamingExecutor } from "./streaming/executor.ts";
import { typeScriptExecutor } from "./typescript/executor.ts";

/** A new kind of job fails to compile until it has an entry here. */
const EXECUTORS: { [Spec in JobSpec as Spec["kind"]]: Executor<Spec> } = {
  mapreduce: streamingExecutor,
  typescript: typeScriptExecutor,
  java: javaExecutor,
  command: commandExecutor,
  pipeline: pipelineExecutor,
};

export function executorFor<Spec extends JobSpec>(spec: Spec): Executor<Spec> {
  // The table's type pairs each kind with its spec, but TypeScript loses the pairing in a lookup.
  return EXECUTORS[spec.kind] as unknown as Executor<Spec>;
}

/** Runs an attempt with the handler that its kind of job has for its kind of task. */
export function executeTask(context: AttemptContext, work: TaskWork): Promise<TaskResult> {
  const handler = executorFor(context.spec)[work.kind] as TaskHandler<JobSpec, TaskWork["kind"]> | null;
  assert(handler, "a job is given only the kinds of task that it has");
  return handler(context, work);
}
