import { findNth } from "./bytes";
import { ByteSlice, create } from "./memory";

/**
 * One `-kF.C,F.C` option of Hadoop's key field comparator or partitioner, as a node of a linked list. Fields and bytes
 * count from 1. An `endField` of 0 means the end of the key, and an `endByte` of 0 the end of the field.
 */
@unmanaged
export class KeyRangeNode {
  next: KeyRangeNode | null;
  separator: ByteSlice;
  startField: u32;
  startByte: u32;
  endField: u32;
  endByte: u32;
  numeric: bool;
  reverse: bool;

  /** Returns where the range begins in a key, or `keyEnd` when the key is too short to have it. */
  @inline startIn(key: usize, keyEnd: usize): usize {
    return skip(this.fieldStart(this.startField, key, keyEnd), this.startByte - 1, keyEnd);
  }

  /** Returns where the range ends in a key. As in Hadoop, a byte offset may reach past its own field. */
  @inline endIn(key: usize, keyEnd: usize): usize {
    if (this.endField == 0) return keyEnd;
    if (this.endByte == 0) return findNth(this.separator, this.endField, key, keyEnd);
    return skip(this.fieldStart(this.endField, key, keyEnd), this.endByte, keyEnd);
  }

  @inline private fieldStart(field: u32, key: usize, keyEnd: usize): usize {
    return field == 1 ? key : skip(findNth(this.separator, field - 1, key, keyEnd), this.separator.length, keyEnd);
  }
}

// @inline
function skip(from: usize, bytes: u32, end: usize): usize {
  return from + min(<usize>bytes, end - from);
}

export function newKeyRange(
  next: KeyRangeNode | null,
  separator: ByteSlice,
  startField: u32,
  startByte: u32,
  endField: u32,
  endByte: u32,
  numeric: bool,
  reverse: bool,
): KeyRangeNode {
  const range = create<KeyRangeNode>();
  range.next = next;
  range.separator = separator;
  range.startField = startField;
  range.startByte = startByte;
  range.endField = endField;
  range.endByte = endByte;
  range.numeric = numeric;
  range.reverse = reverse;
  return range;
}
