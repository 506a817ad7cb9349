// Translates -input, -inputformat and -inputreader.

import { resolveLocationPattern, splitLocationList } from "../../client/locations.ts";
import { badOptionError } from "../../model/errors.ts";
import { translateJavaPattern } from "./java-pattern.ts";
import { MAX_LINE_BYTES } from "../../model/limits.ts";
import type { InputFormat } from "../../model/record-formats.ts";
import type { StreamingInputSpec, LineKeyRule, MapReduceSpec, SplitStrategy } from "../../model/spec.ts";
import { quoteExcerpt, findClosestMatch } from "../../util/text.ts";
import { resolveHadoopClass } from "./java-classes.ts";
import type { TranslationContext } from "./translation-context.ts";

interface InputFormatTraits {
  /** For a format that reads lines, whether a line's key is its byte offset or its first field. */
  lines?: "offset" | "keyValue";
  format?: (context: TranslationContext) => InputFormat;
  splitting?: "lines" | "combined";
}

const TEXT_FORMAT: InputFormatTraits = { lines: "offset" };
const KEY_VALUE_FORMAT: InputFormatTraits = { lines: "keyValue" };
/** A copy, because `resolveInputFormat` tells the formats apart by identity. */
const STREAM_FORMAT: InputFormatTraits = { ...KEY_VALUE_FORMAT };
const SEQUENCE_FORMAT: InputFormatTraits = { format: () => ({ kind: "sequence", as: "stored" }) };

export const INPUT_FORMAT_CLASSES: Record<string, InputFormatTraits> = {
  TextInputFormat: TEXT_FORMAT,
  KeyValueTextInputFormat: KEY_VALUE_FORMAT,
  NLineInputFormat: { ...TEXT_FORMAT, splitting: "lines" },
  CombineTextInputFormat: { ...TEXT_FORMAT, splitting: "combined" },
  SequenceFileInputFormat: SEQUENCE_FORMAT,
  SequenceFileAsTextInputFormat: { format: () => ({ kind: "sequence", as: "text" }) },
  SequenceFileAsBinaryInputFormat: { format: () => ({ kind: "sequence", as: "bytes" }) },
  CombineSequenceFileInputFormat: { ...SEQUENCE_FORMAT, splitting: "combined" },
  AutoInputFormat: { ...TEXT_FORMAT, format: () => ({ kind: "auto" }) },
  FixedLengthInputFormat: { format: translateFixedLengthFormat },
  StreamInputFormat: STREAM_FORMAT,
};

export const RECORD_READER_CLASSES: Record<string, InputFormatTraits> = {
  StreamXmlRecordReader: { format: translateXmlReader },
  LineRecordReader: KEY_VALUE_FORMAT,
  KeyValueLineRecordReader: KEY_VALUE_FORMAT,
};

const READER_PREFIX = "stream.recordreader.";
const READER_SETTINGS = ["begin", "end", "slowmatch", "maxrec", "lookahead"];

export interface TranslatedInput {
  spec: StreamingInputSpec;
  /** Whether the format is TextInputFormat itself. */
  isText: boolean;
}

export function translateInput(context: TranslationContext): TranslatedInput {
  const { args, properties, directory } = context;
  const traits = resolveInputFormat(context);
  const [separator = "\t"] =
    properties.getString("mapreduce.input.keyvaluelinerecordreader.key.value.separator") ?? "";
  const key: LineKeyRule =
    traits.lines === "keyValue" ? { kind: "fields", separator, count: 1 } : { kind: traits.lines ?? "none" };
  const maxLength = properties.getInteger("mapreduce.input.linerecordreader.line.maxlength", 1);
  const format = traits.format?.(context);
  const delimiter = traits.lines === "offset" && properties.getString("textinputformat.record.delimiter");
  return {
    isText: traits === TEXT_FORMAT,
    spec: {
      patterns: args
        .all("input")
        .flatMap(splitLocationList)
        .map((location) => resolveLocationPattern(location, directory)),
      recursive: properties.getBoolean("mapreduce.input.fileinputformat.input.dir.recursive", false),
      splitting: translateSplitting(traits, properties),
      delimiter: delimiter || null,
      key,
      skipLinesFromBytes: maxLength ?? null,
      ...(format && { format }),
    },
  };
}

/** Drops the offset keys if the mapper ignores keys. Offsets cost time, and keep a bzip2 file from being split. */
export function dropUnusedOffsets(input: StreamingInputSpec, mapper: MapReduceSpec["mapper"]): StreamingInputSpec {
  const ignoresKey =
    mapper.kind === "program"
      ? mapper.stdin.parts === "value"
      : mapper.kind === "tokens" ||
        mapper.kind === "matches" ||
        (mapper.kind === "fields" && mapper.source === "value");
  return ignoresKey && input.key.kind === "offset" ? { ...input, key: { kind: "none" } } : input;
}

/** As in Hadoop, -inputreader replaces only some of the formats. */
function resolveInputFormat(context: TranslationContext): InputFormatTraits {
  const { args, properties, warn } = context;
  const formatName = args.first("inputformat");
  const readerOption = args.first("inputreader");
  let traits =
    formatName === undefined ? TEXT_FORMAT : resolveHadoopClass(formatName, "input format", INPUT_FORMAT_CLASSES);
  if (readerOption !== undefined) {
    setReaderProperties(context, readerOption);
    if (formatName === undefined || traits === KEY_VALUE_FORMAT || traits === SEQUENCE_FORMAT)
      traits = STREAM_FORMAT;
    if (traits !== STREAM_FORMAT) warn(`As in Hadoop, -inputreader does nothing with -inputformat ${formatName}.`);
  }
  const readerName = traits === STREAM_FORMAT && properties.getString("stream.recordreader.class");
  return readerName ? resolveHadoopClass(readerName, "record reader", RECORD_READER_CLASSES) : traits;
}

/** Sets the properties that the value of -inputreader, `CLASS,name=value,…`, stands for. */
function setReaderProperties({ properties, warn }: TranslationContext, option: string): void {
  const [className = "", ...settings] = option.split(",");
  if (className.trim() === "")
    throw badOptionError(
      "-inputreader names no class.",
      "Write -inputreader StreamXmlRecordReader,begin=TEXT,end=TEXT.",
    );
  properties.set(`${READER_PREFIX}class`, className);
  for (const setting of settings.filter((each) => each !== "")) {
    const [, name = "", value = ""] = /^\s*([^=]*)=?(.*)$/s.exec(setting) ?? [];
    properties.set(READER_PREFIX + name, value);
    if (READER_SETTINGS.includes(name)) continue;
    const suggestion = findClosestMatch(name, READER_SETTINGS);
    const advice = suggestion
      ? `Did you mean ${suggestion}?`
      : `Give a mark that has a comma as -D ${READER_PREFIX}begin=TEXT.`;
    warn(`The setting ${quoteExcerpt(name)} of -inputreader has no effect. ${advice}`);
  }
}

function translateXmlReader({ properties }: TranslationContext): InputFormat {
  const begin = properties.getString("stream.recordreader.begin");
  const end = properties.getString("stream.recordreader.end");
  if (begin === undefined || end === undefined) {
    throw badOptionError(
      `StreamXmlRecordReader has no ${begin === undefined ? "begin" : "end"} mark.`,
      "Write -inputreader 'StreamXmlRecordReader,begin=<page>,end=</page>'.",
    );
  }
  if (!properties.getBoolean("stream.recordreader.slowmatch", false)) return { kind: "marked", begin, end };
  return {
    kind: "matched",
    begin: translateJavaPattern(begin, "The begin mark", "bytes"),
    end: translateJavaPattern(end, "The end mark", "bytes"),
  };
}

function translateFixedLengthFormat({ properties }: TranslationContext): InputFormat {
  const property = "fixedlengthinputformat.record.length";
  const recordBytes = properties.getInteger(property, 1, MAX_LINE_BYTES);
  if (recordBytes !== undefined) return { kind: "fixed", recordBytes };
  throw badOptionError("FixedLengthInputFormat has no length for its records.", `Add -D ${property}=BYTES.`);
}

function translateSplitting(
  { splitting }: InputFormatTraits,
  properties: TranslationContext["properties"],
): SplitStrategy {
  const linesPerMap = properties.getInteger("mapreduce.input.lineinputformat.linespermap", 1) ?? 1;
  const wantedMaps = properties.getInteger("mapreduce.job.maps", 0) ?? null;
  const minBytes = properties.getInteger("mapreduce.input.fileinputformat.split.minsize", 0, Infinity) ?? 0;
  const maxBytes = properties.getInteger("mapreduce.input.fileinputformat.split.maxsize", 0, Infinity) || null;
  if (splitting === "lines") return { kind: "lines", linesPerMap };
  if (splitting === "combined") return { kind: "combined", maxBytes };
  return { kind: "bytes", wantedMaps: wantedMaps === 0 ? 1 : wantedMaps, minBytes, maxBytes };
}
