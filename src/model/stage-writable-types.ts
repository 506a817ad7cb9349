// The Writable classes of the keys and values that flow between the stages of a streaming job.

import { uniformWritableTypes, writableTypesForFraming, WRITABLE, type WritableTypes } from "./record-formats.ts";
import type { StreamingInputSpec, MapReduceSpec, StageSpec } from "./spec.ts";

/** The types of the input's records. Null if only the input files can say. */
export function inputWritableTypes({
  format,
  key,
}: Pick<StreamingInputSpec, "format" | "key">): WritableTypes | null {
  switch (format?.kind) {
    case undefined:
      return { key: key.kind === "offset" ? WRITABLE.long : WRITABLE.text, value: WRITABLE.text };
    case "auto":
      return null;
    case "sequence":
      return format.as === "stored" ? null : uniformWritableTypes(WRITABLE[format.as]);
    case "fixed":
      return { key: WRITABLE.long, value: WRITABLE.bytes };
    default:
      return uniformWritableTypes(WRITABLE.text);
  }
}

/** Whether the stage's output types come from its input types. */
export const preservesWritableTypes = ({ kind }: StageSpec): boolean => kind === "identity" || kind === "inverse";

export function stageOutputTypes(stage: StageSpec, input: WritableTypes): WritableTypes {
  switch (stage.kind) {
    case "identity":
      return input;
    case "inverse":
      return { key: input.value, value: input.key };
    case "program":
      return writableTypesForFraming(stage.stdoutFraming);
    case "tokens":
    case "matches":
      return { key: WRITABLE.text, value: WRITABLE.long };
    case "longSum":
      return { key: input.key, value: WRITABLE.long };
    case "fields":
      // A reducer that selects no fields for one of the two leaves it out, where a mapper leaves it empty.
      if (stage.source !== "keySeparatorAndValue") return uniformWritableTypes(WRITABLE.text);
      return {
        key: stage.key.length > 0 ? WRITABLE.text : WRITABLE.null,
        value: stage.value.length > 0 || stage.restFrom !== null ? WRITABLE.text : WRITABLE.null,
      };
    case "aggregate":
      return uniformWritableTypes(WRITABLE.text);
  }
}

export const shuffleWritableTypes = (spec: MapReduceSpec): WritableTypes =>
  spec.shuffleTypes ?? uniformWritableTypes(WRITABLE.text);
