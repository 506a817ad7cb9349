// Tells a title from a header in a file without declared columns, where only the shape of the rows can do so.

import type { SampleRow } from "./sample.ts";
import { hasWidth } from "./scanner.ts";

/** The most rows that a title can have, if a blank row separates it from the header. */
const MAX_TITLE_ROWS = 10;
/** The most rows that a title can have if no blank row follows it, and only its wording shows what it is. */
const MAX_UNMARKED_TITLE_ROWS = 3;
/** Matches the start of a number, an amount of money, a date or a time. */
const STARTS_WITH_NUMBER = /^\s*[-+($€£]{0,2}[.,]?\d/;
const ONE_WORD = /^[\p{L}\p{N}_.-]+$/u;

/**
 * Returns the index of the first row that cannot be a title. A title is a row of one cell above mostly wider rows, or a
 * narrow row that a blank row separates from a wider one.
 */
export function findFirstRowBelowTitle(rows: SampleRow[]): number {
  const at = rows.findIndex((row, index) => {
    const rest = rows.slice(index);
    const gap = rest.findIndex(({ followsBlank }, offset) => offset > 0 && followsBlank);
    const below = rest[gap];
    const isAboveBlankRow =
      below !== undefined &&
      rest[gap - 1]!.index < MAX_TITLE_ROWS - 1 &&
      rest.slice(0, gap).every(({ width }) => width < below.width);
    const singleCellRows = rest.filter(({ width }) => width === 1).length;
    const isAboveWiderRows = row.width === 1 && rest.length - singleCellRows > singleCellRows / 2;
    return !isAboveBlankRow && !isAboveWiderRows;
  });
  return Math.max(at, 0);
}

/**
 * Decides whether `rows[at]` is the header, and the rows above it a title. "unclear" means that those rows could
 * as well be the header and data. `isOneColumn` says whether the whole sample can be read as a single column.
 */
export function classifyTitleRows(
  rows: SampleRow[],
  at: number,
  isOneColumn: boolean,
): "title" | "no title" | "unclear" {
  const above = rows.slice(0, at);
  const header = rows[at]!;
  const body = rows.slice(at + 1).filter(({ text }) => text !== header.text);
  const first = above[0]!;
  const isBelowTable = first.width > 1 && headerLikelihood(first, above.slice(1)) === "likely";
  if (isBelowTable) return "unclear";

  const likelihood = headerLikelihood(header, body);
  if (likelihood === "likely") return "title";
  const isRegular = body.every(({ cells }) => hasWidth(cells, header.width));
  if (isOneColumn && (likelihood === "unlikely" || !isRegular)) return "no title";

  // A blank row above the header means little if the data is double-spaced too.
  const isSetOff = header.followsBlank && body[0]?.followsBlank !== true;
  // A spreadsheet pads a title with empty cells to the width of the table.
  const isPadded = above.every(({ cells }) => cells.length >= header.width);
  // Many reports use years and other numbers as the names of columns, so even an unlikely header can be right.
  if (likelihood === "unlikely") return isSetOff && at === 1 && looksLikeTitle(first) ? "title" : "unclear";
  if (isSetOff && (body.length > 0 || at === 1)) return "title";
  if (!isSetOff && isPadded && at <= MAX_UNMARKED_TITLE_ROWS) return "title";
  const isPlausible = at <= MAX_UNMARKED_TITLE_ROWS && body.length > 0 && looksLikeTitle(first);
  return isPlausible && !isOneColumn && !isProse(header) ? "title" : "unclear";
}

/** Whether the first row could be a title that happens to have as many cells as a header below it. */
export function mayBeWideTitle([first, second, ...body]: SampleRow[]): boolean {
  if (!first || !second || !body[0]) return false;
  const standsApart = (isProse(first) && !isProse(second)) || (second.followsBlank && !body[0].followsBlank);
  const hasNumber = second.cells.some((cell) => STARTS_WITH_NUMBER.test(cell));
  return standsApart && !hasNumber && headerLikelihood(second, body) === "likely";
}

/** Whether a space follows every delimiter, as in the single phrase `Smith, John`. */
const isProse = ({ cells }: SampleRow) => cells.slice(1).every((cell) => cell.startsWith(" "));

const looksLikeTitle = ({ cells }: SampleRow) => !ONE_WORD.test(cells[0]!.trim());

/**
 * A row is likely to be a header if it has a word above a column of numbers, and unlikely if a cell recurs below
 * it.
 */
function headerLikelihood(row: SampleRow, body: SampleRow[]): "likely" | "possible" | "unlikely" {
  const columns = row.cells.slice(0, row.width).map((name, position) => ({
    name: name.trim(),
    values: body.map(({ cells }) => cells[position]?.trim() ?? "").filter(Boolean),
  }));
  if (columns.some(({ name, values }) => values.includes(name))) return "unlikely";
  const isNumber = (text: string) => STARTS_WITH_NUMBER.test(text);
  const namesNumbers = columns.some(
    ({ name, values }) => name !== "" && !isNumber(name) && values.length > 0 && values.every(isNumber),
  );
  if (namesNumbers) return "likely";
  return columns.some(({ name }) => isNumber(name)) ? "unlikely" : "possible";
}
