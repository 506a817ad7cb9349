// Whatever its class, a key or a value reaches each kind of reader in the form that Hadoop gives it there.

import { WRITABLE, type RecordTypes, type Writable } from "../../model/record-formats.ts";
import type { RecordSource } from "../../records/streams.ts";
import type { Wasm } from "../../records/wasm.ts";
import { transformStage, type Pair } from "../../records/pairs.ts";
import { meaningOf, same, type Conversion } from "./writables.ts";

/** For a program that reads lines, typed bytes or raw bytes, or for a part file of text. */
export type Form = "line" | "typed" | "raw" | "printed";

export function conversionTo(form: Form, writable: Writable): Conversion {
  const { show, serialize, toTyped } = meaningOf(writable);
  const isBytes = writable === WRITABLE.bytes || writable === WRITABLE.typed;
  if (form === "typed") return toTyped;
  if (form === "raw") return isBytes ? same : serialize;
  return writable === WRITABLE.text || (form === "line" && isBytes) ? same : show;
}

const leaveOut: Conversion = () => "";

/** Returns what puts a source's records in `form`. For text, that is nothing at all. */
export function recoder(
  wasm: Wasm,
  types: RecordTypes,
  form: Form,
  parts: "key" | "value" | "both",
  origin: string,
): (source: RecordSource) => RecordSource {
  const keyIn = parts === "value" ? leaveOut : conversionTo(form, types.key);
  const valueIn = parts === "key" ? leaveOut : conversionTo(form, types.value);
  if ([keyIn, valueIn].every((conversion) => conversion === same || conversion === leaveOut))
    return (source) => source;
  function* each(pairs: Pair[]): Iterable<Pair> {
    for (const [key, value] of pairs) yield [keyIn(key), valueIn(value)];
  }
  const stage = transformStage(wasm, { each }, origin, () => {});
  return (source) => (sink) => stage(source, sink);
}
