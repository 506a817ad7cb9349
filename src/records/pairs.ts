// Records on their way between the kernels and code that needs to look inside them.

import { HowdahError } from "../model/errors.ts";
import { KiB, MiB } from "../model/limits.ts";
import { frameSink, type RecordSink, type Stage } from "./streams.ts";
import { FRAMING, PAUSE, type Wasm } from "./wasm.ts";
import { int32At, type Bytes } from "./byte-strings.ts";
import { Oversized } from "../formats/typed-bytes/stream-parser.ts";

const BATCH_BYTES = 64 * KiB;
/** Up to here, a loop copies faster than a call into Node. */
const SHORT_BYTES = 32;

/** Of sorted records, `repeats` says that the key sorts as equal to the one before. */
export type Pair = [key: Bytes, value: Bytes, repeats?: boolean];

/** A sink that hands what it is given to `take`, a batch at a time. */
export function pairSink(wasm: Wasm, take: (pairs: Pair[]) => Promise<void> | void): RecordSink {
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
    return take(pairs);
  });
}

/** Puts pairs into sinks. */
export class PairOutlet {
  poured = 0;
  readonly #wasm: Wasm;
  readonly #space: Buffer;

  constructor(wasm: Wasm) {
    this.#wasm = wasm;
    const bytes = BATCH_BYTES + wasm.maxLineBytes + 8;
    this.#space = wasm.view(wasm.kernels.allocate(bytes), bytes);
  }

  /** `origin` names where they come from, in errors. */
  async pour(pairs: Iterable<Pair>, sink: RecordSink, origin: string): Promise<void> {
    let length = 0;
    try {
      for (const [key, value] of pairs) {
        if (key.length + value.length > this.#wasm.maxLineBytes) throw this.#tooLarge(origin);
        length = this.#frame(value, this.#frame(key, length));
        this.poured++;
        if (length < BATCH_BYTES) continue;
        await this.#flush(length, sink, origin);
        length = 0;
      }
    } catch (error) {
      throw error instanceof Oversized ? this.#tooLarge(origin) : error;
    }
    await this.#flush(length, sink, origin);
  }

  /** Returns where it ends. */
  #frame(bytes: Bytes, at: number): number {
    const space = this.#space;
    const start = space.writeInt32BE(bytes.length, at);
    if (bytes.length > SHORT_BYTES) space.write(bytes, start, "latin1");
    else for (let index = 0; index < bytes.length; index++) space[start + index] = bytes.charCodeAt(index);
    return start + bytes.length;
  }

  async #flush(length: number, sink: RecordSink, origin: string): Promise<void> {
    let done = 0;
    while ((done = this.#wasm.kernels.pourFrames(this.#space.byteOffset, done, length, sink.address)) < length) {
      if (done === PAUSE.tooLong) throw this.#tooLarge(origin);
      await sink.drain();
    }
  }

  #tooLarge(origin: string): HowdahError {
    const message = `A record of ${origin} is over the limit of ${this.#wasm.maxLineBytes / MiB} MiB.`;
    return new HowdahError("LINE_TOO_LONG", message, {
      remedy: "Break it up. Bytes that are printed as text take three times their size.",
    });
  }
}

/** Makes pairs of pairs. */
export interface Transform {
  each(pairs: Pair[]): Iterable<Pair>;
  /** What it still holds when its input ends. It may be given more input afterwards. */
  end?(): Iterable<Pair>;
}

export function transformStage(wasm: Wasm, transform: Transform, origin: string, onBatch: () => void): Stage {
  const outlet = new PairOutlet(wasm);
  let output: RecordSink;
  const batches = pairSink(wasm, (pairs) => (onBatch(), outlet.pour(transform.each(pairs), output, origin)));
  return async (input, sink) => {
    output = sink;
    await input(batches);
    await batches.drain();
    await outlet.pour(transform.end?.() ?? [], sink, origin);
  };
}
