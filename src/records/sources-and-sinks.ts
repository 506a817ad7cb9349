// The interfaces that connect the parts of a task: a source writes records to a sink, and a stage sits between the two.
// Records stay in the kernels' memory. This code only empties a sink when it is full, which gives backpressure.

import { HowdahError } from "../model/errors.ts";
import { MiB } from "../model/limits.ts";
import type { LineLayout } from "../model/spec.ts";
import { STOP_REASON, type WasmAddress, type Wasm } from "./wasm.ts";

export interface ByteSource {
  /** Returns the number of bytes read, which is 0 only at the end. */
  read(into: Uint8Array): Promise<number>;
}

/** A bounded buffer of records in the kernels, and the way to empty it. */
export interface RecordSink {
  /** The address of a `KernelSink` (src/kernels/sink.ts). */
  readonly address: WasmAddress;
  /**
   * Empties the sink. A source calls this when the sink is full, and the sink's owner calls it once more at the end.
   */
  drain(): Promise<void> | void;
}

/** A function that writes all of some input's records to a sink. */
export type RecordSource = (sink: RecordSink) => Promise<void>;

/** A mapper, a combiner or a reducer. A stage allocates its buffers when it is created, so it can run many times. */
export type Stage = (input: RecordSource, output: RecordSink) => Promise<void>;

/** Receives the contents of a sink. The bytes are valid only until the function returns or its promise settles. */
export type ByteConsumer = (bytes: Buffer) => Promise<void> | void;

/** Creates a sink that formats records as lines. */
export function textSink(wasm: Wasm, layout: LineLayout, capacity: number, consume: ByteConsumer): RecordSink {
  const { parts, separator } = layout;
  const address = wasm.kernels.newTextSink(
    capacity,
    wasm.allocateText(separator),
    parts !== "value",
    parts !== "key",
  );
  return wrapKernelSink(wasm, address, consume);
}

export function discardingSink(wasm: Wasm): RecordSink {
  return textSink(wasm, { parts: "key", separator: "" }, 4096, () => {});
}

/** Creates a sink that formats records as frames (src/kernels/frames.ts). `framing` is a value of `FRAMING`. */
export function frameSink(wasm: Wasm, framing: number, capacity: number, consume: ByteConsumer): RecordSink {
  return wrapKernelSink(wasm, wasm.kernels.newFrameSink(capacity, framing), consume);
}

/** Creates a sink that formats records as a run file's blocks. Only a sort buffer or a merge may write to it. */
export function blockSink(wasm: Wasm, capacity: number, consume: ByteConsumer): RecordSink {
  return wrapKernelSink(wasm, wasm.kernels.newBlockSink(capacity), consume);
}

function wrapKernelSink(wasm: Wasm, address: WasmAddress, consume: ByteConsumer): RecordSink {
  const start = wasm.kernels.sinkStart(address);
  return {
    address,
    drain() {
      const length = wasm.kernels.takeSinkBytes(address);
      return length > 0 ? consume(wasm.view(start, length)) : undefined;
    },
  };
}

/**
 * Calls `runKernel`, draining the sink whenever it is full, until the kernel stops for another reason. Returns that
 * reason.
 */
export async function runAndDrain(runKernel: () => number, sink: RecordSink): Promise<number> {
  for (;;) {
    const stopReason = runKernel();
    if (stopReason !== STOP_REASON.sinkFull) return stopReason;
    await sink.drain();
  }
}

export function lineTooLongError(wasm: Wasm, origin: string): HowdahError {
  return new HowdahError(
    "LINE_TOO_LONG",
    `A line of ${origin} is over the limit of ${wasm.maxLineBytes / MiB} MiB.`,
    {
      remedy: "Check that the data is text with line breaks, or break the long records up.",
    },
  );
}
