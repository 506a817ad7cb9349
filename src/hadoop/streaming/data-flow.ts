// The way of a streaming job's records: its input, stages, shuffle and output.

import { badOption } from "../../model/errors.ts";
import {
  areSameTypes,
  bothOf,
  describeTypes,
  isInteger,
  WRITABLE,
  type RecordTypes,
} from "../../model/record-formats.ts";
import type { MapReduceSpec, ShippedFile } from "../../model/spec.ts";
import { passesTypesOn, typesAfter, typesOfInput } from "../../model/stage-types.ts";
import { declaredClass, declaredMapTypes } from "./declared-types.ts";
import { translateInput, withoutUnseenOffsets } from "./input-format.ts";
import { translateOutput } from "./output-format.ts";
import { translateShuffle, type ShuffleSettings } from "./shuffle-settings.ts";
import { translateStages, type Stages } from "./stages.ts";
import type { Translation } from "./translation.ts";

type DataFlow = Stages & ShuffleSettings & Pick<MapReduceSpec, "input" | "reduces" | "shuffleTypes" | "output">;

const TEXT = bothOf(WRITABLE.text);

export function translateDataFlow(translation: Translation, files: ShippedFile[], reduces: number): DataFlow {
  const { spec: input, isText } = translateInput(translation);
  const stages = translateStages(translation, { files, isText, reduces });
  const { mapper, reducer } = stages;

  // What only the input's files know must be declared before it can be sorted, as in Hadoop.
  const inputTypes = typesOfInput(input);
  const mapped = inputTypes || !passesTypesOn(mapper) ? typesAfter(mapper, inputTypes ?? TEXT) : null;
  const shuffled = mapped ?? (reduces > 0 ? declaredMapTypes(translation, reducer) : null);
  if (mapper.kind === "identity" && !input.format && input.key.kind === "offset")
    checkOffsetKeys(translation, stages);
  if (shuffled) checkReducers(stages, shuffled);

  const lastStage = reducer.kind === "identity" ? mapper : reducer;
  const isShuffledAsText = reduces === 0 || areSameTypes(shuffled!, TEXT);
  return {
    input: withoutUnseenOffsets(input, mapper),
    ...stages,
    reduces,
    ...(!isShuffledAsText && { shuffleTypes: shuffled! }),
    ...translateShuffle(translation, shuffled?.key ?? WRITABLE.text, reduces),
    output: translateOutput(translation, lastStage, shuffled && typesAfter(reducer, shuffled)),
  };
}

/** Hadoop fails such a job unless it declares its keys, and it is nearly always a slip. */
function checkOffsetKeys(translation: Translation, { combiner, reducer }: Stages): void {
  if (!combiner && reducer.kind === "identity") return;
  if (declaredClass(translation, "mapreduce.map.output.key.class") === WRITABLE.long) return;
  throw badOption(
    "The job has no mapper, so its keys are byte offsets, which a reducer cannot take.",
    "Add -mapper cat.",
  );
}

function checkReducers({ combiner, reducer }: Stages, types: RecordTypes): void {
  const hasDigits = types.value === WRITABLE.text || isInteger(types.value);
  if (reducer.kind === "aggregate") {
    if (types.key === WRITABLE.text && hasDigits) return;
    throw badOption(
      `The aggregate reducer takes text, and the mapper gives ${describeTypes(types)}.`,
      "Have the mapper print lines: Aggregator:NAME, a tab and a value.",
    );
  }
  if (!combiner) return;
  // A sum's digits are text too.
  const combined =
    combiner.kind === "longSum" && types.value === WRITABLE.text ? types : typesAfter(combiner, types);
  if (areSameTypes(combined, types)) return;
  throw badOption(
    `The combiner gives ${describeTypes(combined)}, where it must give what the mapper does: ${describeTypes(types)}.`,
    "Leave the combiner out. If it is a program, it writes as the reducer does, so set stream.reduce.output as stream.map.output.",
  );
}
