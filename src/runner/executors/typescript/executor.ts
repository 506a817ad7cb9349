import { preloadCompressor } from "../../../formats/codecs/compressors.ts";
import { TEXT_CODECS } from "../../../formats/descriptor/format.ts";
import type { TypeScriptSpec } from "../../../model/spec.ts";
import { withKernels } from "../../attempt/data-task.ts";
import { abortOutput, commitOutput } from "../../lifecycle/commit.ts";
import type { Executor } from "../executor.ts";

/**
 * Runs jobs that are written with the TypeScript SDK. The job's code runs in the runner's own process. The handlers are
 * imported on demand, because they bring in the SDK's runtime and the record formats, which other jobs do not need.
 */
export const typeScriptExecutor: Executor<TypeScriptSpec> = {
  // The codec of the job's output is known only once the job's own code has run.
  async preload() {
    for (const codec of TEXT_CODECS) await preloadCompressor(codec);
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
