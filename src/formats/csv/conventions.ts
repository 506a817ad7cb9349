// Settles a file's decimal mark and order of dates from its sample, so that every split reads it in the same way.

import type { CellOptions } from "../cells/cells.ts";
import { dateOrderShownBy } from "../cells/date-text.ts";
import { decimalMarkShownBy, groupedMarkShownBy } from "../cells/number-text.ts";
import type { CsvSource } from "./layout.ts";
import type { SampleRow } from "./sample.ts";

const NUMBER_KINDS = ["integer", "float", "decimal"];

/** `positions` has each declared column's place in a row, or -1. `rows` gives the sample's data, and is slow. */
export function cellOptionsFor(
  { options, fields = [] }: CsvSource,
  delimiter: string,
  positions: number[],
  rows: () => SampleRow[],
): CellOptions {
  const shownIn = <Convention>(kinds: string[], shownBy: (cell: string) => Convention | undefined) => {
    const columns = positions.filter(
      (position, index) => position >= 0 && kinds.includes(fields[index]!.type.kind),
    );
    const shown = new Set<Convention | undefined>();
    for (const { cells } of columns.length > 0 ? rows() : [])
      for (const position of columns) shown.add(shownBy(cells[position]?.trim() ?? ""));
    return [...shown].filter((convention) => convention !== undefined);
  };
  const findDecimal = () => {
    const marks = shownIn(NUMBER_KINDS, decimalMarkShownBy);
    // One stray 1,5 must not turn every 1.125 into a thousand, so only a number with thousands settles the mark.
    if (marks.length === 1 && shownIn(NUMBER_KINDS, groupedMarkShownBy).length === 1) return marks[0];
    // Semicolons are the delimiter of the countries that write a decimal comma.
    return marks.includes(",") || delimiter === ";" ? "unknown" : undefined;
  };
  const findDateOrder = () => {
    const orders = shownIn(["date", "timestamp"], dateOrderShownBy);
    return orders.length === 1 ? orders[0] : "unknown";
  };
  return { decimal: options.decimal ?? findDecimal(), dateOrder: options.dateOrder ?? findDateOrder() };
}
