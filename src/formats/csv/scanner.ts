// Divides text into CSV records and cells. The plan and the maps both use it, so they agree on where records end.

import { MAX_LINE_BYTES } from "../../model/limits.ts";
import type { TextChunk } from "../text/reader.ts";
import { LINE_BREAK } from "./quoting.ts";

const LINE_FEED = 10;
const CARRIAGE_RETURN = 13;
const SPACE = 32;
const QUOTE = 34;
const BACKSLASH = 92;
const NONE_QUOTED: readonly boolean[] = [];

export interface CsvSyntax {
  /** One ASCII character. */
  delimiter: string;
  /** Whether a quote at the start of a cell opens a quoted cell. Undefined until that has been detected. */
  quotes: boolean | undefined;
  escape: '"' | "\\";
  /** Whether one space after a delimiter is dropped from the cell. */
  skipsSpace: boolean;
}

/**
 * Takes text in chunks of whole lines. `next` moves to a record, which the public fields then describe.
 * A record ends at LF, CRLF or CR outside quotes. A malformed record ends with the line on which its bad cell starts,
 * so that one stray quote does not take the rest of the file with it.
 */
export class CsvScanner {
  readonly syntax: CsvSyntax;
  /** The record's cells, in a new array for each record. Empty if the scanner keeps no cells. */
  cells: string[] = [];
  /** Whether each cell was in quotes. The array may be shorter than `cells`. */
  quoted = NONE_QUOTED;
  /** Whether the record's first line has a quote anywhere. */
  hasQuote = false;
  problem: "unclosed" | "stray" | undefined;
  /** The record's first line, counting from 1 at the start of the text. */
  line = 1;
  lineCount = 0;

  readonly #keepsCells: boolean;
  #text = "";
  /** The number of characters that have been dropped from the front of `#text`. */
  #droppedCharacters = 0;
  /** The current record is [#start, #end) in `#text`, without its line break. */
  #start = 0;
  #end = 0;
  /** Where the next record starts. */
  #position = 0;
  #isFinished = false;
  /** An incomplete record is scanned again only once the text has doubled, which keeps the work linear. */
  #minLengthToRescan = 0;
  /** The ranges of text that were not UTF-8, as offsets from the very start. A range is removed once it is passed. */
  #invalidRanges: { start: number; end: number }[] = [];
  // Where each character next occurs, or the text's length. A search is repeated only when its result is passed.
  #nextDelimiter = -1;
  #nextQuote = -1;
  #nextLineFeed = -1;
  #nextCarriageReturn = -1;

  constructor(syntax: CsvSyntax, keepsCells = true) {
    this.syntax = { ...syntax };
    this.#keepsCells = keepsCells;
  }

  append({ text, hasInvalidUtf8 }: TextChunk): void {
    this.#droppedCharacters += this.#position;
    this.#text = this.#text.slice(this.#position) + text;
    this.#position = 0;
    const end = this.#droppedCharacters + this.#text.length;
    if (hasInvalidUtf8) this.#invalidRanges.push({ start: end - text.length, end });
    this.#resetSearchCache();
  }

  /** Says that no more text will come. */
  finish(): void {
    this.#isFinished = true;
    this.#minLengthToRescan = 0;
    this.#resetSearchCache();
  }

  /** The record as it is written, without its line break. */
  get text(): string {
    return this.#text.slice(this.#start, this.#end);
  }

  /** The number of characters before the record. */
  get offset(): number {
    return this.#droppedCharacters + this.#start;
  }

  get isBlankLine(): boolean {
    return this.#start === this.#end;
  }

  /** Whether the incomplete record is already over the size limit. Valid after `next` has returned false. */
  get isOverLimit(): boolean {
    return this.#text.length - this.#position > MAX_LINE_BYTES;
  }

  /** Whether the record has bytes that were not UTF-8. */
  get hasInvalidText(): boolean {
    const ranges = this.#invalidRanges;
    if (ranges.length === 0) return false;
    while (ranges.length > 0 && ranges[0]!.end <= this.offset) ranges.shift();
    return ranges.length > 0 && !this.isBlankLine && ranges[0]!.start < this.#droppedCharacters + this.#end;
  }

  /** Moves to the next record. Returns false if the text has no further complete record. */
  next(): boolean {
    const text = this.#text;
    const start = this.#position;
    if (start >= text.length || text.length - start < this.#minLengthToRescan) return false;
    const lineEnd = this.#findLineEnd(start);
    if (this.#nextQuote < start) this.#nextQuote = this.#find('"', start);
    this.hasQuote = this.#nextQuote < lineEnd;
    this.problem = undefined;
    const end =
      this.hasQuote && this.syntax.quotes !== false ? this.#scanWithQuotes(start) : this.#scanPlain(start, lineEnd);
    if (end < 0) {
      const scannedLength = text.length - start;
      this.#minLengthToRescan = Math.max(Math.min(2 * scannedLength, MAX_LINE_BYTES), scannedLength + 1);
      return false;
    }
    this.#minLengthToRescan = 0;
    this.#start = start;
    this.#end = end;
    const isCrLf = text.charCodeAt(end) === CARRIAGE_RETURN && text.charCodeAt(end + 1) === LINE_FEED;
    this.#position = Math.min(end + (isCrLf ? 2 : 1), text.length);
    this.line += this.lineCount;
    this.lineCount = end === lineEnd ? 1 : this.text.split(LINE_BREAK).length;
    return true;
  }

  #scanPlain(start: number, lineEnd: number): number {
    if (!this.#keepsCells) return lineEnd;
    const text = this.#text;
    const cells: string[] = [];
    let at = start;
    for (let end = this.#findDelimiter(at); end < lineEnd; end = this.#findDelimiter(at)) {
      cells.push(text.slice(at, end));
      at = this.#afterDelimiter(end);
    }
    cells.push(text.slice(at, lineEnd));
    this.cells = cells;
    this.quoted = NONE_QUOTED;
    return lineEnd;
  }

  /** Returns where the record ends, or -1 if more text is needed to tell. */
  #scanWithQuotes(start: number): number {
    const text = this.#text;
    const delimiter = this.syntax.delimiter.charCodeAt(0);
    const cells: string[] = [];
    const quoted: boolean[] = [];
    this.cells = cells;
    this.quoted = quoted;
    for (let at = start; ;) {
      const isQuoted = text.charCodeAt(at) === QUOTE;
      let end: number;
      if (isQuoted) {
        const close = this.#findClosingQuote(at + 1);
        if (close < 0) return this.#isFinished ? this.#endMalformed(at, text.length) : -1;
        end = close + 1;
        while (delimiter !== SPACE && text.charCodeAt(end) === SPACE) end++;
        const after = text.charCodeAt(end);
        if (after !== delimiter && after !== LINE_FEED && after !== CARRIAGE_RETURN && end < text.length)
          return this.#endMalformed(at, close);
        if (this.#keepsCells) cells.push(this.#unescape(text.slice(at + 1, close)));
      } else {
        end = Math.min(this.#findDelimiter(at), this.#findLineEnd(at));
        if (this.#keepsCells) cells.push(text.slice(at, end));
      }
      if (this.#keepsCells) quoted.push(isQuoted);
      if (text.charCodeAt(end) !== delimiter) return end;
      at = this.#afterDelimiter(end);
    }
  }

  /**
   * Ends a malformed record with the bad cell's first line, and returns that end. `problem` depends only on that line,
   * since a split may end after it.
   */
  #endMalformed(cellStart: number, nextQuote: number): number {
    const lineEnd = this.#findLineEnd(cellStart);
    this.problem = nextQuote < lineEnd ? "stray" : "unclosed";
    return lineEnd;
  }

  /** Returns -1 if the text has no closing quote. */
  #findClosingQuote(from: number): number {
    const text = this.#text;
    const hasBackslashes = this.syntax.escape === "\\";
    for (let at = text.indexOf('"', from); at >= 0; at = text.indexOf('"', at + 1)) {
      if (hasBackslashes) {
        let backslashes = 0;
        while (text.charCodeAt(at - backslashes - 1) === BACKSLASH) backslashes++;
        if (backslashes % 2 === 0) return at;
      } else {
        if (text.charCodeAt(at + 1) !== QUOTE) return at;
        at++;
      }
    }
    return -1;
  }

  #unescape(cell: string): string {
    if (this.syntax.escape === "\\") return cell.includes("\\") ? cell.replace(/\\(["\\])/g, "$1") : cell;
    return cell.includes('"') ? cell.replaceAll('""', '"') : cell;
  }

  #afterDelimiter(at: number): number {
    return this.syntax.skipsSpace && this.#text.charCodeAt(at + 1) === SPACE ? at + 2 : at + 1;
  }

  #findDelimiter(at: number): number {
    if (this.#nextDelimiter < at) this.#nextDelimiter = this.#find(this.syntax.delimiter, at);
    return this.#nextDelimiter;
  }

  #findLineEnd(at: number): number {
    if (this.#nextLineFeed < at) this.#nextLineFeed = this.#find("\n", at);
    if (this.#nextCarriageReturn < at) this.#nextCarriageReturn = this.#find("\r", at);
    return Math.min(this.#nextLineFeed, this.#nextCarriageReturn);
  }

  #find(character: string, from: number): number {
    const at = this.#text.indexOf(character, from);
    return at < 0 ? this.#text.length : at;
  }

  #resetSearchCache(): void {
    this.#nextDelimiter = -1;
    this.#nextQuote = -1;
    this.#nextLineFeed = -1;
    this.#nextCarriageReturn = -1;
  }
}

/** The number of cells up to the last that is not blank. */
export function trimmedWidthOf(cells: string[]): number {
  let width = cells.length;
  while (width > 0 && cells[width - 1]!.trim() === "") width--;
  return width;
}

/** Whether a row has `width` cells. Extra blank cells at its end are allowed, because spreadsheets add them. */
export function hasWidth(cells: string[], width: number): boolean {
  return cells.length === width || (cells.length > width && trimmedWidthOf(cells) <= width);
}
