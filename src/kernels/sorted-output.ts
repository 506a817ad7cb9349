import { BlockSink } from "./blocks";
import { FrameSink } from "./frames";
import { KernelSink, SinkKind } from "./sink";
import { TextSink } from "./text-sink";

/**
 * Writes a sorted record to a text, frame or block sink, and returns false if the sink is full. `repeated` says that
 * the key equals the previous record's.
 *
 * A job with an order of its own stores its records `wrapped`: the stored key is a sort key (see sort-key.ts), and the
 * stored value is `u32 key length, key, value`. A block sink keeps that form. Other sinks get the original record.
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
