// Hive's `name=value` folders, as Hive, Spark, DuckDB and pyarrow spell them.

import { Decimal, isDecimalText } from "../../values/decimal.ts";
import { toIsoText } from "../../values/json.ts";
import { formatNumber, isNumeric } from "../../values/numbers.ts";
import { getField, type PlainObject } from "../../values/plain-objects.ts";
import { checkWellFormedText, ValueError, prependErrorPath } from "../../values/value-error.ts";
import { pathInStore } from "../../model/files/locations.ts";

/** The key in a Parquet footer under which Howdah records the types of the columns in the file's folder names. */
export const PARTITION_COLUMNS_KEY = "howdah.partitionColumns";

const NULL_VALUE = "__HIVE_DEFAULT_PARTITION__";
/** Matches the first character of text that some reader takes for null. Escaping that character keeps it text. */
const LOOKS_NULL = new RegExp(`^(?=(${NULL_VALUE}|null)$).`, "i");
/** Readers skip a folder whose name starts like this. */
const LOOKS_HIDDEN = /^[_.]/;
// oxlint-disable-next-line no-control-regex -- Control characters are among those that Hive escapes.
const RESERVED_CHARACTERS = /[\x00-\x1f\x7f"#%'*/:=?\\{[\]^]/g;
/** The longest name of a folder on most file systems. */
const MAX_NAME_BYTES = 255;

const percentEncoded = (character: string) =>
  `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`;
const escape = (text: string) => text.replace(RESERVED_CHARACTERS, percentEncoded);

/** Decodes percent escapes. Escapes that are not valid UTF-8 stay as they are. */
function unescape(text: string): string {
  return text.replace(/(%[0-9a-f]{2})+/gi, (escapes) => {
    try {
      return decodeURIComponent(escapes);
    } catch {
      return escapes;
    }
  });
}

/** Returns the partition folders of a row, each followed by a slash. */
export function toPartitionPath(row: PlainObject, columns: readonly string[]): string {
  let path = "";
  for (const name of columns) {
    try {
      path += `${toPartitionFolder(name, getField(row, name))}/`;
    } catch (error) {
      throw prependErrorPath(error, name);
    }
  }
  return path;
}

/** Whether a reader that infers types from folder names could mistake the value's type, as with the text "10". */
export function needsTypeRecorded(value: unknown): boolean {
  if (typeof value === "string") return isDecimalText(value) || /^(true|false|NaN|-?Infinity)$/.test(value);
  return value instanceof Decimal || typeof value === "bigint";
}

function toPartitionFolder(name: string, value: unknown): string {
  if (value === undefined)
    throw new ValueError(value, "is missing, and the output is partitioned by it", "Give it a value, or null.");
  const text =
    value === null ? NULL_VALUE : escape(formatPartitionValue(value)).replace(LOOKS_NULL, percentEncoded);
  const folder = `${escape(name).replace(LOOKS_HIDDEN, percentEncoded)}=${text}`;
  if (Buffer.byteLength(folder) <= MAX_NAME_BYTES) return folder;
  throw new ValueError(
    value,
    `makes a folder's name of more than ${MAX_NAME_BYTES} bytes`,
    "Partition by something shorter.",
  );
}

function formatPartitionValue(value: unknown): string {
  if (isNumeric(value)) return formatNumber(value);
  if (typeof value === "boolean") return String(value);
  if (value instanceof Date) return toIsoText(value);
  if (typeof value !== "string")
    throw new ValueError(value, "cannot name a folder", "Partition by text, a number, a boolean, a date or null.");
  checkWellFormedText(value);
  return value;
}

/**
 * Returns the columns that a file's folders give it, outermost first. `base` is the path that the user named. Every
 * `name=value` folder below `base` counts, as do those directly above it, so that one partition can be read by itself.
 */
export function parsePartitionValues(file: string, base = "/"): Map<string, string | null> {
  const folders = pathInStore(file).split("/").filter(Boolean).slice(0, -1);
  const isPartition = (folder: string) => folder.indexOf("=") > 0;
  let first = Math.min(pathInStore(base).split("/").filter(Boolean).length, folders.length);
  while (first > 0 && isPartition(folders[first - 1]!)) first--;
  const entries = folders
    .slice(first)
    .filter(isPartition)
    .map((folder) => {
      const separator = folder.indexOf("=");
      const name = unescape(folder.slice(0, separator));
      const text = folder.slice(separator + 1);
      return [name, text === NULL_VALUE ? null : unescape(text)] as const;
    });
  return new Map(entries);
}
