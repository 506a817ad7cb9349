// Reads a split of a CSV file. Each line becomes part of a row, or a bad record, or is counted as skipped.

import { BadRecord } from "../../sdk/calling.ts";
import type { Format, FormatOptions } from "../../sdk/formats.ts";
import type { Field } from "../../model/columns/data-type.ts";
import { excerpt, plural } from "../../util/text.ts";
import type { InputFile, Split } from "../../model/work.ts";
import type { SplitOpener } from "../input/split-opener.ts";
import { RecordBatch, type BatchTaker } from "../input/record-batch.ts";
import { notUtf8, readText, type Taker, type TextPiece } from "../text/text.ts";
import { CHECK_QUOTES, readDialect, scanPieces, type Dialect } from "./dialect.ts";
import { fieldNamesOf, positionsOf } from "./names.ts";
import { LINE_BREAK } from "./quoting.ts";
import { CsvScanner, hasWidth, widthOf } from "./scanner.ts";

const QUOTE_PROBLEMS = {
  unclosed: "a quote in it is never closed",
  stray: "a quoted cell has a stray quote in it",
};
const CHECK_HEADER =
  "Check its quotes. If the header was not found right, give csv() its `columns`, `skipRows` or `delimiter`.";

/** `sideOpener` reads the file's start, which is no progress of the split. `fields` are the declared columns. */
export async function readCsv(
  opener: SplitOpener,
  sideOpener: SplitOpener,
  split: Split,
  options: FormatOptions,
  fields: Field[] | undefined,
  take: BatchTaker,
): Promise<void> {
  const dialect = await readDialect(sideOpener, { file: split.file, options, fields, plannedQuotes: split.quotes });
  const scanner = new CsvScanner(dialect.syntax);
  const reader = new SplitReader(dialect, scanner, split);
  const readPieces = async (takePiece: Taker<TextPiece>) => {
    if (!dialect.sample.isWhole || split.length < split.file.size)
      return readText(opener, split, options.encoding, takePiece);
    // A small file has been read already, as its sample.
    opener.bytesRead += split.length;
    for (const piece of dialect.sample.pieces) if (!(await takePiece(piece))) return;
  };
  await scanPieces(dialect, scanner, readPieces, (isLast) => take(reader.readBatch(isLast)));
}

/** The field names of a file's rows: all of them, or those of the declared `fields` that its header has. */
export async function csvColumnNames(
  opener: SplitOpener,
  file: InputFile,
  { options }: Format<unknown>,
  fields?: Field[],
): Promise<string[]> {
  if (options.header === false) return [];
  const { header } = await readDialect(opener, { file, options, fields });
  const cells = header?.cells.slice(0, header.width) ?? [];
  if (!fields) return fieldNamesOf(cells);
  const positions = positionsOf(fields, cells);
  return fields.filter((_, index) => positions[index]!.length > 0).map(({ name }) => name);
}

class SplitReader {
  readonly #dialect: Dialect;
  readonly #scanner: CsvScanner;
  readonly #endsFile: boolean;
  /** Whether rows must have the dialect's width. */
  readonly #hasFixedWidth: boolean;
  /** Whether a row of empty cells is a row of nulls. */
  readonly #isAllOptional: boolean;
  /** The first cell of a line that may repeat the header. In a single column, such a line is data. */
  readonly #firstName: string | undefined;
  #batch = new RecordBatch(1);
  /** How many records have been passed, until the data starts. */
  #leadingIndex: number;
  /** Blank lines are counted only once a record follows them. */
  #blankLines = 0;

  constructor(dialect: Dialect, scanner: CsvScanner, split: Split) {
    const { header, width, source } = dialect;
    const fields = source.fields ?? [];
    this.#dialect = dialect;
    this.#scanner = scanner;
    this.#endsFile = split.start + split.length >= split.file.size;
    this.#hasFixedWidth = header !== undefined || fields.length > 0;
    this.#isAllOptional =
      fields.length > 0 &&
      fields.every(({ type }) => type.optional) &&
      (header !== undefined || source.options.header === false);
    this.#firstName = width > 1 ? header?.cells[0] : undefined;
    this.#leadingIndex = split.start === 0 ? 0 : dialect.leadingRecords;
  }

  /** Takes all the whole records that the scanner has. */
  readBatch(isLast: boolean): RecordBatch {
    const scanner = this.#scanner;
    this.#batch = new RecordBatch(scanner.line);
    while (scanner.next()) {
      if (this.#leadingIndex < this.#dialect.leadingRecords) this.#passLeadingRecord();
      else if (scanner.isBlankLine && !(this.#isAllOptional && this.#dialect.width === 1)) this.#blankLines++;
      else {
        if (this.#blankLines > 0) this.#countBlankLines(scanner.line);
        this.#readRecord();
      }
    }
    if (isLast && !this.#endsFile && this.#blankLines > 0) this.#countBlankLines(scanner.line + 1);
    return this.#batch;
  }

  #passLeadingRecord(): void {
    const { cells, problem, lineCount } = this.#scanner;
    const index = this.#leadingIndex++;
    if (index < this.#dialect.statedRecords) this.#batch.skippedLines += lineCount;
    else if (index !== this.#dialect.header?.index)
      this.#skip(problem || widthOf(cells) > 0 ? "a title" : "an empty row");
  }

  #countBlankLines(nextLine: number): void {
    for (let place = nextLine - this.#blankLines; place < nextLine; place++)
      this.#batch.skip({ place, reason: "an empty row", text: "" }, 1);
    this.#blankLines = 0;
  }

  #skip(reason: string): void {
    const { line, text, lineCount } = this.#scanner;
    this.#batch.skip({ place: line, reason, text }, lineCount);
  }

  #readRecord(): void {
    const scanner = this.#scanner;
    const { cells, quoted, problem, line } = scanner;
    if (problem) return this.#rejectLines(QUOTE_PROBLEMS[problem], CHECK_QUOTES);
    if (widthOf(cells) === 0) return this.#readEmptyRow();
    if (this.#repeatsHeader()) return this.#skip("a repeat of the header");
    if (!this.#fitsWidth()) return this.#rejectWidth();
    if (scanner.hasInvalidText) return this.#batch.add(notUtf8(scanner.text), line);
    const row = this.#dialect.rows.read(cells, quoted);
    if (!(row instanceof BadRecord)) return this.#batch.add(row, line);
    // A line with the header's names in other quotes could have been data, until its types ruled that out.
    if (this.#firstName !== undefined && this.#hasHeadersCells()) return this.#skip("a repeat of the header");
    this.#batch.add(new BadRecord(row.message, scanner.text, row.remedy), line);
  }

  #fitsWidth(): boolean {
    return !this.#hasFixedWidth || hasWidth(this.#scanner.cells, this.#dialect.width);
  }

  /** Spreadsheets write empty rows, so one is data only if it has a sign of that, and the columns' types allow it. */
  #readEmptyRow(): void {
    const { cells, quoted, line } = this.#scanner;
    const { rows, width, source } = this.#dialect;
    const isSingleCell = cells.length === 1 && width <= 1;
    const isMeant = this.#isAllOptional || isSingleCell || (quoted.includes(true) && !rows.quotesEverything());
    const hasSpacesOfItsOwn = source.options.quotes === false && cells.some((cell) => cell !== "");
    const row = (isMeant || hasSpacesOfItsOwn) && this.#fitsWidth() ? rows.read(cells, quoted) : undefined;
    if (row === undefined || row instanceof BadRecord) this.#skip("an empty row");
    else this.#batch.add(row, line);
  }

  /** Files that were joined end to end repeat their header, and with it their byte order mark. */
  #repeatsHeader(): boolean {
    if (this.#firstName === undefined) return false;
    const scanner = this.#scanner;
    const first = scanner.cells[0]!;
    if (first !== this.#firstName && first.charCodeAt(0) !== 0xfeff) return false;
    return scanner.text.replace(/^\ufeff/, "") === this.#dialect.header!.text;
  }

  #hasHeadersCells(): boolean {
    const { header, width } = this.#dialect;
    return header!.cells.slice(0, width).every((name, position) => this.#scanner.cells[position] === name);
  }

  #rejectWidth(): void {
    const { cells, text } = this.#scanner;
    const { header, width } = this.#dialect;
    const owner = header ? `the header ${excerpt(header.text)}` : "`columns`";
    const reason = `it has ${plural(cells.length, "cell")}, and ${owner} has ${width}`;
    this.#rejectLines(reason, text.includes('\\"') ? CHECK_QUOTES : CHECK_HEADER);
  }

  /** A stray quote may have joined lines that were rows of their own, so each counts as a bad record. */
  #rejectLines(reason: string, remedy: string): void {
    const { text, line } = this.#scanner;
    const joined = "a quote joins it to the bad record on the line above";
    for (const [index, each] of text.split(LINE_BREAK).entries())
      this.#batch.add(new BadRecord(index === 0 ? reason : joined, each, remedy), line + index);
  }
}
