// Translates the path of a streaming job's records (input, stages, shuffle and output), and checks that the types of
// the keys and values agree along it.

import { badOptionError } from "../../model/errors.ts";
import {
  areSameWritableTypes,
  uniformWritableTypes,
  describeWritableTypes,
  isIntegerWritable,
  WRITABLE,
  type WritableTypes,
} from "../../model/record-formats.ts";
import type { MapReduceSpec, ShippedFile } from "../../model/spec.ts";
import { preservesWritableTypes, stageOutputTypes, inputWritableTypes } from "../../model/stage-writable-types.ts";
import { declaredClass, declaredMapOutputTypes } from "./declared-types.ts";
import { translateInput, dropUnusedOffsets } from "./input-format.ts";
import { translateOutput } from "./output-format.ts";
import { translateShuffle, type ShuffleSettings } from "./shuffle-settings.ts";
import { translateStages, type StreamingStages } from "./stages.ts";
import type { TranslationContext } from "./translation-context.ts";

type DataFlow = StreamingStages &
  ShuffleSettings &
  Pick<MapReduceSpec, "input" | "reduces" | "shuffleTypes" | "output">;

const TEXT_TYPES = uniformWritableTypes(WRITABLE.text);

export function translateDataFlow(context: TranslationContext, files: ShippedFile[], reduces: number): DataFlow {
  const { spec: input, isText } = translateInput(context);
  const stages = translateStages(context, { files, isText, reduces });
  const { mapper, reducer } = stages;

  // Only a SequenceFile's header knows its types. As in Hadoop, a job that sorts such records must declare their types.
  const inputTypes = inputWritableTypes(input);
  const mapOutputTypes =
    inputTypes || !preservesWritableTypes(mapper) ? stageOutputTypes(mapper, inputTypes ?? TEXT_TYPES) : null;
  const shuffledTypes = mapOutputTypes ?? (reduces > 0 ? declaredMapOutputTypes(context, reducer) : null);
  if (mapper.kind === "identity" && !input.format && input.key.kind === "offset") checkOffsetKeys(context, stages);
  if (shuffledTypes) checkReducerInputTypes(stages, shuffledTypes);

  const lastStage = reducer.kind === "identity" ? mapper : reducer;
  const isShuffledAsWritables = reduces > 0 && shuffledTypes && !areSameWritableTypes(shuffledTypes, TEXT_TYPES);
  return {
    input: dropUnusedOffsets(input, mapper),
    ...stages,
    reduces,
    ...(isShuffledAsWritables && { shuffleTypes: shuffledTypes }),
    ...translateShuffle(context, shuffledTypes?.key ?? WRITABLE.text, reduces),
    output: translateOutput(context, lastStage, shuffledTypes && stageOutputTypes(reducer, shuffledTypes)),
  };
}

/** Without a mapper, the keys are byte offsets. That is nearly always a mistake, and Hadoop too needs them declared. */
function checkOffsetKeys(context: TranslationContext, { combiner, reducer }: StreamingStages): void {
  if (!combiner && reducer.kind === "identity") return;
  if (declaredClass(context, "mapreduce.map.output.key.class") === WRITABLE.long) return;
  throw badOptionError(
    "The job has no mapper, so its keys are byte offsets, which a reducer cannot take.",
    "Add -mapper cat.",
  );
}

function checkReducerInputTypes({ combiner, reducer }: StreamingStages, types: WritableTypes): void {
  const hasDigits = types.value === WRITABLE.text || isIntegerWritable(types.value);
  if (reducer.kind === "aggregate") {
    if (types.key === WRITABLE.text && hasDigits) return;
    throw badOptionError(
      `The aggregate reducer takes text, and the mapper gives ${describeWritableTypes(types)}.`,
      "Have the mapper print lines: Aggregator:NAME, a tab and a value.",
    );
  }
  if (!combiner) return;
  // Over text values, LongSumReducer writes its sums as text too.
  const combinedTypes =
    combiner.kind === "longSum" && types.value === WRITABLE.text ? types : stageOutputTypes(combiner, types);
  if (areSameWritableTypes(combinedTypes, types)) return;
  throw badOptionError(
    `The combiner gives ${describeWritableTypes(combinedTypes)}, where it must give what the mapper does: ${describeWritableTypes(types)}.`,
    "Leave the combiner out. If it is a program, it writes as the reducer does, so set stream.reduce.output as stream.map.output.",
  );
}
