// The start of a CSV file, from which its dialect is worked out. Each split reads the same sample.

import type { FormatOptions } from "../../sdk/formats.ts";
import { KiB, MAX_LINE_BYTES } from "../../model/limits.ts";
import type { InputFile } from "../../model/work.ts";
import type { SplitOpener } from "../input/split-opener.ts";
import { readText, wholeOf, type TextPiece } from "../text/text.ts";
import { CsvScanner, widthOf, type Syntax } from "./scanner.ts";

const SAMPLE_CHARACTERS = 64 * KiB;
/** A sample grows until it has this many rows after `skipRows`: enough for a title, a header and some data. */
const LEAST_ROWS = 4;
const GROWTH = 4;

export interface Sample {
  pieces: TextPiece[];
  /** Whether it is all of the file. */
  isWhole: boolean;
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
  /** How many records are above it, blank ones too. */
  index: number;
  followsBlank: boolean;
  isMalformed: boolean;
  hasInvalidText: boolean;
}

export function syntaxFor(delimiter: string, { quotes, escape }: FormatOptions): Syntax {
  const isWorkedOut = delimiter === "\t" && escape === undefined;
  return {
    delimiter,
    quotes: quotes ?? (isWorkedOut ? undefined : true),
    escape: escape ?? '"',
    skipsSpace: false,
  };
}

export async function readSample(opener: SplitOpener, file: InputFile, options: FormatOptions): Promise<Sample> {
  const syntax = syntaxFor(options.delimiter ?? ",", options);
  for (let characters = SAMPLE_CHARACTERS; ; characters *= GROWTH) {
    const sample = await readStart(opener, file, options.encoding, characters);
    if (sample.isFinal || rowsOf(sample, syntax, options.skipRows ?? 0, LEAST_ROWS).length === LEAST_ROWS)
      return sample;
  }
}

/** It ends with the line that has the given number of characters before it, however the reads happen to fall. */
async function readStart(
  opener: SplitOpener,
  file: InputFile,
  encoding: string | undefined,
  characters: number,
): Promise<Sample> {
  const pieces: TextPiece[] = [];
  let missing = characters;
  await readText(opener, wholeOf(file), encoding, ({ text, isSuspect }) => {
    const lineBreak = /\r\n?|\n/g;
    lineBreak.lastIndex = missing;
    pieces.push({ text: lineBreak.test(text) ? text.slice(0, lineBreak.lastIndex) : text, isSuspect });
    missing -= text.length;
    return missing >= 0;
  });
  const isWhole = missing >= 0;
  return { pieces, isWhole, isFinal: isWhole || characters >= MAX_LINE_BYTES };
}

export const sampleHas = ({ pieces }: Sample, text: string): boolean =>
  pieces.some((piece) => piece.text.includes(text));

/** Quotes in a row of blank cells mark it as data, unless all its cells are empty and have them. */
function isSpacing({ cells, quoted }: CsvScanner): boolean {
  return !quoted.includes(true) || cells.every((cell, index) => cell === "" && quoted[index]);
}

/** Up to `limit` rows, after the first `skippedRecords` records. */
export function rowsOf(sample: Sample, syntax: Syntax, skippedRecords: number, limit: number): SampleRow[] {
  const scanner = new CsvScanner(syntax);
  for (const piece of sample.pieces) scanner.append(piece);
  if (sample.isFinal) scanner.finish();
  const rows: SampleRow[] = [];
  let followsBlank = false;
  for (let index = 0; rows.length < limit && scanner.next(); index++) {
    const isMalformed = scanner.problem !== undefined;
    const { quoted, text, line, hasInvalidText } = scanner;
    // A malformed row has no cells to go by, and most likely has one for each delimiter.
    const cells = isMalformed ? text.split(syntax.delimiter) : scanner.cells;
    const width = widthOf(cells);
    if (width === 0 && rows.length > 0 && isSpacing(scanner)) followsBlank = true;
    if (index < skippedRecords || width === 0) continue;
    rows.push({ cells, quoted, width, text, line, index, followsBlank, isMalformed, hasInvalidText });
    followsBlank = false;
  }
  return rows;
}
