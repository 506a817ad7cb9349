// Converts the payloads of keys and values (see `writables.ts`) to the form that Hadoop gives each kind of consumer.

import { WRITABLE, type WritableTypes, type WritableClass } from "../../model/record-formats.ts";
import type { RecordSource } from "../../records/sources-and-sinks.ts";
import type { Wasm } from "../../records/wasm.ts";
import { transformStage, type Pair } from "../../records/pairs.ts";
import { getWritableSerializer, identityConversion, type PayloadConversion } from "./writables.ts";

/** The input of a program that reads lines, typed bytes or raw bytes, or "printed" for a part file of text. */
export type PayloadFormat = "line" | "typed" | "raw" | "printed";

export function getPayloadConversion(format: PayloadFormat, writable: WritableClass): PayloadConversion {
  const { show, serialize, toTyped } = getWritableSerializer(writable);
  const isBytes = writable === WRITABLE.bytes || writable === WRITABLE.typed;
  if (format === "typed") return toTyped;
  if (format === "raw") return isBytes ? identityConversion : serialize;
  return writable === WRITABLE.text || (format === "line" && isBytes) ? identityConversion : show;
}

const omit: PayloadConversion = () => "";

/** Returns a function that converts a source's records to `format`. Records that need no conversion cost nothing. */
export function createRecordConverter(
  wasm: Wasm,
  types: WritableTypes,
  format: PayloadFormat,
  parts: "key" | "value" | "both",
  origin: string,
): (source: RecordSource) => RecordSource {
  const convertKey = parts === "value" ? omit : getPayloadConversion(format, types.key);
  const convertValue = parts === "key" ? omit : getPayloadConversion(format, types.value);
  if ([convertKey, convertValue].every((conversion) => conversion === identityConversion || conversion === omit))
    return (source) => source;
  function* each(pairs: Pair[]): Iterable<Pair> {
    for (const [key, value] of pairs) yield [convertKey(key), convertValue(value)];
  }
  const stage = transformStage(wasm, { each }, origin, () => {});
  return (source) => (sink) => stage(source, sink);
}
