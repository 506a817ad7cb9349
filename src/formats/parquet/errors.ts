// Decoders throw `MalformedDataError` and `UnsupportedFeatureError`. The caller that knows the file and the column
// turns them into a `HowdahError`.

import { HowdahError, unsupportedError } from "../../model/errors.ts";
import { MalformedDataError } from "../../records/byte-strings.ts";

/** A valid feature that cannot be read. The message names it, as in "LZO compression". */
export class UnsupportedFeatureError extends Error {}

/** Adds the file and the column to a decoder's error. Any other error is returned unchanged. */
export function toParquetInputError(error: unknown, path: string, column?: string): unknown {
  if (error instanceof MalformedDataError) {
    const detail = column === undefined ? error.message : `in its column ${column}, ${error.message}`;
    return new HowdahError("INPUT_CORRUPT", `The input ${path} is corrupt, or is not Parquet: ${detail}.`, {
      remedy: "Replace it with a good copy.",
    });
  }
  if (!(error instanceof UnsupportedFeatureError)) return error;
  if (column === undefined)
    return unsupportedError(`${error.message}, which ${path} has`, "Write the file without it.");
  return unsupportedError(
    `${error.message}, which the column ${column} of ${path} has`,
    "Name the other columns in parquet({ columns }), or write the file without it.",
  );
}
