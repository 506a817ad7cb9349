// Reads a split as strings for a TypeScript job, in chunks of whole lines.

import { isAscii, isUtf8 } from "node:buffer";
import type { InputSplit } from "../../model/attempts/task-work.ts";
import { HowdahError } from "../../model/errors.ts";
import { KiB, MAX_LINE_BYTES, MiB } from "../../model/limits.ts";
import type { ByteSource } from "../../records/sources-and-sinks.ts";
import { createStreamDecoder } from "../../util/encoding.ts";
import { BadRecord } from "../../values/bad-record.ts";
import type { SplitOpener } from "../splits/split-opener.ts";
import { ENCODING_REMEDY, resolveEncoding } from "./encoding.ts";
import { withTextSplit } from "./text-split.ts";

/** Strings of this size are still allocated in V8's young generation, which makes them nearly free to collect. */
const READ_BYTES = 64 * KiB;
const LINE_FEED = 10;
const CARRIAGE_RETURN = 13;

export interface TextChunk {
  /** Whole lines. The last line of a file may lack its line break. */
  text: string;
  /**
   * Whether the lines were invalid UTF-8, and so have U+FFFD for some bytes. No chunk mixes valid and invalid
   * lines.
   */
  hasInvalidUtf8: boolean;
}

/** Returns false to stop the reading. */
export type ChunkConsumer<Chunk> = (chunk: Chunk) => Promise<boolean> | boolean;

export const invalidUtf8Record = (text: string): BadRecord =>
  new BadRecord("it is not UTF-8", text, ENCODING_REMEDY);

export function recordTooLongError(path: string, remedy: string): HowdahError {
  const message = `A record of ${path} is over the limit of ${MAX_LINE_BYTES / MiB} MiB.`;
  return new HowdahError("LINE_TOO_LONG", message, { remedy });
}

/** Like `readTextChunks`, but every line break becomes "\n". */
export function readLineChunks(
  opener: SplitOpener,
  split: InputSplit,
  namedEncoding: string | undefined,
  onChunk: ChunkConsumer<TextChunk>,
): Promise<void> {
  return readTextChunks(opener, split, namedEncoding, (chunk) =>
    onChunk(chunk.text.includes("\r") ? { ...chunk, text: chunk.text.replace(/\r\n?/g, "\n") } : chunk),
  );
}

/** Reads a split as chunks of whole lines. Line breaks stay as they are, and no chunk ends between CR and LF. */
export function readTextChunks(
  opener: SplitOpener,
  split: InputSplit,
  namedEncoding: string | undefined,
  onChunk: ChunkConsumer<TextChunk>,
): Promise<void> {
  const { path } = split.file;
  return withTextSplit(opener, split, null, ({ source, fileStart }) => {
    const encoding = resolveEncoding(path, fileStart, namedEncoding);
    // Lines are cut and limited as UTF-8, whatever the file's encoding is.
    const utf8Source = encoding === "utf-8" ? source : transcodeToUtf8(path, source, encoding);
    return readWholeLineBuffers(path, utf8Source, (lines) => emitUtf8Lines(lines, onChunk));
  });
}

/** Passes on the bytes of `source` in buffers of whole lines. Each buffer is borrowed until `onChunk` settles. */
export async function readWholeLineBuffers(
  path: string,
  source: ByteSource,
  onChunk: ChunkConsumer<Buffer>,
): Promise<void> {
  let buffer: Buffer = Buffer.allocUnsafeSlow(2 * READ_BYTES);
  let filled = 0;
  let searched = 0;
  let hasEnded = false;
  while (!hasEnded) {
    if (buffer.length - filled < READ_BYTES) buffer = Buffer.concat([buffer], 2 * buffer.length);
    const length = await source.read(buffer.subarray(filled, filled + READ_BYTES));
    filled += length;
    hasEnded = length === 0;
    const end = hasEnded ? filled : findEndOfLastLine(buffer, searched, filled);
    if (end > 0) {
      if (!(await onChunk(buffer.subarray(0, end)))) return;
      filled = buffer.copy(buffer, 0, end, filled);
    }
    // The extra byte may be the CR of a CRLF.
    if (filled > MAX_LINE_BYTES + 1)
      throw recordTooLongError(path, "Check that it is text with line breaks, or read it with wholeFiles().");
    searched = Math.max(filled - 1, 0);
  }
}

/** Returns 0 if there is no whole line. A CR in the very last byte is not trusted, because an LF may follow. */
function findEndOfLastLine(buffer: Buffer, from: number, filled: number): number {
  const feed = buffer.subarray(from, filled).lastIndexOf(LINE_FEED);
  const last = feed >= 0 ? feed : buffer.subarray(from, filled - 1).lastIndexOf(CARRIAGE_RETURN);
  return last < 0 ? 0 : from + last + 1;
}

/**
 * Decodes lines and passes them to `onChunk`. A strict decoder would fail the whole buffer, whereas invalid UTF-8 must
 * make only its own line a bad record.
 */
function emitUtf8Lines(lines: Buffer, onChunk: ChunkConsumer<TextChunk>): Promise<boolean> | boolean {
  // ASCII reads the same as Latin-1, which is only a copy.
  if (isAscii(lines)) return onChunk({ text: lines.toString("latin1"), hasInvalidUtf8: false });
  if (isUtf8(lines)) return onChunk({ text: lines.toString(), hasInvalidUtf8: false });
  return emitByUtf8Validity(lines, onChunk);
}

/**
 * Emits runs of valid lines and of invalid lines as separate chunks, so that a genuine U+FFFD is never a bad
 * record.
 */
async function emitByUtf8Validity(bytes: Buffer, onChunk: ChunkConsumer<TextChunk>): Promise<boolean> {
  let runStart = 0;
  let hasInvalidUtf8 = false;
  const emitRun = (end: number) => {
    if (end === runStart) return true;
    return onChunk({ text: bytes.toString("utf8", runStart, end), hasInvalidUtf8 });
  };
  for (const { index, 0: line } of bytes.toString("latin1").matchAll(/[^\r\n]+/g)) {
    const isInvalid = !isUtf8(bytes.subarray(index, index + line.length));
    if (isInvalid === hasInvalidUtf8) continue;
    if (!(await emitRun(index))) return false;
    runStart = index;
    hasInvalidUtf8 = isInvalid;
  }
  return emitRun(bytes.length);
}

/** Returns a source of the same text in UTF-8, without a byte order mark. */
function transcodeToUtf8(path: string, source: ByteSource, encoding: string): ByteSource {
  const decode = createStreamDecoder(encoding);
  const transcode = (bytes: Buffer) => {
    try {
      return Buffer.from(decode(bytes));
    } catch {
      throw new HowdahError("INPUT_ENCODING", `The input ${path} has bytes that are not ${encoding} text.`, {
        remedy: "Check the format's `encoding`, and that the file is whole.",
      });
    }
  };
  const readBuffer = Buffer.allocUnsafeSlow(READ_BYTES);
  let pending = Buffer.alloc(0);
  let hasEnded = false;
  return {
    async read(into) {
      while (pending.length === 0 && !hasEnded) {
        const length = await source.read(readBuffer);
        hasEnded = length === 0;
        pending = transcode(readBuffer.subarray(0, length));
      }
      const copied = pending.copy(into);
      pending = pending.subarray(copied);
      return copied;
    },
  };
}
