// The quoting rules on which the CSV reader and writer must agree, so that a format reads back its own output.

/** The delimiters that are tried if the format names none. The first is the default. */
export const CANDIDATE_DELIMITERS = [",", ";", "\t", "|"] as const;

/** Excel's own way to name the delimiter, on the first line. */
export const EXCEL_SEP_LINE = /^(?:sep=([^"\r\n\u0080-\uffff])|"sep=([^"\r\n\u0080-\uffff])")[\r\n]/i;

/** Text that a reader would change or misread without quotes. `sep=` starts the line that names Excel's delimiter. */
export const UNSAFE_WITHOUT_QUOTES = /["\r\n\ufeff]|^\s|\s$|^sep=/i;

export const ANY_DELIMITER = /[,;\t|]/;

/** Whether a writer that quotes only where it must could have quoted this text. */
export function mayNeedQuotes(text: string, delimiter: string): boolean {
  return text === "" || UNSAFE_WITHOUT_QUOTES.test(text) || ANY_DELIMITER.test(text) || text.includes(delimiter);
}

export const LINE_BREAK = /\r\n|\r|\n/;

/** Whether each line of a record would be a whole row if its quotes were ordinary characters. */
export function fitsWithoutQuotes(record: string, delimiter: string, width: number): boolean {
  return record.split(LINE_BREAK).every((line) => line === "" || line.split(delimiter).length === width);
}
