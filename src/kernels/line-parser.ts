// Cuts a stream of bytes into lines, and lines into keys and values. The parser owns its buffer. For each read, the
// host calls `prepareParserRead`, reads into the address that it gets, calls `commitParserRead`, and then `parseLines`.
//
//     | parsed | unfinished line, already searched | not searched yet | room for the next read |
//     buffer   cursor                              searched           end

import { find, findNth } from "./bytes";
import { allocate, ByteSlice, create, maxLineBytes } from "./memory";
import { StopReason, KernelSink } from "./sink";
import { putRecord } from "./unsorted-output";

const LINE_FEED: u8 = 10;
const CARRIAGE_RETURN: u8 = 13;
const MAX_OFFSET_DIGITS: usize = 20;

/** Which part of a line is its key. `KEY_MODE` in src/records/wasm.ts has the same numbers. */
const enum KeyMode {
  /** The key is empty, and the line is the value. */
  None,
  /** The key is the line's position in the stream, in decimal. */
  Offset,
  /** The whole line is the key. */
  Line,
  /** The key is the line's first `keyFields` fields. */
  Fields,
}

@unmanaged
export class LineParser {
  buffer: usize;
  cursor: usize;
  end: usize;
  /** No line ends in [cursor, searched), so a long line is searched once, however many reads it takes. */
  searched: usize;
  /** The position in the stream of the first byte of `buffer`. */
  position: u64;
  /** Bytes that the host dropped from the start of the first line. Later offsets still count them. */
  droppedBytes: u32;

  /** The bytes that end a line. Empty for LF, CR or CRLF. */
  delimiter: ByteSlice;
  keyMode: KeyMode;
  separator: ByteSlice;
  keyFields: u32;
  /** A buffer for the key in `KeyMode.Offset`. */
  offsetDigits: usize;

  /** Lines of this many bytes or more, with their ending, are left out. */
  skipFromBytes: u32;
  /** Whether the start of the current line has been discarded, because the line is to be left out. */
  skipping: bool;
  skipped: u64;
  lines: u64;
}

export function newLineParser(
  readBytes: u32,
  delimiter: ByteSlice,
  keyMode: KeyMode,
  separator: ByteSlice,
  keyFields: u32,
  skipFromBytes: u32,
): LineParser {
  const parser = create<LineParser>();
  parser.offsetDigits = allocate(MAX_OFFSET_DIGITS);
  parser.buffer = allocate(maxLineBytes + delimiter.length + 1 + readBytes);
  parser.delimiter = delimiter;
  parser.keyMode = keyMode;
  parser.separator = separator;
  parser.keyFields = keyFields;
  parser.skipFromBytes = skipFromBytes;
  return parser;
}

/** Starts a new stream. */
export function resetParser(parser: LineParser): void {
  parser.searched = parser.buffer;
  parser.end = parser.buffer;
  parser.cursor = parser.buffer;
  parser.skipping = false;
}

export function setParserPosition(parser: LineParser, position: f64, droppedBytes: u32): void {
  parser.position = <u64>position;
  parser.droppedBytes = droppedBytes;
}

/** Moves the unfinished line to the front, and returns the address for the next read. */
export function prepareParserRead(parser: LineParser): usize {
  const shift = parser.cursor - parser.buffer;
  if (shift > 0) {
    memory.copy(parser.buffer, parser.cursor, parser.end - parser.cursor);
    parser.position += shift;
    parser.cursor -= shift;
    parser.searched -= shift;
    parser.end -= shift;
  }
  return parser.end;
}

export function commitParserRead(parser: LineParser, length: u32): void {
  parser.end += length;
}

export function parsedLines(parser: LineParser): f64 {
  return <f64>parser.lines;
}

export function skippedLines(parser: LineParser): f64 {
  return <f64>parser.skipped;
}

/** Writes every whole line to a sink, and at the end of the stream the unfinished one too. */
export function parseLines(parser: LineParser, sink: KernelSink, streamEnded: bool): StopReason {
  const end = parser.end;
  const delimiter = parser.delimiter;
  store<u8>(end, LINE_FEED); // A sentinel, so that `findLineBreak` needs no bound.

  while (parser.cursor < end) {
    const line = parser.cursor;
    let lineEnd: usize;
    let next: usize;
    let finished: bool;
    if (delimiter.length == 0) {
      lineEnd = findLineBreak(parser.searched);
      next = lineEnd + 1;
      finished = lineEnd < end;
      if (load<u8>(lineEnd) == CARRIAGE_RETURN) {
        finished = next < end; // A CR at the very end may be the first half of a CRLF.
        if (load<u8>(next) == LINE_FEED) next++;
      }
    } else {
      lineEnd = find(delimiter, parser.searched, end);
      next = lineEnd + delimiter.length;
      finished = lineEnd < end;
    }
    if (!finished) {
      if (!streamEnded) return holdUnfinishedLine(parser);
      next = end;
    }

    if (parser.skipping || <u32>(next - line) >= parser.skipFromBytes) {
      parser.skipping = false;
      parser.skipped++;
    } else {
      if (<u32>(lineEnd - line) > maxLineBytes) return StopReason.TooLong;
      const stopReason = putLine(parser, sink, line, lineEnd);
      if (stopReason != StopReason.Done) return stopReason;
      parser.lines++;
    }
    parser.searched = next;
    parser.cursor = next;
    if (parser.droppedBytes != 0) {
      parser.position += parser.droppedBytes;
      parser.droppedBytes = 0;
    }
  }
  return StopReason.Done;
}

// @inline
function findLineBreak(from: usize): usize {
  while (true) {
    const bytes = v128.load(from);
    const breaks = v128.or(i8x16.eq(bytes, i8x16.splat(LINE_FEED)), i8x16.eq(bytes, i8x16.splat(CARRIAGE_RETURN)));
    const hits = i8x16.bitmask(breaks);
    if (hits != 0) return from + ctz(hits);
    from += 16;
  }
}

/** Keeps a line that has no ending yet for the next read, or discards its bytes if it is long enough to be skipped. */
function holdUnfinishedLine(parser: LineParser): StopReason {
  const held = <u32>(parser.end - parser.cursor);
  // The last bytes may be the start of the line's ending, so they are searched again.
  const undecided = min(held, max(parser.delimiter.length, 1));
  parser.searched = parser.end - undecided;
  if (parser.skipping || held >= parser.skipFromBytes) {
    parser.skipping = true;
    parser.cursor = parser.searched;
    return StopReason.Done;
  }
  return held - undecided > maxLineBytes ? StopReason.TooLong : StopReason.Done;
}

// @inline
function putLine(parser: LineParser, sink: KernelSink, line: usize, lineEnd: usize): StopReason {
  let key = line;
  let keyEnd = line;
  let value = line;
  if (parser.keyMode == KeyMode.Fields) {
    keyEnd = findNth(parser.separator, parser.keyFields, line, lineEnd);
    value = min(keyEnd + parser.separator.length, lineEnd);
  } else if (parser.keyMode == KeyMode.Line) {
    value = lineEnd;
    keyEnd = lineEnd;
  } else if (parser.keyMode == KeyMode.Offset) {
    keyEnd = parser.offsetDigits + MAX_OFFSET_DIGITS;
    key = writeDecimalBefore(keyEnd, parser.position + (line - parser.buffer));
  }
  return putRecord(sink, key, <u32>(keyEnd - key), value, <u32>(lineEnd - value));
}

/** Writes a number's digits so that they end at `at`, and returns where they start. */
function writeDecimalBefore(at: usize, value: u64): usize {
  do {
    store<u8>(--at, 0x30 + <u32>(value % 10));
    value /= 10;
  } while (value != 0);
  return at;
}
