// Keeps a pipeline's result from replacing what any of its steps reads.

import { DEFAULT_ROOT, isInside, rootOf, storeNameOf } from "../../model/locations.ts";
import { locationOfSource } from "../../model/sources.ts";
import type { PipelineStep, StepSpec } from "../../model/spec.ts";
import { escapeGlob, fixedPartOf } from "../../storage/globs.ts";
import { notReplaceable } from "../../storage/replaceable.ts";

/**
 * Refuses an input whose name shows that it is in the output. Only a listing shows where globs and links lead, so the
 * step that writes the output gets the other steps' patterns, and its plan lists them.
 */
export function withInputsProtected(
  steps: PipelineStep[],
  result: string,
  output: string,
  intermediate: string,
): PipelineStep[] {
  // A step that waits for the result reads the new output, and not the one that is replaced.
  const later = new Set<string>();
  for (const { name, needs } of steps)
    if (needs.some((need) => need === result || later.has(need))) later.add(name);

  const others = new Set<string>();
  for (const { name, spec } of steps) {
    const patterns = [...(later.has(name) ? [] : inputPatternsOf(spec!)), ...shippedPatternsOf(spec!)];
    for (const pattern of patterns) {
      const start = fixedPartOf(pattern);
      if (isInside(start, output)) throw notReplaceable(output, `it holds ${start}, which the step ${name} reads`);
      if (name !== result && !isInside(start, intermediate) && mayShareStore(start, output)) others.add(pattern);
    }
  }
  return steps.map((step) =>
    step.name === result ? { ...step, spec: { ...step.spec!, pipelineInputs: [...others] } } : step,
  );
}

function inputPatternsOf(spec: StepSpec): string[] {
  if (spec.kind === "mapreduce") return spec.input.patterns;
  return spec.kind === "typescript" ? Object.values(spec.inputs).flat() : [];
}

const shippedPatternsOf = ({ files }: StepSpec) =>
  files.flatMap(({ source }) => locationOfSource(source) ?? []).map(escapeGlob);

/** `hdfs:///` may stand for any store until the job is submitted. */
const mayShareStore = (a: string, b: string) =>
  storeNameOf(a) === storeNameOf(b) || [a, b].some((location) => rootOf(location) === DEFAULT_ROOT);
