// What a streaming job's records may be, beside lines of text. docs/reference/sequence-files-and-codecs.md describes each.

export const CODECS = ["gzip", "deflate", "bzip2", "zstd", "snappy", "lz4"] as const;
export type Codec = (typeof CODECS)[number];

export const CODEC_SUFFIXES: Record<Codec, string> = {
  gzip: ".gz",
  deflate: ".deflate",
  bzip2: ".bz2",
  zstd: ".zst",
  snappy: ".snappy",
  lz4: ".lz4",
};

export const CODEC_PACKAGE = "org.apache.hadoop.io.compress.";

/** A SequenceFile names its codec's class. One that is written here gets the first name that the codec has. */
export const CODEC_CLASSES: Record<string, Codec> = {
  DefaultCodec: "deflate",
  DeflateCodec: "deflate",
  GzipCodec: "gzip",
  BZip2Codec: "bzip2",
  ZStandardCodec: "zstd",
  SnappyCodec: "snappy",
  Lz4Codec: "lz4",
};

/** The full name of a Java class that a key or a value is stored as. Files may name any. */
export type Writable = string;

const IO = "org.apache.hadoop.io.";

export const WRITABLE = {
  text: `${IO}Text`,
  bytes: `${IO}BytesWritable`,
  typed: "org.apache.hadoop.typedbytes.TypedBytesWritable",
  null: `${IO}NullWritable`,
  boolean: `${IO}BooleanWritable`,
  byte: `${IO}ByteWritable`,
  short: `${IO}ShortWritable`,
  int: `${IO}IntWritable`,
  long: `${IO}LongWritable`,
  vInt: `${IO}VIntWritable`,
  vLong: `${IO}VLongWritable`,
  float: `${IO}FloatWritable`,
  double: `${IO}DoubleWritable`,
  map: `${IO}MapWritable`,
  sortedMap: `${IO}SortedMapWritable`,
} as const;

const INTEGERS: Writable[] = [
  WRITABLE.byte,
  WRITABLE.short,
  WRITABLE.int,
  WRITABLE.long,
  WRITABLE.vInt,
  WRITABLE.vLong,
];

export const isInteger = (writable: Writable): boolean => INTEGERS.includes(writable);

export const shortNameOf = (writable: Writable): string => writable.slice(writable.lastIndexOf(".") + 1);

export interface RecordTypes {
  key: Writable;
  value: Writable;
}

export const bothOf = (writable: Writable): RecordTypes => ({ key: writable, value: writable });

export const areSameTypes = (a: RecordTypes, b: RecordTypes): boolean => a.key === b.key && a.value === b.value;

export const describeTypes = ({ key, value }: RecordTypes): string =>
  `${shortNameOf(key)} keys and ${shortNameOf(value)} values`;

/** How records travel to or from a program, if not as lines. */
export type Framing = "typed" | "raw";

/** What a program that writes so gives. */
export const typesFramed = (framing: Framing | undefined): RecordTypes =>
  bothOf(framing === undefined ? WRITABLE.text : framing === "typed" ? WRITABLE.typed : WRITABLE.bytes);

/** A JavaScript regular expression. */
export interface Pattern {
  source: string;
  flags: string;
}

export type InputFormat =
  | { kind: "sequence"; as: "stored" | "text" | "bytes" }
  /** SequenceFiles, and lines in all other files. */
  | { kind: "auto" }
  | { kind: "fixed"; recordBytes: number }
  /** A record runs from one mark through the other. Patterns, unlike texts, are not looked for inside CDATA. */
  | { kind: "marked"; begin: string; end: string }
  | { kind: "matched"; begin: Pattern; end: Pattern };

export interface SequenceOutput {
  kind: "sequence";
  /** What the output's codec takes at a time, if it has one. */
  compresses: "records" | "blocks";
  blockBytes: number;
  /** Keys and values are bytes that already are of these classes. */
  serializedAs?: RecordTypes;
  /** Makes each part a MapFile: a folder with the data, and an index of one key in this many. */
  indexInterval?: number;
}

export type OutputFormat = SequenceOutput | { kind: "nothing" };

/** Fields count from 0, and both ends of a range are in it. */
export type FieldRange = [first: number, last: number];

export interface FieldsStage {
  kind: "fields";
  separator: string;
  /** What the fields are cut from. */
  source: "value" | "keyAndValue" | "keySeparatorAndValue";
  key: FieldRange[];
  value: FieldRange[];
  /** The value ends with all fields from this one on. */
  restFrom: number | null;
}

/** What Hadoop's own mappers and reducers do. */
export type LibraryMapper =
  { kind: "inverse" } | { kind: "tokens" } | { kind: "matches"; pattern: Pattern; group: number } | FieldsStage;
export type LibraryReducer = { kind: "longSum" } | FieldsStage;
