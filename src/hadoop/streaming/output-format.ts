// Translates -output, -outputformat and the properties that compress part files.

import { resolveLocation } from "../../client/locations.ts";
import { badOptionError } from "../../model/errors.ts";
import { MAX_WRITTEN_BLOCK_BYTES } from "../../model/limits.ts";
import {
  describeWritableTypes,
  WRITABLE,
  type WritableTypes,
  type SequenceFileOutput,
} from "../../model/record-formats.ts";
import { CODEC_CLASSES, CODECS, type Codec } from "../../model/codecs.ts";
import type { StreamingOutputSpec, StageSpec } from "../../model/spec.ts";
import { assertDefined } from "../../util/assert.ts";
import { quoteExcerpt } from "../../util/text.ts";
import { NeedsJavaError } from "../compatibility/needs-java.ts";
import { resolveHadoopClass } from "./java-classes.ts";
import { declaredClass, declaredOutputTypes } from "./declared-types.ts";
import type { TranslationContext } from "./translation-context.ts";

interface OutputFormatTraits {
  as: "text" | "sequence" | "binary" | "map" | "nothing";
  /** A part file is made only when its first record comes. */
  isLazy?: boolean;
}

const LAZY_OUTPUT_FORMAT: OutputFormatTraits = { as: "text", isLazy: true };

export const OUTPUT_FORMAT_CLASSES: Record<string, OutputFormatTraits> = {
  TextOutputFormat: { as: "text" },
  SequenceFileOutputFormat: { as: "sequence" },
  SequenceFileAsBinaryOutputFormat: { as: "binary" },
  MapFileOutputFormat: { as: "map" },
  NullOutputFormat: { as: "nothing" },
  LazyOutputFormat: LAZY_OUTPUT_FORMAT,
  MultipleTextOutputFormat: { as: "text", isLazy: true },
  MultipleSequenceFileOutputFormat: { as: "sequence", isLazy: true },
};

const ZLIB_LEVELS = "NO_COMPRESSION BEST_SPEED TWO THREE FOUR FIVE SIX SEVEN EIGHT BEST_COMPRESSION".split(" ");
const MAX_ZSTD_LEVEL = 22;
const DEFAULT_BLOCK_BYTES = 1_000_000;
const DEFAULT_INDEX_INTERVAL = 128;

/** `lastStage` is the stage whose records reach the part files. `types` is null if only the input files know them. */
export function translateOutput(
  context: TranslationContext,
  lastStage: StageSpec,
  types: WritableTypes | null,
): StreamingOutputSpec {
  const { args, properties, directory } = context;
  const { as, isLazy = false } = resolveOutputFormat(context);
  const isKeyOnly = lastStage.kind === "program" && lastStage.stdout.kind === "line";
  const codecName = properties.getString("mapreduce.output.fileoutputformat.compress.codec") ?? "DefaultCodec";
  const isCompressed =
    properties.getBoolean("mapreduce.output.fileoutputformat.compress", false) && as !== "nothing";
  const unit = isCompressed && as !== "text" ? translateCompressionType(context) : "records";
  const compression = isCompressed && unit ? resolveHadoopClass(codecName, "output codec", CODEC_CLASSES) : null;
  const compressionLevel = translateCompressionLevel(context, compression);

  const output: StreamingOutputSpec = {
    path: resolveLocation(assertDefined(args.first("output"), "-output has been checked"), directory),
    overwrite: args.has("overwrite"),
    layout: {
      parts: isKeyOnly ? "key" : "both",
      separator: properties.getString("mapreduce.output.textoutputformat.separator") ?? "\t",
    },
    compression,
    ...(compressionLevel !== undefined && { compressionLevel }),
    lazy: isLazy || args.has("lazyOutput"),
    successMarker: properties.getBoolean("mapreduce.fileoutputcommitter.marksuccessfuljobs", true),
  };
  if (as === "text") return output;
  if (as === "nothing") return { ...output, format: { kind: "nothing" } };
  const format = translateSequenceFileFormat(context, compression, unit ?? "records");
  if (as === "binary") format.serializedAs = translateBinaryOutputTypes(context, lastStage, types);
  if (as === "map")
    format.indexInterval = properties.getInteger("io.map.index.interval", 1) ?? DEFAULT_INDEX_INTERVAL;
  return { ...output, format };
}

function resolveOutputFormat({ args, properties }: TranslationContext): OutputFormatTraits {
  const className = args.first("outputformat") ?? "TextOutputFormat";
  const traits = resolveHadoopClass(className, "output format", OUTPUT_FORMAT_CLASSES);
  const legsProperty = "mapred.outputformat.numOfTrailingLegs";
  if (traits === LAZY_OUTPUT_FORMAT) {
    const inner = properties.getString("mapreduce.output.lazyoutputformat.outputformat") ?? "TextOutputFormat";
    return { ...resolveHadoopClass(inner, "output format", OUTPUT_FORMAT_CLASSES), isLazy: true };
  }
  if (traits.isLazy && properties.getInteger(legsProperty, 0)) {
    throw new NeedsJavaError(
      legsProperty,
      "To name output after its input, have the mapper write in $mapreduce_task_output_dir. Its input is $mapreduce_map_input_file.",
    );
  }
  return traits;
}

/** Returns null for no compression. */
function translateCompressionType({ properties }: TranslationContext): SequenceFileOutput["compresses"] | null {
  const property = "mapreduce.output.fileoutputformat.compress.type";
  const type = properties.getString(property)?.trim().toUpperCase() ?? "RECORD";
  if (type === "NONE") return null;
  if (type === "RECORD" || type === "BLOCK") return type === "RECORD" ? "records" : "blocks";
  throw badOptionError(`${property} is ${quoteExcerpt(type)}.`, "It must be NONE, RECORD or BLOCK.");
}

function translateCompressionLevel({ properties }: TranslationContext, codec: Codec | null): number | undefined {
  const levels = codec && CODECS[codec].levels;
  if (levels === "zstd") return properties.getInteger("io.compression.codec.zstd.level", -1000, MAX_ZSTD_LEVEL);
  const name = properties.getString("zlib.compress.level")?.trim().toUpperCase() ?? "DEFAULT_COMPRESSION";
  if (levels !== "zlib" || name === "DEFAULT_COMPRESSION") return undefined;
  if (ZLIB_LEVELS.includes(name)) return ZLIB_LEVELS.indexOf(name);
  throw badOptionError(
    `zlib.compress.level is ${quoteExcerpt(name)}.`,
    `It must be one of ${ZLIB_LEVELS.join(", ")}.`,
  );
}

function translateSequenceFileFormat(
  { properties, warn }: TranslationContext,
  codec: Codec | null,
  unit: SequenceFileOutput["compresses"],
): SequenceFileOutput {
  const needsBlocks = codec !== null && !CODECS[codec].compressesSingleRecords;
  if (needsBlocks && unit === "records")
    warn(
      `With ${CODECS[codec].hadoopClasses[0]}, SequenceFiles are compressed by BLOCK, not by RECORD. Their readers get the same records.`,
    );
  const blockBytes = properties.getInteger("io.seqfile.compress.blocksize", 1) ?? DEFAULT_BLOCK_BYTES;
  return {
    kind: "sequence",
    compresses: needsBlocks ? "blocks" : unit,
    // The block size changes no record, so a larger value is capped and not refused.
    blockBytes: Math.min(blockBytes, MAX_WRITTEN_BLOCK_BYTES),
  };
}

function translateBinaryOutputTypes(
  context: TranslationContext,
  lastStage: StageSpec,
  types: WritableTypes | null,
): WritableTypes {
  const isBytes = (writable: string) => writable === WRITABLE.bytes || writable === WRITABLE.typed;
  if (!types || !isBytes(types.key) || !isBytes(types.value)) {
    throw badOptionError(
      `SequenceFileAsBinaryOutputFormat takes only bytes, and the job gives ${types ? describeWritableTypes(types) : "what its input holds"}.`,
      "Use -io rawbytes, or SequenceFileAsBinaryInputFormat, or else SequenceFileOutputFormat.",
    );
  }
  const defaultTypes = lastStage.kind === "program" ? types : declaredOutputTypes(context);
  return {
    key: declaredClass(context, "mapreduce.output.seqbinaryoutputformat.key.class") ?? defaultTypes.key,
    value: declaredClass(context, "mapreduce.output.seqbinaryoutputformat.value.class") ?? defaultTypes.value,
  };
}
