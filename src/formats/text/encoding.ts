import { detectBomEncoding } from "../../util/encoding.ts";
import { HowdahError } from "../../model/errors.ts";

export const UTF8_BOM_BYTES = 3;

function unsupportedEncodingError(path: string, encoding: string): HowdahError {
  const name = encoding.slice(0, "utf-16".length).toUpperCase();
  return new HowdahError("INPUT_ENCODING", `The input ${path} is ${name} text, which cannot be cut into lines.`, {
    remedy: `Convert it to UTF-8 first: iconv -f ${name} -t UTF-8 OLD > NEW`,
  });
}

/** Refuses a file that is not lines of bytes. Returns the length of its UTF-8 byte order mark, which is dropped. */
export function checkByteOrderMark(path: string, start: Buffer): number {
  const encoding = detectBomEncoding(start);
  if (encoding === undefined) return 0;
  if (encoding === "utf-8") return UTF8_BOM_BYTES;
  throw unsupportedEncodingError(path, encoding);
}

/** The standard name of the encoding of a file that starts with these bytes. */
export function resolveEncoding(path: string, start: Buffer, declaredEncoding: string | undefined): string {
  const bomEncoding = detectBomEncoding(start);
  // TextDecoder does not have UTF-32.
  if (bomEncoding?.startsWith("utf-32")) throw unsupportedEncodingError(path, bomEncoding);
  return bomEncoding ?? (declaredEncoding === undefined ? "utf-8" : new TextDecoder(declaredEncoding).encoding);
}

/** Whether a map can start to read this file in its middle. */
export function isSplittableText(path: string, start: Buffer, declaredEncoding: string | undefined): boolean {
  const encoding = resolveEncoding(path, start, declaredEncoding);
  // In these, a byte that looks like a line break or a delimiter may be part of another character.
  if (/^(utf-16|iso-2022|shift_jis|big5|gb)/.test(encoding)) return false;
  // Only the first split sees a byte order mark that overrides the name.
  return encoding === resolveEncoding(path, Buffer.alloc(0), declaredEncoding);
}
