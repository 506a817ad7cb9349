// Finds records that run from a begin mark through an end mark, as XML elements do. Text between records is dropped.

import { KiB } from "../../model/limits.ts";
import type { InputFormat, RegexSpec } from "../../model/record-formats.ts";
import { TruncatedDataError, fromUnicode } from "../../records/byte-strings.ts";
import type { Pair } from "../../records/pairs.ts";
import type { StreamItemParser, StreamWindow } from "../streams/stream-parser.ts";

/** A pattern's match is accepted only if this many bytes follow its start, because more bytes could change it. */
const LOOKAHEAD_BYTES = 16 * KiB;
const CDATA_START = "<![CDATA[";
const CDATA_END = "]]>";

export type XmlFormat = InputFormat & { kind: "marked" | "matched" };

export function createXmlRecordParser(format: XmlFormat, maxBytes: number): StreamItemParser<Pair> {
  const parse =
    format.kind === "marked"
      ? createLiteralMarkParser(fromUnicode(format.begin), fromUnicode(format.end))
      : createPatternMarkParser(format.begin, format.end);
  return { what: "a record", maxBytes, parse };
}

const needMoreBytes = (window: StreamWindow) => new TruncatedDataError(window.bytes.length + 1);

/** Skips the rest of the window, except for the last `undecidedBytes`, which may be the start of a mark. */
function skipUnmatched(window: StreamWindow, undecidedBytes: number): void {
  const end = window.bytes.length - (window.isLast ? 0 : undecidedBytes);
  if (end <= window.at) throw needMoreBytes(window);
  window.at = end;
}

function createLiteralMarkParser(begin: string, end: string) {
  return (window: StreamWindow, found: Pair[]): void => {
    const start = window.bytes.indexOf(begin, window.at);
    if (start < 0) return skipUnmatched(window, begin.length - 1);
    // Text before the record is skipped in a call of its own, so that it does not count towards the record's limit.
    if (start > window.at) {
      window.at = start;
      return;
    }
    const endStart = window.bytes.indexOf(end, start);
    if (endStart < 0) throw needMoreBytes(window);
    found.push([window.take(endStart + end.length - start), ""]);
  };
}

/** Unlike literal marks, patterns are not looked for inside CDATA. */
function createPatternMarkParser(begin: RegexSpec, end: RegexSpec) {
  const findBegin = createPatternFinder(begin);
  const findEnd = createPatternFinder(end);
  let isInCdata = false;

  const skipCdata = (window: StreamWindow) => {
    const closing = window.bytes.indexOf(CDATA_END, window.at);
    if (closing < 0) return skipUnmatched(window, CDATA_END.length - 1);
    isInCdata = false;
    window.at = closing + CDATA_END.length;
  };

  const findRecordEnd = (window: StreamWindow): number => {
    let match = findEnd(window, window.at);
    while (match?.isCdata) {
      const closing = window.bytes.indexOf(CDATA_END, match.end);
      match = closing < 0 ? null : findEnd(window, closing + CDATA_END.length);
    }
    if (!match) throw needMoreBytes(window);
    return match.end;
  };

  return (window: StreamWindow, found: Pair[]): void => {
    if (isInCdata) return skipCdata(window);
    const match = findBegin(window, window.at);
    if (!match) return skipUnmatched(window, LOOKAHEAD_BYTES);
    if (match.isCdata) {
      isInCdata = true;
      window.at = match.end;
    } else if (match.start > window.at) {
      window.at = match.start;
    } else {
      found.push([window.take(findRecordEnd(window) - match.start), ""]);
    }
  };
}

/**
 * Returns a function that finds the pattern or the start of CDATA, whichever comes first. Empty matches are
 * ignored.
 */
function createPatternFinder({ source, flags }: RegexSpec) {
  const expression = new RegExp(`<!\\[CDATA\\[|${fromUnicode(source)}`, `${flags}g`);
  return ({ bytes, isLast }: StreamWindow, from: number) => {
    expression.lastIndex = from;
    let match = expression.exec(bytes);
    while (match?.[0] === "") {
      expression.lastIndex++;
      match = expression.exec(bytes);
    }
    if (!match || (!isLast && match.index >= bytes.length - LOOKAHEAD_BYTES)) return null;
    return { start: match.index, end: expression.lastIndex, isCdata: match[0] === CDATA_START };
  };
}
