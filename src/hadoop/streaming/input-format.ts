import { absolutePattern, listItems } from "../../client/locations.ts";
import { badOption } from "../../model/errors.ts";
import { translateJavaPattern } from "../../util/java-pattern.ts";
import { MAX_LINE_BYTES } from "../../model/limits.ts";
import type { InputFormat } from "../../model/record-formats.ts";
import type { InputSpec, KeyRule, MapReduceSpec, Splitting } from "../../model/spec.ts";
import { excerpt, nearest } from "../../util/text.ts";
import { chooseClass } from "./classes.ts";
import type { Translation } from "./translation.ts";

interface Reading {
  /** What it makes of lines, if it reads any. */
  lines?: "offset" | "keyValue";
  format?: (translation: Translation) => InputFormat;
  splitting?: "lines" | "combined";
}

const TEXT: Reading = { lines: "offset" };
const KEY_VALUE: Reading = { lines: "keyValue" };
const STREAM: Reading = { ...KEY_VALUE };
const SEQUENCE: Reading = { format: () => ({ kind: "sequence", as: "stored" }) };

export const INPUT_FORMATS: Record<string, Reading> = {
  TextInputFormat: TEXT,
  KeyValueTextInputFormat: KEY_VALUE,
  NLineInputFormat: { ...TEXT, splitting: "lines" },
  CombineTextInputFormat: { ...TEXT, splitting: "combined" },
  SequenceFileInputFormat: SEQUENCE,
  SequenceFileAsTextInputFormat: { format: () => ({ kind: "sequence", as: "text" }) },
  SequenceFileAsBinaryInputFormat: { format: () => ({ kind: "sequence", as: "bytes" }) },
  CombineSequenceFileInputFormat: { ...SEQUENCE, splitting: "combined" },
  AutoInputFormat: { ...TEXT, format: () => ({ kind: "auto" }) },
  FixedLengthInputFormat: { format: fixedFormat },
  StreamInputFormat: STREAM,
};

export const RECORD_READERS: Record<string, Reading> = {
  StreamXmlRecordReader: { format: markedFormat },
  LineRecordReader: KEY_VALUE,
  KeyValueLineRecordReader: KEY_VALUE,
};

const READER_PREFIX = "stream.recordreader.";
const READER_SETTINGS = ["begin", "end", "slowmatch", "maxrec", "lookahead"];

export interface TranslatedInput {
  spec: InputSpec;
  /** Whether its format is TextInputFormat itself. */
  isText: boolean;
}

export function translateInput(translation: Translation): TranslatedInput {
  const { args, properties, directory } = translation;
  const reading = chooseReading(translation);
  const [separator = "\t"] = properties.text("mapreduce.input.keyvaluelinerecordreader.key.value.separator") ?? "";
  const key: KeyRule =
    reading.lines === "keyValue" ? { kind: "fields", separator, count: 1 } : { kind: reading.lines ?? "none" };
  const maxLength = properties.integer("mapreduce.input.linerecordreader.line.maxlength", 1);
  const format = reading.format?.(translation);
  const delimiter = reading.lines === "offset" && properties.text("textinputformat.record.delimiter");
  return {
    isText: reading === TEXT,
    spec: {
      patterns: args
        .all("input")
        .flatMap(listItems)
        .map((location) => absolutePattern(location, directory)),
      recursive: properties.flag("mapreduce.input.fileinputformat.input.dir.recursive", false),
      splitting: splittingFor(reading, properties),
      delimiter: delimiter || null,
      key,
      skipLinesFromBytes: maxLength ?? null,
      ...(format && { format }),
    },
  };
}

/** Offsets cost time, and keep a bzip2 file from being split, so they are made only if the mapper is to see them. */
export function withoutUnseenOffsets(input: InputSpec, mapper: MapReduceSpec["mapper"]): InputSpec {
  const isUnseen =
    mapper.kind === "program"
      ? mapper.stdin.parts === "value"
      : mapper.kind === "tokens" ||
        mapper.kind === "matches" ||
        (mapper.kind === "fields" && mapper.source === "value");
  return isUnseen && input.key.kind === "offset" ? { ...input, key: { kind: "none" } } : input;
}

/** As in Hadoop, -inputreader takes the place of only some formats. */
function chooseReading(translation: Translation): Reading {
  const { args, properties, warn } = translation;
  const [formatName, readerOption] = [args.first("inputformat"), args.first("inputreader")];
  let reading = formatName === undefined ? TEXT : chooseClass(formatName, "input format", INPUT_FORMATS);
  if (readerOption !== undefined) {
    setReaderProperties(translation, readerOption);
    if (formatName === undefined || reading === KEY_VALUE || reading === SEQUENCE) reading = STREAM;
    if (reading !== STREAM) warn(`As in Hadoop, -inputreader does nothing with -inputformat ${formatName}.`);
  }
  const readerName = reading === STREAM && properties.text("stream.recordreader.class");
  return readerName ? chooseClass(readerName, "record reader", RECORD_READERS) : reading;
}

/** From `CLASS,name=value,…`. */
function setReaderProperties({ properties, warn }: Translation, option: string): void {
  const [className = "", ...settings] = option.split(",");
  if (className.trim() === "")
    throw badOption(
      "-inputreader names no class.",
      "Write -inputreader StreamXmlRecordReader,begin=TEXT,end=TEXT.",
    );
  properties.set(`${READER_PREFIX}class`, className);
  for (const setting of settings.filter((each) => each !== "")) {
    const [, name = "", value = ""] = /^\s*([^=]*)=?(.*)$/s.exec(setting)!;
    properties.set(READER_PREFIX + name, value);
    if (READER_SETTINGS.includes(name)) continue;
    const guess = nearest(name, READER_SETTINGS);
    const advice = guess
      ? `Did you mean ${guess}?`
      : `Give a mark that has a comma as -D ${READER_PREFIX}begin=TEXT.`;
    warn(`The setting ${excerpt(name)} of -inputreader has no effect. ${advice}`);
  }
}

function markedFormat({ properties }: Translation): InputFormat {
  const [begin, end] = [properties.text("stream.recordreader.begin"), properties.text("stream.recordreader.end")];
  if (begin === undefined || end === undefined) {
    throw badOption(
      `StreamXmlRecordReader has no ${begin === undefined ? "begin" : "end"} mark.`,
      "Write -inputreader 'StreamXmlRecordReader,begin=<page>,end=</page>'.",
    );
  }
  if (!properties.flag("stream.recordreader.slowmatch", false)) return { kind: "marked", begin, end };
  return {
    kind: "matched",
    begin: translateJavaPattern(begin, "The begin mark", "bytes"),
    end: translateJavaPattern(end, "The end mark", "bytes"),
  };
}

function fixedFormat({ properties }: Translation): InputFormat {
  const property = "fixedlengthinputformat.record.length";
  const recordBytes = properties.integer(property, 1, MAX_LINE_BYTES);
  if (recordBytes !== undefined) return { kind: "fixed", recordBytes };
  throw badOption("FixedLengthInputFormat has no length for its records.", `Add -D ${property}=BYTES.`);
}

function splittingFor({ splitting }: Reading, properties: Translation["properties"]): Splitting {
  const linesPerMap = properties.integer("mapreduce.input.lineinputformat.linespermap", 1) ?? 1;
  const wantedMaps = properties.integer("mapreduce.job.maps", 0) ?? null;
  const minBytes = properties.integer("mapreduce.input.fileinputformat.split.minsize", 0, Infinity) ?? 0;
  const maxBytes = properties.integer("mapreduce.input.fileinputformat.split.maxsize", 0, Infinity) || null;
  if (splitting === "lines") return { kind: "lines", linesPerMap };
  if (splitting === "combined") return { kind: "combined", maxBytes };
  return { kind: "bytes", wantedMaps: wantedMaps === 0 ? 1 : wantedMaps, minBytes, maxBytes };
}
