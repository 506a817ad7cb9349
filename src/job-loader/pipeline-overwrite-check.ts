// Keeps a pipeline's result from replacing what any of its steps reads.

import { DEFAULT_FS_ROOT, isLocationInside, storeRootOf, canonicalStoreRoot } from "../model/files/locations.ts";
import { locationOfSource } from "../model/files/shipped-files.ts";
import type { PipelineStep, StepSpec } from "../model/spec.ts";
import { inputPatternsOf } from "../model/spec-queries.ts";
import { escapeGlob, globBaseOf } from "../storage/listing/globs.ts";
import { notReplaceableError } from "../storage/commit/overwrite-rules.ts";

/**
 * Refuses an input whose path is inside the output. Only a listing shows where globs and links lead, so the step that
 * writes the output is given the other steps' patterns, and its plan lists them.
 */
export function protectInputsFromOverwrite(
  steps: (PipelineStep & { spec: StepSpec })[],
  result: string,
  output: string,
  intermediate: string,
): PipelineStep[] {
  // A step that waits for the result reads the new output, and not the one that is replaced.
  const downstreamSteps = new Set<string>();
  for (const { name, needs } of steps)
    if (needs.some((need) => need === result || downstreamSteps.has(need))) downstreamSteps.add(name);

  const otherStepPatterns = new Set<string>();
  for (const { name, spec } of steps) {
    const patterns = [...(downstreamSteps.has(name) ? [] : inputPatternsOf(spec)), ...shippedPatternsOf(spec)];
    for (const pattern of patterns) {
      const start = globBaseOf(pattern);
      if (isLocationInside(start, output))
        throw notReplaceableError(output, `it holds ${start}, which the step ${name} reads`);
      if (name !== result && !isLocationInside(start, intermediate) && mayShareStore(start, output))
        otherStepPatterns.add(pattern);
    }
  }
  return steps.map((step) =>
    step.name === result ? { ...step, spec: { ...step.spec, pipelineInputs: [...otherStepPatterns] } } : step,
  );
}

const shippedPatternsOf = ({ files }: StepSpec) =>
  files.flatMap(({ source }) => locationOfSource(source) ?? []).map(escapeGlob);

/** `hdfs:///` may stand for any store until the job is submitted. */
const mayShareStore = (a: string, b: string) =>
  canonicalStoreRoot(a) === canonicalStoreRoot(b) ||
  [a, b].some((location) => storeRootOf(location) === DEFAULT_FS_ROOT);
