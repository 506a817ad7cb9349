import type { Codec } from "../../model/codecs.ts";
import type { CodecImplementation } from "./codec.ts";

/** Each codec is loaded on first use, so that a job pays only for the codecs that it needs. */
const LOADERS: Record<Codec, () => Promise<CodecImplementation>> = {
  deflate: async () => (await import("./zlib.ts")).deflateCodec,
  gzip: async () => (await import("./zlib.ts")).gzipCodec,
  bzip2: async () => (await import("./bzip2.ts")).bzip2Codec,
  zstd: async () => (await import("./zstd.ts")).zstdCodec,
  snappy: async () => (await import("./hadoop-block-framing.ts")).snappyCodec,
  lz4: async () => (await import("./hadoop-block-framing.ts")).lz4Codec,
};

export const loadCodec = (codec: Codec): Promise<CodecImplementation> => LOADERS[codec]();
