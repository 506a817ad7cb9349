// Reads a split of a CSV file. Each line becomes part of a row, or a bad record, or is counted as skipped.

import { BadRecord } from "../../values/bad-record.ts";
import type { FormatOptions } from "../descriptor/format.ts";
import type { SchemaField } from "../../model/columns/data-type.ts";
import { quoteExcerpt, formatPlural } from "../../util/text.ts";
import type { InputFile, InputSplit } from "../../model/attempts/task-work.ts";
import type { SplitOpener } from "../splits/split-opener.ts";
import { RecordBatch, type BatchConsumer } from "../rows/record-batch.ts";
import { invalidUtf8Record, readTextChunks, type ChunkConsumer, type TextChunk } from "../text/reader.ts";
import { CHECK_QUOTES_REMEDY, detectDialect, scanTextChunks, type CsvDialect } from "./dialect.ts";
import { deriveFieldNames, findColumnPositions } from "./column-names.ts";
import { LINE_BREAK } from "./quoting.ts";
import { CsvScanner, hasWidth, trimmedWidthOf } from "./scanner.ts";

const QUOTE_PROBLEMS = {
  unclosed: "a quote in it is never closed",
  stray: "a quoted cell has a stray quote in it",
};
const CHECK_HEADER_REMEDY =
  "Check its quotes. If the header was not found right, give csv() its `columns`, `skipRows` or `delimiter`.";

/** `metadataOpener` reads the file's start, which does not count as progress. `fields` are the declared columns. */
export async function readCsv(
  opener: SplitOpener,
  metadataOpener: SplitOpener,
  split: InputSplit,
  options: FormatOptions,
  fields: SchemaField[] | undefined,
  onBatch: BatchConsumer,
): Promise<void> {
  const dialect = await detectDialect(metadataOpener, {
    file: split.file,
    options,
    fields,
    plannedQuotes: split.quotes,
  });
  const scanner = new CsvScanner(dialect.syntax);
  const reader = new CsvSplitReader(dialect, scanner, split);
  const readSplitText = async (onChunk: ChunkConsumer<TextChunk>) => {
    if (!dialect.sample.isWholeFile || split.length < split.file.size)
      return readTextChunks(opener, split, options.encoding, onChunk);
    // A small file has been read already, as its sample.
    opener.bytesRead += split.length;
    for (const chunk of dialect.sample.chunks) if (!(await onChunk(chunk))) return;
  };
  await scanTextChunks(dialect, scanner, readSplitText, (isLast) => onBatch(reader.readBatch(isLast)));
}

/** Returns the field names of a file's rows: all of them, or only the declared `fields` that its header has. */
export async function readCsvColumnNames(
  opener: SplitOpener,
  file: InputFile,
  options: FormatOptions,
  fields?: SchemaField[],
): Promise<string[]> {
  if (options.header === false) return [];
  const { header } = await detectDialect(opener, { file, options, fields });
  const cells = header?.cells.slice(0, header.width) ?? [];
  if (!fields) return deriveFieldNames(cells);
  const positions = findColumnPositions(fields, cells);
  return fields.filter((_, index) => positions[index]!.length > 0).map(({ name }) => name);
}

/** Sorts the scanner's records into rows, bad records and skipped lines. */
class CsvSplitReader {
  readonly #dialect: CsvDialect;
  readonly #scanner: CsvScanner;
  readonly #endsFile: boolean;
  /** Whether rows must have the dialect's width. */
  readonly #hasFixedWidth: boolean;
  /** Whether a row of empty cells is a row of nulls. */
  readonly #isAllOptional: boolean;
  /** The header's first cell, for spotting repeats of the header. Undefined for one column, where a repeat is data. */
  readonly #firstHeaderCell: string | undefined;
  #batch = new RecordBatch(1);
  /** The index of the next record, while it is among those before the data. */
  #leadingIndex: number;
  /** The blank lines since the last record. They are reported only if a record follows, so trailing ones are not. */
  #blankLines = 0;

  constructor(dialect: CsvDialect, scanner: CsvScanner, split: InputSplit) {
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
    this.#firstHeaderCell = width > 1 ? header?.cells[0] : undefined;
    this.#leadingIndex = split.start === 0 ? 0 : dialect.leadingRecords;
  }

  /** Takes all of the scanner's complete records. `isLast` is true at the end of the split. */
  readBatch(isLast: boolean): RecordBatch {
    const scanner = this.#scanner;
    this.#batch = new RecordBatch(scanner.line);
    while (scanner.next()) {
      if (this.#leadingIndex < this.#dialect.leadingRecords) this.#skipLeadingRecord();
      else if (scanner.isBlankLine && !(this.#isAllOptional && this.#dialect.width === 1)) this.#blankLines++;
      else {
        if (this.#blankLines > 0) this.#countBlankLines(scanner.line);
        this.#readRecord();
      }
    }
    if (isLast && !this.#endsFile && this.#blankLines > 0) this.#countBlankLines(scanner.line + 1);
    return this.#batch;
  }

  #skipLeadingRecord(): void {
    const { cells, problem, lineCount } = this.#scanner;
    const index = this.#leadingIndex++;
    // Records that the job asked to skip are counted, but not shown.
    if (index < this.#dialect.explicitlySkippedRecords) this.#batch.skippedLines += lineCount;
    else if (index !== this.#dialect.header?.index)
      this.#skip(problem || trimmedWidthOf(cells) > 0 ? "a title" : "an empty row");
  }

  #countBlankLines(nextLine: number): void {
    for (let lineNumber = nextLine - this.#blankLines; lineNumber < nextLine; lineNumber++)
      this.#batch.skip({ recordNumber: lineNumber, reason: "an empty row", text: "" }, 1);
    this.#blankLines = 0;
  }

  #skip(reason: string): void {
    const { line, text, lineCount } = this.#scanner;
    this.#batch.skip({ recordNumber: line, reason, text }, lineCount);
  }

  #readRecord(): void {
    const scanner = this.#scanner;
    const { cells, quoted, problem, line } = scanner;
    if (problem) return this.#rejectLines(QUOTE_PROBLEMS[problem], CHECK_QUOTES_REMEDY);
    if (trimmedWidthOf(cells) === 0) return this.#readEmptyRow();
    if (this.#repeatsHeader()) return this.#skip("a repeat of the header");
    if (!this.#fitsWidth()) return this.#rejectWidth();
    if (scanner.hasInvalidText) return this.#batch.add(invalidUtf8Record(scanner.text), line);
    const row = this.#dialect.rows.read(cells, quoted);
    if (!(row instanceof BadRecord)) return this.#batch.add(row, line);
    // A line with the header's names, quoted differently, counts as a repeat only if it cannot be read as data.
    if (this.#firstHeaderCell !== undefined && this.#hasSameCellsAsHeader())
      return this.#skip("a repeat of the header");
    this.#batch.add(new BadRecord(row.message, scanner.text, row.remedy), line);
  }

  #fitsWidth(): boolean {
    return !this.#hasFixedWidth || hasWidth(this.#scanner.cells, this.#dialect.width);
  }

  /** Spreadsheets write empty rows, so an empty row is data only if it looks intentional and its types allow it. */
  #readEmptyRow(): void {
    const { cells, quoted, line } = this.#scanner;
    const { rows, width, source } = this.#dialect;
    const isSingleCell = cells.length === 1 && width <= 1;
    const isIntentional =
      this.#isAllOptional || isSingleCell || (quoted.includes(true) && !rows.quotesEverything());
    const hasSpacesOfItsOwn = source.options.quotes === false && cells.some((cell) => cell !== "");
    const row = (isIntentional || hasSpacesOfItsOwn) && this.#fitsWidth() ? rows.read(cells, quoted) : undefined;
    if (row === undefined || row instanceof BadRecord) this.#skip("an empty row");
    else this.#batch.add(row, line);
  }

  /**
   * Whether the record repeats the header, perhaps after a byte order mark, as in files that were joined end to end.
   */
  #repeatsHeader(): boolean {
    if (this.#firstHeaderCell === undefined) return false;
    const scanner = this.#scanner;
    const first = scanner.cells[0]!;
    if (first !== this.#firstHeaderCell && first.charCodeAt(0) !== 0xfeff) return false;
    return scanner.text.replace(/^\ufeff/, "") === this.#dialect.header?.text;
  }

  #hasSameCellsAsHeader(): boolean {
    const { header, width } = this.#dialect;
    if (!header) return false;
    return header.cells.slice(0, width).every((name, position) => this.#scanner.cells[position] === name);
  }

  #rejectWidth(): void {
    const { cells, text } = this.#scanner;
    const { header, width } = this.#dialect;
    const owner = header ? `the header ${quoteExcerpt(header.text)}` : "`columns`";
    const reason = `it has ${formatPlural(cells.length, "cell")}, and ${owner} has ${width}`;
    this.#rejectLines(reason, text.includes('\\"') ? CHECK_QUOTES_REMEDY : CHECK_HEADER_REMEDY);
  }

  /** A stray quote may have joined lines that were rows of their own, so each counts as a bad record. */
  #rejectLines(reason: string, remedy: string): void {
    const { text, line } = this.#scanner;
    const joined = "a quote joins it to the bad record on the line above";
    for (const [index, each] of text.split(LINE_BREAK).entries())
      this.#batch.add(new BadRecord(index === 0 ? reason : joined, each, remedy), line + index);
  }
}
