import { absolutePath } from "../../client/locations.ts";
import { badOption, unsupported } from "../../model/errors.ts";
import { MAX_WRITTEN_BLOCK_BYTES } from "../../model/limits.ts";
import {
  CODEC_CLASSES,
  describeTypes,
  WRITABLE,
  type Codec,
  type RecordTypes,
  type SequenceOutput,
} from "../../model/record-formats.ts";
import type { OutputSpec, StageSpec } from "../../model/spec.ts";
import { excerpt } from "../../util/text.ts";
import { chooseClass } from "./classes.ts";
import { declaredClass, declaredOutputTypes } from "./declared-types.ts";
import type { Translation } from "./translation.ts";

interface Writing {
  as: "text" | "sequence" | "binary" | "map" | "nothing";
  /** It makes a file when the first record for it comes. */
  isLazy?: boolean;
}

const LAZY: Writing = { as: "text", isLazy: true };

export const OUTPUT_FORMATS: Record<string, Writing> = {
  TextOutputFormat: { as: "text" },
  SequenceFileOutputFormat: { as: "sequence" },
  SequenceFileAsBinaryOutputFormat: { as: "binary" },
  MapFileOutputFormat: { as: "map" },
  NullOutputFormat: { as: "nothing" },
  LazyOutputFormat: LAZY,
  MultipleTextOutputFormat: { as: "text", isLazy: true },
  MultipleSequenceFileOutputFormat: { as: "sequence", isLazy: true },
};

const ZLIB_LEVELS = "NO_COMPRESSION BEST_SPEED TWO THREE FOUR FIVE SIX SEVEN EIGHT BEST_COMPRESSION".split(" ");
const MAX_ZSTD_LEVEL = 22;
const DEFAULT_BLOCK_BYTES = 1_000_000;
const DEFAULT_INDEX_INTERVAL = 128;

/** `lastStage` is the one whose records reach the part files. Their `types` are null where only the input can say. */
export function translateOutput(
  translation: Translation,
  lastStage: StageSpec,
  types: RecordTypes | null,
): OutputSpec {
  const { args, properties, directory } = translation;
  const { as, isLazy = false } = chooseWriting(translation);
  const isKeyOnly = lastStage.kind === "program" && lastStage.stdout.kind === "line";
  const codecName = properties.text("mapreduce.output.fileoutputformat.compress.codec") ?? "DefaultCodec";
  const isCompressed = properties.flag("mapreduce.output.fileoutputformat.compress", false) && as !== "nothing";
  const unit = isCompressed && as !== "text" ? compressionUnit(translation) : "records";
  const compression = isCompressed && unit ? chooseClass(codecName, "output codec", CODEC_CLASSES) : null;
  const compressionLevel = levelOf(translation, compression);

  const output: OutputSpec = {
    path: absolutePath(args.first("output")!, directory),
    overwrite: args.has("overwrite"),
    layout: {
      parts: isKeyOnly ? "key" : "both",
      separator: properties.text("mapreduce.output.textoutputformat.separator") ?? "\t",
    },
    compression,
    ...(compressionLevel !== undefined && { compressionLevel }),
    lazy: isLazy || args.has("lazyOutput"),
    successMarker: properties.flag("mapreduce.fileoutputcommitter.marksuccessfuljobs", true),
  };
  if (as === "text") return output;
  if (as === "nothing") return { ...output, format: { kind: "nothing" } };
  const format = sequenceFormat(translation, compression, unit ?? "records");
  if (as === "binary") format.serializedAs = serializedTypes(translation, lastStage, types);
  if (as === "map") format.indexInterval = properties.integer("io.map.index.interval", 1) ?? DEFAULT_INDEX_INTERVAL;
  return { ...output, format };
}

function chooseWriting({ args, properties }: Translation): Writing {
  const className = args.first("outputformat") ?? "TextOutputFormat";
  const writing = chooseClass(className, "output format", OUTPUT_FORMATS);
  const legsProperty = "mapred.outputformat.numOfTrailingLegs";
  if (writing === LAZY) {
    const inner = properties.text("mapreduce.output.lazyoutputformat.outputformat") ?? "TextOutputFormat";
    return { ...chooseClass(inner, "output format", OUTPUT_FORMATS), isLazy: true };
  }
  if (writing.isLazy && properties.integer(legsProperty, 0)) {
    throw unsupported(
      legsProperty,
      "To name output after its input, have the mapper write in $mapreduce_task_output_dir. Its input is $mapreduce_map_input_file.",
    );
  }
  return writing;
}

/** Null for no compression. */
function compressionUnit({ properties }: Translation): SequenceOutput["compresses"] | null {
  const property = "mapreduce.output.fileoutputformat.compress.type";
  const type = properties.text(property)?.trim().toUpperCase() ?? "RECORD";
  if (type === "NONE") return null;
  if (type === "RECORD" || type === "BLOCK") return type === "RECORD" ? "records" : "blocks";
  throw badOption(`${property} is ${excerpt(type)}.`, "It must be NONE, RECORD or BLOCK.");
}

function levelOf({ properties }: Translation, codec: Codec | null): number | undefined {
  if (codec === "zstd") return properties.integer("io.compression.codec.zstd.level", -1000, MAX_ZSTD_LEVEL);
  const name = properties.text("zlib.compress.level")?.trim().toUpperCase() ?? "DEFAULT_COMPRESSION";
  if ((codec !== "gzip" && codec !== "deflate") || name === "DEFAULT_COMPRESSION") return undefined;
  if (ZLIB_LEVELS.includes(name)) return ZLIB_LEVELS.indexOf(name);
  throw badOption(`zlib.compress.level is ${excerpt(name)}.`, `It must be one of ${ZLIB_LEVELS.join(", ")}.`);
}

function sequenceFormat(
  { properties, warn }: Translation,
  codec: Codec | null,
  unit: SequenceOutput["compresses"],
): SequenceOutput {
  // The system's bzip2 would have to be started for each record.
  if (codec === "bzip2" && unit === "records")
    warn(
      "With BZip2Codec, SequenceFiles are compressed by BLOCK, not by RECORD. Their readers get the same records.",
    );
  const blockBytes = properties.integer("io.seqfile.compress.blocksize", 1) ?? DEFAULT_BLOCK_BYTES;
  return {
    kind: "sequence",
    compresses: codec === "bzip2" ? "blocks" : unit,
    // It changes no record, so a larger value is capped and not refused.
    blockBytes: Math.min(blockBytes, MAX_WRITTEN_BLOCK_BYTES),
  };
}

function serializedTypes(translation: Translation, lastStage: StageSpec, types: RecordTypes | null): RecordTypes {
  const isBytes = (writable: string) => writable === WRITABLE.bytes || writable === WRITABLE.typed;
  if (!types || !isBytes(types.key) || !isBytes(types.value)) {
    throw badOption(
      `SequenceFileAsBinaryOutputFormat takes only bytes, and the job gives ${types ? describeTypes(types) : "what its input holds"}.`,
      "Use -io rawbytes, or SequenceFileAsBinaryInputFormat, or else SequenceFileOutputFormat.",
    );
  }
  const byDefault = lastStage.kind === "program" ? types : declaredOutputTypes(translation);
  return {
    key: declaredClass(translation, "mapreduce.output.seqbinaryoutputformat.key.class") ?? byDefault.key,
    value: declaredClass(translation, "mapreduce.output.seqbinaryoutputformat.value.class") ?? byDefault.value,
  };
}
