import { FrameSink, LENGTH_BYTES } from "./frames";
import { StopReason, KernelSink, SinkKind } from "./sink";
import { SortBuffer } from "./sort-buffer";
import { TextSink } from "./text-sink";

/** Hands a new record to a text sink, a frame sink or a sort buffer. Anything but `Done` means that it was not taken. */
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

/** Hands on the frames that the host has put in [start + done, start + length). Returns how far it got, or `TooLong`. */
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
