import { copy } from "./bytes";
import { allocate, ByteSlice, create, maxLineBytes } from "./memory";
import { KernelSink, SinkKind } from "./sink";

const LINE_FEED: u8 = 10;

/** Writes each record as a line: its key, a separator and its value, or just one of the two. */
@unmanaged
export class TextSink extends KernelSink {
  separator: ByteSlice;
  withKey: bool;
  withValue: bool;

  /** Returns false if the sink is full. */
  @inline put(key: usize, keyLength: u32, value: usize, valueLength: u32): bool {
    const separator = this.separator;
    if (!this.hasRoomFor(keyLength + separator.length + valueLength + 1)) return false;
    let at = this.cursor;
    if (this.withKey) {
      at = copy(at, key, keyLength);
      if (this.withValue) at = copy(at, separator.start, separator.length);
    }
    if (this.withValue) at = copy(at, value, valueLength);
    store<u8>(at, LINE_FEED);
    this.cursor = at + 1;
    this.records++;
    return true;
  }
}

export function newTextSink(capacity: u32, separator: ByteSlice, withKey: bool, withValue: bool): TextSink {
  const sink = create<TextSink>();
  sink.kind = SinkKind.Text;
  sink.cursor = allocate(capacity + maxLineBytes + separator.length + 4096);
  sink.start = sink.cursor;
  sink.limit = sink.start + capacity;
  sink.separator = separator;
  sink.withKey = withKey;
  sink.withValue = withValue;
  return sink;
}
