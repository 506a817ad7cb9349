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
export type WritableClass = string;

const HADOOP_IO_PACKAGE = "org.apache.hadoop.io.";

export const WRITABLE = {
  text: `${HADOOP_IO_PACKAGE}Text`,
  bytes: `${HADOOP_IO_PACKAGE}BytesWritable`,
  typed: "org.apache.hadoop.typedbytes.TypedBytesWritable",
  null: `${HADOOP_IO_PACKAGE}NullWritable`,
  boolean: `${HADOOP_IO_PACKAGE}BooleanWritable`,
  byte: `${HADOOP_IO_PACKAGE}ByteWritable`,
  short: `${HADOOP_IO_PACKAGE}ShortWritable`,
  int: `${HADOOP_IO_PACKAGE}IntWritable`,
  long: `${HADOOP_IO_PACKAGE}LongWritable`,
  vInt: `${HADOOP_IO_PACKAGE}VIntWritable`,
  vLong: `${HADOOP_IO_PACKAGE}VLongWritable`,
  float: `${HADOOP_IO_PACKAGE}FloatWritable`,
  double: `${HADOOP_IO_PACKAGE}DoubleWritable`,
  map: `${HADOOP_IO_PACKAGE}MapWritable`,
  sortedMap: `${HADOOP_IO_PACKAGE}SortedMapWritable`,
} as const;

const INTEGER_WRITABLES: WritableClass[] = [
  WRITABLE.byte,
  WRITABLE.short,
  WRITABLE.int,
  WRITABLE.long,
  WRITABLE.vInt,
  WRITABLE.vLong,
];

export const isIntegerWritable = (writable: WritableClass): boolean => INTEGER_WRITABLES.includes(writable);

export const simpleClassName = (writable: WritableClass): string => writable.slice(writable.lastIndexOf(".") + 1);

export interface WritableTypes {
  key: WritableClass;
  value: WritableClass;
}

export const uniformWritableTypes = (writable: WritableClass): WritableTypes => ({
  key: writable,
  value: writable,
});

export const areSameWritableTypes = (a: WritableTypes, b: WritableTypes): boolean =>
  a.key === b.key && a.value === b.value;

export const describeWritableTypes = ({ key, value }: WritableTypes): string =>
  `${simpleClassName(key)} keys and ${simpleClassName(value)} values`;

/** How records travel to or from a program, if not as lines. */
export type RecordFraming = "typed" | "raw";

/** What a program that writes so gives. */
export const writableTypesForFraming = (framing: RecordFraming | undefined): WritableTypes =>
  uniformWritableTypes(
    framing === undefined ? WRITABLE.text : framing === "typed" ? WRITABLE.typed : WRITABLE.bytes,
  );

/** A JavaScript regular expression. */
export interface RegexSpec {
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
  | { kind: "matched"; begin: RegexSpec; end: RegexSpec };

export interface SequenceFileOutput {
  kind: "sequence";
  /** What the output's codec takes at a time, if it has one. */
  compresses: "records" | "blocks";
  blockBytes: number;
  /** Keys and values are bytes that already are of these classes. */
  serializedAs?: WritableTypes;
  /** Makes each part a MapFile: a folder with the data, and an index of one key in this many. */
  indexInterval?: number;
}

export type OutputFormat = SequenceFileOutput | { kind: "nothing" };

/** Fields count from 0, and both ends of a range are in it. */
export type FieldRange = [first: number, last: number];

export interface FieldSelectionStage {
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
  | { kind: "inverse" }
  | { kind: "tokens" }
  | { kind: "matches"; pattern: RegexSpec; group: number }
  | FieldSelectionStage;
export type LibraryReducer = { kind: "longSum" } | FieldSelectionStage;
