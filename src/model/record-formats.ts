// The record formats of streaming jobs, and the mappers and reducers of Hadoop's library.
// docs/reference/sequence-files-and-codecs.md describes the formats.

/** The full name of the Java class that a key or a value is stored as. A file may name any class. */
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

/** The types of the records that a program writes in this framing. */
export function writableTypesForFraming(framing: RecordFraming | undefined): WritableTypes {
  if (framing === undefined) return uniformWritableTypes(WRITABLE.text);
  return uniformWritableTypes(framing === "typed" ? WRITABLE.typed : WRITABLE.bytes);
}

/** A JavaScript regular expression. */
export interface RegexSpec {
  source: string;
  flags: string;
}

export type InputFormat =
  | { kind: "sequence"; as: "stored" | "text" | "bytes" }
  /** SequenceFiles are read as such, and all other files as lines. */
  | { kind: "auto" }
  | { kind: "fixed"; recordBytes: number }
  /** A record runs from `begin` through `end`. Texts are also found inside CDATA sections, but patterns are not. */
  | { kind: "marked"; begin: string; end: string }
  | { kind: "matched"; begin: RegexSpec; end: RegexSpec };

export interface SequenceFileOutput {
  kind: "sequence";
  /** The unit that the output's codec compresses, if the output has a codec. */
  compresses: "records" | "blocks";
  blockBytes: number;
  /** Set if the keys and values are bytes that are already serialized as these classes. */
  serializedAs?: WritableTypes;
  /** Makes each part a MapFile: a folder with the data, and an index of one key in this many. */
  indexInterval?: number;
}

export type OutputFormat = SequenceFileOutput | { kind: "nothing" };

/** Fields count from 0, and a range includes both of its ends. */
export type FieldRange = [first: number, last: number];

export interface FieldSelectionStage {
  kind: "fields";
  separator: string;
  /** The text that is split into fields. */
  source: "value" | "keyAndValue" | "keySeparatorAndValue";
  key: FieldRange[];
  value: FieldRange[];
  /** The value ends with all fields from this one on. */
  restFrom: number | null;
}

/** The mappers of Hadoop's library that Howdah implements itself. */
export type LibraryMapper =
  | { kind: "inverse" }
  | { kind: "tokens" }
  | { kind: "matches"; pattern: RegexSpec; group: number }
  | FieldSelectionStage;
export type LibraryReducer = { kind: "longSum" } | FieldSelectionStage;
