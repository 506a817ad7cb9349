import { findSplitWarnings } from "../../../formats/input/split-warnings.ts";
import { planSplits } from "../../../formats/input/streaming-splits.ts";
import type { MapReduceSpec } from "../../../model/spec.ts";
import type { Wasm } from "../../../records/wasm.ts";
import { listInput } from "../../../storage/listing/list-input.ts";
import type { AttemptContext } from "../../attempt/context.ts";
import { jobStores } from "../../job-stores.ts";
import type { PlannedInput } from "../../lifecycle/plan.ts";

/** Lists a streaming job's input, and cuts it into splits. */
export async function planStreamingJob(
  { spec, reporter }: AttemptContext<MapReduceSpec>,
  wasm: Wasm,
): Promise<PlannedInput> {
  const onProgress = () => reporter.reportProgress();
  const onWarning = (text: string) => reporter.warn(text);
  const { patterns, recursive, listingRules: rules = "hadoop" } = spec.input;
  const listOptions = { rules, recursive, output: spec.output.path, onWarning } as const;
  const { files, roots } = await listInput(patterns, listOptions, onProgress, jobStores);
  const plan = await planSplits(files, spec.input, { wasm, stores: jobStores, onRead: onProgress });
  for (const warning of findSplitWarnings(files, spec.input, plan.length)) reporter.warn(warning);
  return { result: { plan }, reduces: spec.reduces, inputPaths: [...roots, ...files.map(({ path }) => path)] };
}
