// Detects a CSV file's delimiter and header row from its first rows. Each possible delimiter gives a candidate layout,
// and the candidates are ranked.

import type { FormatOptions } from "../descriptor/format.ts";
import type { SchemaField } from "../../model/columns/data-type.ts";
import { HowdahError } from "../../model/errors.ts";
import { assertDefined } from "../../util/assert.ts";
import { quoteExcerpt } from "../../util/text.ts";
import type { InputFile } from "../../model/attempts/task-work.ts";
import { ENCODING_REMEDY } from "../text/encoding.ts";
import { unclearInputError } from "./errors.ts";
import { findColumnPositions } from "./column-names.ts";
import { CANDIDATE_DELIMITERS, EXCEL_SEP_LINE } from "./quoting.ts";
import { parseSampleRows, sampleContains, toCsvSyntax, type CsvSample, type SampleRow } from "./sample.ts";
import { hasWidth, type CsvSyntax } from "./scanner.ts";
import { findFirstRowBelowTitle, classifyTitleRows, mayBeWideTitle } from "./title-detection.ts";

const COMPARED_ROWS = 150;
/** The share of rows that must have the header's width for a delimiter to be plausible. */
const MIN_WIDTH_MATCH_RATIO = 0.5;

/** A CSV file, with everything that the job and the plan say about how to read it. */
export interface CsvSource {
  file: InputFile;
  options: FormatOptions;
  /** The declared columns. */
  fields: SchemaField[] | undefined;
  /** Whether tab-separated text has quoted cells, if the plan has detected that. */
  plannedQuotes?: boolean | undefined;
}

export interface CsvLayout {
  syntax: CsvSyntax;
  /** Undefined if the format has no header, or the file has no rows. */
  header: SampleRow | undefined;
  /** The number of records at the start that are skipped because of `skipRows` or a `sep=` line. */
  explicitlySkippedRecords: number;
  /** The number of records before the data. The header is the last of them. */
  leadingRecords: number;
  /** The rows between the explicitly skipped records and the header. */
  titleRows: SampleRow[];
  /** The number of cells in a row. */
  width: number;
}

/** The sample as one delimiter divides it. */
interface ParsedSample {
  syntax: CsvSyntax;
  rows: SampleRow[];
  /** The number of records that were skipped before `rows`. */
  skippedRecords: number;
}

/** A parsed sample with a choice of header. If the format has no header, its first row takes the header's place. */
interface LayoutCandidate extends ParsedSample {
  headerRow: SampleRow;
  /** The index of `headerRow` in `rows`. */
  headerIndex: number;
  width: number;
  /** The share of the rows below that have this width. */
  widthMatchRatio: number;
  /** Scores that are compared in order. Higher is better. */
  rank: number[];
}

/** The sample as each possible delimiter divides it. The first delimiter is the default. */
type ParsedSamples = [ParsedSample, ...ParsedSample[]];

export function detectCsvLayout(sample: CsvSample, source: CsvSource): CsvLayout {
  const { options, fields } = source;
  const sepLine = EXCEL_SEP_LINE.exec(sample.chunks[0]?.text ?? "");
  // In a file without a header, a quoted `sep=` line is data.
  const sepLineDelimiter = sepLine?.[1] ?? (options.header === false ? undefined : sepLine?.[2]);
  const explicitlySkippedRecords = (sepLineDelimiter ? 1 : 0) + (options.skipRows ?? 0);
  const parse = (syntax: CsvSyntax): ParsedSample => ({
    syntax,
    rows: parseSampleRows(sample, syntax, explicitlySkippedRecords, COMPARED_ROWS),
    skippedRecords: explicitlySkippedRecords,
  });
  const parseWith = (delimiter: string) => parse(toCsvSyntax(delimiter, options));
  const namedDelimiter = options.delimiter ?? sepLineDelimiter;
  const [defaultDelimiter, ...otherDelimiters] = CANDIDATE_DELIMITERS;
  const parsedSamples: ParsedSamples = namedDelimiter
    ? [parseWith(namedDelimiter)]
    : [
        parseWith(defaultDelimiter),
        ...otherDelimiters.filter((each) => sampleContains(sample, each)).map(parseWith),
      ];

  const headerless = {
    header: undefined,
    explicitlySkippedRecords,
    leadingRecords: explicitlySkippedRecords,
    titleRows: [],
  };
  if (parsedSamples[0].rows.length === 0)
    return { ...headerless, syntax: parsedSamples[0].syntax, width: fields?.length ?? 0 };

  const chosen = chooseCandidate(parsedSamples, source);
  const { syntax, rows } = hasSpaceAfterDelimiters(chosen, options)
    ? parse({ ...chosen.syntax, skipsSpace: true })
    : chosen;
  if (options.header === false) return { ...headerless, syntax, width: fields?.length || rows[0]!.cells.length };
  const headerIndex = rows.findIndex(({ line }) => line >= chosen.headerRow.line);
  const header = rows[headerIndex];
  if (!header) throw unclearInputError(source.file, "has a header whose quotes do not match", "Check its quotes.");
  checkIsText(source.file, [header]);
  const titleRows = rows.slice(0, headerIndex);
  return {
    syntax,
    header,
    explicitlySkippedRecords,
    leadingRecords: header.index + 1,
    titleRows,
    width: header.width,
  };
}

function chooseCandidate(parsedSamples: ParsedSamples, source: CsvSource): LayoutCandidate {
  if (source.options.header === false) return chooseWithoutHeader(parsedSamples, source);
  return source.fields?.length
    ? chooseByDeclaredNames(parsedSamples, source)
    : chooseByRowShape(parsedSamples, source);
}

/** Whether each delimiter is followed by a space, as is common in files that people typed. */
function hasSpaceAfterDelimiters({ syntax, rows, headerIndex }: LayoutCandidate, options: FormatOptions): boolean {
  const hasSpaces = ({ cells, quoted }: SampleRow) =>
    cells.length > 1 && cells.every((cell, index) => index === 0 || (cell.startsWith(" ") && !quoted[index]));
  // In a file without quoting, a leading space is part of the value.
  if (syntax.delimiter === " " || options.quotes === false) return false;
  const examinedRows = options.header === false ? 2 : 1;
  return rows.slice(headerIndex, headerIndex + examinedRows).every(hasSpaces);
}

function checkIsText({ path }: InputFile, rows: SampleRow[]): void {
  const row = rows.find(({ hasInvalidText, text }) => hasInvalidText || text.includes("\0"));
  if (!row) return;
  const problem = row.hasInvalidText ? "is not UTF-8" : "has NUL characters";
  throw new HowdahError(
    "INPUT_ENCODING",
    `Line ${row.line} of ${path} ${problem}. It reads ${quoteExcerpt(row.text)}.`,
    {
      remedy: row.hasInvalidText ? ENCODING_REMEDY : 'If it is UTF-16, say so, as in { encoding: "utf-16le" }.',
    },
  );
}

function scoreCandidate(
  parsed: ParsedSample,
  headerIndex: number,
  width: number,
  matchedNames = 0,
): LayoutCandidate {
  const rows = parsed.rows.slice(headerIndex);
  const headerRow = assertDefined(rows[0], "a candidate's header is one of its rows");
  const shareOf = (some: SampleRow[], holds: (row: SampleRow) => boolean) =>
    some.length > 0 ? some.filter(holds).length / some.length : 1;
  const widthMatchRatio = shareOf(
    rows.slice(1),
    ({ cells, isMalformed }) => !isMalformed && hasWidth(cells, width),
  );
  // The wrong delimiter leaves quotes in the middle of cells.
  const wellQuotedRatio = shareOf(
    rows,
    ({ cells, quoted, isMalformed }) =>
      !isMalformed && cells.every((cell, index) => quoted[index] || !cell.includes('"')),
  );
  return {
    ...parsed,
    headerRow,
    headerIndex,
    width,
    widthMatchRatio,
    rank: [-headerRow.line, matchedNames, widthMatchRatio, wellQuotedRatio],
  };
}

function compareRanks(a: LayoutCandidate, b: LayoutCandidate): number {
  return a.rank.map((value, index) => b.rank[index]! - value).find((difference) => difference !== 0) ?? 0;
}

/** Throws if the best two candidates are equally good. */
function pickBestCandidate(candidates: LayoutCandidate[], file: InputFile): LayoutCandidate | undefined {
  const [best, runnerUp] = candidates.toSorted(compareRanks);
  if (!best || !runnerUp || compareRanks(best, runnerUp) !== 0) return best;
  const first = quoteExcerpt(best.syntax.delimiter);
  throw unclearInputError(
    file,
    `could be divided by ${first} or by ${quoteExcerpt(runnerUp.syntax.delimiter)}`,
    `Say which, as in csv({ delimiter: ${first} }).`,
  );
}

const isPlausible = ({ width, widthMatchRatio }: LayoutCandidate) =>
  width > 1 && widthMatchRatio >= MIN_WIDTH_MATCH_RATIO;

/** The last resort, which takes the first row as the header, with the delimiter that gives it the most cells. */
function chooseByFirstRow(parsedSamples: ParsedSample[]): LayoutCandidate {
  const widthIn = ({ rows }: ParsedSample) => (rows[0] && !rows[0].isMalformed ? rows[0].width : 1);
  const widest = parsedSamples.reduce((best, parsed) => (widthIn(parsed) > widthIn(best) ? parsed : best));
  return scoreCandidate(widest, 0, widest.rows[0]!.width);
}

function chooseWithoutHeader(parsedSamples: ParsedSamples, { file, fields }: CsvSource): LayoutCandidate {
  if (fields?.length === 1) return scoreCandidate(parsedSamples[0], 0, 1);
  const candidates = parsedSamples
    .filter(({ rows }) => rows[0] && !rows[0].isMalformed && rows[0].cells.length >= (fields?.length ?? 0))
    .map((parsed) => scoreCandidate(parsed, 0, fields?.length || parsed.rows[0]!.cells.length))
    // A first row may be blank with one delimiter and not with another, so its line number is left out of the rank.
    .map((candidate) => ({ ...candidate, rank: candidate.rank.slice(1) }));
  return pickBestCandidate(candidates.filter(isPlausible), file) ?? chooseByFirstRow(parsedSamples);
}

/** Takes as the header the first row that names every required column, and at least one declared column. */
function chooseByDeclaredNames(parsedSamples: ParsedSample[], { file, fields = [] }: CsvSource): LayoutCandidate {
  const fieldsIn = ({ cells }: SampleRow) => {
    const positions = findColumnPositions(fields, cells);
    return new Set(fields.filter((_, index) => positions[index]!.length > 0));
  };
  const required = fields.filter(({ type }) => !type.optional);
  const isHeader = (row: SampleRow) => {
    const found = fieldsIn(row);
    return found.size > 0 && required.every((field) => found.has(field));
  };
  const candidates: LayoutCandidate[] = [];
  for (const parsed of parsedSamples) {
    // The earliest header wins, so rows below the headers that other delimiters gave need not be searched.
    const lastLine = Math.min(...candidates.map(({ headerRow }) => headerRow.line));
    const headerIndex = parsed.rows.findIndex((row) => row.line <= lastLine && isHeader(row));
    const header = parsed.rows[headerIndex];
    const isSameSingleColumn = header?.width === 1 && header.line === lastLine;
    if (header && !isSameSingleColumn)
      candidates.push(scoreCandidate(parsed, headerIndex, header.width, fieldsIn(header).size));
  }
  const best = pickBestCandidate(candidates, file);
  if (best) return best;

  const rows = parsedSamples.flatMap((parsed) => parsed.rows).map((row) => ({ row, found: fieldsIn(row) }));
  const nearest = rows.reduce((most, each) => (each.found.size > most.found.size ? each : most));
  checkIsText(file, [nearest.row]);
  const missing = (required.length > 0 ? required : fields).filter((field) => !nearest.found.has(field));
  throw unclearInputError(
    file,
    `has no column ${missing.map(({ name }) => name).join(" or ")}. The row most like a header is ${quoteExcerpt(nearest.row.cells.join(", "))}`,
    "Correct `columns`. If the file has no header, add { header: false }.",
  );
}

/** Without declared columns, only the shape of the rows can tell the header from a title above it. */
function chooseByRowShape(parsedSamples: ParsedSamples, { file, options }: CsvSource): LayoutCandidate {
  const candidates = parsedSamples
    .filter(({ rows }) => rows.length > 0)
    .map((parsed) => {
      const headerIndex = options.skipRows === undefined ? findFirstRowBelowTitle(parsed.rows) : 0;
      return scoreCandidate(parsed, headerIndex, parsed.rows[headerIndex]!.width);
    })
    .filter(({ headerRow, syntax }) => !headerRow.isMalformed || syntax.quotes === undefined);
  const best = pickBestCandidate(candidates.filter(isPlausible), file);
  if (!best) return chooseByFirstRow(parsedSamples);
  if (best.headerIndex === 0 && options.skipRows === undefined && mayBeWideTitle(best.rows))
    throw ambiguousHeaderError(file, best, 1);
  if (best.headerIndex === 0) return best;

  const isOneColumn = parsedSamples[0].rows.every(({ width, isMalformed }) => width === 1 && !isMalformed);
  const verdict = classifyTitleRows(best.rows, best.headerIndex, isOneColumn);
  if (verdict === "title") return best;
  if (verdict === "no title") return scoreCandidate(parsedSamples[0], 0, 1);
  checkIsText(file, best.rows.slice(0, 1));
  throw ambiguousHeaderError(file, best, best.headerIndex);
}

function ambiguousHeaderError(
  file: InputFile,
  { rows, skippedRecords }: ParsedSample,
  headerIndex: number,
): HowdahError {
  const first = rows[0]!;
  const header = rows[headerIndex]!;
  return unclearInputError(
    file,
    `could have its header on line ${first.line}, ${quoteExcerpt(first.text)}, or below a title on line ${header.line}, ${quoteExcerpt(header.text)}`,
    `Say how many rows stand above the header, as in csv({ skipRows: 0 }) or { skipRows: ${header.index - skippedRecords} }.`,
  );
}
