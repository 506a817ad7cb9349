// How the parts of a task fit together. Records stay in the kernels' memory, and these only pace their flow.

import { HowdahError } from "../model/errors.ts";
import { MiB } from "../model/limits.ts";
import type { LineLayout } from "../model/spec.ts";
import { STOP_REASON, type WasmAddress, type Wasm } from "./wasm.ts";

export interface ByteSource {
  /** Returns the number of bytes read, which is 0 only at the end. */
  read(into: Uint8Array): Promise<number>;
}

export interface RecordSink {
  readonly address: WasmAddress;
  /** Makes room. Sources call it when the sink is full, and the sink's owner once more at the end. */
  drain(): Promise<void> | void;
}

/** Pours all of its records into a sink. */
export type RecordSource = (sink: RecordSink) => Promise<void>;

/** A mapper, a combiner or a reducer. It allocates when it is made, so that it can run many times. */
export type Stage = (input: RecordSource, output: RecordSink) => Promise<void>;

/** The bytes are borrowed until this settles. */
export type ByteConsumer = (bytes: Buffer) => Promise<void> | void;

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

/** `framing` is one of `FRAMING`. */
export function frameSink(wasm: Wasm, framing: number, capacity: number, consume: ByteConsumer): RecordSink {
  return wrapKernelSink(wasm, wasm.kernels.newFrameSink(capacity, framing), consume);
}

/** Takes only records that were sorted. */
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

/** Repeats a kernel's `step` for as long as it stops for a full sink, and returns why it stopped then. */
export async function runAndDrain(runKernel: () => number, sink: RecordSink): Promise<number> {
  let stopReason;
  while ((stopReason = runKernel()) === STOP_REASON.sinkFull) await sink.drain();
  return stopReason;
}

export function lineTooLong(wasm: Wasm, origin: string): HowdahError {
  return new HowdahError(
    "LINE_TOO_LONG",
    `A line of ${origin} is over the limit of ${wasm.maxLineBytes / MiB} MiB.`,
    {
      remedy: "Check that the data is text with line breaks, or break the long records up.",
    },
  );
}
