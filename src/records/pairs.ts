// Moves records between the kernels and JavaScript code that works on their keys and values. Records cross the boundary
// in batches of frames (src/kernels/frames.ts), and JavaScript sees them as pairs of strings.

import { HowdahError } from "../model/errors.ts";
import { KiB, MiB } from "../model/limits.ts";
import { frameSink, type RecordSink, type Stage } from "./sources-and-sinks.ts";
import { FRAMING, STOP_REASON, type Wasm } from "./wasm.ts";
import { int32At, type ByteString, OversizedItemError } from "./byte-strings.ts";

const BATCH_BYTES = 64 * KiB;
/** Up to this length, a loop copies bytes faster than a call into Node does. */
const MAX_LOOP_COPY_BYTES = 32;

/** One record. Among sorted records, `repeats` says that the key sorts as equal to the previous key. */
export type Pair = [key: ByteString, value: ByteString, repeats?: boolean];

/** Creates a sink that passes its records to `consume` as pairs, a batch at a time. */
export function pairSink(wasm: Wasm, consume: (pairs: Pair[]) => Promise<void> | void): RecordSink {
  return frameSink(wasm, FRAMING.lengthsAndRepeats, BATCH_BYTES, (buffer) => {
    const frames = buffer.toString("latin1");
    const pairs: Pair[] = [];
    for (let at = 0; at < frames.length;) {
      // The top bit of the key's length is the `repeats` flag.
      const header = int32At(frames, at);
      const keyEnd = at + 4 + (header & 0x7fffffff);
      const end = keyEnd + 4 + int32At(frames, keyEnd);
      pairs.push([frames.slice(at + 4, keyEnd), frames.slice(keyEnd + 4, end), header < 0]);
      at = end;
    }
    return consume(pairs);
  });
}

/** Writes pairs to sinks, through a buffer of frames that it owns in the kernels' memory. */
export class PairWriter {
  pairsWritten = 0;
  readonly #wasm: Wasm;
  readonly #frameBuffer: Buffer;

  constructor(wasm: Wasm) {
    this.#wasm = wasm;
    const bytes = BATCH_BYTES + wasm.maxLineBytes + 8;
    this.#frameBuffer = wasm.view(wasm.kernels.allocate(bytes), bytes);
  }

  /** `origin` names the source of the pairs in errors. */
  async write(pairs: Iterable<Pair>, sink: RecordSink, origin: string): Promise<void> {
    let length = 0;
    try {
      for (const [key, value] of pairs) {
        if (key.length + value.length > this.#wasm.maxLineBytes) throw this.#tooLargeError(origin);
        length = this.#appendWithLength(key, length);
        length = this.#appendWithLength(value, length);
        this.pairsWritten++;
        if (length < BATCH_BYTES) continue;
        await this.#flush(length, sink, origin);
        length = 0;
      }
    } catch (error) {
      throw error instanceof OversizedItemError ? this.#tooLargeError(origin) : error;
    }
    await this.#flush(length, sink, origin);
  }

  /** Writes a key or a value at the offset `at`, after its length. Returns the offset of its end. */
  #appendWithLength(bytes: ByteString, at: number): number {
    const buffer = this.#frameBuffer;
    const start = buffer.writeInt32BE(bytes.length, at);
    if (bytes.length > MAX_LOOP_COPY_BYTES) buffer.write(bytes, start, "latin1");
    else for (let index = 0; index < bytes.length; index++) buffer[start + index] = bytes.charCodeAt(index);
    return start + bytes.length;
  }

  async #flush(length: number, sink: RecordSink, origin: string): Promise<void> {
    let writtenBytes = 0;
    for (;;) {
      writtenBytes = this.#wasm.kernels.writeFrames(
        this.#frameBuffer.byteOffset,
        writtenBytes,
        length,
        sink.address,
      );
      if (writtenBytes >= length) return;
      if (writtenBytes === STOP_REASON.tooLong) throw this.#tooLargeError(origin);
      await sink.drain();
    }
  }

  #tooLargeError(origin: string): HowdahError {
    const message = `A record of ${origin} is over the limit of ${this.#wasm.maxLineBytes / MiB} MiB.`;
    return new HowdahError("LINE_TOO_LONG", message, {
      remedy: "Break it up. Bytes that are printed as text take three times their size.",
    });
  }
}

/** A mapper, combiner or reducer that is written in JavaScript. */
export interface PairTransform {
  /** Returns the output for one batch of input. */
  each(pairs: Pair[]): Iterable<Pair>;
  /** Returns any output that is still held back when the input ends. The transform may get new input afterwards. */
  end?(): Iterable<Pair>;
}

/** Runs a transform as a stage. `origin` names the transform's output in errors. */
export function transformStage(wasm: Wasm, transform: PairTransform, origin: string, onBatch: () => void): Stage {
  const pairWriter = new PairWriter(wasm);
  let output: RecordSink;
  const batches = pairSink(wasm, (pairs) => {
    onBatch();
    return pairWriter.write(transform.each(pairs), output, origin);
  });
  return async (input, sink) => {
    output = sink;
    await input(batches);
    await batches.drain();
    await pairWriter.write(transform.end?.() ?? [], sink, origin);
  };
}
