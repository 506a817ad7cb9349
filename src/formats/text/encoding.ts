// Which encodings a job's text input may have. `util/encoding.ts` chooses the encoding and decodes the bytes.

import { HowdahError } from "../../model/errors.ts";
import { chooseEncoding, standardEncodingName } from "../../util/encoding.ts";

export const ENCODING_REMEDY = 'Name the file\'s encoding in its format, as in { encoding: "windows-1252" }.';

/** In these encodings, a byte that looks like a line break or a delimiter may be part of another character. */
const UNSPLITTABLE_ENCODINGS = /^(utf-16|iso-2022|shift_jis|big5|gb)/;

/** For a file whose byte order mark is that of UTF-16 or UTF-32. */
export function unsupportedEncodingError(path: string, encoding: string): HowdahError {
  const name = encoding.slice(0, "utf-16".length).toUpperCase();
  return new HowdahError("INPUT_ENCODING", `The input ${path} is ${name} text, which cannot be cut into lines.`, {
    remedy: `Convert it to UTF-8 first: iconv -f ${name} -t UTF-8 OLD > NEW`,
  });
}

/** Returns the standard name of the encoding in which a TypeScript job reads a file that begins with `start`. */
export function resolveEncoding(path: string, start: Buffer, namedEncoding: string | undefined): string {
  const encoding = chooseEncoding(start, namedEncoding);
  // TextDecoder does not have UTF-32.
  if (encoding.startsWith("utf-32")) throw unsupportedEncodingError(path, encoding);
  return standardEncodingName(encoding);
}

/** Whether the file's encoding lets a map task start to read it in the middle. */
export function isSplittableText(path: string, start: Buffer, namedEncoding: string | undefined): boolean {
  const encoding = resolveEncoding(path, start, namedEncoding);
  if (UNSPLITTABLE_ENCODINGS.test(encoding)) return false;
  // Only the first split would see a byte order mark that overrides the named encoding.
  return encoding === standardEncodingName(namedEncoding ?? "utf-8");
}
