// Translates the partitioner, the comparator, and the properties that tune the sort.

import { CODEC_CLASSES, CODECS } from "../../model/codecs.ts";
import { badOptionError } from "../../model/errors.ts";
import { MAX_MERGE_FACTOR, MAX_SORT_BUFFER_BYTES, MiB } from "../../model/limits.ts";
import { isIntegerWritable, simpleClassName, WRITABLE, type WritableClass } from "../../model/record-formats.ts";
import {
  WHOLE_KEY_RANGE,
  type KeyFieldSelection,
  type MapReduceSpec,
  type PartitionerSpec,
  type RunCodec,
} from "../../model/spec.ts";
import { NeedsJavaError } from "../compatibility/needs-java.ts";
import { resolveHadoopClass } from "./java-classes.ts";
import { parseKeyOptions } from "./key-options.ts";
import type { TranslationContext } from "./translation-context.ts";

/**
 * A sort buffer of this size usually holds the map output of a split of the default size, so that most maps spill
 * once.
 */
const DEFAULT_SORT_MB = 128;
/** Each run in a merge takes 64 KiB and a file descriptor. */
const DEFAULT_MERGE_FACTOR = 200;

const MIN_INT = -(2 ** 31);

export const PARTITIONERS = {
  HashPartitioner: "hash",
  KeyFieldBasedPartitioner: "fields",
  BinaryPartitioner: "slice",
} as const;

/** Most of Hadoop's comparators only name the natural order of one class of keys. */
export const COMPARATORS: Record<string, { of: WritableClass; reverse?: boolean } | "fields"> = {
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

export function translateShuffle(
  context: TranslationContext,
  key: WritableClass,
  reduces: number,
): ShuffleSettings {
  const { properties } = context;
  const separator = properties.getString("mapreduce.map.output.key.field.separator") ?? "\t";
  const sortMb = properties.getInteger("mapreduce.task.io.sort.mb", 1) ?? DEFAULT_SORT_MB;
  const mergeFactor = properties.getInteger("mapreduce.task.io.sort.factor", 2) ?? DEFAULT_MERGE_FACTOR;
  const runCodec = translateMapOutputCodec(context);
  // Without reduces nothing is hashed or sorted, so the class of the keys is not checked.
  const keys: ShuffleKeyInfo = {
    kind: reduces > 0 || isIntegerWritable(key) ? keyKindOf(key) : "bytes",
    separator,
    checkedClass: reduces > 0 ? key : null,
  };
  return {
    partitioning: translatePartitioning(context, keys),
    ordering: translateOrdering(context, keys),
    // The buffer's size and the merge factor do not change the output, so a larger value is capped and not refused.
    sortBufferBytes: Math.min(sortMb * MiB, MAX_SORT_BUFFER_BYTES),
    mergeFactor: Math.min(mergeFactor, MAX_MERGE_FACTOR),
    ...(runCodec && { runCodec }),
  };
}

interface ShuffleKeyInfo {
  kind: KeyKind;
  separator: string;
  /** The class that the partitioner and the comparator must accept, or null if the job has no shuffle. */
  checkedClass: WritableClass | null;
}

function keyKindOf(key: WritableClass): KeyKind {
  if (key === WRITABLE.text || key === WRITABLE.bytes || key === WRITABLE.typed) return "bytes";
  if (key === WRITABLE.float || key === WRITABLE.double) return "float";
  if (isIntegerWritable(key) || key === WRITABLE.null) return "integer";
  throw new NeedsJavaError(`sorting keys of the class ${key}`, "Add -mapper cat, which makes text of them.");
}

function checkKeyClass(
  { checkedClass: key }: ShuffleKeyInfo,
  className: string,
  isAccepted: (key: WritableClass) => boolean,
): void {
  if (key === null || isAccepted(key)) return;
  throw badOptionError(
    `${simpleClassName(className.trim())} cannot take the job's keys, which are of the class ${simpleClassName(key)}.`,
    "Leave it out, or have the mapper give other keys. A program that prints lines gives Text, for KeyFieldBasedComparator and KeyFieldBasedPartitioner.",
  );
}

const hasFields = (key: WritableClass) => key === WRITABLE.text || isIntegerWritable(key);

/**
 * Chooses the codec for map output. Only Howdah reads map output, so the codec's name is taken only as a choice
 * between speed and size.
 */
function translateMapOutputCodec({ properties }: TranslationContext): RunCodec | null {
  const className = properties.getString("mapreduce.map.output.compress.codec") ?? "";
  if (!properties.getBoolean("mapreduce.map.output.compress", false)) return null;
  const nameParts = className.split(/\W+/);
  const favorsSize = Object.entries(CODEC_CLASSES).some(
    ([simpleName, codec]) => nameParts.includes(simpleName) && CODECS[codec].favors === "size",
  );
  return favorsSize ? "deflate" : "lz4";
}

function translatePartitioning(
  { args, properties, warn }: TranslationContext,
  keys: ShuffleKeyInfo,
): PartitionerSpec {
  const { separator } = keys;
  const property = "mapreduce.partition.keypartitioner.options";
  const options = properties.getString(property);
  const fields = properties.getInteger("num.key.fields.for.partition", 0);
  const className =
    args.first("partitioner") ?? properties.getString("mapred.partitioner.class") ?? "HashPartitioner";
  const partitioner = resolveHadoopClass(className, "partitioner", PARTITIONERS);
  if (partitioner !== "fields" && options)
    warn(`As in Hadoop, ${property} does nothing without -partitioner KeyFieldBasedPartitioner.`);
  if (partitioner === "hash") return { kind: keys.kind };
  if (partitioner === "slice") {
    checkKeyClass(keys, className, () => keys.kind === "bytes");
    return {
      kind: "slice",
      firstByte: properties.getInteger("mapreduce.partition.binarypartitioner.left.offset", MIN_INT) ?? 0,
      lastByte: properties.getInteger("mapreduce.partition.binarypartitioner.right.offset", MIN_INT) ?? -1,
    };
  }
  checkKeyClass(keys, className, hasFields);
  if (fields) return { kind: "ranges", separator, ranges: [{ ...WHOLE_KEY_RANGE, endField: fields }] };
  if (!options || fields === 0) return { kind: "javaString" };
  return { kind: "ranges", separator, ranges: parseKeyOptions(options, property, warn) };
}

function translateOrdering(
  { properties, warn }: TranslationContext,
  keys: ShuffleKeyInfo,
): KeyFieldSelection | null {
  const { separator } = keys;
  const property = "mapreduce.partition.keycomparator.options";
  const classProperty = "mapreduce.job.output.key.comparator.class";
  const options = properties.getString(property);
  const className = properties.getString(classProperty) ?? "Text$Comparator";
  const comparator = resolveHadoopClass(className, "comparator", COMPARATORS);
  if (comparator === "fields") {
    checkKeyClass(keys, className, hasFields);
    if (options) return { separator, ranges: parseKeyOptions(options, property, warn) };
  } else {
    if (comparator.of !== WRITABLE.text)
      checkKeyClass(keys, className, (key) => comparator.of === (key === WRITABLE.typed ? WRITABLE.bytes : key));
    if (options)
      warn(`As in Hadoop, ${property} does nothing without -D ${classProperty}=KeyFieldBasedComparator.`);
  }
  const reverse = comparator !== "fields" && comparator.reverse === true;
  return keys.kind === "integer" ? { separator, ranges: [{ ...WHOLE_KEY_RANGE, numeric: true, reverse }] } : null;
}
