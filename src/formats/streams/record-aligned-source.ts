// A split is cut at any byte. Both of its ends move to the next record boundary, by a rule that looks only forward,
// so two neighbours agree on the boundary between them and every record is read exactly once.

import type { ByteSource } from "../../records/sources-and-sinks.ts";
import type { SplitStream } from "./split-stream.ts";

const LINE_FEED = 10;
const CARRIAGE_RETURN = 13;

/** Takes the chunks of a stream in order. Returns the index in the chunk just past the first boundary, or -1. */
type BoundaryFinder = (chunk: Buffer) => number;

/** Finds the end of the first LF, CRLF or lone CR. */
function createLineBreakFinder(): BoundaryFinder {
  let lastChunkEndedInCr = false;
  return (chunk) => {
    if (lastChunkEndedInCr) return chunk[0] === LINE_FEED ? 1 : 0;
    const lfIndex = chunk.indexOf(LINE_FEED);
    const crIndex = chunk.subarray(0, lfIndex < 0 ? chunk.length : lfIndex).indexOf(CARRIAGE_RETURN);
    if (crIndex < 0) return lfIndex < 0 ? -1 : lfIndex + 1;
    const isCrLf = crIndex === lfIndex - 1;
    if (isCrLf) return lfIndex + 1;
    // Only the next chunk shows whether a CR at the end of this chunk starts a CRLF.
    lastChunkEndedInCr = crIndex === chunk.length - 1;
    return lastChunkEndedInCr ? -1 : crIndex + 1;
  };
}

/**
 * Finds the end of the first match that is certainly a delimiter. Matches can overlap: with the delimiter "%%", the
 * text "%%%" has two, and which one counts depends on text that may lie before the stream's start. So a match is
 * accepted only if no earlier match overlaps it. `lastMatch` starts at -1, because a match may begin just before
 * the stream.
 */
function createDelimiterFinder(delimiter: Buffer): BoundaryFinder {
  let tail: Buffer = Buffer.alloc(0);
  let lastMatch = -1;
  return (chunk) => {
    const text = Buffer.concat([tail, chunk]);
    for (let at = text.indexOf(delimiter); at >= 0; at = text.indexOf(delimiter, at + 1)) {
      if (at - lastMatch >= delimiter.length) return at + delimiter.length - tail.length;
      lastMatch = at;
    }
    tail = text.subarray(Math.max(0, text.length - (delimiter.length - 1)));
    lastMatch -= text.length - tail.length;
    return -1;
  };
}

/** The bytes of the whole records that belong to a split. */
export class RecordAlignedSource implements ByteSource {
  /** The number of leading bytes that belong to the previous split's last record. Known after the first read. */
  skippedBytes = 0;
  readonly #stream: SplitStream;
  readonly #findEnd: BoundaryFinder;
  #findStart: BoundaryFinder | null;
  #hasEnded = false;

  /** With a null `delimiter`, records end at LF, CRLF or CR. */
  constructor(stream: SplitStream, delimiter: string | null, startsAtRecord: boolean) {
    const createFinder = () =>
      delimiter === null ? createLineBreakFinder() : createDelimiterFinder(Buffer.from(delimiter));
    this.#stream = stream;
    this.#findStart = startsAtRecord ? null : createFinder();
    this.#findEnd = createFinder();
  }

  async read(into: Uint8Array): Promise<number> {
    while (!this.#hasEnded) {
      const length = await this.#stream.read(into);
      if (length === 0) break;
      const chunk = Buffer.from(into.buffer, into.byteOffset, length);

      const boundary = this.#stream.isPastEnd ? this.#findEnd(chunk) : -1;
      this.#hasEnded = boundary >= 0;
      const end = this.#hasEnded ? boundary : chunk.length;
      let start = 0;
      if (this.#findStart) {
        start = this.#findStart(chunk);
        if (start < 0) start = end;
        else this.#findStart = null;
        this.skippedBytes += start;
      }
      if (start < end) {
        if (start > 0) into.copyWithin(0, start, end);
        return end - start;
      }
    }
    return 0;
  }
}
