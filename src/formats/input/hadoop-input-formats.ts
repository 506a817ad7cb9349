// Input that is not lines.

import { HowdahError } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import { areSameWritableTypes, describeWritableTypes, type InputFormat } from "../../model/record-formats.ts";
import { inputWritableTypes } from "../../model/stage-writable-types.ts";
import { formatCount, formatPlural } from "../../util/text.ts";
import type { InputSplit } from "../../model/attempts/task-work.ts";
import { detectCodecBySuffix } from "../codecs/codec-detection.ts";
import type { LineInputReader } from "./line-input-reader.ts";
import type { MapInput } from "./map-input.ts";
import type { SplitOpener } from "../splits/split-opener.ts";
import type { Wasm } from "../../records/wasm.ts";
import { TruncatedDataError, MalformedDataError } from "../../records/byte-strings.ts";
import { createXmlRecordParser } from "../text/xml-records.ts";
import { PairWriter, type Pair } from "../../records/pairs.ts";
import {
  openSequenceFile,
  SequenceFileReader,
  type SequenceFileReadMode,
  type SequenceFile,
} from "../sequence-file/reader.ts";
import { parseStream, STREAM_READ_BYTES, type StreamItemParser } from "../streams/stream-parser.ts";

type PairConsumer = (batches: AsyncIterable<Pair[]>) => Promise<void>;
type PairSplitReader = (split: InputSplit, consume: PairConsumer) => Promise<void>;

/** Null if the file turns out to be lines. */
export async function openInputFormat(
  wasm: Wasm,
  format: InputFormat,
  reader: LineInputReader,
  firstSplit: InputSplit,
): Promise<MapInput | null> {
  const { opener } = reader;
  let types = inputWritableTypes({ format, key: { kind: "none" } });
  if (!types) {
    const file = await opener.withFile({ ...firstSplit, length: 0 }, openSequenceFile);
    if (!file && format.kind === "auto") return null;
    types = requireSequenceFile(file, firstSplit).types;
  }
  const checkTypes = (file: SequenceFile, split: InputSplit) => {
    if (areSameWritableTypes(file.types, types)) return;
    const message = `The SequenceFile ${split.file.path} has ${describeWritableTypes(file.types)}, and ${firstSplit.file.path} has ${describeWritableTypes(types)}.`;
    throw new HowdahError("INPUT_UNCLEAR", message, {
      remedy: "One map cannot read both. Use SequenceFileInputFormat, which gives each file maps of its own.",
    });
  };
  const read =
    format.kind === "fixed"
      ? createFixedLengthReader(wasm, opener, format.recordBytes)
      : format.kind === "sequence" || format.kind === "auto"
        ? createSequenceFileReader(wasm, opener, format.kind === "auto" ? "stored" : format.as, checkTypes)
        : createXmlRecordReader(wasm, reader, createXmlRecordParser(format, wasm.maxLineBytes));
  const pairWriter = new PairWriter(wasm);
  return {
    types,
    recordsRead: () => pairWriter.pairsWritten,
    readInto: (split, sink) =>
      read(split, async (batches) => {
        for await (const pairs of batches) await pairWriter.write(pairs, sink, `the input ${split.file.path}`);
      }),
  };
}

function requireSequenceFile(file: SequenceFile | null, { file: { path, size } }: InputSplit): SequenceFile {
  if (file) return file;
  throw new HowdahError(
    "INPUT_CORRUPT",
    `The input ${path} is ${size === 0 ? "empty, and so " : ""}no SequenceFile.`,
    {
      remedy: "Leave it out, or use -inputformat AutoInputFormat, which reads text files too.",
    },
  );
}

function createSequenceFileReader(
  wasm: Wasm,
  opener: SplitOpener,
  as: SequenceFileReadMode,
  checkTypes: (file: SequenceFile, split: InputSplit) => void,
): PairSplitReader {
  const reader = new SequenceFileReader(wasm);
  return (split, consume) =>
    opener.withFile(split, async (input) => {
      const file = requireSequenceFile(await openSequenceFile(input), split);
      if (as === "stored") checkTypes(file, split);
      await consume(reader.readPairs(input, file, split, as));
    });
}

/** A record belongs to the split in which it starts. Its key is its offset. */
function createFixedLengthReader(wasm: Wasm, opener: SplitOpener, recordBytes: number): PairSplitReader {
  const buffer = wasm.view(wasm.kernels.allocate(STREAM_READ_BYTES), STREAM_READ_BYTES);
  const format: StreamItemParser<Pair> = {
    what: "a record",
    maxBytes: recordBytes,
    parse: (window, found) => void found.push([String(window.position), window.take(recordBytes)]),
  };
  return async ({ file, ...split }, consume) => {
    const align = (position: number) => Math.min(Math.ceil(position / recordBytes) * recordBytes, file.size);
    const start = align(split.start);
    const aligned = { file, start, length: align(split.start + split.length) - start, aligned: true };
    try {
      await opener.withStream(aligned, (bytes) => consume(parseStream(bytes, buffer, format, start)));
    } catch (error) {
      if (!(error instanceof TruncatedDataError)) throw error;
      const message = `The input ${file.path} ends inside a record: its size is no multiple of ${formatPlural(recordBytes, "byte")}.`;
      throw new HowdahError("INPUT_CORRUPT", message, {
        remedy: "Check the length of a record, and that the file is whole.",
      });
    }
  };
}

function createXmlRecordReader(
  wasm: Wasm,
  reader: LineInputReader,
  format: StreamItemParser<Pair>,
): PairSplitReader {
  const buffer = wasm.view(wasm.kernels.allocate(STREAM_READ_BYTES), STREAM_READ_BYTES);
  return async (split, consume) => {
    const { path } = split.file;
    try {
      await reader.withRecordAlignedSource(split, (source, position, bomBytes) =>
        consume(parseStream(source, buffer, format, position + bomBytes)),
      );
    } catch (error) {
      if (!(error instanceof MalformedDataError)) throw error;
      const place = detectCodecBySuffix(path) ? "" : ` at byte ${formatCount(error.position!)}`;
      const [code, bound] =
        error instanceof TruncatedDataError
          ? (["INPUT_CORRUPT", "before the file ends"] as const)
          : (["LINE_TOO_LONG", `within the limit of ${wasm.maxLineBytes / MiB} MiB`] as const);
      throw new HowdahError(code, `A record of the input ${path} begins${place}, and has no end mark ${bound}.`, {
        remedy: "Check that the file is whole, and that begin= matches nothing but the start of a record.",
      });
    }
  };
}
