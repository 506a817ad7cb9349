import { BlockSink } from "./blocks";
import { FrameSink } from "./frames";
import { KernelSink, SinkKind } from "./sink";
import { TextSink } from "./text-sink";

/**
 * Hands a record that was sorted to a text, frame or block sink. A job with an order of its own stores its records
 * `wrapped`: the key is a sort key, and the value is `u32 key length, key, value`. Only blocks stay wrapped.
 */
// @inline
export function putSorted(
  sink: KernelSink,
  key: usize,
  keyLength: u32,
  value: usize,
  valueLength: u32,
  repeated: bool,
  wrapped: bool,
): bool {
  if (sink.kind == SinkKind.Blocks)
    return changetype<BlockSink>(sink).put(key, keyLength, value, valueLength, repeated);
  if (wrapped) {
    keyLength = load<u32>(value);
    key = value + 4;
    value = key + keyLength;
    valueLength -= 4 + keyLength;
  }
  if (sink.kind == SinkKind.Frames)
    return changetype<FrameSink>(sink).put(key, keyLength, value, valueLength, repeated);
  return changetype<TextSink>(sink).put(key, keyLength, value, valueLength);
}
