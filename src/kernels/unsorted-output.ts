// Passes records that have not been sorted yet to a sink, whichever kind it is.

import { FrameSink, LENGTH_BYTES } from "./frames";
import { StopReason, KernelSink, SinkKind } from "./sink";
import { SortBuffer } from "./sort-buffer";
import { TextSink } from "./text-sink";

/**
 * Writes a record to a text sink, a frame sink or a sort buffer. Any result but `Done` means that it was not written.
 */
// @inline
export function putRecord(
  sink: KernelSink,
  key: usize,
  keyLength: u32,
  value: usize,
  valueLength: u32,
): StopReason {
  if (sink.kind == SinkKind.SortBuffer) return changetype<SortBuffer>(sink).put(key, keyLength, value, valueLength);
  if (sink.kind == SinkKind.Text)
    return changetype<TextSink>(sink).put(key, keyLength, value, valueLength)
      ? StopReason.Done
      : StopReason.SinkFull;
  return changetype<FrameSink>(sink).put(key, keyLength, value, valueLength, false)
    ? StopReason.Done
    : StopReason.SinkFull;
}

/**
 * Writes the records that the host has framed (see frames.ts) in [start + done, start + length) to a sink. Returns the
 * new value of `done`, which is less than `length` if the sink is full, or else `StopReason.TooLong`.
 */
export function writeFrames(start: usize, done: u32, length: u32, sink: KernelSink): i32 {
  while (done < length) {
    const keyLength = bswap(load<u32>(start + done));
    const key = start + done + LENGTH_BYTES;
    const valueLength = bswap(load<u32>(key + keyLength));
    const stopReason = putRecord(sink, key, keyLength, key + keyLength + LENGTH_BYTES, valueLength);
    if (stopReason != StopReason.Done) return stopReason == StopReason.TooLong ? <i32>stopReason : <i32>done;
    done += 2 * LENGTH_BYTES + keyLength + valueLength;
  }
  return <i32>done;
}
