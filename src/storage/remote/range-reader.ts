import type { Readable } from "node:stream";
import { KiB, MiB } from "../../model/limits.ts";
import { formatDuration } from "../../util/text.ts";
import type { InputFile } from "../../model/work.ts";
import type { RangeReader } from "../store.ts";
import { Backoff, Passing, type Patience } from "./retries.ts";

/** A request that follows on from the last asks for much more, so a long read takes few, and a short one wastes little. */
const WINDOW = { first: 128 * KiB, growth: 16, most: 512 * MiB };

export interface RangeSource {
  /** One try. It rejects with a `HowdahError` if there is no point in another. */
  openRange(start: number, length: number): Promise<Readable>;
  checkUnchanged(): Promise<void>;
}

interface Answer {
  body: Readable;
  chunks: AsyncIterator<Buffer>;
  end: number;
}

/** Reads a file over HTTP. Reads that follow one another share a request, and one that is cut goes on where it was. */
export class ResumingReader implements RangeReader {
  readonly #file: InputFile;
  readonly #source: RangeSource;
  readonly #patience: Patience;
  #answer: Answer | null = null;
  /** What has arrived and was not yet read, which starts at `#position`. */
  #held: Buffer = Buffer.alloc(0);
  #position = 0;
  #windowBytes = 0;
  #lastRead: Promise<unknown> = Promise.resolve();

  constructor(file: InputFile, source: RangeSource, patience: Patience) {
    this.#file = file;
    this.#source = source;
    this.#patience = patience;
  }

  read(into: Uint8Array, position: number): Promise<number> {
    const wanted = into.subarray(0, Math.max(this.#file.size - position, 0));
    const reading = this.#lastRead.then(() => this.#fill(wanted, position));
    this.#lastRead = reading.catch(() => {});
    return reading;
  }

  checkUnchanged(): Promise<void> {
    return this.#source.checkUnchanged();
  }

  async close(): Promise<void> {
    await this.#lastRead;
    this.#hangUp();
  }

  async #fill(into: Uint8Array, position: number): Promise<number> {
    if (position !== this.#position && into.length > 0) {
      this.#hangUp();
      [this.#position, this.#held, this.#windowBytes] = [position, Buffer.alloc(0), 0];
    }
    const backoff = new Backoff(this.#file.path, this.#patience);
    for (let filled = 0; filled < into.length;) {
      try {
        if (this.#held.length === 0) this.#held = await this.#nextChunk(into.length - filled);
      } catch (error) {
        this.#hangUp();
        await backoff.pause(error);
        continue;
      }
      backoff.madeProgress();
      const length = this.#held.copy(into, filled);
      this.#held = this.#held.subarray(length);
      this.#position += length;
      filled += length;
    }
    return into.length;
  }

  async #nextChunk(wantedBytes: number): Promise<Buffer> {
    const answer = (this.#answer ??= await this.#ask(wantedBytes));
    const { stallMs } = this.#patience;
    const stall = setTimeout(
      () => answer.body.destroy(new Passing(`nothing came for ${formatDuration(stallMs)}`)),
      stallMs,
    );
    try {
      const next = await answer.chunks.next();
      if (next.done) throw new Passing("the answer was cut short");
      const end = this.#position + next.value.length;
      if (end > answer.end) throw new Passing("the server sent more than was asked for");
      if (end === answer.end) {
        await answer.chunks.next(); // Read to its end, it leaves its connection for the next request.
        this.#answer = null;
      }
      return next.value;
    } finally {
      clearTimeout(stall);
    }
  }

  async #ask(wantedBytes: number): Promise<Answer> {
    this.#windowBytes = Math.max(
      Math.min(this.#windowBytes * WINDOW.growth, WINDOW.most),
      WINDOW.first,
      wantedBytes,
    );
    const length = Math.min(this.#windowBytes, this.#file.size - this.#position);
    const body = await this.#source.openRange(this.#position, length);
    body.on("error", () => {}); // The next read hears of it.
    return { body, chunks: body[Symbol.asyncIterator]() as AsyncIterator<Buffer>, end: this.#position + length };
  }

  #hangUp(): void {
    this.#answer?.body.destroy();
    this.#answer = null;
  }
}
