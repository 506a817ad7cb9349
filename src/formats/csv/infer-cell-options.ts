// Settles a file's decimal mark and order of dates from its sample, so that every split reads it in the same way.

import type { CellOptions } from "../cells/cell-parser.ts";
import { detectDateOrder } from "../cells/date-text.ts";
import { detectDecimalMark, detectDecimalMarkFromGrouping } from "../cells/number-text.ts";
import type { CsvSource } from "./layout-detection.ts";
import type { SampleRow } from "./sample.ts";

const NUMBER_KINDS = ["integer", "float", "decimal"];

/** `positions` has each declared column's place in a row, or -1. `rows` gives the sample's data, and is slow. */
export function inferCellOptions(
  { options, fields = [] }: CsvSource,
  delimiter: string,
  positions: number[],
  rows: () => SampleRow[],
): CellOptions {
  const detectInColumns = <Convention>(kinds: string[], detect: (cell: string) => Convention | undefined) => {
    const columns = positions.filter(
      (position, index) => position >= 0 && kinds.includes(fields[index]!.type.kind),
    );
    const detected = new Set<Convention | undefined>();
    for (const { cells } of columns.length > 0 ? rows() : [])
      for (const position of columns) detected.add(detect(cells[position]?.trim() ?? ""));
    return [...detected].filter((convention) => convention !== undefined);
  };
  const findDecimal = () => {
    const marks = detectInColumns(NUMBER_KINDS, detectDecimalMark);
    // One stray 1,5 must not turn every 1.125 into a thousand, so only a number with thousands settles the mark.
    if (marks.length === 1 && detectInColumns(NUMBER_KINDS, detectDecimalMarkFromGrouping).length === 1)
      return marks[0];
    // Semicolons are the delimiter of the countries that write a decimal comma.
    return marks.includes(",") || delimiter === ";" ? "unknown" : undefined;
  };
  const findDateOrder = () => {
    const orders = detectInColumns(["date", "timestamp"], detectDateOrder);
    return orders.length === 1 ? orders[0] : "unknown";
  };
  return { decimal: options.decimal ?? findDecimal(), dateOrder: options.dateOrder ?? findDateOrder() };
}
