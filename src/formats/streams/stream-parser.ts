// Parses a byte stream into items, such as records or blocks, that may straddle the boundaries between reads.

import { KiB } from "../../model/limits.ts";
import { assertDefined } from "../../util/assert.ts";
import type { ByteSource } from "../../records/sources-and-sinks.ts";
import type { Wasm } from "../../records/wasm.ts";
import {
  ByteCursor,
  OversizedItemError,
  TruncatedDataError,
  MalformedDataError,
  type ByteString,
} from "../../records/byte-strings.ts";

export const STREAM_READ_BYTES = 128 * KiB;
/** Room for the lengths and markers around an item, which the item's limit does not count. */
const FRAMING_BYTES = 4 * KiB;

/** A cursor over the part of a stream that has been read and not yet parsed. */
export class StreamWindow extends ByteCursor {
  /** The position in the stream of the window's first byte. */
  readonly start: number;
  /** Whether the stream ends with this window. */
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
  /** The name of an item in error messages, such as "a record". */
  what: string;
  maxBytes: number;
  /**
   * Consumes at least one byte, and adds any items to `found`. Returns false to stop parsing. After it throws a
   * `TruncatedDataError`, it is called again at the same position with more bytes, so it must change no state first.
   */
  parse(window: StreamWindow, found: Item[]): boolean | void;
}

/** Allocates a read buffer for `parseStream` in the kernels' memory, where a decompressor can write without a copy. */
export const allocateReadBuffer = (wasm: Wasm): Buffer =>
  wasm.view(wasm.kernels.allocate(STREAM_READ_BYTES), STREAM_READ_BYTES);

/** Returns the position in its stream of the item for which `parseStream` threw an error. */
export const positionOf = (error: MalformedDataError): number =>
  assertDefined(error.position, "parseStream gives each of its errors a position");

/** Yields a stream's items in batches. `position` is the position in the file at which the stream starts. */
export async function* parseStream<Item>(
  source: ByteSource,
  readBuffer: Buffer,
  parser: StreamItemParser<Item>,
  position = 0,
): AsyncGenerator<Item[]> {
  const maxFramedBytes = parser.maxBytes + FRAMING_BYTES;
  let buffered: ByteString = "";
  let wantedBytes = 1;
  let isLast = false;
  for (;;) {
    while (!isLast && buffered.length < wantedBytes) {
      const length = await source.read(readBuffer);
      buffered += readBuffer.toString("latin1", 0, length);
      isLast = length === 0;
    }
    if (buffered.length === 0) return;

    const window = new StreamWindow(buffered, position, isLast);
    const found: Item[] = [];
    let parsedBytes = 0;
    let hasMore = true;
    wantedBytes = 1;
    try {
      while (hasMore && !window.isAtEnd && parsedBytes < STREAM_READ_BYTES) {
        hasMore = parser.parse(window, found) !== false;
        parsedBytes = window.at;
      }
    } catch (error) {
      const neededBytes = error instanceof TruncatedDataError ? error.neededBytes - parsedBytes : 0;
      const isOversized = neededBytes > maxFramedBytes;
      if (neededBytes === 0 || isLast || isOversized) {
        const failure = isOversized ? new OversizedItemError(parser.what, parser.maxBytes) : error;
        if (failure instanceof MalformedDataError) failure.position ??= position + parsedBytes;
        throw failure;
      }
      // An item with no stated length is parsed again after each read. Doubling the buffer keeps that work linear.
      wantedBytes = Math.max(neededBytes, Math.min(2 * (buffered.length - parsedBytes), maxFramedBytes));
    }
    if (found.length > 0) yield found;
    if (!hasMore) return;
    buffered = buffered.slice(parsedBytes);
    position += parsedBytes;
  }
}
