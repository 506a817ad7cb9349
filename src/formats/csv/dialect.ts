// A CSV file's dialect: its syntax, its header and its columns, which must be known before any split of it is read.

import { BadRecord } from "../../values/bad-record.ts";
import { quoteExcerpt } from "../../util/text.ts";
import type { SplitOpener } from "../splits/split-opener.ts";
import { recordTooLongError, type ChunkConsumer, type TextChunk } from "../text/reader.ts";
import { unclearInputError } from "./errors.ts";
import { detectCsvLayout, type CsvSource, type CsvLayout } from "./layout-detection.ts";
import { createCsvRowReader, type CsvRowReader } from "./row-reader.ts";
import { readCsvSample, sampleContains, type CsvSample } from "./sample.ts";
import { hasWidth, type CsvScanner } from "./scanner.ts";
import { detectTsvQuoting } from "./tsv-quote-detection.ts";

export const CHECK_QUOTES_REMEDY =
  'Inside quotes, a quote is written "". If it is written \\", as by Spark, add { escape: "\\\\" }. If the file has no quoting, add { quotes: false }.';

export interface CsvDialect extends CsvLayout {
  source: CsvSource;
  sample: CsvSample;
  rows: CsvRowReader;
  /** The opener with which the file can be read again from its start, while a split is open. */
  opener: SplitOpener;
}

export async function detectDialect(opener: SplitOpener, source: CsvSource): Promise<CsvDialect> {
  const { file, options } = source;
  const sample = await readCsvSample(opener, file, options);
  const layout = detectCsvLayout(sample, source);
  // The layout was detected on the assumption that quotes are special, so it is detected again if they are not.
  if (layout.syntax.quotes === undefined && sampleContains(sample, '"')) {
    const quotes = await detectTsvQuoting(opener, source, layout);
    if (!quotes) return detectDialect(opener, { ...source, options: { ...options, quotes } });
    layout.syntax.quotes = quotes;
  }
  if (layout.header?.isMalformed)
    throw unclearInputError(
      file,
      `has a header whose quotes do not match: ${quoteExcerpt(layout.header.text)}`,
      CHECK_QUOTES_REMEDY,
    );
  const dialect = { ...layout, source, sample, rows: createCsvRowReader(source, layout, sample), opener };
  if (source.fields?.length) checkNoDataAboveHeader(dialect);
  return dialect;
}

/** A header ends up among the data when a file is sorted, or is appended to a file that has no header. */
function checkNoDataAboveHeader({ header, titleRows, width, rows, source }: CsvDialect): void {
  if (!header || header.followsBlank) return;
  const data = titleRows.find(
    (row) =>
      hasWidth(row.cells, width) &&
      row.width >= Math.min(width, 2) &&
      !(rows.read(row.cells, row.quoted) instanceof BadRecord),
  );
  if (!data) return;
  throw unclearInputError(
    source.file,
    `has its header on line ${header.line}, but line ${data.line} could be data: ${quoteExcerpt(data.text)}`,
    `Move the header to the top, or skip the rows above it with { skipRows: ${header.index} }.`,
  );
}

/**
 * Feeds a scanner with the chunks that `read` gives. `consume` is called after each chunk to take the scanner's
 * complete records, and returns false to stop the reading.
 */
export async function scanTextChunks(
  dialect: CsvDialect,
  scanner: CsvScanner,
  read: (onChunk: ChunkConsumer<TextChunk>) => Promise<void>,
  consume: (isLast: boolean) => Promise<boolean> | boolean,
): Promise<void> {
  let wantsMore = true;
  await read(async (chunk) => {
    // Tab-separated text is examined only if it has a quote, since that takes another pass over the file.
    if (scanner.syntax.quotes === undefined && chunk.text.includes('"'))
      scanner.syntax.quotes = await detectTsvQuoting(dialect.opener, dialect.source, dialect);
    scanner.append(chunk);
    wantsMore = await consume(false);
    if (scanner.isOverLimit)
      throw recordTooLongError(dialect.source.file.path, "It may have a quote that is never closed.");
    return wantsMore;
  });
  if (!wantsMore) return;
  scanner.finish();
  await consume(true);
}
