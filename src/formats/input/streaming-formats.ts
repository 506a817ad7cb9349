// Input that is not lines.

import { HowdahError } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import { areSameTypes, describeTypes, type InputFormat } from "../../model/record-formats.ts";
import { typesOfInput } from "../../model/stage-types.ts";
import { formatCount, plural } from "../../util/text.ts";
import type { Split } from "../../model/work.ts";
import { codecOf } from "../codecs/compression.ts";
import type { InputReader } from "./input-reader.ts";
import type { MapInput } from "./map-input.ts";
import type { SplitOpener } from "./split-opener.ts";
import type { Wasm } from "../../records/wasm.ts";
import { CutShort, Malformed } from "../../records/byte-strings.ts";
import { markedRecords } from "../text/marked-records.ts";
import { PairOutlet, type Pair } from "../../records/pairs.ts";
import { openSequenceFile, SequenceReader, type ReadAs, type SequenceFile } from "../sequence-file/reader.ts";
import { parseStream, READ_BYTES, type StreamFormat } from "../typed-bytes/stream-parser.ts";

type Taker = (batches: AsyncIterable<Pair[]>) => Promise<void>;
type SplitReader = (split: Split, take: Taker) => Promise<void>;

/** Null if the file turns out to be lines. */
export async function openFormat(
  wasm: Wasm,
  format: InputFormat,
  reader: InputReader,
  first: Split,
): Promise<MapInput | null> {
  const { opener } = reader;
  let types = typesOfInput({ format, key: { kind: "none" } });
  if (!types) {
    const file = await opener.withFile({ ...first, length: 0 }, openSequenceFile);
    if (!file && format.kind === "auto") return null;
    types = mustBeSequenceFile(file, first).types;
  }
  const checkTypes = (file: SequenceFile, split: Split) => {
    if (areSameTypes(file.types, types)) return;
    const message = `The SequenceFile ${split.file.path} has ${describeTypes(file.types)}, and ${first.file.path} has ${describeTypes(types)}.`;
    throw new HowdahError("INPUT_UNCLEAR", message, {
      remedy: "One map cannot read both. Use SequenceFileInputFormat, which gives each file maps of its own.",
    });
  };
  const read =
    format.kind === "fixed"
      ? fixedReader(wasm, opener, format.recordBytes)
      : format.kind === "sequence" || format.kind === "auto"
        ? sequenceReader(wasm, opener, format.kind === "auto" ? "stored" : format.as, checkTypes)
        : markedReader(wasm, reader, markedRecords(format, wasm.maxLineBytes));
  const outlet = new PairOutlet(wasm);
  return {
    types,
    records: () => outlet.poured,
    pour: (split, sink) =>
      read(split, async (batches) => {
        for await (const pairs of batches) await outlet.pour(pairs, sink, `the input ${split.file.path}`);
      }),
  };
}

function mustBeSequenceFile(file: SequenceFile | null, { file: { path, size } }: Split): SequenceFile {
  if (file) return file;
  throw new HowdahError(
    "INPUT_CORRUPT",
    `The input ${path} is ${size === 0 ? "empty, and so " : ""}no SequenceFile.`,
    {
      remedy: "Leave it out, or use -inputformat AutoInputFormat, which reads text files too.",
    },
  );
}

function sequenceReader(
  wasm: Wasm,
  opener: SplitOpener,
  as: ReadAs,
  checkTypes: (file: SequenceFile, split: Split) => void,
): SplitReader {
  const reader = new SequenceReader(wasm);
  return (split, take) =>
    opener.withFile(split, async (input) => {
      const file = mustBeSequenceFile(await openSequenceFile(input), split);
      if (as === "stored") checkTypes(file, split);
      await take(reader.pairsOf(input, file, split, as));
    });
}

/** A record belongs to the split in which it starts. Its key is its offset. */
function fixedReader(wasm: Wasm, opener: SplitOpener, recordBytes: number): SplitReader {
  const space = wasm.view(wasm.kernels.allocate(READ_BYTES), READ_BYTES);
  const format: StreamFormat<Pair> = {
    what: "a record",
    maxBytes: recordBytes,
    parse: (window, found) => void found.push([String(window.position), window.take(recordBytes)]),
  };
  return async ({ file, ...split }, take) => {
    const align = (position: number) => Math.min(Math.ceil(position / recordBytes) * recordBytes, file.size);
    const start = align(split.start);
    const aligned = { file, start, length: align(split.start + split.length) - start, aligned: true };
    try {
      await opener.withBytes(aligned, (bytes) => take(parseStream(bytes, space, format, start)));
    } catch (error) {
      if (!(error instanceof CutShort)) throw error;
      const message = `The input ${file.path} ends inside a record: its size is no multiple of ${plural(recordBytes, "byte")}.`;
      throw new HowdahError("INPUT_CORRUPT", message, {
        remedy: "Check the length of a record, and that the file is whole.",
      });
    }
  };
}

function markedReader(wasm: Wasm, reader: InputReader, format: StreamFormat<Pair>): SplitReader {
  const space = wasm.view(wasm.kernels.allocate(READ_BYTES), READ_BYTES);
  return async (split, take) => {
    const { path } = split.file;
    try {
      await reader.withWholeRecords(split, (source, position, dropped) =>
        take(parseStream(source, space, format, position + dropped)),
      );
    } catch (error) {
      if (!(error instanceof Malformed)) throw error;
      const place = codecOf(path) ? "" : ` at byte ${formatCount(error.position!)}`;
      const [code, bound] =
        error instanceof CutShort
          ? (["INPUT_CORRUPT", "before the file ends"] as const)
          : (["LINE_TOO_LONG", `within the limit of ${wasm.maxLineBytes / MiB} MiB`] as const);
      throw new HowdahError(code, `A record of the input ${path} begins${place}, and has no end mark ${bound}.`, {
        remedy: "Check that the file is whole, and that begin= matches nothing but the start of a record.",
      });
    }
  };
}
