// A bump allocator over one memory that never grows, so the host's views of it stay valid. Nothing is freed singly:
// the host takes an `allocationMark` before a piece of work and calls `releaseTo` afterwards. Allocations are aligned
// to 64 bytes. Buffers are sized for the largest record allowed, which is cheap because untouched pages cost no RAM.

/** Spare bytes after every allocation, so that vector loads and stores may run past the end of the data. */
const PADDING_BYTES: usize = 64;

let heapTop: usize = (__heap_base + PADDING_BYTES + 63) & ~63;

/** The longest line that a parser accepts. */
export let maxLineBytes: u32 = 0;

export function setMaxLineBytes(bytes: u32): void {
  maxLineBytes = bytes;
}

/** The longest sort key. Escaping can double a key's length, and the 4096 bytes are spare room for framing. */
export function maxSortKeyBytes(): u32 {
  return 2 * maxLineBytes + 4096;
}

/** The longest stored record: a line, its sort key and their headers. */
export function maxRecordBytes(): u32 {
  return maxLineBytes + maxSortKeyBytes() + 4096;
}

/** Returns memory that may hold old bytes. Traps if the memory is used up. */
export function allocate(bytes: usize): usize {
  const address = heapTop;
  const next = (<u64>heapTop + bytes + PADDING_BYTES + 63) & ~63;
  if (next > (<u64>memory.size()) << 16) unreachable();
  heapTop = <usize>next;
  return address;
}

/** Allocates a struct with every field set to zero. */
export function create<T>(): T {
  const address = allocate(offsetof<T>());
  memory.fill(address, 0, offsetof<T>());
  return changetype<T>(address);
}

export function allocationMark(): usize {
  return heapTop;
}

/** Frees everything that was allocated since `allocationMark` returned `mark`. */
export function releaseTo(mark: usize): void {
  heapTop = mark;
}

/** A string of bytes that the host has placed in memory, such as a separator or a delimiter. */
@unmanaged
export class ByteSlice {
  start: usize;
  length: u32;
}

export function newByteSlice(start: usize, length: u32): ByteSlice {
  const bytes = create<ByteSlice>();
  bytes.start = start;
  bytes.length = length;
  return bytes;
}
