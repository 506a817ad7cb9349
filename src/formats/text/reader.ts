// A split as text, in pieces that end where a line does.

import { isAscii, isUtf8 } from "node:buffer";
import { BadRecord } from "../../values/bad-record.ts";
import { decodeText, detectBomEncoding } from "../../util/encoding.ts";
import { HowdahError } from "../../model/errors.ts";
import { KiB, MAX_LINE_BYTES, MiB } from "../../model/limits.ts";
import type { InputSplit } from "../../model/attempts/task-work.ts";
import { resolveEncoding, UTF8_BOM_BYTES } from "./encoding.ts";
import { rejectBinaryFormat, SIGNATURE_BYTES } from "../splits/magic-numbers.ts";
import type { SplitOpener } from "../splits/split-opener.ts";
import { RecordAlignedSource } from "../streams/record-aligned-source.ts";
import type { ByteSource } from "../../records/sources-and-sinks.ts";

/** Strings of this size still die young, which makes them nearly free to collect. */
const READ_BYTES = 64 * KiB;
const LINE_FEED = 10;
const CARRIAGE_RETURN = 13;

export const ENCODING_REMEDY = 'Name the file\'s encoding in its format, as in { encoding: "windows-1252" }.';

export interface TextChunk {
  /** Whole lines. The last piece of a file may lack its line break. */
  text: string;
  /** Whether its lines are not valid UTF-8, and have U+FFFD for some bytes. A piece never has lines of both kinds. */
  hasInvalidUtf8: boolean;
}

/** Returns whether it wants more. */
export type ChunkConsumer<Chunk> = (chunk: Chunk) => Promise<boolean> | boolean;

export const invalidUtf8Record = (text: string): BadRecord =>
  new BadRecord("it is not UTF-8", text, ENCODING_REMEDY);

/** Every line break in the pieces is "\n". */
export function readLineChunks(
  opener: SplitOpener,
  split: InputSplit,
  encoding: string | undefined,
  onChunk: ChunkConsumer<TextChunk>,
): Promise<void> {
  return readTextChunks(opener, split, encoding, (chunk) =>
    onChunk(chunk.text.includes("\r") ? { ...chunk, text: chunk.text.replace(/\r\n?/g, "\n") } : chunk),
  );
}

/** Line breaks stay as they are in the file, and no piece ends between a CR and its LF. */
export function readTextChunks(
  opener: SplitOpener,
  split: InputSplit,
  encoding: string | undefined,
  onChunk: ChunkConsumer<TextChunk>,
): Promise<void> {
  return opener.withStream(split, async (bytes) => {
    const { path } = split.file;
    const source = new RecordAlignedSource(bytes, null, split.start === 0 || split.aligned);
    const start = await readFirstBytes(source);
    const fileStart = split.start === 0 ? start : Buffer.alloc(0);
    rejectBinaryFormat(path, fileStart);
    const name = resolveEncoding(path, fileStart, encoding);
    const onUtf8Lines: ChunkConsumer<Buffer> = (lines) => {
      if (isAscii(lines)) return onChunk({ text: lines.toString("latin1"), hasInvalidUtf8: false });
      return isUtf8(lines)
        ? onChunk({ text: lines.toString(), hasInvalidUtf8: false })
        : emitByUtf8Validity(lines, onChunk);
    };
    if (name !== "utf-8")
      return readWholeLineBuffers(path, Buffer.alloc(0), transcodeToUtf8(path, start, source, name), onUtf8Lines);
    return readWholeLineBuffers(
      path,
      start.subarray(detectBomEncoding(fileStart) ? UTF8_BOM_BYTES : 0),
      source,
      onUtf8Lines,
    );
  });
}

/** The text of a whole file. Throws a `BadRecord` if its bytes are not valid. */
export function decodeWholeFile(path: string, bytes: Buffer, declaredEncoding: string | undefined): string {
  const encoding = resolveEncoding(path, bytes, declaredEncoding);
  try {
    return decodeText(bytes, encoding);
  } catch {
    throw new BadRecord(
      `it is not ${encoding.toUpperCase()}`,
      undefined,
      `${ENCODING_REMEDY} Or use its \`bytes\`.`,
    );
  }
}

/** Gives whole lines of `first` and then of `source`. The bytes are borrowed until `take` settles. */
export async function readWholeLineBuffers(
  path: string,
  first: Buffer,
  source: ByteSource,
  onChunk: ChunkConsumer<Buffer>,
): Promise<void> {
  let buffer: Buffer = Buffer.allocUnsafeSlow(2 * READ_BYTES);
  let filled = first.copy(buffer);
  let searched = 0;
  for (let hasEnded = false; !hasEnded;) {
    if (buffer.length - filled < READ_BYTES) buffer = Buffer.concat([buffer], 2 * buffer.length);
    const length = await source.read(buffer.subarray(filled, filled + READ_BYTES));
    filled += length;
    hasEnded = length === 0;
    const end = hasEnded ? filled : findEndOfLastLine(buffer, searched, filled);
    if (end > 0) {
      if (!(await onChunk(buffer.subarray(0, end)))) return;
      filled = buffer.copy(buffer, 0, end, filled);
    }
    // One more byte may be the first half of its line break.
    if (filled > MAX_LINE_BYTES + 1)
      throw recordTooLongError(path, "Check that it is text with line breaks, or read it with wholeFiles().");
    searched = Math.max(filled - 1, 0);
  }
}

export function recordTooLongError(path: string, remedy: string): HowdahError {
  return new HowdahError("LINE_TOO_LONG", `A record of ${path} is over the limit of ${MAX_LINE_BYTES / MiB} MiB.`, {
    remedy,
  });
}

export function countLines(text: string): number {
  let lines = 0;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) lines++;
  return lines;
}

/** 0 if there is no whole line. A carriage return at the very end may be half of a line break. */
function findEndOfLastLine(buffer: Buffer, from: number, filled: number): number {
  const feed = buffer.subarray(from, filled).lastIndexOf(LINE_FEED);
  const last = feed >= 0 ? feed : buffer.subarray(from, filled - 1).lastIndexOf(CARRIAGE_RETURN);
  return last < 0 ? 0 : from + last + 1;
}

/** Gives runs of valid and of invalid lines apart, so that a real U+FFFD is never blamed for another line's bytes. */
async function emitByUtf8Validity(bytes: Buffer, onChunk: ChunkConsumer<TextChunk>): Promise<boolean> {
  let rangeStart = 0;
  let hasInvalidUtf8 = false;
  const emitRange = (end: number) =>
    end === rangeStart || onChunk({ text: bytes.toString("utf8", rangeStart, end), hasInvalidUtf8 });
  for (const { index, 0: line } of bytes.toString("latin1").matchAll(/[^\r\n]+/g)) {
    if (isUtf8(bytes.subarray(index, index + line.length)) !== hasInvalidUtf8) continue;
    if (!(await emitRange(index))) return false;
    rangeStart = index;
    hasInvalidUtf8 = !hasInvalidUtf8;
  }
  return emitRange(bytes.length);
}

/** Enough to show a byte order mark, or the signature of a binary format. */
async function readFirstBytes(source: ByteSource): Promise<Buffer> {
  const start = Buffer.allocUnsafeSlow(READ_BYTES);
  let filled = 0;
  for (let length = 1; length > 0 && filled < SIGNATURE_BYTES; filled += length)
    length = await source.read(start.subarray(filled));
  return start.subarray(0, filled);
}

/** `first` and then `source`, as UTF-8 without a byte order mark. */
function transcodeToUtf8(path: string, first: Buffer, source: ByteSource, encoding: string): ByteSource {
  const decoder = new TextDecoder(encoding, { fatal: true });
  const transcode = (bytes: Buffer) => {
    try {
      return Buffer.from(decoder.decode(bytes, { stream: bytes.length > 0 }));
    } catch {
      throw new HowdahError("INPUT_ENCODING", `The input ${path} has bytes that are not ${encoding} text.`, {
        remedy: "Check the format's `encoding`, and that the file is whole.",
      });
    }
  };
  const readBuffer = Buffer.allocUnsafeSlow(READ_BYTES);
  let ready = transcode(first);
  let hasEnded = false;
  return {
    async read(into) {
      while (ready.length === 0 && !hasEnded) {
        const length = await source.read(readBuffer);
        hasEnded = length === 0;
        ready = transcode(readBuffer.subarray(0, length));
      }
      const copied = ready.copy(into);
      ready = ready.subarray(copied);
      return copied;
    },
  };
}
