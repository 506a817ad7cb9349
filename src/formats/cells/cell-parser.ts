// Reads a value of a column's type from text, such as a CSV cell or the name of a partition's folder.

import { createConformer } from "../../values/conform.ts";
import { parseJson } from "../../values/json.ts";
import { parseNumber } from "../../values/numbers.ts";
import { ValueError } from "../../values/value-error.ts";
import { formatNonNullType, type DataType } from "../../model/columns/data-type.ts";
import { errorMessage } from "../../model/errors.ts";
import { MAX_NUMBER_DIGITS } from "../../model/limits.ts";
import { formatCount } from "../../util/text.ts";
import { toIsoDate, toIsoTime, toIsoTimestamp, type DateOrderSetting } from "./date-text.ts";
import { toPlainNumber, type DecimalMarkSetting } from "./number-text.ts";

export interface CellOptions {
  decimal?: DecimalMarkSetting;
  dateOrder?: DateOrderSetting;
}

/** Throws a `ValueError` if the text is not a value of the type. */
export type CellParser = (text: string) => unknown;

const TRUE_PATTERN = /^(?:true|t|yes|y|1)$/i;
const FALSE_PATTERN = /^(?:false|f|no|n|0)$/i;
const NOT_FINITE = /^(?:nan|([+-]?)inf(?:inity)?)$/i;
/** An integer that a number holds exactly. */
const SHORT_INTEGER = /^-?\d{1,15}$/;
/** The most digits that are needed to tell two 32-bit floats apart. */
const FLOAT32_DIGITS = 9;

/** Whether empty text is a value of this type, and not only a way to write null. */
export const allowsEmptyValue = ({ kind }: DataType): boolean => kind === "string" || kind === "bytes";

/** Empty text is null if the type allows that. Spaces around a value are dropped, unless it is a string. */
export function createCellParser(type: DataType, options: CellOptions = {}): CellParser {
  if (type.kind === "string") return type.optional ? (text) => text || null : (text) => text;
  const parse = createValueParser(type, options);
  const conform = createConformer(type, "json");
  return (cell) => {
    const text = cell.trim();
    // Hive and MySQL write null as \N.
    if (type.optional && (text === "" || text === "\\N")) return null;
    if (text === "" && !allowsEmptyValue(type)) throw emptyCellError(cell, type);
    try {
      return conform(parse(text));
    } catch (error) {
      throw withOriginalCell(error, cell);
    }
  };
}

function emptyCellError(cell: string, type: DataType): ValueError {
  const isNested = type.kind === "list" || type.kind === "map" || type.kind === "struct";
  const change = isNested ? "add `optional: true` to its type" : `make its type "${formatNonNullType(type)}?"`;
  return new ValueError(cell, "is empty", `If it may be, ${change}.`);
}

/** Makes an error show the cell as it was written, and not a partly converted value. */
function withOriginalCell(error: unknown, cell: string): unknown {
  if (error instanceof SyntaxError) return new ValueError(cell, `is not JSON (${errorMessage(error)})`);
  if (error instanceof RangeError)
    return new ValueError(cell, `has more than the limit of ${formatCount(MAX_NUMBER_DIGITS)} digits`);
  if (error instanceof ValueError && error.path === "") return new ValueError(cell, error.problem, error.remedy);
  return error;
}

/** Returns a parser that only decodes the text. `createCellParser` then checks the result against the whole type. */
function createValueParser(type: DataType, { decimal, dateOrder }: CellOptions): CellParser {
  switch (type.kind) {
    case "boolean":
      return parseBoolean;
    case "integer":
    case "decimal":
      return (text) => (SHORT_INTEGER.test(text) ? Number(text) : toPlainNumber(text, decimal));
    case "float":
      return (text) => parseFloatCell(type.bits, text, decimal);
    case "date":
      return (text) => toIsoDate(text, dateOrder);
    case "time":
      return toIsoTime;
    case "timestamp":
      return (text) => toIsoTimestamp(text, dateOrder);
    case "string":
    case "uuid":
    case "bytes":
    case "null":
      return (text) => text;
    case "json":
    case "interval":
    case "list":
    case "map":
    case "struct":
      return parseJson;
  }
}

function parseBoolean(text: string): boolean {
  if (TRUE_PATTERN.test(text)) return true;
  if (FALSE_PATTERN.test(text)) return false;
  throw new ValueError(text, "is neither true nor false");
}

function parseFloatCell(bits: number, text: string, decimal: DecimalMarkSetting): unknown {
  const special = NOT_FINITE.exec(text);
  if (special) return special[1] === undefined ? NaN : Number(`${special[1]}Infinity`);
  const number = parseNumber(toPlainNumber(text, decimal));
  return bits === 32 && typeof number === "number" ? asFloat32(number) : number;
}

/**
 * Returns the 32-bit float of which `number` is a rounded printout, as 0.1 is of 0.10000000149011612. If `number` is no
 * such printout, it is returned unchanged.
 */
function asFloat32(number: number): number {
  const float = Math.fround(number);
  for (let digits = 1; digits <= FLOAT32_DIGITS; digits++)
    if (Number(float.toPrecision(digits)) === number) return float;
  return number;
}
