// The table of compression codecs. It holds only facts, so that a client or a tracker can use it without bundling any
// compression library. `src/formats/codecs/load-codec.ts` maps each name to the file that implements the codec.

export interface CodecTraits {
  /** The file name suffix, which chooses the decompressor for an input file and is added to an output file. */
  suffix: string;
  /** The simple names of Hadoop's classes for the codec. A SequenceFile that Howdah writes names the first. */
  hadoopClasses: readonly [string, ...string[]];
  /** The magic bytes, as a pattern over a file's start in Latin-1. Null if the codec has none that can be relied on. */
  signature: RegExp | null;
  /** Whether decompression can start in the middle of a file. */
  isSplittable: boolean;
  /** The library whose Hadoop property sets the compression level. Null if the level cannot be set. */
  levels: "zlib" | "zstd" | null;
  /** Whether the compressor starts cheaply enough to compress each record of a SequenceFile by itself. */
  compressesSingleRecords: boolean;
  /** What the codec is chosen for. A job that names it for map output gets deflate for size, and LZ4 for speed. */
  favors: "size" | "speed";
}

/* oxlint-disable no-control-regex -- Magic bytes include control characters. */
export const CODECS = {
  deflate: {
    suffix: ".deflate",
    hadoopClasses: ["DefaultCodec", "DeflateCodec"],
    signature: null,
    isSplittable: false,
    levels: "zlib",
    compressesSingleRecords: true,
    favors: "size",
  },
  gzip: {
    suffix: ".gz",
    hadoopClasses: ["GzipCodec"],
    signature: /^\x1f\x8b\x08[\0-\x1f]/,
    isSplittable: false,
    levels: "zlib",
    compressesSingleRecords: true,
    favors: "size",
  },
  bzip2: {
    suffix: ".bz2",
    hadoopClasses: ["BZip2Codec"],
    signature: /^BZh[1-9](1AY&SY.{4}[\0-\x06]|\x17rE8P\x90)/s,
    isSplittable: true,
    levels: null,
    // The system's bzip2 program would have to be started for each record.
    compressesSingleRecords: false,
    favors: "size",
  },
  zstd: {
    suffix: ".zst",
    hadoopClasses: ["ZStandardCodec"],
    // pzstd starts its files with a skippable frame of four bytes.
    signature: /^(P\*M\x18\x04\0\0\0.{4})?\x28\xb5\x2f\xfd/s,
    isSplittable: false,
    levels: "zstd",
    compressesSingleRecords: true,
    favors: "size",
  },
  snappy: {
    suffix: ".snappy",
    hadoopClasses: ["SnappyCodec"],
    signature: null,
    isSplittable: false,
    levels: null,
    compressesSingleRecords: true,
    favors: "speed",
  },
  lz4: {
    suffix: ".lz4",
    hadoopClasses: ["Lz4Codec"],
    signature: null,
    isSplittable: false,
    levels: null,
    compressesSingleRecords: true,
    favors: "speed",
  },
} as const satisfies Record<string, CodecTraits>;
/* oxlint-enable no-control-regex */

export type Codec = keyof typeof CODECS;

export const CODEC_NAMES = Object.keys(CODECS) as Codec[];

export const CODEC_SUFFIXES: string[] = CODEC_NAMES.map((codec) => CODECS[codec].suffix);

/** The Java package of every class in `hadoopClasses`. */
export const CODEC_PACKAGE = "org.apache.hadoop.io.compress.";

/** Maps the simple name of a Hadoop class to its codec. */
export const CODEC_CLASSES: Record<string, Codec> = Object.fromEntries(
  CODEC_NAMES.flatMap((codec) => CODECS[codec].hadoopClasses.map((className) => [className, codec])),
);
