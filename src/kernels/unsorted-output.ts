import { FrameSink, LENGTH_BYTES } from "./frames";
import { Pause, Sink, SinkKind } from "./sink";
import { SortBuffer } from "./sort-buffer";
import { TextSink } from "./text-sink";

/** Hands a new record to a text sink, a frame sink or a sort buffer. Anything but `Done` means that it was not taken. */
// @inline
export function putRecord(sink: Sink, key: usize, keyLength: u32, value: usize, valueLength: u32): Pause {
  if (sink.kind == SinkKind.SortBuffer) return changetype<SortBuffer>(sink).put(key, keyLength, value, valueLength);
  if (sink.kind == SinkKind.Text)
    return changetype<TextSink>(sink).put(key, keyLength, value, valueLength) ? Pause.Done : Pause.SinkFull;
  return changetype<FrameSink>(sink).put(key, keyLength, value, valueLength, false) ? Pause.Done : Pause.SinkFull;
}

/** Hands on the frames that the host has put in [start + done, start + length). Returns how far it got, or `TooLong`. */
export function pourFrames(start: usize, done: u32, length: u32, sink: Sink): i32 {
  while (done < length) {
    const keyLength = bswap(load<u32>(start + done));
    const key = start + done + LENGTH_BYTES;
    const valueLength = bswap(load<u32>(key + keyLength));
    const pause = putRecord(sink, key, keyLength, key + keyLength + LENGTH_BYTES, valueLength);
    if (pause != Pause.Done) return pause == Pause.TooLong ? <i32>pause : <i32>done;
    done += 2 * LENGTH_BYTES + keyLength + valueLength;
  }
  return <i32>done;
}
