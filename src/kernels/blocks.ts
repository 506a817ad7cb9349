// Writes and reads the records in one block of a run file (docs/internals/stored-data.md):
//
//     varint(2 * value length)      varint(key length)  key  value
//     varint(2 * value length + 1)                           value     repeats the key before it
//
// A block's first record always carries its key, so each block can be read alone.

import { copy } from "./bytes";
import { allocate, create, maxRecordBytes } from "./memory";
import { KernelSink, SinkKind } from "./sink";

/** Two varints of up to five bytes each. */
const MAX_HEADER_BYTES: u32 = 10;

/** Writes an unsigned LEB128 number, and returns its end. */
// @inline
export function writeVarint(at: usize, value: u32): usize {
  for (; value >= 0x80; value >>= 7) store<u8>(at++, value | 0x80);
  store<u8>(at, value);
  return at + 1;
}

/** Collects sorted records as one block. The host adds the block's header when it empties the sink. */
@unmanaged
export class BlockSink extends KernelSink {
  /** Returns false if the sink is full. */
  @inline put(key: usize, keyLength: u32, value: usize, valueLength: u32, repeated: bool): bool {
    if (!this.hasRoomFor(MAX_HEADER_BYTES + keyLength + valueLength)) return false;
    let at = this.cursor;
    if (repeated && at != this.start) {
      at = writeVarint(at, 2 * valueLength + 1);
    } else {
      at = writeVarint(at, 2 * valueLength);
      at = writeVarint(at, keyLength);
      at = copy(at, key, keyLength);
    }
    this.cursor = copy(at, value, valueLength);
    this.records++;
    return true;
  }
}

export function newBlockSink(capacity: u32): BlockSink {
  const sink = create<BlockSink>();
  sink.kind = SinkKind.Blocks;
  sink.cursor = allocate(capacity + maxRecordBytes());
  sink.start = sink.cursor;
  sink.limit = sink.start + capacity;
  return sink;
}

/** Iterates over the records of a block. `key` and `value` point into the block, which the host owns. */
@unmanaged
export class BlockCursor {
  /** The unread records are in [next, end). */
  next: usize;
  end: usize;
  key: usize;
  keyLength: u32;
  value: usize;
  valueLength: u32;

  /** Moves to the next record, and returns whether that record repeats the previous key. */
  @inline advance(): bool {
    const header = this.readVarint();
    const repeated = (header & 1) == 1;
    if (!repeated) {
      this.keyLength = this.readVarint();
      this.key = this.next;
      this.next += this.keyLength;
    }
    this.value = this.next;
    this.valueLength = header >> 1;
    this.next += header >> 1;
    return repeated;
  }

  @inline private readVarint(): u32 {
    let at = this.next;
    let byte = <u32>load<u8>(at++);
    let value = byte & 0x7f;
    for (let shift: u32 = 7; byte >= 0x80; shift += 7) {
      byte = load<u8>(at++);
      value |= (byte & 0x7f) << shift;
    }
    this.next = at;
    return value;
  }
}
