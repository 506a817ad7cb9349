import { preloadCompressor } from "../../../formats/codecs/compressors.ts";
import type { MapReduceSpec } from "../../../model/spec.ts";
import { withKernels } from "../../attempt/data-task.ts";
import { abortOutput, commitOutput } from "../../lifecycle/commit.ts";
import { runPlanTask } from "../../lifecycle/plan.ts";
import type { Executor } from "../executor.ts";
import { runStreamingMap } from "./map.ts";
import { planStreamingJob } from "./plan.ts";
import { runStreamingReduce } from "./reduce.ts";

/** Runs Hadoop Streaming jobs. */
export const streamingExecutor: Executor<MapReduceSpec> = {
  async preload({ output }) {
    if (output.compression) await preloadCompressor(output.compression);
  },
  plan: (context) => withKernels(context, (wasm) => runPlanTask(context, () => planStreamingJob(context, wasm))),
  map: (context, work) => withKernels(context, (wasm) => runStreamingMap(context, wasm, work)),
  reduce: (context, work) => withKernels(context, (wasm) => runStreamingReduce(context, wasm, work)),
  command: null,
  commit: commitOutput,
  abort: abortOutput,
};
