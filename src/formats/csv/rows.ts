// Turns a record's cells into the row that a job asked for.

import { BadRecord } from "../../sdk/calling.ts";
import { objectWithAliases, setField, type PlainObject } from "../../values/objects.ts";
import { ValueError, within } from "../../values/value-error.ts";
import type { Field } from "../../model/columns/data-type.ts";
import { excerpt } from "../../util/text.ts";
import { cellParser, hasEmptyValue } from "../cells/cells.ts";
import { cellOptionsFor } from "./conventions.ts";
import { unclear } from "./errors.ts";
import type { CsvSource, Layout } from "./layout.ts";
import { aliasesFor, fieldNamesOf, positionsOf } from "./names.ts";
import { mayNeedQuotes } from "./quoting.ts";
import { rowsOf, type Sample, type SampleRow } from "./sample.ts";

/** How many rows of the sample can show the file's conventions. */
const EXAMINED_ROWS = 1000;

export interface RowReader {
  /** Takes a record of the right width. Returns a `BadRecord`, without its text, if a cell is not of its type. */
  read(cells: string[], quoted: readonly boolean[]): unknown;
  /** Whether the file has quotes around every cell, so that they do not tell an empty string from null. */
  quotesEverything(): boolean;
}

export function rowReader(source: CsvSource, layout: Layout, sample: Sample): RowReader {
  const { header, syntax, leadingRecords } = layout;
  const dataRows = once(() => rowsOf(sample, syntax, leadingRecords, EXAMINED_ROWS));
  const quotesEverything = once(() =>
    areAllQuoted(header ? [header, ...dataRows()] : dataRows(), syntax.delimiter),
  );
  if (source.fields)
    return { read: declaredReader(source, source.fields, layout, dataRows, quotesEverything), quotesEverything };
  return {
    read: header ? undeclaredReader(header.cells.slice(0, header.width)) : (cells) => cells,
    quotesEverything,
  };
}

function once<T>(compute: () => T): () => T {
  let result: T | undefined;
  return () => (result ??= compute());
}

function areAllQuoted(rows: SampleRow[], delimiter: string): boolean {
  return (
    rows.every(({ cells, quoted }) => cells.every((_, index) => quoted[index])) &&
    rows.some(({ cells }) => cells.some((cell) => !mayNeedQuotes(cell, delimiter)))
  );
}

function undeclaredReader(header: string[]): RowReader["read"] {
  const names = fieldNamesOf(header);
  const aliases = aliasesFor(header, names);
  return (cells) => {
    const row = objectWithAliases(aliases);
    // No name is __proto__, since names lose the underscores at their ends.
    for (let position = 0; position < names.length; position++) row[names[position]!] = cells[position];
    return row;
  };
}

function declaredReader(
  source: CsvSource,
  fields: Field[],
  { header, syntax }: Layout,
  dataRows: () => SampleRow[],
  quotesEverything: () => boolean,
): RowReader["read"] {
  const positions = header ? uniquePositions(source, fields, header) : fields.map((_, index) => index);
  const cellOptions = cellOptionsFor(source, syntax.delimiter, positions, dataRows);
  const columns = fields.map(({ name, type }, index) => ({
    name,
    position: positions[index]!,
    parse: cellParser(type, cellOptions),
    parseQuotedEmpty: hasEmptyValue(type) ? cellParser({ ...type, optional: false }) : undefined,
  }));
  return (cells, quoted) => {
    const row: PlainObject = {};
    for (const { name, position, parse, parseQuotedEmpty } of columns) {
      const cell = position < 0 ? "" : cells[position]!;
      const isEmptyValue = cell === "" && parseQuotedEmpty && quoted[position] && !quotesEverything();
      try {
        setField(row, name, isEmptyValue ? parseQuotedEmpty(cell) : parse(cell));
      } catch (error) {
        if (!(error instanceof ValueError)) throw error;
        within(error, name);
        return new BadRecord(error.reason(), undefined, error.remedy);
      }
    }
    return row;
  };
}

/** -1 for a column that the file lacks. */
function uniquePositions({ file }: CsvSource, fields: Field[], header: SampleRow): number[] {
  return positionsOf(fields, header.cells.slice(0, header.width)).map((positions, index) => {
    if (positions.length < 2) return positions[0] ?? -1;
    throw unclear(
      file,
      `has ${positions.length} columns named ${excerpt(fields[index]!.name)}`,
      "Rename one, or read it with { header: false, skipRows: 1 }.",
    );
  });
}
