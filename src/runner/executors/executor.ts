import type { TaskResult, TaskWork } from "../../model/attempts/task-work.ts";
import type { JobSpec } from "../../model/spec.ts";
import type { AttemptContext, WorkOf } from "../attempt/context.ts";

/** Runs one attempt of a task. A rejection fails the attempt. */
export type TaskHandler<Spec extends JobSpec, Kind extends TaskWork["kind"]> = (
  context: AttemptContext<Spec>,
  work: WorkOf<Kind>,
) => Promise<TaskResult>;

/**
 * What a runner does for one kind of job: a handler for each kind of task, or null if such jobs have no such tasks.
 * Every runner loads every executor, so an executor imports large modules only when it needs them.
 */
export interface Executor<Spec extends JobSpec> {
  /** Reads the files of Howdah's that tasks will need, before the runner switches to an account that may not. */
  preload?: (spec: Spec) => Promise<void>;

  plan: TaskHandler<Spec, "plan">;
  map: TaskHandler<Spec, "map"> | null;
  reduce: TaskHandler<Spec, "reduce"> | null;
  command: TaskHandler<Spec, "command"> | null;
  commit: TaskHandler<Spec, "commit">;
  abort: TaskHandler<Spec, "abort">;
}
