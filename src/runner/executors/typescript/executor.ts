import type { TypeScriptSpec } from "../../../model/spec.ts";
import { withKernels } from "../../attempt/data-task.ts";
import { abortOutput, commitOutput } from "../../lifecycle/commit.ts";
import type { Executor } from "../executor.ts";

/** The tasks bring in the SDK's runtime and the record formats, which other kinds of job should not wait for. */
const loadTasks = () => import("./tasks.ts");

/** Runs jobs that are written with the TypeScript SDK. The job's code runs in the runner's own process. */
export const typeScriptExecutor: Executor<TypeScriptSpec> = {
  // Whether the job writes zstd is known only once its own code has run.
  async preload() {
    const { loadZstdCompressor } = await import("../../../formats/codecs/compressors.ts");
    await loadZstdCompressor();
  },
  async plan(context) {
    const { runTypeScriptPlan } = await loadTasks();
    return withKernels(context, (wasm) => runTypeScriptPlan(context, wasm));
  },
  async map(context, work) {
    const { runTypeScriptMap } = await loadTasks();
    return withKernels(context, (wasm) => runTypeScriptMap(context, wasm, work));
  },
  async reduce(context, work) {
    const { runTypeScriptReduce } = await loadTasks();
    return withKernels(context, (wasm) => runTypeScriptReduce(context, wasm, work));
  },
  command: null,
  commit: commitOutput,
  abort: abortOutput,
};
