import { bothOf, typesFramed, WRITABLE, type RecordTypes } from "./record-formats.ts";
import type { InputSpec, MapReduceSpec, StageSpec } from "./spec.ts";

/** Null where only the files can say. */
export function typesOfInput({ format, key }: Pick<InputSpec, "format" | "key">): RecordTypes | null {
  switch (format?.kind) {
    case undefined:
      return { key: key.kind === "offset" ? WRITABLE.long : WRITABLE.text, value: WRITABLE.text };
    case "auto":
      return null;
    case "sequence":
      return format.as === "stored" ? null : bothOf(WRITABLE[format.as]);
    case "fixed":
      return { key: WRITABLE.long, value: WRITABLE.bytes };
    default:
      return bothOf(WRITABLE.text);
  }
}

/** Whether the types that it gives are those that it is given. */
export const passesTypesOn = ({ kind }: StageSpec): boolean => kind === "identity" || kind === "inverse";

export function typesAfter(stage: StageSpec, before: RecordTypes): RecordTypes {
  switch (stage.kind) {
    case "identity":
      return before;
    case "inverse":
      return { key: before.value, value: before.key };
    case "program":
      return typesFramed(stage.stdoutFraming);
    case "tokens":
    case "matches":
      return { key: WRITABLE.text, value: WRITABLE.long };
    case "longSum":
      return { key: before.key, value: WRITABLE.long };
    case "fields":
      // A reducer that selects no fields for one of the two leaves it out, where a mapper leaves it empty.
      if (stage.source !== "keySeparatorAndValue") return bothOf(WRITABLE.text);
      return {
        key: stage.key.length > 0 ? WRITABLE.text : WRITABLE.null,
        value: stage.value.length > 0 || stage.restFrom !== null ? WRITABLE.text : WRITABLE.null,
      };
    case "aggregate":
      return bothOf(WRITABLE.text);
  }
}

export const typesShuffled = (spec: MapReduceSpec): RecordTypes => spec.shuffleTypes ?? bothOf(WRITABLE.text);
