// Records that run from one mark through another, as in XML. What lies between them is left out.

import { KiB } from "../../model/limits.ts";
import type { InputFormat, Pattern } from "../../model/record-formats.ts";
import { CutShort, fromUnicode } from "../../records/byte-strings.ts";
import type { Pair } from "../../records/pairs.ts";
import type { StreamFormat, Window } from "../typed-bytes/stream-parser.ts";

/** A pattern's match is taken only with this much in sight, since more bytes might have given another. */
const LOOKAHEAD_BYTES = 16 * KiB;
const [CDATA_START, CDATA_END] = ["<![CDATA[", "]]>"];

export function markedRecords(
  format: InputFormat & { kind: "marked" | "matched" },
  maxBytes: number,
): StreamFormat<Pair> {
  const parse =
    format.kind === "marked"
      ? betweenTexts(fromUnicode(format.begin), fromUnicode(format.end))
      : betweenPatterns(format.begin, format.end);
  return { what: "a record", maxBytes, parse };
}

const wantMore = (window: Window) => new CutShort(window.bytes.length + 1);

/** Moves past what cannot be part of a mark, which is all but the last `undecided` bytes. */
function passOver(window: Window, undecided: number): void {
  const end = window.bytes.length - (window.isLast ? 0 : undecided);
  if (end <= window.at) throw wantMore(window);
  window.at = end;
}

function betweenTexts(begin: string, end: string) {
  return (window: Window, found: Pair[]): void => {
    const start = window.bytes.indexOf(begin, window.at);
    if (start < 0) return passOver(window, begin.length - 1);
    if (start > window.at) return void (window.at = start);
    const last = window.bytes.indexOf(end, start);
    if (last < 0) throw wantMore(window);
    found.push([window.take(last + end.length - start), ""]);
  };
}

function betweenPatterns(begin: Pattern, end: Pattern) {
  const [nextBegin, nextEnd] = [finderOf(begin), finderOf(end)];
  let isInCdata = false;
  return (window: Window, found: Pair[]): void => {
    const { bytes } = window;
    if (isInCdata) {
      const closing = bytes.indexOf(CDATA_END, window.at);
      if (closing < 0) return passOver(window, CDATA_END.length - 1);
      isInCdata = false;
      return void (window.at = closing + CDATA_END.length);
    }
    const first = nextBegin(window, window.at);
    if (!first) return passOver(window, LOOKAHEAD_BYTES);
    if (first.isCdata || first.start > window.at) {
      isInCdata = first.isCdata;
      return void (window.at = isInCdata ? first.end : first.start);
    }
    for (let from = first.start, last; (last = nextEnd(window, from));) {
      if (!last.isCdata) return void found.push([window.take(last.end - first.start), ""]);
      from = bytes.indexOf(CDATA_END, last.end) + CDATA_END.length;
      if (from < CDATA_END.length) break;
    }
    throw wantMore(window);
  };
}

/** Finds the pattern or the start of CDATA, whichever comes first. */
function finderOf({ source, flags }: Pattern) {
  const expression = new RegExp(`<!\\[CDATA\\[|${fromUnicode(source)}`, `${flags}g`);
  return ({ bytes, isLast }: Window, from: number) => {
    expression.lastIndex = from;
    let match;
    while ((match = expression.exec(bytes))?.[0] === "") expression.lastIndex++;
    if (!match || (!isLast && match.index >= bytes.length - LOOKAHEAD_BYTES)) return null;
    return { start: match.index, end: expression.lastIndex, isCdata: match[0] === CDATA_START };
  };
}
