import type { Readable } from "node:stream";
import { KiB, MiB } from "../../model/limits.ts";
import { formatDuration } from "../../util/text.ts";
import type { InputFile } from "../../model/attempts/task-work.ts";
import type { RangeReader } from "../store.ts";
import { StoreBackoff, TransientStoreError, type StoreRetryPolicy } from "./retries.ts";

/** A request that follows on from the last asks for much more, so a long read takes few, and a short one wastes little. */
const READ_AHEAD = { first: 128 * KiB, growth: 16, most: 512 * MiB };

export interface RangeSource {
  /** One try. It rejects with a `HowdahError` if there is no point in another. */
  openRange(start: number, length: number): Promise<Readable>;
  checkUnchanged(): Promise<void>;
}

interface RangeResponse {
  body: Readable;
  chunks: AsyncIterator<Buffer>;
  end: number;
}

/** Reads a file over HTTP. Reads that follow one another share a request, and one that is cut goes on where it was. */
export class ResumableRangeReader implements RangeReader {
  readonly #file: InputFile;
  readonly #source: RangeSource;
  readonly #retryPolicy: StoreRetryPolicy;
  #response: RangeResponse | null = null;
  /** What has arrived and was not yet read, which starts at `#position`. */
  #buffered: Buffer = Buffer.alloc(0);
  #position = 0;
  #readAheadBytes = 0;
  #lastRead: Promise<unknown> = Promise.resolve();

  constructor(file: InputFile, source: RangeSource, retryPolicy: StoreRetryPolicy) {
    this.#file = file;
    this.#source = source;
    this.#retryPolicy = retryPolicy;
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
    this.#closeResponse();
  }

  async #fill(into: Uint8Array, position: number): Promise<number> {
    if (position !== this.#position && into.length > 0) {
      this.#closeResponse();
      [this.#position, this.#buffered, this.#readAheadBytes] = [position, Buffer.alloc(0), 0];
    }
    const backoff = new StoreBackoff(this.#file.path, this.#retryPolicy);
    for (let filled = 0; filled < into.length;) {
      try {
        if (this.#buffered.length === 0) this.#buffered = await this.#nextChunk(into.length - filled);
      } catch (error) {
        this.#closeResponse();
        await backoff.waitOrThrow(error);
        continue;
      }
      backoff.reset();
      const length = this.#buffered.copy(into, filled);
      this.#buffered = this.#buffered.subarray(length);
      this.#position += length;
      filled += length;
    }
    return into.length;
  }

  async #nextChunk(wantedBytes: number): Promise<Buffer> {
    const response = (this.#response ??= await this.#requestRange(wantedBytes));
    const { stallMs } = this.#retryPolicy;
    const stallTimer = setTimeout(
      () => response.body.destroy(new TransientStoreError(`nothing came for ${formatDuration(stallMs)}`)),
      stallMs,
    );
    try {
      const next = await response.chunks.next();
      if (next.done) throw new TransientStoreError("the answer was cut short");
      const end = this.#position + next.value.length;
      if (end > response.end) throw new TransientStoreError("the server sent more than was asked for");
      if (end === response.end) {
        await response.chunks.next(); // Read to its end, it leaves its connection for the next request.
        this.#response = null;
      }
      return next.value;
    } finally {
      clearTimeout(stallTimer);
    }
  }

  async #requestRange(wantedBytes: number): Promise<RangeResponse> {
    this.#readAheadBytes = Math.max(
      Math.min(this.#readAheadBytes * READ_AHEAD.growth, READ_AHEAD.most),
      READ_AHEAD.first,
      wantedBytes,
    );
    const length = Math.min(this.#readAheadBytes, this.#file.size - this.#position);
    const body = await this.#source.openRange(this.#position, length);
    body.on("error", () => {}); // The next read hears of it.
    return { body, chunks: body[Symbol.asyncIterator]() as AsyncIterator<Buffer>, end: this.#position + length };
  }

  #closeResponse(): void {
    this.#response?.body.destroy();
    this.#response = null;
  }
}
