import { badOption, unsupported } from "../../model/errors.ts";
import { MAX_MERGE_FACTOR, MAX_SORT_BUFFER_BYTES, MiB } from "../../model/limits.ts";
import { isInteger, shortNameOf, WRITABLE, type Writable } from "../../model/record-formats.ts";
import {
  WHOLE_KEY,
  type KeyRanges,
  type MapReduceSpec,
  type Partitioning,
  type RunCodec,
} from "../../model/spec.ts";
import { chooseClass } from "./classes.ts";
import { parseKeyOptions } from "./key-options.ts";
import type { Translation } from "./translation.ts";

/** Holds all that a split of the default size usually gives, so that most maps spill once. */
const DEFAULT_SORT_MB = 128;
/** Each run in a merge takes 64 KiB and a file descriptor. */
const DEFAULT_MERGE_FACTOR = 200;

const MIN_INT = -(2 ** 31);

export const PARTITIONERS = {
  HashPartitioner: "hash",
  KeyFieldBasedPartitioner: "fields",
  BinaryPartitioner: "slice",
} as const;

/** The order that keys of each class have anyway, and two more. */
export const COMPARATORS: Record<string, { of: Writable; reverse?: boolean } | "fields"> = {
  KeyFieldBasedComparator: "fields",
  Text$Comparator: { of: WRITABLE.text },
  BytesWritable$Comparator: { of: WRITABLE.bytes },
  IntWritable$Comparator: { of: WRITABLE.int },
  LongWritable$Comparator: { of: WRITABLE.long },
  LongWritable$DecreasingComparator: { of: WRITABLE.long, reverse: true },
  FloatWritable$Comparator: { of: WRITABLE.float },
  DoubleWritable$Comparator: { of: WRITABLE.double },
};

export type ShuffleSettings = Pick<
  MapReduceSpec,
  "partitioning" | "ordering" | "sortBufferBytes" | "mergeFactor" | "runCodec"
>;

/** How Hadoop hashes a key. Integers also sort as numbers. */
type KeyKind = "bytes" | "integer" | "float";

export function translateShuffle(translation: Translation, key: Writable, reduces: number): ShuffleSettings {
  const { properties } = translation;
  const separator = properties.text("mapreduce.map.output.key.field.separator") ?? "\t";
  const sortMb = properties.integer("mapreduce.task.io.sort.mb", 1) ?? DEFAULT_SORT_MB;
  const mergeFactor = properties.integer("mapreduce.task.io.sort.factor", 2) ?? DEFAULT_MERGE_FACTOR;
  const runCodec = runCodecOf(translation);
  // With no reduces nothing is hashed or sorted, so any key will do for any class.
  const keys: Keys = {
    kind: reduces > 0 || isInteger(key) ? kindOf(key) : "bytes",
    separator,
    mustFit: reduces > 0 ? key : null,
  };
  return {
    partitioning: partitioningOf(translation, keys),
    ordering: orderingOf(translation, keys),
    // Neither changes the output, so a larger value is capped and not refused.
    sortBufferBytes: Math.min(sortMb * MiB, MAX_SORT_BUFFER_BYTES),
    mergeFactor: Math.min(mergeFactor, MAX_MERGE_FACTOR),
    ...(runCodec && { runCodec }),
  };
}

interface Keys {
  kind: KeyKind;
  separator: string;
  mustFit: Writable | null;
}

function kindOf(key: Writable): KeyKind {
  if (key === WRITABLE.text || key === WRITABLE.bytes || key === WRITABLE.typed) return "bytes";
  if (key === WRITABLE.float || key === WRITABLE.double) return "float";
  if (isInteger(key) || key === WRITABLE.null) return "integer";
  throw unsupported(`sorting keys of the class ${key}`, "Add -mapper cat, which makes text of them.");
}

function checkFits({ mustFit: key }: Keys, className: string, fits: (key: Writable) => boolean): void {
  if (key === null || fits(key)) return;
  throw badOption(
    `${shortNameOf(className.trim())} cannot take the job's keys, which are of the class ${shortNameOf(key)}.`,
    "Leave it out, or have the mapper give other keys. A program that prints lines gives Text, for KeyFieldBasedComparator and KeyFieldBasedPartitioner.",
  );
}

const hasFields = (key: Writable) => key === WRITABLE.text || isInteger(key);

/** Nobody but Howdah reads these files, so all that a codec's name says is whether speed or size matters more. */
function runCodecOf({ properties }: Translation): RunCodec | null {
  const codec = properties.text("mapreduce.map.output.compress.codec") ?? "";
  if (!properties.flag("mapreduce.map.output.compress", false)) return null;
  return /\b(Default|Deflate|Gzip|BZip2|ZStandard)Codec\b/.test(codec) ? "deflate" : "lz4";
}

function partitioningOf({ args, properties, warn }: Translation, keys: Keys): Partitioning {
  const { separator } = keys;
  const property = "mapreduce.partition.keypartitioner.options";
  const options = properties.text(property);
  const fields = properties.integer("num.key.fields.for.partition", 0);
  const className = args.first("partitioner") ?? properties.text("mapred.partitioner.class") ?? "HashPartitioner";
  const partitioner = chooseClass(className, "partitioner", PARTITIONERS);
  if (partitioner !== "fields" && options)
    warn(`As in Hadoop, ${property} does nothing without -partitioner KeyFieldBasedPartitioner.`);
  if (partitioner === "hash") return { kind: keys.kind };
  if (partitioner === "slice") {
    checkFits(keys, className, () => keys.kind === "bytes");
    return {
      kind: "slice",
      firstByte: properties.integer("mapreduce.partition.binarypartitioner.left.offset", MIN_INT) ?? 0,
      lastByte: properties.integer("mapreduce.partition.binarypartitioner.right.offset", MIN_INT) ?? -1,
    };
  }
  checkFits(keys, className, hasFields);
  if (fields) return { kind: "ranges", separator, ranges: [{ ...WHOLE_KEY, endField: fields }] };
  if (!options || fields === 0) return { kind: "javaString" };
  return { kind: "ranges", separator, ranges: parseKeyOptions(options, property, warn) };
}

function orderingOf({ properties, warn }: Translation, keys: Keys): KeyRanges | null {
  const { separator } = keys;
  const property = "mapreduce.partition.keycomparator.options";
  const classProperty = "mapreduce.job.output.key.comparator.class";
  const options = properties.text(property);
  const className = properties.text(classProperty) ?? "Text$Comparator";
  const comparator = chooseClass(className, "comparator", COMPARATORS);
  if (comparator === "fields") {
    checkFits(keys, className, hasFields);
    if (options) return { separator, ranges: parseKeyOptions(options, property, warn) };
  } else {
    if (comparator.of !== WRITABLE.text)
      checkFits(keys, className, (key) => comparator.of === (key === WRITABLE.typed ? WRITABLE.bytes : key));
    if (options)
      warn(`As in Hadoop, ${property} does nothing without -D ${classProperty}=KeyFieldBasedComparator.`);
  }
  const reverse = comparator !== "fields" && comparator.reverse === true;
  return keys.kind === "integer" ? { separator, ranges: [{ ...WHOLE_KEY, numeric: true, reverse }] } : null;
}
