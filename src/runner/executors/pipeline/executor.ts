import { parentLocation } from "../../../model/files/locations.ts";
import { BAD_RECORDS_FOLDER, type PipelineSpec } from "../../../model/spec.ts";
import { removeRecordedOutput } from "../../../storage/commit/recorded-output.ts";
import { checkSharedPaths } from "../../attempt/shared-paths.ts";
import { jobStores } from "../../job-stores.ts";
import { checkNeededOutputs } from "../../lifecycle/pipeline-steps.ts";
import type { Executor } from "../executor.ts";

/** A pipeline's steps are jobs of their own, so the pipeline itself has only lifecycle tasks, and claims no output. */
export const pipelineExecutor: Executor<PipelineSpec> = {
  async plan(context) {
    checkSharedPaths(context);
    await checkNeededOutputs(context);
    return {};
  },
  map: null,
  reduce: null,
  command: null,
  async commit({ spec, reporter }) {
    for (const warning of await removeIntermediateData(spec)) reporter.warn(warning);
    return {};
  },
  // The intermediate data of a failed pipeline stays, for a rerun to use.
  abort: async () => ({}),
};

/** Removes the files that this run's steps wrote, except the result and bad records. Returns warnings. */
async function removeIntermediateData({
  intermediate,
  intermediateId,
  result,
  steps,
}: PipelineSpec): Promise<string[]> {
  if (intermediate === null) return [];
  const store = jobStores.at(intermediate);
  const isBadRecord = (name: string) => name.startsWith(`${BAD_RECORDS_FOLDER}/`);
  const warnings: string[] = [];
  for (const { output } of steps) {
    if (!output || output.path === result) continue;
    const kept = await removeRecordedOutput(store, output.path, output.jobs, isBadRecord);
    if (kept.some(isBadRecord))
      warnings.push(`Bad records were set aside in ${output.path}/${BAD_RECORDS_FOLDER}.`);
  }
  await store.removeIfEmpty(intermediate);
  if (intermediateId) await store.removeIfEmpty(parentLocation(intermediate));
  if (warnings.length === 0 && (await store.stat(intermediate)))
    warnings.push(`${intermediate} was kept, since it holds files that are not known to be this run's.`);
  return warnings;
}
