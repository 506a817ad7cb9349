// Works out from a CSV file's first rows what divides its cells, and which row is its header.

import type { FormatOptions } from "../../sdk/formats.ts";
import type { Field } from "../../model/columns/data-type.ts";
import { HowdahError } from "../../model/errors.ts";
import { excerpt } from "../../util/text.ts";
import type { InputFile } from "../../model/work.ts";
import { NAME_THE_ENCODING } from "../text/text.ts";
import { unclear } from "./errors.ts";
import { positionsOf } from "./names.ts";
import { DELIMITERS, SEP_LINE } from "./quoting.ts";
import { rowsOf, sampleHas, syntaxFor, type Sample, type SampleRow } from "./sample.ts";
import { hasWidth, type Syntax } from "./scanner.ts";
import { firstRowBelowTitle, judgeTitle, mayBeWideTitle } from "./titles.ts";

const COMPARED_ROWS = 150;
/** The share of rows that must have the header's width for a delimiter to be taken seriously. */
const LEAST_FIT = 0.5;

export interface CsvSource {
  file: InputFile;
  options: FormatOptions;
  /** The declared columns. */
  fields: Field[] | undefined;
  /** Whether tab-separated text has quoted cells, if the plan has worked that out. */
  plannedQuotes?: boolean | undefined;
}

export interface Layout {
  syntax: Syntax;
  /** Undefined if the format has none, or the file has no rows. */
  header: SampleRow | undefined;
  /** How many records at the start are passed over because of `skipRows` or a `sep=` line. */
  statedRecords: number;
  /** How many records come before the data. The header is the last of them. */
  leadingRecords: number;
  /** The rows between the stated records and the header. */
  titles: SampleRow[];
  /** How many cells a row has. */
  width: number;
}

/** The sample as one delimiter divides it. */
interface Reading {
  syntax: Syntax;
  rows: SampleRow[];
  /** How many records were left out before `rows`. */
  skippedRecords: number;
}

/** A reading with its header, or with its first row if the format has no header. */
interface Candidate extends Reading {
  at: number;
  width: number;
  /** The share of the rows below that have this width. */
  fit: number;
  /** Higher is better, and an earlier entry counts for more. */
  rank: number[];
}

export function findLayout(sample: Sample, source: CsvSource): Layout {
  const { options, fields } = source;
  const sepLine = SEP_LINE.exec(sample.pieces[0]?.text ?? "");
  // Without a header, quotes mark such a line as data.
  const stated = sepLine?.[1] ?? (options.header === false ? undefined : sepLine?.[2]);
  const statedRecords = (stated ? 1 : 0) + (options.skipRows ?? 0);
  const named = options.delimiter ?? stated;
  const delimiters = named ? [named] : DELIMITERS.filter((each, index) => index === 0 || sampleHas(sample, each));
  const read = (syntax: Syntax) => ({
    syntax,
    rows: rowsOf(sample, syntax, statedRecords, COMPARED_ROWS),
    skippedRecords: statedRecords,
  });
  const readings = delimiters.map((delimiter) => read(syntaxFor(delimiter, options)));

  const choose = options.header === false ? withoutHeader : fields?.length ? byDeclaredNames : byShape;
  const chosen = readings[0]!.rows.length > 0 ? choose(readings, source) : undefined;
  const empty = { header: undefined, statedRecords, leadingRecords: statedRecords, titles: [] };
  if (!chosen) return { ...empty, syntax: readings[0]!.syntax, width: fields?.length ?? 0 };

  const { syntax, rows } = isSpaced(chosen, options) ? read({ ...chosen.syntax, skipsSpace: true }) : chosen;
  if (options.header === false) return { ...empty, syntax, width: fields?.length || rows[0]!.cells.length };
  const at = rows.findIndex(({ line }) => line >= chosen.rows[chosen.at]!.line);
  const header = rows[at];
  if (!header) throw unclear(source.file, "has a header whose quotes do not match", "Check its quotes.");
  checkIsText(source.file, [header]);
  const titles = rows.slice(0, at);
  return { syntax, header, statedRecords, leadingRecords: header.index + 1, titles, width: header.width };
}

/** Some people type a space after each delimiter. */
function isSpaced({ syntax, rows, at }: Candidate, options: FormatOptions): boolean {
  const hasSpaces = ({ cells, quoted }: SampleRow) =>
    cells.length > 1 && cells.every((cell, index) => index === 0 || (cell.startsWith(" ") && !quoted[index]));
  // A writer that cannot quote leaves a value's own spaces there.
  if (syntax.delimiter === " " || options.quotes === false) return false;
  return rows.slice(at, options.header === false ? at + 2 : at + 1).every(hasSpaces);
}

function checkIsText({ path }: InputFile, rows: SampleRow[]): void {
  const row = rows.find(({ hasInvalidText, text }) => hasInvalidText || text.includes("\0"));
  if (!row) return;
  const problem = row.hasInvalidText ? "is not UTF-8" : "has NUL characters";
  throw new HowdahError(
    "INPUT_ENCODING",
    `Line ${row.line} of ${path} ${problem}. It reads ${excerpt(row.text)}.`,
    {
      remedy: row.hasInvalidText ? NAME_THE_ENCODING : 'If it is UTF-16, say so, as in { encoding: "utf-16le" }.',
    },
  );
}

function candidateOf(reading: Reading, at: number, width: number, matchedNames = 0): Candidate {
  const rows = reading.rows.slice(at);
  const shareOf = (some: SampleRow[], holds: (row: SampleRow) => boolean) =>
    some.length > 0 ? some.filter(holds).length / some.length : 1;
  const fit = shareOf(rows.slice(1), ({ cells, isMalformed }) => !isMalformed && hasWidth(cells, width));
  // The wrong delimiter leaves quotes in the middle of cells.
  const tidiness = shareOf(
    rows,
    ({ cells, quoted, isMalformed }) =>
      !isMalformed && cells.every((cell, index) => quoted[index] || !cell.includes('"')),
  );
  return { ...reading, at, width, fit, rank: [-rows[0]!.line, matchedNames, fit, tidiness] };
}

function compareRanks(a: Candidate, b: Candidate): number {
  return a.rank.map((value, index) => b.rank[index]! - value).find((difference) => difference !== 0) ?? 0;
}

/** Throws if two are equally good. */
function bestOf(candidates: Candidate[], file: InputFile): Candidate | undefined {
  const [best, rival] = candidates.toSorted(compareRanks);
  if (!best || !rival || compareRanks(best, rival) !== 0) return best;
  const first = excerpt(best.syntax.delimiter);
  throw unclear(
    file,
    `could be divided by ${first} or by ${excerpt(rival.syntax.delimiter)}`,
    `Say which, as in csv({ delimiter: ${first} }).`,
  );
}

const isPlausible = ({ width, fit }: Candidate) => width > 1 && fit >= LEAST_FIT;

/** Takes the first row as it comes, divided by the delimiter that gives it the most cells. */
function byFirstRow(readings: Reading[]): Candidate {
  const widthIn = ({ rows }: Reading) => (rows[0] && !rows[0].isMalformed ? rows[0].width : 1);
  const widest = readings.reduce((best, reading) => (widthIn(reading) > widthIn(best) ? reading : best));
  return candidateOf(widest, 0, widest.rows[0]!.width);
}

function withoutHeader(readings: Reading[], { file, fields }: CsvSource): Candidate {
  if (fields?.length === 1) return candidateOf(readings[0]!, 0, 1);
  const candidates = readings
    .filter(({ rows }) => rows[0] && !rows[0].isMalformed && rows[0].cells.length >= (fields?.length ?? 0))
    .map((reading) => candidateOf(reading, 0, fields?.length || reading.rows[0]!.cells.length))
    // A row of empty cells may stand first in one reading and not in another, so the line does not count.
    .map((candidate) => ({ ...candidate, rank: candidate.rank.slice(1) }));
  return bestOf(candidates.filter(isPlausible), file) ?? byFirstRow(readings);
}

/** The header is the first row that has all the required columns, and at least one that is declared. */
function byDeclaredNames(readings: Reading[], { file, fields = [] }: CsvSource): Candidate {
  const fieldsIn = ({ cells }: SampleRow) => {
    const positions = positionsOf(fields, cells);
    return new Set(fields.filter((_, index) => positions[index]!.length > 0));
  };
  const required = fields.filter(({ type }) => !type.optional);
  const isHeader = (row: SampleRow) => {
    const found = fieldsIn(row);
    return found.size > 0 && required.every((field) => found.has(field));
  };
  const candidates: Candidate[] = [];
  for (const reading of readings) {
    // A header below one that was found already could not win.
    const lastLine = Math.min(...candidates.map(({ rows, at }) => rows[at]!.line));
    const at = reading.rows.findIndex((row) => row.line <= lastLine && isHeader(row));
    const header = reading.rows[at];
    const isSameSingleColumn = header?.width === 1 && header.line === lastLine;
    if (header && !isSameSingleColumn)
      candidates.push(candidateOf(reading, at, header.width, fieldsIn(header).size));
  }
  const best = bestOf(candidates, file);
  if (best) return best;

  const rows = readings.flatMap((reading) => reading.rows).map((row) => ({ row, found: fieldsIn(row) }));
  const nearest = rows.reduce((most, each) => (each.found.size > most.found.size ? each : most));
  checkIsText(file, [nearest.row]);
  const missing = (required.length > 0 ? required : fields).filter((field) => !nearest.found.has(field));
  throw unclear(
    file,
    `has no column ${missing.map(({ name }) => name).join(" or ")}. The row most like a header is ${excerpt(nearest.row.cells.join(", "))}`,
    "Correct `columns`. If the file has no header, add { header: false }.",
  );
}

function byShape(readings: Reading[], { file, options }: CsvSource): Candidate {
  const candidates = readings
    .filter(({ rows }) => rows.length > 0)
    .map((reading) => {
      const at = options.skipRows === undefined ? firstRowBelowTitle(reading.rows) : 0;
      return candidateOf(reading, at, reading.rows[at]!.width);
    })
    .filter(({ rows, at, syntax }) => !rows[at]!.isMalformed || syntax.quotes === undefined);
  const best = bestOf(candidates.filter(isPlausible), file);
  if (!best) return byFirstRow(readings);
  if (best.at === 0 && options.skipRows === undefined && mayBeWideTitle(best.rows)) throw twoHeaders(file, best, 1);
  if (best.at === 0) return best;

  const isOneColumn = readings[0]!.rows.every(({ width, isMalformed }) => width === 1 && !isMalformed);
  const verdict = judgeTitle(best.rows, best.at, isOneColumn);
  if (verdict === "title") return best;
  if (verdict === "no title") return candidateOf(readings[0]!, 0, 1);
  checkIsText(file, best.rows.slice(0, 1));
  throw twoHeaders(file, best, best.at);
}

function twoHeaders(file: InputFile, { rows, skippedRecords }: Reading, at: number): HowdahError {
  const first = rows[0]!;
  const header = rows[at]!;
  return unclear(
    file,
    `could have its header on line ${first.line}, ${excerpt(first.text)}, or below a title on line ${header.line}, ${excerpt(header.text)}`,
    `Say how many rows stand above the header, as in csv({ skipRows: 0 }) or { skipRows: ${header.index - skippedRecords} }.`,
  );
}
