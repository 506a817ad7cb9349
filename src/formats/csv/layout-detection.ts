// Works out from a CSV file's first rows what divides its cells, and which row is its header.

import type { FormatOptions } from "../descriptor/format.ts";
import type { SchemaField } from "../../model/columns/data-type.ts";
import { HowdahError } from "../../model/errors.ts";
import { quoteExcerpt } from "../../util/text.ts";
import type { InputFile } from "../../model/attempts/task-work.ts";
import { ENCODING_REMEDY } from "../text/reader.ts";
import { unclearInputError } from "./errors.ts";
import { findColumnPositions } from "./column-names.ts";
import { CANDIDATE_DELIMITERS, EXCEL_SEP_LINE } from "./quoting.ts";
import { parseSampleRows, sampleContains, toCsvSyntax, type CsvSample, type SampleRow } from "./sample.ts";
import { hasWidth, type CsvSyntax } from "./scanner.ts";
import { findFirstRowBelowTitle, classifyTitleRows, mayBeWideTitle } from "./title-detection.ts";

const COMPARED_ROWS = 150;
/** The share of rows that must have the header's width for a delimiter to be taken seriously. */
const MIN_WIDTH_MATCH_RATIO = 0.5;

export interface CsvSource {
  file: InputFile;
  options: FormatOptions;
  /** The declared columns. */
  fields: SchemaField[] | undefined;
  /** Whether tab-separated text has quoted cells, if the plan has worked that out. */
  plannedQuotes?: boolean | undefined;
}

export interface CsvLayout {
  syntax: CsvSyntax;
  /** Undefined if the format has none, or the file has no rows. */
  header: SampleRow | undefined;
  /** How many records at the start are passed over because of `skipRows` or a `sep=` line. */
  explicitlySkippedRecords: number;
  /** How many records come before the data. The header is the last of them. */
  leadingRecords: number;
  /** The rows between the stated records and the header. */
  titleRows: SampleRow[];
  /** How many cells a row has. */
  width: number;
}

/** The sample as one delimiter divides it. */
interface ParsedSample {
  syntax: CsvSyntax;
  rows: SampleRow[];
  /** How many records were left out before `rows`. */
  skippedRecords: number;
}

/** A reading with its header, or with its first row if the format has no header. */
interface LayoutCandidate extends ParsedSample {
  headerIndex: number;
  width: number;
  /** The share of the rows below that have this width. */
  widthMatchRatio: number;
  /** Higher is better, and an earlier entry counts for more. */
  rank: number[];
}

export function detectCsvLayout(sample: CsvSample, source: CsvSource): CsvLayout {
  const { options, fields } = source;
  const sepLine = EXCEL_SEP_LINE.exec(sample.chunks[0]?.text ?? "");
  // Without a header, quotes mark such a line as data.
  const stated = sepLine?.[1] ?? (options.header === false ? undefined : sepLine?.[2]);
  const explicitlySkippedRecords = (stated ? 1 : 0) + (options.skipRows ?? 0);
  const named = options.delimiter ?? stated;
  const delimiters = named
    ? [named]
    : CANDIDATE_DELIMITERS.filter((each, index) => index === 0 || sampleContains(sample, each));
  const read = (syntax: CsvSyntax) => ({
    syntax,
    rows: parseSampleRows(sample, syntax, explicitlySkippedRecords, COMPARED_ROWS),
    skippedRecords: explicitlySkippedRecords,
  });
  const parsedSamples = delimiters.map((delimiter) => read(toCsvSyntax(delimiter, options)));

  const choose =
    options.header === false ? chooseWithoutHeader : fields?.length ? chooseByDeclaredNames : chooseByRowShape;
  const chosen = parsedSamples[0]!.rows.length > 0 ? choose(parsedSamples, source) : undefined;
  const empty = {
    header: undefined,
    explicitlySkippedRecords,
    leadingRecords: explicitlySkippedRecords,
    titleRows: [],
  };
  if (!chosen) return { ...empty, syntax: parsedSamples[0]!.syntax, width: fields?.length ?? 0 };

  const { syntax, rows } = hasSpaceAfterDelimiters(chosen, options)
    ? read({ ...chosen.syntax, skipsSpace: true })
    : chosen;
  if (options.header === false) return { ...empty, syntax, width: fields?.length || rows[0]!.cells.length };
  const headerIndex = rows.findIndex(({ line }) => line >= chosen.rows[chosen.headerIndex]!.line);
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

/** Some people type a space after each delimiter. */
function hasSpaceAfterDelimiters({ syntax, rows, headerIndex }: LayoutCandidate, options: FormatOptions): boolean {
  const hasSpaces = ({ cells, quoted }: SampleRow) =>
    cells.length > 1 && cells.every((cell, index) => index === 0 || (cell.startsWith(" ") && !quoted[index]));
  // A writer that cannot quote leaves a value's own spaces there.
  if (syntax.delimiter === " " || options.quotes === false) return false;
  return rows.slice(headerIndex, options.header === false ? headerIndex + 2 : headerIndex + 1).every(hasSpaces);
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
    headerIndex,
    width,
    widthMatchRatio,
    rank: [-rows[0]!.line, matchedNames, widthMatchRatio, wellQuotedRatio],
  };
}

function compareRanks(a: LayoutCandidate, b: LayoutCandidate): number {
  return a.rank.map((value, index) => b.rank[index]! - value).find((difference) => difference !== 0) ?? 0;
}

/** Throws if two are equally good. */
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

/** Takes the first row as it comes, divided by the delimiter that gives it the most cells. */
function chooseByFirstRow(parsedSamples: ParsedSample[]): LayoutCandidate {
  const widthIn = ({ rows }: ParsedSample) => (rows[0] && !rows[0].isMalformed ? rows[0].width : 1);
  const widest = parsedSamples.reduce((best, parsed) => (widthIn(parsed) > widthIn(best) ? parsed : best));
  return scoreCandidate(widest, 0, widest.rows[0]!.width);
}

function chooseWithoutHeader(parsedSamples: ParsedSample[], { file, fields }: CsvSource): LayoutCandidate {
  if (fields?.length === 1) return scoreCandidate(parsedSamples[0]!, 0, 1);
  const candidates = parsedSamples
    .filter(({ rows }) => rows[0] && !rows[0].isMalformed && rows[0].cells.length >= (fields?.length ?? 0))
    .map((parsed) => scoreCandidate(parsed, 0, fields?.length || parsed.rows[0]!.cells.length))
    // A row of empty cells may stand first in one reading and not in another, so the line does not count.
    .map((candidate) => ({ ...candidate, rank: candidate.rank.slice(1) }));
  return pickBestCandidate(candidates.filter(isPlausible), file) ?? chooseByFirstRow(parsedSamples);
}

/** The header is the first row that has all the required columns, and at least one that is declared. */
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
    // A header below one that was found already could not win.
    const lastLine = Math.min(...candidates.map(({ rows, headerIndex }) => rows[headerIndex]!.line));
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

function chooseByRowShape(parsedSamples: ParsedSample[], { file, options }: CsvSource): LayoutCandidate {
  const candidates = parsedSamples
    .filter(({ rows }) => rows.length > 0)
    .map((parsed) => {
      const headerIndex = options.skipRows === undefined ? findFirstRowBelowTitle(parsed.rows) : 0;
      return scoreCandidate(parsed, headerIndex, parsed.rows[headerIndex]!.width);
    })
    .filter(({ rows, headerIndex, syntax }) => !rows[headerIndex]!.isMalformed || syntax.quotes === undefined);
  const best = pickBestCandidate(candidates.filter(isPlausible), file);
  if (!best) return chooseByFirstRow(parsedSamples);
  if (best.headerIndex === 0 && options.skipRows === undefined && mayBeWideTitle(best.rows))
    throw ambiguousHeaderError(file, best, 1);
  if (best.headerIndex === 0) return best;

  const isOneColumn = parsedSamples[0]!.rows.every(({ width, isMalformed }) => width === 1 && !isMalformed);
  const verdict = classifyTitleRows(best.rows, best.headerIndex, isOneColumn);
  if (verdict === "title") return best;
  if (verdict === "no title") return scoreCandidate(parsedSamples[0]!, 0, 1);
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
