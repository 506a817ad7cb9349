import type { Readable } from "node:stream";
import { KiB, MiB } from "../../model/limits.ts";
import { formatDuration } from "../../util/text.ts";
import type { InputFile } from "../../model/attempts/task-work.ts";
import type { RangeReader } from "../store.ts";
import { StoreBackoff, TransientStoreError, type StoreRetryPolicy } from "./retries.ts";

/** The ranges of a sequential read grow quickly, so a long read takes few requests and a short one wastes little. */
const READ_AHEAD = { initialBytes: 128 * KiB, growthFactor: 16, maxBytes: 512 * MiB };

export interface RangeSource {
  /** Makes one request. Rejects with a `HowdahError` if a retry cannot help. */
  openRange(start: number, length: number): Promise<Readable>;
  checkUnchanged(): Promise<void>;
}

interface RangeResponse {
  body: Readable;
  chunks: AsyncIterator<Buffer>;
  end: number;
}

/** Reads a file over HTTP. Sequential reads share a request, and a response that is cut off is resumed. */
export class ResumableRangeReader implements RangeReader {
  readonly #file: InputFile;
  readonly #source: RangeSource;
  readonly #retryPolicy: StoreRetryPolicy;
  #response: RangeResponse | null = null;
  /** Bytes that have arrived and have not been read. They start at `#position` in the file. */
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
    // Reads run one after another. A failure goes to this read's caller, and must not fail the next read.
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
      this.#position = position;
      this.#buffered = Buffer.alloc(0);
      this.#readAheadBytes = 0;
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
    this.#response ??= await this.#requestRange(wantedBytes);
    const response = this.#response;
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
        await response.chunks.next(); // A response that is read to its end frees its connection for reuse.
        this.#response = null;
      }
      return next.value;
    } finally {
      clearTimeout(stallTimer);
    }
  }

  async #requestRange(wantedBytes: number): Promise<RangeResponse> {
    this.#readAheadBytes = Math.max(
      Math.min(this.#readAheadBytes * READ_AHEAD.growthFactor, READ_AHEAD.maxBytes),
      READ_AHEAD.initialBytes,
      wantedBytes,
    );
    const length = Math.min(this.#readAheadBytes, this.#file.size - this.#position);
    const body = await this.#source.openRange(this.#position, length);
    body.on("error", () => {}); // The next read reports the error.
    return { body, chunks: body[Symbol.asyncIterator]() as AsyncIterator<Buffer>, end: this.#position + length };
  }

  #closeResponse(): void {
    this.#response?.body.destroy();
    this.#response = null;
  }
}
