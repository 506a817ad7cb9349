// Records on their way between the kernels and code that needs to look inside them.

import { HowdahError } from "../model/errors.ts";
import { KiB, MiB } from "../model/limits.ts";
import { frameSink, type RecordSink, type Stage } from "./sources-and-sinks.ts";
import { FRAMING, STOP_REASON, type Wasm } from "./wasm.ts";
import { int32At, type ByteString, OversizedItemError } from "./byte-strings.ts";

const BATCH_BYTES = 64 * KiB;
/** Up to here, a loop copies faster than a call into Node. */
const MAX_LOOP_COPY_BYTES = 32;

/** Of sorted records, `repeats` says that the key sorts as equal to the one before. */
export type Pair = [key: ByteString, value: ByteString, repeats?: boolean];

/** A sink that hands what it is given to `take`, a batch at a time. */
export function pairSink(wasm: Wasm, consume: (pairs: Pair[]) => Promise<void> | void): RecordSink {
  return frameSink(wasm, FRAMING.lengthsAndRepeats, BATCH_BYTES, (buffer) => {
    const frames = buffer.toString("latin1");
    const pairs: Pair[] = [];
    for (let at = 0; at < frames.length;) {
      const header = int32At(frames, at);
      const keyEnd = at + 4 + (header & 0x7fffffff);
      const end = keyEnd + 4 + int32At(frames, keyEnd);
      pairs.push([frames.slice(at + 4, keyEnd), frames.slice(keyEnd + 4, end), header < 0]);
      at = end;
    }
    return consume(pairs);
  });
}

/** Puts pairs into sinks. */
export class PairWriter {
  pairsWritten = 0;
  readonly #wasm: Wasm;
  readonly #frameBuffer: Buffer;

  constructor(wasm: Wasm) {
    this.#wasm = wasm;
    const bytes = BATCH_BYTES + wasm.maxLineBytes + 8;
    this.#frameBuffer = wasm.view(wasm.kernels.allocate(bytes), bytes);
  }

  /** `origin` names where they come from, in errors. */
  async write(pairs: Iterable<Pair>, sink: RecordSink, origin: string): Promise<void> {
    let length = 0;
    try {
      for (const [key, value] of pairs) {
        if (key.length + value.length > this.#wasm.maxLineBytes) throw this.#tooLargeError(origin);
        length = this.#appendFrame(value, this.#appendFrame(key, length));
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

  /** Returns where it ends. */
  #appendFrame(bytes: ByteString, at: number): number {
    const space = this.#frameBuffer;
    const start = space.writeInt32BE(bytes.length, at);
    if (bytes.length > MAX_LOOP_COPY_BYTES) space.write(bytes, start, "latin1");
    else for (let index = 0; index < bytes.length; index++) space[start + index] = bytes.charCodeAt(index);
    return start + bytes.length;
  }

  async #flush(length: number, sink: RecordSink, origin: string): Promise<void> {
    let done = 0;
    while (
      (done = this.#wasm.kernels.writeFrames(this.#frameBuffer.byteOffset, done, length, sink.address)) < length
    ) {
      if (done === STOP_REASON.tooLong) throw this.#tooLargeError(origin);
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

/** Makes pairs of pairs. */
export interface PairTransform {
  each(pairs: Pair[]): Iterable<Pair>;
  /** What it still holds when its input ends. It may be given more input afterwards. */
  end?(): Iterable<Pair>;
}

export function transformStage(wasm: Wasm, transform: PairTransform, origin: string, onBatch: () => void): Stage {
  const pairWriter = new PairWriter(wasm);
  let output: RecordSink;
  const batches = pairSink(wasm, (pairs) => (onBatch(), pairWriter.write(transform.each(pairs), output, origin)));
  return async (input, sink) => {
    output = sink;
    await input(batches);
    await batches.drain();
    await pairWriter.write(transform.end?.() ?? [], sink, origin);
  };
}
