// The start of a CSV file, from which its dialect is detected. Each split reads the same sample.

import type { FormatOptions } from "../descriptor/format.ts";
import { KiB, MAX_LINE_BYTES } from "../../model/limits.ts";
import type { InputFile } from "../../model/attempts/task-work.ts";
import type { SplitOpener } from "../splits/split-opener.ts";
import { readTextChunks, type TextChunk } from "../text/reader.ts";
import { wholeFileSplit } from "../streams/split-stream.ts";
import { CsvScanner, trimmedWidthOf, type CsvSyntax } from "./scanner.ts";

const SAMPLE_CHARACTERS = 64 * KiB;
/** A sample grows until it has this many rows after `skipRows`: enough for a title, a header and some data. */
const MIN_SAMPLE_ROWS = 4;
const SAMPLE_GROWTH_FACTOR = 4;

export interface CsvSample {
  chunks: TextChunk[];
  /** Whether the sample is all of the file. */
  isWholeFile: boolean;
  /** Whether no more of the file will be added, so that an open quote counts as never closed. */
  isFinal: boolean;
}

/** A record with at least one cell that is not blank. */
export interface SampleRow {
  cells: string[];
  quoted: readonly boolean[];
  /** The number of cells up to the last that is not blank. */
  width: number;
  text: string;
  line: number;
  /** The number of records above this one, including blank ones. */
  index: number;
  /** Whether a blank row separates this row from the one above. */
  followsBlank: boolean;
  isMalformed: boolean;
  hasInvalidText: boolean;
}

export function toCsvSyntax(delimiter: string, { quotes, escape }: FormatOptions): CsvSyntax {
  const mustDetectQuotes = delimiter === "\t" && escape === undefined;
  return {
    delimiter,
    quotes: quotes ?? (mustDetectQuotes ? undefined : true),
    escape: escape ?? '"',
    skipsSpace: false,
  };
}

export async function readCsvSample(
  opener: SplitOpener,
  file: InputFile,
  options: FormatOptions,
): Promise<CsvSample> {
  const syntax = toCsvSyntax(options.delimiter ?? ",", options);
  for (let characters = SAMPLE_CHARACTERS; ; characters *= SAMPLE_GROWTH_FACTOR) {
    const sample = await readFileStart(opener, file, options.encoding, characters);
    if (
      sample.isFinal ||
      parseSampleRows(sample, syntax, options.skipRows ?? 0, MIN_SAMPLE_ROWS).length === MIN_SAMPLE_ROWS
    )
      return sample;
  }
}

/** Reads a file's first `characters` and the rest of that line, so the sample does not depend on the sizes of reads. */
async function readFileStart(
  opener: SplitOpener,
  file: InputFile,
  encoding: string | undefined,
  characters: number,
): Promise<CsvSample> {
  const chunks: TextChunk[] = [];
  let missing = characters;
  await readTextChunks(opener, wholeFileSplit(file), encoding, ({ text, hasInvalidUtf8 }) => {
    const lineBreak = /\r\n?|\n/g;
    lineBreak.lastIndex = missing;
    chunks.push({ text: lineBreak.test(text) ? text.slice(0, lineBreak.lastIndex) : text, hasInvalidUtf8 });
    missing -= text.length;
    return missing >= 0;
  });
  const isWholeFile = missing >= 0;
  return { chunks, isWholeFile, isFinal: isWholeFile || characters >= MAX_LINE_BYTES };
}

export const sampleContains = ({ chunks }: CsvSample, text: string): boolean =>
  chunks.some((chunk) => chunk.text.includes(text));

/** Whether a row of blank cells is only spacing. Quotes mark it as data, unless every cell is a quoted empty string. */
function isSpacerRow({ cells, quoted }: CsvScanner): boolean {
  return !quoted.includes(true) || cells.every((cell, index) => cell === "" && quoted[index]);
}

/** Returns up to `limit` rows that follow the first `skippedRecords` records. */
export function parseSampleRows(
  sample: CsvSample,
  syntax: CsvSyntax,
  skippedRecords: number,
  limit: number,
): SampleRow[] {
  const scanner = new CsvScanner(syntax);
  for (const chunk of sample.chunks) scanner.append(chunk);
  if (sample.isFinal) scanner.finish();
  const rows: SampleRow[] = [];
  let followsBlank = false;
  for (let index = 0; rows.length < limit && scanner.next(); index++) {
    const isMalformed = scanner.problem !== undefined;
    const { quoted, text, line, hasInvalidText } = scanner;
    // The scanner gives no usable cells for a malformed row, so the row is cut at every delimiter.
    const cells = isMalformed ? text.split(syntax.delimiter) : scanner.cells;
    const width = trimmedWidthOf(cells);
    if (width === 0 && rows.length > 0 && isSpacerRow(scanner)) followsBlank = true;
    if (index < skippedRecords || width === 0) continue;
    rows.push({ cells, quoted, width, text, line, index, followsBlank, isMalformed, hasInvalidText });
    followsBlank = false;
  }
  return rows;
}
