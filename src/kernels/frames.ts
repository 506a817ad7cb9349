// A frame is a record with its lengths in front, so its key and value may hold any bytes. Binary programs and the
// host's own code exchange records in this form. Lengths are big-endian:
//
//     u32 key length  key  u32 value length  value

import { copy } from "./bytes";
import { allocate, create, maxLineBytes } from "./memory";
import { KernelSink, SinkKind } from "./sink";

export const LENGTH_BYTES: u32 = 4;
const REPEATED_KEY_BIT: u32 = 1 << 31;

/** `FRAMING` in src/records/wasm.ts has the same numbers. */
const enum Framing {
  /** No lengths are written, because the keys and values are self-delimiting. */
  None,
  Lengths,
  /** The top bit of a key's length says that the key sorts as equal to the one before. */
  LengthsAndRepeats,
}

@unmanaged
export class FrameSink extends KernelSink {
  framing: Framing;

  /** Returns false if the sink is full. */
  put(key: usize, keyLength: u32, value: usize, valueLength: u32, repeated: bool): bool {
    if (!this.hasRoomFor(2 * LENGTH_BYTES + keyLength + valueLength)) return false;
    const lengthBytes = this.framing == Framing.None ? 0 : LENGTH_BYTES;
    const repeatedBit = repeated && this.framing == Framing.LengthsAndRepeats ? REPEATED_KEY_BIT : 0;
    // The lengths are always stored. With `Framing.None`, the bytes that follow overwrite them.
    store<u32>(this.cursor, bswap(keyLength | repeatedBit));
    const keyEnd = copy(this.cursor + lengthBytes, key, keyLength);
    store<u32>(keyEnd, bswap(valueLength));
    this.cursor = copy(keyEnd + lengthBytes, value, valueLength);
    this.records++;
    return true;
  }
}

export function newFrameSink(capacity: u32, framing: Framing): FrameSink {
  const sink = create<FrameSink>();
  sink.kind = SinkKind.Frames;
  sink.cursor = allocate(capacity + maxLineBytes + 4096);
  sink.start = sink.cursor;
  sink.limit = sink.start + capacity;
  sink.framing = framing;
  return sink;
}
