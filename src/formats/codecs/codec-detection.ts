import { HowdahError, unsupportedError } from "../../model/errors.ts";
import { CODEC_SUFFIXES, CODECS, type Codec } from "../../model/record-formats.ts";

/** Hadoop would decompress these, so reading them as text would be silently wrong. */
const UNSUPPORTED_CODEC_SUFFIXES = new Set([".lzo", ".lzo_deflate"]);

/** As in Hadoop, the suffix alone decides. */
export function detectCodecBySuffix(path: string): Codec | null {
  const suffix = path.slice(path.lastIndexOf("."));
  if (UNSUPPORTED_CODEC_SUFFIXES.has(suffix)) {
    throw unsupportedError(
      `the compression of ${path}`,
      "Decompress it, or recompress it with gzip, bzip2 or zstd.",
    );
  }
  return CODECS.find((codec) => CODEC_SUFFIXES[codec] === suffix) ?? null;
}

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

/** Tools such as zcat drop such bytes with a warning, but they may be records. */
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
