import { KiB } from "../../model/limits.ts";
import type { ByteSource } from "../../records/sources-and-sinks.ts";
import {
  ByteCursor,
  OversizedItemError,
  TruncatedDataError,
  MalformedDataError,
  type ByteString,
} from "../../records/byte-strings.ts";

export const STREAM_READ_BYTES = 128 * KiB;
/** For the lengths and marks around an item, which its limit does not count. */
const FRAMING_BYTES = 4 * KiB;

/** The part of a stream that is at hand. */
export class StreamWindow extends ByteCursor {
  /** In the stream. */
  readonly start: number;
  readonly isLast: boolean;

  constructor(bytes: ByteString, start: number, isLast: boolean) {
    super(bytes);
    this.start = start;
    this.isLast = isLast;
  }

  get position(): number {
    return this.start + this.at;
  }
}

export interface StreamItemParser<Item> {
  /** Names an item in errors. */
  what: string;
  maxBytes: number;
  /**
   * Takes at least a byte, and adds what it finds. Returns false if the stream has no more for it. If it throws
   * `TruncatedDataError`, it is called again at the same place with more bytes, so it must change nothing before that.
   */
  parse(window: StreamWindow, found: Item[]): boolean | void;
}

/** Yields a stream's items, a few at a time. The stream starts at `position`, and is read into `space`. */
export async function* parseStream<Item>(
  source: ByteSource,
  readBuffer: Buffer,
  format: StreamItemParser<Item>,
  position = 0,
): AsyncGenerator<Item[]> {
  let buffered: ByteString = "";
  for (let wantedBytes = 1, isLast = false; ;) {
    while (!isLast && buffered.length < wantedBytes) {
      const length = await source.read(readBuffer);
      buffered += readBuffer.toString("latin1", 0, length);
      isLast = length === 0;
    }
    if (buffered.length === 0) return;

    const window = new StreamWindow(buffered, position, isLast);
    const found: Item[] = [];
    let [parsed, hasMore] = [0, true];
    wantedBytes = 1;
    try {
      for (; hasMore && !window.isAtEnd && parsed < STREAM_READ_BYTES; parsed = window.at)
        hasMore = format.parse(window, found) !== false;
    } catch (error) {
      const needed = error instanceof TruncatedDataError ? error.neededBytes - parsed : 0;
      const isOversized = needed > format.maxBytes + FRAMING_BYTES;
      if (needed === 0 || isLast || isOversized) {
        const failure = isOversized ? new OversizedItemError(format.what, format.maxBytes) : error;
        if (failure instanceof MalformedDataError) failure.position ??= position + parsed;
        throw failure;
      }
      // Doubling keeps the work linear for an item whose length only its end reveals.
      wantedBytes = Math.max(needed, Math.min(2 * (buffered.length - parsed), format.maxBytes + FRAMING_BYTES));
    }
    if (found.length > 0) yield found;
    if (!hasMore) return;
    buffered = buffered.slice(parsed);
    position += parsed;
  }
}
