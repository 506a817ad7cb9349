// The way of a streaming job's records: its input, stages, shuffle and output.

import { badOption } from "../model/errors.ts";
import type { ShippedFile } from "../model/spec.ts";
import { translateInput, withoutUnseenOffsets } from "./input-format.ts";
import { translateOutput } from "./output-format.ts";
import { translateShuffle } from "./shuffle-settings.ts";
import { translateStages } from "./stages.ts";
import type { Translation } from "./translation.ts";

export function translateDataFlow(translation: Translation, files: ShippedFile[], reduces: number) {
  const { spec: input, hidesKey } = translateInput(translation);
  const stages = translateStages(translation, { files, hidesKey, reduces });
  const { mapper, combiner, reducer } = stages;

  const offsetKeys = mapper.kind === "identity" && input.key.kind === "offset";
  if (offsetKeys && (combiner || reducer.kind !== "identity")) {
    throw badOption(
      "The job has no mapper, so its keys are byte offsets, which a reducer cannot take.",
      "Add -mapper cat.",
    );
  }
  const output = translateOutput(translation, reducer.kind === "identity" ? mapper : reducer);
  return {
    input: withoutUnseenOffsets(input, mapper.kind === "program" ? mapper.stdin.parts : "both"),
    ...stages,
    reduces,
    ...translateShuffle(translation, offsetKeys),
    output,
  };
}
