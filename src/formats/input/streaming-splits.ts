// Decides what each map task of a streaming job reads. The result depends only on the input and the spec, never on the
// machine, so a job's output is the same wherever it runs.

import type { InputFile, InputSplit } from "../../model/attempts/task-work.ts";
import { CODECS } from "../../model/codecs.ts";
import { unsupportedError } from "../../model/errors.ts";
import { KiB, MiB } from "../../model/limits.ts";
import type { StreamingInputSpec, SplitStrategy } from "../../model/spec.ts";
import { textSink } from "../../records/sources-and-sinks.ts";
import { detectCodecBySuffix } from "../codecs/codec-detection.ts";
import { streamingInputFormatOf } from "../format-table.ts";
import type { ReadContext } from "../splits/read-context.ts";
import { SplitOpener } from "../splits/split-opener.ts";
import { addMapForSplit, splitFileBySize } from "../splits/split-planning.ts";
import { wholeFileSplit } from "../streams/split-stream.ts";
import { LineInputReader } from "../text/line-input.ts";

/**
 * The default number of maps, which keeps a large machine busy. The bounds below keep a split large enough to be worth
 * starting a process for, and small enough to sort in memory.
 */
const DEFAULT_MAPS = 32;
const DEFAULT_MIN_SPLIT_BYTES = 2 * MiB;
const DEFAULT_MAX_SPLIT_BYTES = 64 * MiB;
/** HDFS's usual block size. As in Hadoop, it caps the split size of a job that asks for a number of maps. */
const HDFS_BLOCK_BYTES = 128 * MiB;

/** Returns the splits of each map task. */
export async function planSplits(
  files: InputFile[],
  input: StreamingInputSpec,
  context: ReadContext,
): Promise<InputSplit[][]> {
  const { splitting } = input;
  if (splitting.kind === "lines") return splitByLines(files, splitting.linesPerMap, input, context);
  const totalBytes = files.reduce((sum, file) => sum + file.size, 0);
  const splitBytes = chooseSplitBytes(splitting, totalBytes);
  const maps: InputSplit[][] = [];
  let lastMapBytes = 0;
  for (const file of files) {
    const isSplittable = findUnsplittableReason(file, input) === null;
    for (const split of splitFileBySize(file, isSplittable ? splitBytes : Infinity)) {
      const lastMap = maps.at(-1);
      if (lastMap && splitting.kind === "combined" && lastMapBytes < splitBytes) {
        lastMap.push(split);
        lastMapBytes += split.length;
      } else {
        addMapForSplit(maps, split);
        lastMapBytes = split.length;
      }
    }
  }
  return maps;
}

export function chooseSplitBytes(splitting: Exclude<SplitStrategy, { kind: "lines" }>, totalBytes: number): number {
  const defaultBytes = Math.min(
    Math.max(Math.ceil(totalBytes / DEFAULT_MAPS), DEFAULT_MIN_SPLIT_BYTES),
    DEFAULT_MAX_SPLIT_BYTES,
  );
  if (splitting.kind === "combined") return splitting.maxBytes ?? defaultBytes;
  const { wantedMaps, minBytes, maxBytes } = splitting;
  const goalBytes =
    wantedMaps === null ? defaultBytes : Math.min(Math.floor(totalBytes / wantedMaps), HDFS_BLOCK_BYTES);
  return Math.max(minBytes, Math.min(goalBytes, maxBytes ?? Infinity), 1);
}

/** Says why a file cannot be cut into splits, as a sentence without its full stop. Returns null if it can be cut. */
export function findUnsplittableReason(file: InputFile, { format, key }: StreamingInputSpec): string | null {
  const { unsplittableReason, compressesInternally, needsOffsets } = streamingInputFormatOf(format);
  if (unsplittableReason !== null) return unsplittableReason;
  const codec = compressesInternally ? null : detectCodecBySuffix(file.path);
  if (codec === null) return null;
  if (!CODECS[codec].isSplittable) return `Data that is compressed with ${codec} cannot be split`;
  // In the middle of a compressed file, a record's offset in the decompressed data is not known.
  if (needsOffsets || key.kind === "offset")
    return `A ${codec} file cannot be split when the mapper gets each record's offset`;
  return null;
}

/** Gives each map a fixed number of lines, as Hadoop's NLineInputFormat does. This reads all of the input. */
async function splitByLines(
  files: InputFile[],
  linesPerMap: number,
  { delimiter }: StreamingInputSpec,
  context: ReadContext,
): Promise<InputSplit[][]> {
  const { wasm } = context;
  const maps: InputSplit[][] = [];
  const reader = new LineInputReader(wasm, new SplitOpener(context), {
    key: { kind: "offset" },
    delimiter,
    skipLinesFromBytes: null,
  });
  let file: InputFile;
  let linesInFile = 0;
  const startMapAt = (start: number) => {
    const previous = maps.at(-1)?.[0];
    if (previous && start > 0) previous.length = start - previous.start;
    addMapForSplit(maps, { file, start, length: file.size - start, aligned: true });
  };
  // The sink gets the offset of each line of the file, as a line of text.
  const offsetSink = textSink(wasm, { parts: "key", separator: "" }, 64 * KiB, (text) => {
    let at = 0;
    while (at < text.length) {
      const end = text.indexOf(10, at);
      if (linesInFile % linesPerMap === 0) startMapAt(Number(text.toString("latin1", at, end)));
      linesInFile++;
      at = end + 1;
    }
  });
  for (file of files) {
    if (detectCodecBySuffix(file.path))
      throw unsupportedError(`splitting ${file.path} by lines`, "Decompress it first.");
    linesInFile = 0;
    await reader.readInto(wholeFileSplit(file), offsetSink);
    await offsetSink.drain();
  }
  return maps;
}
