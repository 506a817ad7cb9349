// What runners do for a pipeline: they check the outputs that its steps rely on, and remove its intermediate data.

import { hasErrorCode, HowdahError } from "../../model/errors.ts";
import { outputPathOf } from "../../model/spec.ts";
import { globBaseOf, unescapeGlob } from "../../storage/listing/globs.ts";
import { listInput } from "../../storage/listing/list-input.ts";
import { describeOutputDamage } from "../../storage/commit/output-damage.ts";
import { readOutputState } from "../../storage/commit/recorded-output.ts";
import { jobStores } from "../job-stores.ts";
import type { AttemptContext } from "../attempt/context.ts";

/**
 * Within one run, a step may change what an earlier one wrote, so only another job's output is refused. A rerun may
 * come days later, and takes nothing but what the earlier steps left.
 */
export async function checkNeededOutputs({ spec, reporter }: AttemptContext): Promise<void> {
  for (const output of spec.neededOutputs ?? []) {
    reporter.reportProgress();
    const store = jobStores.at(output.path);
    if (!spec.rerunOf && (await readOutputState(store, output.path, output.jobs)) !== "foreign") continue;
    const damage = await describeOutputDamage(output, store, { isInput: true });
    if (damage)
      throw new HowdahError("OUTPUT_DAMAGED", `${output.path}, which an earlier step wrote, ${damage}.`, {
        remedy: "Run the pipeline's own command again, so that every step runs.",
      });
  }
}

/** What the pipeline's other steps read, which this step's output may not replace. */
export async function listPipelineInputPaths({ spec, reporter }: AttemptContext): Promise<string[]> {
  const output = outputPathOf(spec);
  if (!spec.pipelineInputs || output === null || !(await jobStores.at(output).stat(output))) return [];
  const paths: string[][] = [];
  for (const pattern of spec.pipelineInputs) {
    try {
      const options = { rules: "howdah", recursive: true } as const;
      const { roots, files } = await listInput([pattern], options, () => reporter.reportProgress(), jobStores);
      paths.push(
        roots,
        files.map(({ path }) => path),
      );
    } catch (error) {
      // A plain path need not be readable here: a shipped file may be on the submitter's machine only.
      const start = globBaseOf(pattern);
      if (start !== unescapeGlob(pattern) && !hasErrorCode(error, "INPUT_MISSING")) throw error;
      paths.push([start]);
    }
  }
  return paths.flat();
}
