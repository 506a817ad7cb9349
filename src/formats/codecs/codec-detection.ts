import { CODEC_NAMES, CODECS, type Codec } from "../../model/codecs.ts";
import { unsupportedError } from "../../model/errors.ts";

/** Hadoop would decompress files with these suffixes, so reading them as text would be silently wrong. */
const UNSUPPORTED_CODEC_SUFFIXES = new Set([".lzo", ".lzo_deflate"]);

export const RECOMPRESS_REMEDY = "Decompress it, or recompress it with gzip, bzip2 or zstd.";

/** Returns null for an uncompressed file. As in Hadoop, the suffix alone decides. */
export function detectCodecBySuffix(path: string): Codec | null {
  const suffix = path.slice(path.lastIndexOf("."));
  if (UNSUPPORTED_CODEC_SUFFIXES.has(suffix))
    throw unsupportedError(`the compression of ${path}`, RECOMPRESS_REMEDY);
  return CODEC_NAMES.find((codec) => CODECS[codec].suffix === suffix) ?? null;
}
