// Records flow from a source (line parser, sort buffer, merge) to a sink (text, frames, blocks, sort buffer).
// A source runs until its sink is full and then returns to the host, which empties the sink and calls the source again.
// A sink copies each record into a buffer of its own, so a source's bytes need only last for the call.

/** Which subclass a `KernelSink` is. Unmanaged classes have no virtual methods, so callers test this tag. */
export const enum SinkKind {
  Text,
  Blocks,
  SortBuffer,
  Frames,
}

/** Why a source returned to the host. `STOP_REASON` in src/records/wasm.ts has the same numbers. */
export const enum StopReason {
  Done = -1,
  SinkFull = -2,
  TooLong = -3,
}

/** A buffer whose contents are [start, cursor). An empty sink accepts any allowed record, past `limit` if need be. */
@unmanaged
export class KernelSink {
  kind: SinkKind;
  start: usize;
  cursor: usize;
  limit: usize;
  /** How many records the sink has ever accepted. */
  records: u64;

  @inline hasRoomFor(bytes: u32): bool {
    return this.cursor + bytes <= this.limit || this.cursor == this.start;
  }
}

export function sinkStart(sink: KernelSink): usize {
  return sink.start;
}

/** Empties the sink and returns how many bytes it held. The bytes stay valid until the next record arrives. */
export function takeSinkBytes(sink: KernelSink): u32 {
  const length = <u32>(sink.cursor - sink.start);
  sink.cursor = sink.start;
  return length;
}

export function sinkRecords(sink: KernelSink): f64 {
  return <f64>sink.records;
}
