import type { TypeScriptSpec } from "../../../model/spec.ts";
import { withKernels } from "../../attempt/data-task.ts";
import { abortOutput, commitOutput } from "../../lifecycle/commit.ts";
import type { Executor } from "../executor.ts";

/**
 * Runs jobs that are written with the TypeScript SDK. The job's code runs in the runner's own process. The handlers are
 * imported on demand, because they bring in the SDK's runtime and the record formats, which other jobs do not need.
 */
export const typeScriptExecutor: Executor<TypeScriptSpec> = {
  // Whether the job writes zstd is known only once its own code has run.
  async preload() {
    const { loadZstdCompressor } = await import("../../../formats/codecs/compressors.ts");
    await loadZstdCompressor();
  },
  async plan(context) {
    const { runTypeScriptPlan } = await import("./plan.ts");
    return withKernels(context, (wasm) => runTypeScriptPlan(context, wasm));
  },
  async map(context, work) {
    const { runTypeScriptMap } = await import("./map.ts");
    return withKernels(context, (wasm) => runTypeScriptMap(context, wasm, work));
  },
  async reduce(context, work) {
    const { runTypeScriptReduce } = await import("./reduce.ts");
    return withKernels(context, (wasm) => runTypeScriptReduce(context, wasm, work));
  },
  command: null,
  commit: commitOutput,
  abort: abortOutput,
};
