// Tells a title from a header in a file without declared columns, where only the shape of the rows can do so.

import type { SampleRow } from "./sample.ts";
import { hasWidth } from "./scanner.ts";

/** How far down a blank row still sets a title off. */
const MAX_TITLE_ROWS = 10;
/** How many lines are taken for a title for no other reason than that the first reads like one. */
const MAX_UNMARKED_TITLE_ROWS = 3;
/** Numbers, amounts, dates and times. */
const STARTS_WITH_NUMBER = /^\s*[-+($€£]{0,2}[.,]?\d/;
const ONE_WORD = /^[\p{L}\p{N}_.-]+$/u;

/** The first row that is not a possible title: a row of one cell above wider ones, or a narrow row above a blank one. */
export function findFirstRowBelowTitle(rows: SampleRow[]): number {
  const at = rows.findIndex((row, index) => {
    const rest = rows.slice(index);
    const gap = rest.findIndex(({ followsBlank }, offset) => offset > 0 && followsBlank);
    const below = rest[gap];
    const isSetOff =
      below !== undefined &&
      rest[gap - 1]!.index < MAX_TITLE_ROWS - 1 &&
      rest.slice(0, gap).every(({ width }) => width < below.width);
    const singles = rest.filter(({ width }) => width === 1).length;
    return !isSetOff && !(row.width === 1 && rest.length - singles > singles / 2);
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

  const isSetOff = header.followsBlank && body[0]?.followsBlank !== true;
  const isPadded = above.every(({ cells }) => cells.length >= header.width);
  // Years and other numbers are names of columns in many a report.
  if (likelihood === "unlikely") return isSetOff && at === 1 && looksLikeTitle(first) ? "title" : "unclear";
  if (isSetOff ? body.length > 0 || at === 1 : isPadded && at <= MAX_UNMARKED_TITLE_ROWS) return "title";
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

/** `Smith, John` is one phrase, though it has a comma. */
const isProse = ({ cells }: SampleRow) => cells.slice(1).every((cell) => cell.startsWith(" "));

const looksLikeTitle = ({ cells }: SampleRow) => !ONE_WORD.test(cells[0]!.trim());

/** A header has a word above a column of numbers. It has no value that comes again in its column. */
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
