// Formats rows as lines of CSV that the same format reads back unchanged.

import type { FormatOptions } from "../descriptor/format.ts";
import { toBase64, toIsoText, toJson } from "../../values/json.ts";
import { formatNumber, isNumeric } from "../../values/numbers.ts";
import { checkWellFormedText, ValueError, prependErrorPath } from "../../values/value-error.ts";
import { COUNTER, type Counters } from "../../model/counters.ts";
import type { DataType, SchemaField } from "../../model/columns/data-type.ts";
import { allowsEmptyValue } from "../cells/cell-parser.ts";
import { isAmbiguousNumber } from "../cells/number-text.ts";
import { ANY_DELIMITER, fitsWithoutQuotes, EXCEL_SEP_LINE, UNSAFE_WITHOUT_QUOTES } from "./quoting.ts";

/** Matches text that a spreadsheet would evaluate as a formula. */
const FORMULA = /^\s*[=+@\uff1d\uff0b\uff0d\uff20-]|^[\t\r]/;
/** Matches a formula without letters, such as a phone number, which cannot name a function, a cell or a program. */
const HARMLESS_FORMULA = /^ *(?:[+-][\d ().,/%-]*|[=@] *)$/;
const USE_QUOTES_REMEDY = "Remove `quotes: false` from the format, or change the value.";

export interface CsvFormatterOptions {
  /** The declared columns. Values must already have been conformed to their types. */
  fields?: SchemaField[] | undefined;
  /** The names of undeclared columns. Without `fields` or `names`, a line may have any number of values. */
  names?: string[] | undefined;
  /** Whether people will open the output. The format's `escapeFormulas: false` overrides it. */
  escapesFormulas: boolean;
  counters: Counters;
}

/** Lines come without their line break. Both methods throw a `ValueError` that names the column. */
export interface CsvFormatter {
  header(): string;
  line(values: unknown[]): string;
}

export function createCsvFormatter(options: FormatOptions, columns: CsvFormatterOptions): CsvFormatter {
  return new CsvLineFormatter(options, columns);
}

class CsvLineFormatter implements CsvFormatter {
  readonly #options: FormatOptions;
  readonly #delimiter: string;
  readonly #names: string[];
  readonly #types: DataType[];
  readonly #escapesFormulas: boolean;
  readonly #counters: Counters;
  /** Whether every possible delimiter is quoted, because a reader has no header from which to detect the real one. */
  readonly #quotesAnyDelimiter: boolean;
  /** The line that a reader would skip as a repeat of the header. */
  readonly #headerLine: string | undefined;

  constructor(options: FormatOptions, { fields, names, escapesFormulas, counters }: CsvFormatterOptions) {
    this.#options = options;
    this.#delimiter = options.delimiter ?? ",";
    this.#names = fields?.map(({ name }) => name) ?? names ?? [];
    this.#types = fields?.map(({ type }) => type) ?? [];
    this.#escapesFormulas = escapesFormulas && options.escapeFormulas !== false;
    this.#counters = counters;
    const hasWideHeader = options.header !== false && this.#names.length > 1;
    this.#quotesAnyDelimiter = options.delimiter === undefined && !hasWideHeader;
    this.#headerLine = hasWideHeader ? this.#headerCells().join(this.#delimiter) : undefined;
  }

  header(): string {
    const formulas = this.#names.filter((name) => this.#needsFormulaEscape(name)).length;
    if (formulas > 0) this.#counters.add(COUNTER.escapedFormulas, formulas);
    const line = this.#headerCells().join(this.#delimiter);
    if (EXCEL_SEP_LINE.test(`${line}\n`))
      throw new ValueError(line, "is a header that would be read as naming the delimiter", "Rename the column.");
    return line;
  }

  line(values: unknown[]): string {
    const cells: string[] = [];
    try {
      for (const value of values) cells.push(this.#formatCell(value, this.#types[cells.length]));
    } catch (error) {
      throw this.#addColumnToError(error, cells.length);
    }
    const line = cells.join(this.#delimiter);
    // A line that is this short consists only of delimiters.
    if (line.length < cells.length) return this.#formatEmptyRow(cells);
    if (line === this.#headerLine) return this.#formatRowEqualToHeader(cells);
    if (this.#delimiter === "\t" && this.#options.quotes === undefined) this.#checkIsOneRow(line, cells, values);
    return line;
  }

  #addColumnToError(error: unknown, index: number): unknown {
    return prependErrorPath(error, this.#names[index] ?? index);
  }

  #headerCells(): string[] {
    return this.#names.map((name) => {
      if (this.#types.length > 0 && name.trim() === "")
        throw new ValueError(name, "cannot be the name of a column in a header", "Give the column a name.");
      checkWellFormedText(name);
      const text = this.#needsFormulaEscape(name) ? `'${name}` : name;
      return text === "" ? this.#quote(text) : this.#quoteIfNeeded(text, this.#options.delimiter === undefined);
    });
  }

  #needsFormulaEscape(text: string): boolean {
    return this.#escapesFormulas && FORMULA.test(text) && !HARMLESS_FORMULA.test(text);
  }

  #formatCell(value: unknown, type: DataType | undefined): string {
    if (value === null || value === undefined) return "";
    const text = type?.kind === "json" ? toJson(value) : this.#formatValue(value, type);
    // Quotes tell an empty value from null.
    if (text === "" && type?.optional) return this.#quote(text);
    return this.#quoteIfNeeded(text, this.#quotesAnyDelimiter);
  }

  #formatValue(value: unknown, type: DataType | undefined): string {
    if (typeof value === "string") {
      checkWellFormedText(value);
      if ((type && type.kind !== "string") || !this.#needsFormulaEscape(value)) return value;
      this.#counters.add(COUNTER.escapedFormulas, 1);
      return `'${value}`;
    }
    if (isNumeric(value)) {
      const text = formatNumber(value);
      const { decimal } = this.#options;
      if (decimal === ",") return text.replace(".", ",");
      // In a file with semicolons, a reader could take 1.234 for 1234. It cannot misread 1.2340.
      return type && this.#delimiter === ";" && !decimal && isAmbiguousNumber(text) ? `${text}0` : text;
    }
    if (value instanceof Date) return toIsoText(value);
    return value instanceof Uint8Array ? toBase64(value) : toJson(value);
  }

  #quoteIfNeeded(text: string, quotesAnyDelimiter: boolean): string {
    if (text.includes(this.#delimiter)) return this.#quote(text);
    if (this.#options.quotes === false) {
      const breaksLine = /[\r\n]|^\ufeff|^sep=.?$/i.test(text);
      return breaksLine || (quotesAnyDelimiter && ANY_DELIMITER.test(text)) ? this.#quote(text) : text;
    }
    const isUnsafe = UNSAFE_WITHOUT_QUOTES.test(text) || (quotesAnyDelimiter && ANY_DELIMITER.test(text));
    return isUnsafe ? this.#quote(text) : text;
  }

  #quote(text: string): string {
    if (this.#options.quotes === false)
      throw new ValueError(text, "cannot be written without quotes", USE_QUOTES_REMEDY);
    return `"${this.#options.escape === "\\" ? text.replace(/["\\]/g, "\\$&") : text.replaceAll('"', '""')}"`;
  }

  /** A reader skips a row of empty cells, unless one is in quotes or all the columns may be null. */
  #formatEmptyRow(cells: string[]): string {
    const types = this.#types;
    const isAllNull = types.length > 0 && types.every(({ optional }) => optional);
    // Other programs skip a blank line, so it is written only where quotes would mean another value.
    const prefersQuotes = cells.length === 1 && isAllNull && !allowsEmptyValue(types[0]!);
    if (isAllNull && (!prefersQuotes || this.#options.quotes === false)) return cells.join(this.#delimiter);
    const required = types.findIndex(({ optional }) => !optional);
    const index = Math.max(required, 0);
    try {
      return cells.with(index, this.#quote("")).join(this.#delimiter);
    } catch (error) {
      throw this.#addColumnToError(error, index);
    }
  }

  /** A reader skips a line that is identical to the header, so one cell is quoted to make the line differ. */
  #formatRowEqualToHeader(cells: string[]): string {
    const index = this.#options.quotes === false ? -1 : cells.findIndex((cell) => !cell.startsWith('"'));
    if (index >= 0) return cells.with(index, this.#quote(cells[index]!)).join(this.#delimiter);
    const problem = "is in a row that would be skipped as a repeat of the header";
    throw this.#addColumnToError(new ValueError(this.#names[0], problem, "Write it with `header: false`."), 0);
  }

  /** A reader would take tab-separated text to have no quoting if each line of a multi-line row looked like a row. */
  #checkIsOneRow(line: string, cells: string[], values: unknown[]): void {
    if (!line.includes('"')) return;
    const index = cells.findIndex((cell) => /[\r\n]/.test(cell));
    if (index < 0 || !fitsWithoutQuotes(line, "\t", cells.length)) return;
    const problem = "has line breaks that could be read as several rows without quoting";
    throw this.#addColumnToError(
      new ValueError(values[index], problem, "Write and read it with `quotes: true`."),
      index,
    );
  }
}
