// The extra work in the plan of a job that is a step of a pipeline.

import { hasErrorCode, HowdahError } from "../../model/errors.ts";
import { outputPathOf } from "../../model/spec.ts";
import { globBaseOf, unescapeGlob } from "../../storage/listing/globs.ts";
import { listInput } from "../../storage/listing/list-input.ts";
import { describeOutputDamage } from "../../storage/commit/output-damage.ts";
import { readOutputState } from "../../storage/commit/recorded-output.ts";
import { jobStores } from "../job-stores.ts";
import type { AttemptContext } from "../attempt/context.ts";

/**
 * Checks the outputs of earlier steps that this job relies on. Within one run of the pipeline, a step may change what
 * an earlier step wrote, so only a folder that another job has taken over is refused. A rerun may come days later, so
 * it requires exactly the files that the earlier steps left.
 */
export async function checkNeededOutputs({ spec, reporter }: AttemptContext): Promise<void> {
  for (const output of spec.neededOutputs ?? []) {
    reporter.reportProgress();
    const store = jobStores.at(output.path);
    const needsFullCheck = spec.rerunOf || (await readOutputState(store, output.path, output.jobs)) === "foreign";
    if (!needsFullCheck) continue;
    const damage = await describeOutputDamage(output, store, { isInput: true });
    if (damage)
      throw new HowdahError("OUTPUT_DAMAGED", `${output.path}, which an earlier step wrote, ${damage}.`, {
        remedy: "Run the pipeline's own command again, so that every step runs.",
      });
  }
}

/** Lists the paths that the pipeline's other steps read, which this step's output may not replace. */
export async function listPipelineInputPaths({ spec, reporter }: AttemptContext): Promise<string[]> {
  const output = outputPathOf(spec);
  if (!spec.pipelineInputs || output === null || !(await jobStores.at(output).stat(output))) return [];
  const paths: string[][] = [];
  for (const pattern of spec.pipelineInputs) {
    try {
      const options = { rules: "howdah", recursive: true } as const;
      const { roots, files } = await listInput([pattern], options, () => reporter.reportProgress(), jobStores);
      paths.push(roots);
      paths.push(files.map(({ path }) => path));
    } catch (error) {
      // A plain path need not be readable here: a shipped file may be on the submitter's machine only.
      const base = globBaseOf(pattern);
      const isPlainPath = base === unescapeGlob(pattern);
      if (!isPlainPath && !hasErrorCode(error, "INPUT_MISSING")) throw error;
      paths.push([base]);
    }
  }
  return paths.flat();
}
