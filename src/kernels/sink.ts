// Records flow from a source (line parser, sort buffer, merge) to a sink (text, frames, blocks, sort buffer).
// A source runs until its sink is full, the host empties the sink, and the source carries on.

export const enum SinkKind {
  Text,
  Blocks,
  SortBuffer,
  Frames,
}

/** Why a source returned to the host. */
export const enum StopReason {
  Done = -1,
  SinkFull = -2,
  TooLong = -3,
}

/** Holds the bytes in [start, cursor). An empty sink takes a record of any allowed size, past `limit` if need be. */
@unmanaged
export class KernelSink {
  kind: SinkKind;
  start: usize;
  cursor: usize;
  limit: usize;
  records: u64;

  @inline hasRoomFor(bytes: u32): bool {
    return this.cursor + bytes <= this.limit || this.cursor == this.start;
  }
}

export function sinkStart(sink: KernelSink): usize {
  return sink.start;
}

/** Empties the sink and says how many bytes it held. They stay in place until the next record arrives. */
export function takeSinkBytes(sink: KernelSink): u32 {
  const length = <u32>(sink.cursor - sink.start);
  sink.cursor = sink.start;
  return length;
}

export function sinkRecords(sink: KernelSink): f64 {
  return <f64>sink.records;
}
