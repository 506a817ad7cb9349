import { resolve } from "node:path";
import { isRemoteLocation } from "../../../model/files/locations.ts";
import type { CommandSpec } from "../../../model/spec.ts";
import { abortOutput, commitOutput } from "../../lifecycle/commit.ts";
import { runPlanTask, type PlannedInput } from "../../lifecycle/plan.ts";
import type { Executor } from "../executor.ts";
import { runCommandTask } from "./command-task.ts";

/** Runs an ordinary command, once or for each index of an array. */
export const commandExecutor: Executor<CommandSpec> = {
  plan: (context) => runPlanTask(context, async () => planItems(context.spec)),
  map: null,
  reduce: null,
  command: runCommandTask,
  commit: commitOutput,
  abort: abortOutput,
};

/** The spec already fixes the tasks. An item may name an input file, so every item is protected as if it did. */
function planItems({ items, submitDirectory }: CommandSpec): PlannedInput {
  const inputPaths = (items ?? []).map((item) => (isRemoteLocation(item) ? item : resolve(submitDirectory, item)));
  return { result: {}, reduces: 0, inputPaths };
}
