// The errors that all codecs throw for damaged data.

import type { Codec } from "../../model/codecs.ts";
import { HowdahError } from "../../model/errors.ts";
import { MAX_SEQUENCE_BLOCK_BYTES } from "../../model/limits.ts";
import { MalformedDataError, OversizedItemError } from "../../records/byte-strings.ts";

export function corruptInputError(path: string, codec: Codec, detail: string): HowdahError {
  return new HowdahError("INPUT_CORRUPT", `The input ${path} is corrupt, or is not ${codec} data: ${detail}.`, {
    remedy: "Replace it with a good copy. If it is not compressed, remove the suffix from its name.",
  });
}

export function truncatedInputError(path: string, codec: Codec): HowdahError {
  return new HowdahError(
    "INPUT_CORRUPT",
    `The input ${path} is cut short: it ends in the middle of its ${codec} data.`,
    {
      remedy:
        "It was probably truncated in a copy or a download, or is still being written. Replace it with a whole copy.",
    },
  );
}

/** The error for bytes after the compressed data. Tools such as zcat only warn of them, but they may be records. */
export function trailingBytesError(path: string, codec: Codec): HowdahError {
  return new HowdahError(
    "INPUT_CORRUPT",
    `In the input ${path}, other bytes follow the end of whole ${codec} data.`,
    {
      remedy:
        "Something was probably appended to the file. Decompress it, add the appended bytes if they are records, and compress it again.",
    },
  );
}

/** The error for a corrupt buffer inside a SequenceFile, whose reader adds the file's name and the position. */
export const corruptBufferError = (codec: Codec): MalformedDataError =>
  new MalformedDataError(`its ${codec} data is wrong`);

export const oversizedBufferError = (): OversizedItemError =>
  new OversizedItemError("a decompressed record or block", MAX_SEQUENCE_BLOCK_BYTES);
