// Infers a file's decimal mark and date order from its sample, so that every split reads the file in the same way.

import type { CellOptions } from "../cells/cell-parser.ts";
import { detectDateOrder } from "../cells/date-text.ts";
import { detectDecimalMark, detectDecimalMarkFromGrouping } from "../cells/number-text.ts";
import type { CsvSource } from "./layout-detection.ts";
import type { SampleRow } from "./sample.ts";

const NUMBER_KINDS = ["integer", "float", "decimal"];

/** `positions` has each declared column's index in a row, or -1. `rows` parses the sample's data, which is slow. */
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
    if (columns.length === 0) return [];
    const detected = new Set<Convention | undefined>();
    for (const { cells } of rows())
      for (const position of columns) detected.add(detect(cells[position]?.trim() ?? ""));
    return [...detected].filter((convention) => convention !== undefined);
  };
  const findDecimal = () => {
    const marks = detectInColumns(NUMBER_KINDS, detectDecimalMark);
    // One stray "1,5" must not make every "1.125" mean 1125. So the decimal mark is settled only by a number that also
    // has thousands separators, such as "1.234,5".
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
