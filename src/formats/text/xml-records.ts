// Records that run from one mark through another, as in XML. What lies between them is left out.

import { KiB } from "../../model/limits.ts";
import type { InputFormat, RegexSpec } from "../../model/record-formats.ts";
import { TruncatedDataError, fromUnicode } from "../../records/byte-strings.ts";
import type { Pair } from "../../records/pairs.ts";
import type { StreamItemParser, StreamWindow } from "../streams/stream-parser.ts";

/** A pattern's match is taken only with this much in sight, since more bytes might have given another. */
const LOOKAHEAD_BYTES = 16 * KiB;
const [CDATA_START, CDATA_END] = ["<![CDATA[", "]]>"];

export function createXmlRecordParser(
  format: InputFormat & { kind: "marked" | "matched" },
  maxBytes: number,
): StreamItemParser<Pair> {
  const parse =
    format.kind === "marked"
      ? createLiteralMarkParser(fromUnicode(format.begin), fromUnicode(format.end))
      : createPatternMarkParser(format.begin, format.end);
  return { what: "a record", maxBytes, parse };
}

const needMoreBytes = (window: StreamWindow) => new TruncatedDataError(window.bytes.length + 1);

/** Moves past what cannot be part of a mark, which is all but the last `undecided` bytes. */
function skipUnmatched(window: StreamWindow, undecided: number): void {
  const end = window.bytes.length - (window.isLast ? 0 : undecided);
  if (end <= window.at) throw needMoreBytes(window);
  window.at = end;
}

function createLiteralMarkParser(begin: string, end: string) {
  return (window: StreamWindow, found: Pair[]): void => {
    const start = window.bytes.indexOf(begin, window.at);
    if (start < 0) return skipUnmatched(window, begin.length - 1);
    if (start > window.at) return void (window.at = start);
    const last = window.bytes.indexOf(end, start);
    if (last < 0) throw needMoreBytes(window);
    found.push([window.take(last + end.length - start), ""]);
  };
}

function createPatternMarkParser(begin: RegexSpec, end: RegexSpec) {
  const [nextBegin, nextEnd] = [createPatternFinder(begin), createPatternFinder(end)];
  let isInCdata = false;
  return (window: StreamWindow, found: Pair[]): void => {
    const { bytes } = window;
    if (isInCdata) {
      const closing = bytes.indexOf(CDATA_END, window.at);
      if (closing < 0) return skipUnmatched(window, CDATA_END.length - 1);
      isInCdata = false;
      return void (window.at = closing + CDATA_END.length);
    }
    const first = nextBegin(window, window.at);
    if (!first) return skipUnmatched(window, LOOKAHEAD_BYTES);
    if (first.isCdata || first.start > window.at) {
      isInCdata = first.isCdata;
      return void (window.at = isInCdata ? first.end : first.start);
    }
    for (let from = first.start, last; (last = nextEnd(window, from));) {
      if (!last.isCdata) return void found.push([window.take(last.end - first.start), ""]);
      from = bytes.indexOf(CDATA_END, last.end) + CDATA_END.length;
      if (from < CDATA_END.length) break;
    }
    throw needMoreBytes(window);
  };
}

/** Finds the pattern or the start of CDATA, whichever comes first. */
function createPatternFinder({ source, flags }: RegexSpec) {
  const expression = new RegExp(`<!\\[CDATA\\[|${fromUnicode(source)}`, `${flags}g`);
  return ({ bytes, isLast }: StreamWindow, from: number) => {
    expression.lastIndex = from;
    let match;
    while ((match = expression.exec(bytes))?.[0] === "") expression.lastIndex++;
    if (!match || (!isLast && match.index >= bytes.length - LOOKAHEAD_BYTES)) return null;
    return { start: match.index, end: expression.lastIndex, isCdata: match[0] === CDATA_START };
  };
}
