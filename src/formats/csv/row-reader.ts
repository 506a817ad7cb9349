// Turns a record's cells into the row that a job asked for.

import { BadRecord } from "../../values/bad-record.ts";
import { createObjectWithAliases, setField, type PlainObject } from "../../values/plain-objects.ts";
import { ValueError, prependErrorPath } from "../../values/value-error.ts";
import type { SchemaField } from "../../model/columns/data-type.ts";
import { quoteExcerpt } from "../../util/text.ts";
import { createCellParser, allowsEmptyValue } from "../cells/cell-parser.ts";
import { inferCellOptions } from "./infer-cell-options.ts";
import { unclearInputError } from "./errors.ts";
import type { CsvSource, CsvLayout } from "./layout-detection.ts";
import { buildFieldAliases, deriveFieldNames, findColumnPositions } from "./column-names.ts";
import { mayNeedQuotes } from "./quoting.ts";
import { parseSampleRows, type CsvSample, type SampleRow } from "./sample.ts";

/** The number of sample rows from which the file's quoting, decimal mark and date order are inferred. */
const EXAMINED_ROWS = 1000;

export interface CsvRowReader {
  /** Takes a record of the right width. Returns a `BadRecord`, without its text, if a cell does not fit its type. */
  read(cells: string[], quoted: readonly boolean[]): unknown;
  /** Whether the file has quotes around every cell, so that they do not tell an empty string from null. */
  quotesEverything(): boolean;
}

export function createCsvRowReader(source: CsvSource, layout: CsvLayout, sample: CsvSample): CsvRowReader {
  const { header, syntax, leadingRecords } = layout;
  const dataRows = memoize(() => parseSampleRows(sample, syntax, leadingRecords, EXAMINED_ROWS));
  const quotesEverything = memoize(() =>
    areAllQuoted(header ? [header, ...dataRows()] : dataRows(), syntax.delimiter),
  );
  if (source.fields)
    return {
      read: createTypedRowReader(source, source.fields, layout, dataRows, quotesEverything),
      quotesEverything,
    };
  return {
    read: header ? createUntypedRowReader(header.cells.slice(0, header.width)) : (cells) => cells,
    quotesEverything,
  };
}

function memoize<T>(compute: () => T): () => T {
  let result: T | undefined;
  return () => {
    result ??= compute();
    return result;
  };
}

/** Whether every cell is quoted, including at least one that did not need quotes. */
function areAllQuoted(rows: SampleRow[], delimiter: string): boolean {
  return (
    rows.every(({ cells, quoted }) => cells.every((_, index) => quoted[index])) &&
    rows.some(({ cells }) => cells.some((cell) => !mayNeedQuotes(cell, delimiter)))
  );
}

function createUntypedRowReader(header: string[]): CsvRowReader["read"] {
  const names = deriveFieldNames(header);
  const aliases = buildFieldAliases(header, names);
  return (cells) => {
    const row = createObjectWithAliases(aliases);
    // No name is __proto__, since names lose the underscores at their ends.
    for (let position = 0; position < names.length; position++) row[names[position]!] = cells[position];
    return row;
  };
}

function createTypedRowReader(
  source: CsvSource,
  fields: SchemaField[],
  { header, syntax }: CsvLayout,
  dataRows: () => SampleRow[],
  quotesEverything: () => boolean,
): CsvRowReader["read"] {
  const positions = header ? findUniqueColumnPositions(source, fields, header) : fields.map((_, index) => index);
  const cellOptions = inferCellOptions(source, syntax.delimiter, positions, dataRows);
  const columns = fields.map(({ name, type }, index) => ({
    name,
    position: positions[index]!,
    parse: createCellParser(type, cellOptions),
    parseQuotedEmpty: allowsEmptyValue(type) ? createCellParser({ ...type, optional: false }) : undefined,
  }));
  return (cells, quoted) => {
    const row: PlainObject = {};
    for (const { name, position, parse, parseQuotedEmpty } of columns) {
      const cell = position < 0 ? "" : cells[position]!;
      // Quotes tell an empty string from null.
      const isEmptyValue = cell === "" && parseQuotedEmpty && quoted[position] && !quotesEverything();
      try {
        setField(row, name, isEmptyValue ? parseQuotedEmpty(cell) : parse(cell));
      } catch (error) {
        if (!(error instanceof ValueError)) throw error;
        prependErrorPath(error, name);
        return new BadRecord(error.reason(), undefined, error.remedy);
      }
    }
    return row;
  };
}

/** Returns each field's position in a row, or -1 if the file lacks the column. Throws if a name is ambiguous. */
function findUniqueColumnPositions({ file }: CsvSource, fields: SchemaField[], header: SampleRow): number[] {
  return findColumnPositions(fields, header.cells.slice(0, header.width)).map((positions, index) => {
    if (positions.length < 2) return positions[0] ?? -1;
    throw unclearInputError(
      file,
      `has ${positions.length} columns named ${quoteExcerpt(fields[index]!.name)}`,
      "Rename one, or read it with { header: false, skipRows: 1 }.",
    );
  });
}
