// A split as text, in pieces that end where a line does.

import { isAscii, isUtf8 } from "node:buffer";
import { BadRecord } from "../../sdk/calling.ts";
import { decodeText, markedEncodingOf } from "../../util/encoding.ts";
import { HowdahError } from "../../model/errors.ts";
import { KiB, MAX_LINE_BYTES, MiB } from "../../model/limits.ts";
import type { InputFile, Split } from "../../model/work.ts";
import { encodingOf, UTF8_MARK_BYTES } from "./encoding.ts";
import { refuseBinaryFormat, SIGNATURE_BYTES } from "../input/signatures.ts";
import type { SplitOpener } from "../input/split-opener.ts";
import { WholeRecords } from "../input/whole-records.ts";
import type { ByteSource } from "../../records/streams.ts";

/** Strings of this size still die young, which makes them nearly free to collect. */
const READ_BYTES = 64 * KiB;
const LINE_FEED = 10;
const CARRIAGE_RETURN = 13;

export const NAME_THE_ENCODING = 'Name the file\'s encoding in its format, as in { encoding: "windows-1252" }.';

export interface TextPiece {
  /** Whole lines. The last piece of a file may lack its line break. */
  text: string;
  /** Whether its lines are not valid UTF-8, and have U+FFFD for some bytes. A piece never has lines of both kinds. */
  isSuspect: boolean;
}

/** Returns whether it wants more. */
export type Taker<Piece> = (piece: Piece) => Promise<boolean> | boolean;

export const wholeOf = (file: InputFile): Split => ({ file, start: 0, length: file.size, aligned: true });

export const notUtf8 = (text: string): BadRecord => new BadRecord("it is not UTF-8", text, NAME_THE_ENCODING);

/** Every line break in the pieces is "\n". */
export function readLines(
  opener: SplitOpener,
  split: Split,
  encoding: string | undefined,
  take: Taker<TextPiece>,
): Promise<void> {
  return readText(opener, split, encoding, (piece) =>
    take(piece.text.includes("\r") ? { ...piece, text: piece.text.replace(/\r\n?/g, "\n") } : piece),
  );
}

/** Line breaks stay as they are in the file, and no piece ends between a CR and its LF. */
export function readText(
  opener: SplitOpener,
  split: Split,
  encoding: string | undefined,
  take: Taker<TextPiece>,
): Promise<void> {
  return opener.withBytes(split, async (bytes) => {
    const { path } = split.file;
    const source = new WholeRecords(bytes, null, split.start === 0 || split.aligned);
    const start = await readStart(source);
    const fileStart = split.start === 0 ? start : Buffer.alloc(0);
    refuseBinaryFormat(path, fileStart);
    const name = encodingOf(path, fileStart, encoding);
    const takeUtf8: Taker<Buffer> = (lines) => {
      if (isAscii(lines)) return take({ text: lines.toString("latin1"), isSuspect: false });
      return isUtf8(lines) ? take({ text: lines.toString(), isSuspect: false }) : takeByValidity(lines, take);
    };
    if (name !== "utf-8") return cutIntoLines(path, Buffer.alloc(0), recoded(path, start, source, name), takeUtf8);
    return cutIntoLines(path, start.subarray(markedEncodingOf(fileStart) ? UTF8_MARK_BYTES : 0), source, takeUtf8);
  });
}

/** The text of a whole file. Throws a `BadRecord` if its bytes are not valid. */
export function textOfFile(path: string, bytes: Buffer, named: string | undefined): string {
  const encoding = encodingOf(path, bytes, named);
  try {
    return decodeText(bytes, encoding);
  } catch {
    throw new BadRecord(
      `it is not ${encoding.toUpperCase()}`,
      undefined,
      `${NAME_THE_ENCODING} Or use its \`bytes\`.`,
    );
  }
}

/** Gives whole lines of `first` and then of `source`. The bytes are borrowed until `take` settles. */
export async function cutIntoLines(
  path: string,
  first: Buffer,
  source: ByteSource,
  take: Taker<Buffer>,
): Promise<void> {
  let buffer: Buffer = Buffer.allocUnsafeSlow(2 * READ_BYTES);
  let filled = first.copy(buffer);
  let searched = 0;
  for (let hasEnded = false; !hasEnded;) {
    if (buffer.length - filled < READ_BYTES) buffer = Buffer.concat([buffer], 2 * buffer.length);
    const length = await source.read(buffer.subarray(filled, filled + READ_BYTES));
    filled += length;
    hasEnded = length === 0;
    const end = hasEnded ? filled : endOfLines(buffer, searched, filled);
    if (end > 0) {
      if (!(await take(buffer.subarray(0, end)))) return;
      filled = buffer.copy(buffer, 0, end, filled);
    }
    // One more byte may be the first half of its line break.
    if (filled > MAX_LINE_BYTES + 1)
      throw recordTooLong(path, "Check that it is text with line breaks, or read it with wholeFiles().");
    searched = Math.max(filled - 1, 0);
  }
}

export function recordTooLong(path: string, remedy: string): HowdahError {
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
function endOfLines(buffer: Buffer, from: number, filled: number): number {
  const feed = buffer.subarray(from, filled).lastIndexOf(LINE_FEED);
  const last = feed >= 0 ? feed : buffer.subarray(from, filled - 1).lastIndexOf(CARRIAGE_RETURN);
  return last < 0 ? 0 : from + last + 1;
}

/** Gives runs of valid and of invalid lines apart, so that a real U+FFFD is never blamed for another line's bytes. */
async function takeByValidity(bytes: Buffer, take: Taker<TextPiece>): Promise<boolean> {
  let runStart = 0;
  let isSuspect = false;
  const takeRun = (end: number) =>
    end === runStart || take({ text: bytes.toString("utf8", runStart, end), isSuspect });
  for (const { index, 0: line } of bytes.toString("latin1").matchAll(/[^\r\n]+/g)) {
    if (isUtf8(bytes.subarray(index, index + line.length)) !== isSuspect) continue;
    if (!(await takeRun(index))) return false;
    runStart = index;
    isSuspect = !isSuspect;
  }
  return takeRun(bytes.length);
}

/** Enough to show a byte order mark, or the signature of a binary format. */
async function readStart(source: ByteSource): Promise<Buffer> {
  const start = Buffer.allocUnsafeSlow(READ_BYTES);
  let filled = 0;
  for (let length = 1; length > 0 && filled < SIGNATURE_BYTES; filled += length)
    length = await source.read(start.subarray(filled));
  return start.subarray(0, filled);
}

/** `first` and then `source`, as UTF-8 without a byte order mark. */
function recoded(path: string, first: Buffer, source: ByteSource, encoding: string): ByteSource {
  const decoder = new TextDecoder(encoding, { fatal: true });
  const recode = (bytes: Buffer) => {
    try {
      return Buffer.from(decoder.decode(bytes, { stream: bytes.length > 0 }));
    } catch {
      throw new HowdahError("INPUT_ENCODING", `The input ${path} has bytes that are not ${encoding} text.`, {
        remedy: "Check the format's `encoding`, and that the file is whole.",
      });
    }
  };
  const space = Buffer.allocUnsafeSlow(READ_BYTES);
  let ready = recode(first);
  let hasEnded = false;
  return {
    async read(into) {
      while (ready.length === 0 && !hasEnded) {
        const length = await source.read(space);
        hasEnded = length === 0;
        ready = recode(space.subarray(0, length));
      }
      const copied = ready.copy(into);
      ready = ready.subarray(copied);
      return copied;
    },
  };
}
