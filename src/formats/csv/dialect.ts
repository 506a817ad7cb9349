// All that must be known about a CSV file before any split of it is read.

import { BadRecord } from "../../sdk/calling.ts";
import { excerpt } from "../../util/text.ts";
import type { SplitOpener } from "../input/split-opener.ts";
import { recordTooLong, type Taker, type TextPiece } from "../text/text.ts";
import { unclear } from "./errors.ts";
import { findLayout, type CsvSource, type Layout } from "./layout.ts";
import { rowReader, type RowReader } from "./rows.ts";
import { readSample, sampleHas, type Sample } from "./sample.ts";
import { hasWidth, type CsvScanner } from "./scanner.ts";
import { hasQuotedCells } from "./tab-quotes.ts";

export const CHECK_QUOTES =
  'Inside quotes, a quote is written "". If it is written \\", as by Spark, add { escape: "\\\\" }. If the file has no quoting, add { quotes: false }.';

export interface Dialect extends Layout {
  source: CsvSource;
  sample: Sample;
  rows: RowReader;
  /** Reads the file's start again, beside the split. */
  opener: SplitOpener;
}

export async function readDialect(opener: SplitOpener, source: CsvSource): Promise<Dialect> {
  const { file, options } = source;
  const sample = await readSample(opener, file, options);
  const layout = findLayout(sample, source);
  if (layout.syntax.quotes === undefined && sampleHas(sample, '"')) {
    const quotes = await hasQuotedCells(opener, source, layout);
    if (!quotes) return readDialect(opener, { ...source, options: { ...options, quotes } });
    layout.syntax.quotes = quotes;
  }
  if (layout.header?.isMalformed)
    throw unclear(file, `has a header whose quotes do not match: ${excerpt(layout.header.text)}`, CHECK_QUOTES);
  const dialect = { ...layout, source, sample, rows: rowReader(source, layout, sample), opener };
  if (source.fields?.length) checkTitlesAreNoData(dialect);
  return dialect;
}

/** A header lands among the data when a file is sorted, or is added to the end of one that has none. */
function checkTitlesAreNoData({ header, titles, width, rows, source }: Dialect): void {
  if (!header || header.followsBlank) return;
  const data = titles.find(
    (row) =>
      hasWidth(row.cells, width) &&
      row.width >= Math.min(width, 2) &&
      !(rows.read(row.cells, row.quoted) instanceof BadRecord),
  );
  if (!data) return;
  throw unclear(
    source.file,
    `has its header on line ${header.line}, but line ${data.line} could be data: ${excerpt(data.text)}`,
    `Move the header to the top, or skip the rows above it with { skipRows: ${header.index} }.`,
  );
}

/**
 * Feeds a scanner with the pieces that `read` gives. `consume` is called after each piece, takes the records that
 * are whole, and returns whether it wants more.
 */
export async function scanPieces(
  dialect: Dialect,
  scanner: CsvScanner,
  read: (take: Taker<TextPiece>) => Promise<void>,
  consume: (isLast: boolean) => Promise<boolean> | boolean,
): Promise<void> {
  let wantsMore = true;
  await read(async (piece) => {
    // Tab-separated text is examined only if it has a quote, since that takes another pass over the file.
    if (scanner.syntax.quotes === undefined && piece.text.includes('"'))
      scanner.syntax.quotes = await hasQuotedCells(dialect.opener, dialect.source, dialect);
    scanner.append(piece);
    wantsMore = await consume(false);
    if (scanner.isOverLimit)
      throw recordTooLong(dialect.source.file.path, "It may have a quote that is never closed.");
    return wantsMore;
  });
  if (!wantsMore) return;
  scanner.finish();
  await consume(true);
}
