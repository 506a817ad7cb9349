// Whatever its class, a key or a value reaches each kind of reader in the form that Hadoop gives it there.

import { WRITABLE, type WritableTypes, type WritableClass } from "../../model/record-formats.ts";
import type { RecordSource } from "../../records/sources-and-sinks.ts";
import type { Wasm } from "../../records/wasm.ts";
import { transformStage, type Pair } from "../../records/pairs.ts";
import { getWritableSerializer, identityConversion, type PayloadConversion } from "./writables.ts";

/** For a program that reads lines, typed bytes or raw bytes, or for a part file of text. */
export type PayloadFormat = "line" | "typed" | "raw" | "printed";

export function getPayloadConversion(format: PayloadFormat, writable: WritableClass): PayloadConversion {
  const { show, serialize, toTyped } = getWritableSerializer(writable);
  const isBytes = writable === WRITABLE.bytes || writable === WRITABLE.typed;
  if (format === "typed") return toTyped;
  if (format === "raw") return isBytes ? identityConversion : serialize;
  return writable === WRITABLE.text || (format === "line" && isBytes) ? identityConversion : show;
}

const omit: PayloadConversion = () => "";

/** Returns what puts a source's records in `form`. For text, that is nothing at all. */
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
