// Detects whether tab-separated text has quoted cells, as a spreadsheet writes it, or no quoting, as `cut` and Hive
// write it. The answer holds for the whole file, and comes from the first record that fits only one of the two styles.

import { quoteExcerpt } from "../../util/text.ts";
import type { SplitOpener } from "../splits/split-opener.ts";
import { readTextChunks } from "../text/reader.ts";
import { wholeFileSplit } from "../streams/split-stream.ts";
import { unclearInputError } from "./errors.ts";
import type { CsvSource, CsvLayout } from "./layout-detection.ts";
import { fitsWithoutQuotes, mayNeedQuotes } from "./quoting.ts";
import { CsvScanner, hasWidth } from "./scanner.ts";

/**
 * What one record shows about the file's quoting. `quoted` and `unquoted` are conclusive, `backslash` makes the file
 * unclear, and the others are only hints.
 * - `backslash`: the record is well formed if a backslash escapes quotes.
 * - `needed`: the record has a quoted cell that a spreadsheet would have quoted.
 * - `needless`: the record has a quoted cell that a spreadsheet would not have quoted.
 * - `bare`: the record has a quote in the middle of an unquoted cell, which a spreadsheet would not write.
 */
type QuotingEvidence = "quoted" | "unquoted" | "backslash" | "needed" | "needless" | "bare";

export async function detectTsvQuoting(
  opener: SplitOpener,
  source: CsvSource,
  layout: CsvLayout,
): Promise<boolean> {
  const { file, options, plannedQuotes } = source;
  if (plannedQuotes !== undefined) return plannedQuotes;
  const scanner = new CsvScanner({ ...layout.syntax, quotes: true });
  // Each kind of evidence, with a description of the first record that gave it.
  const firstRecords = new Map<QuotingEvidence, string>();
  const isDecided = () =>
    firstRecords.has("quoted") || firstRecords.has("unquoted") || firstRecords.has("backslash");
  const firstRow = layout.header?.index ?? layout.leadingRecords;
  let index = 0;
  const scan = () => {
    for (; !isDecided() && scanner.next(); index++) {
      if (index < firstRow || !scanner.hasQuote) continue;
      const evidence = classifyQuoting(scanner, index === firstRow, source, layout);
      if (!firstRecords.has(evidence))
        firstRecords.set(evidence, `line ${scanner.line}, ${quoteExcerpt(scanner.text)}`);
    }
    if (!isDecided() && scanner.isOverLimit) firstRecords.set("unquoted", "");
    return !isDecided();
  };
  await readTextChunks(opener, wholeFileSplit(file), options.encoding, (chunk) => {
    scanner.append(chunk);
    return scan();
  });
  scanner.finish();
  scan();

  if (firstRecords.has("quoted")) return true;
  if (firstRecords.has("unquoted")) return false;
  if (firstRecords.has("backslash"))
    throw unclearInputError(
      file,
      `could have backslash escapes or no quoting at ${firstRecords.get("backslash")}`,
      'Say which, with tsv({ escape: "\\\\" }) or tsv({ quotes: false }).',
    );
  if (firstRecords.has("bare") && !firstRecords.has("needed")) return false;
  const doubtful =
    firstRecords.get("needless") ?? (firstRecords.has("bare") ? firstRecords.get("needed") : undefined);
  if (doubtful === undefined) return true;
  throw unclearInputError(
    file,
    `has quotes at ${doubtful}, that could be part of a value or stand around it`,
    "Keep them with tsv({ quotes: false }), or remove them with tsv({ quotes: true }).",
  );
}

function classifyQuoting(
  record: CsvScanner,
  isFirstRow: boolean,
  source: CsvSource,
  { header, width }: CsvLayout,
): QuotingEvidence {
  const { cells, quoted, text, lineCount } = record;
  if (record.problem) return isWellFormedWithBackslashes(record) ? "backslash" : "unquoted";
  const quotedCells = cells.filter((_, index) => quoted[index]);
  if (quotedCells.length === 0) return "bare";
  if (isFirstRow && (header || (quotedCells.length === cells.length && lineCount === 1))) return "quoted";

  const fitsQuoted = hasWidth(cells, width);
  const fitsUnquoted = fitsWithoutQuotes(text, "\t", width);
  if (fitsQuoted && !fitsUnquoted) return "quoted";
  if (fitsUnquoted && (!fitsQuoted || lineCount > 1)) {
    // The number of tabs says nothing if there is one column, or if rows may have any width.
    const isFreeWidth = !header && !source.fields && lineCount === 1;
    return width === 1 || isFreeWidth ? "needless" : "unquoted";
  }
  if (quotedCells.some((cell) => cell.includes('"'))) return "quoted";
  // The writer quotes a row that would otherwise pass for the header.
  const isLikeHeader = header?.cells.every((name, index) => cells[index] === name) ?? false;
  return isLikeHeader || quotedCells.every((cell) => mayNeedQuotes(cell, "\t")) ? "needed" : "needless";
}

function isWellFormedWithBackslashes({ syntax, text }: CsvScanner): boolean {
  if (!text.includes('\\"')) return false;
  const scanner = new CsvScanner({ ...syntax, escape: "\\" });
  scanner.append({ text, hasInvalidUtf8: false });
  scanner.finish();
  return scanner.next() && !scanner.problem;
}
