// Decides what each map reads. Only the input and the spec count, never the machine, so output is the same anywhere.

import { HowdahError, unsupportedError } from "../../model/errors.ts";
import { KiB, MAX_MAPS, MiB } from "../../model/limits.ts";
import type { StreamingInputSpec, SplitStrategy } from "../../model/spec.ts";
import { formatCount } from "../../util/text.ts";
import type { InputFile, InputSplit } from "../../model/attempts/task-work.ts";
import { textSink } from "../../records/sources-and-sinks.ts";
import type { ReadContext } from "../splits/read-context.ts";
import { detectCodecBySuffix } from "../codecs/codec-detection.ts";
import { LineInputReader } from "./line-input-reader.ts";

/** Enough maps to keep a large machine busy, none too small to be worth a process, and none too large to sort at once. */
const DEFAULT_MAPS = 32;
const DEFAULT_MIN_SPLIT_BYTES = 2 * MiB;
const DEFAULT_MAX_SPLIT_BYTES = 64 * MiB;
/** A job that sizes its own splits gets Hadoop's rule, with the usual block size. */
const HDFS_BLOCK_BYTES = 128 * MiB;
/** A file's last split may be this much larger than the others. */
const SPLIT_SLOP = 1.1;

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
  let lastMapBytes = Infinity;
  for (const file of files) {
    for (const split of splitFileBySize(
      file,
      findUnsplittableReason(file, input) === null ? splitBytes : Infinity,
    )) {
      if (splitting.kind === "combined" && lastMapBytes < splitBytes) {
        maps.at(-1)!.push(split);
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
  const byDefault = Math.min(
    Math.max(Math.ceil(totalBytes / DEFAULT_MAPS), DEFAULT_MIN_SPLIT_BYTES),
    DEFAULT_MAX_SPLIT_BYTES,
  );
  if (splitting.kind === "combined") return splitting.maxBytes ?? byDefault;
  const { wantedMaps, minBytes, maxBytes } = splitting;
  const goal = wantedMaps === null ? byDefault : Math.min(Math.floor(totalBytes / wantedMaps), HDFS_BLOCK_BYTES);
  return Math.max(minBytes, Math.min(goal, maxBytes ?? Infinity), 1);
}

/** Null if the file can be cut into splits. */
export function findUnsplittableReason(file: InputFile, { format, key }: StreamingInputSpec): string | null {
  if (format?.kind === "sequence") return null;
  // Part of the way into a file, nothing says whether that is inside CDATA, or which of two marks some bytes belong to.
  if (format?.kind === "matched") return "XML that is read with slowmatch cannot be split";
  if (format?.kind === "marked" && canOverlap(format.end, format.begin))
    return "Records whose begin mark can start inside their end mark cannot be split";
  const codec = detectCodecBySuffix(file.path);
  if (codec === null) return null;
  if (codec !== "bzip2") return `Data that is compressed with ${codec} cannot be split`;
  // Nor, in a bzip2 file, what a record's offset is.
  const needsOffsets = key.kind === "offset" || format?.kind === "fixed";
  return needsOffsets ? "A bzip2 file cannot be split when the mapper gets each record's offset" : null;
}

/** Whether `second` can start inside `first`. */
function canOverlap(first: string, second: string): boolean {
  for (let at = 0; at < first.length; at++)
    if (first.startsWith(second, at) || second.startsWith(first.slice(at))) return true;
  return false;
}

export function* splitFileBySize(file: InputFile, splitBytes: number): Generator<InputSplit> {
  let start = 0;
  for (; file.size - start > SPLIT_SLOP * splitBytes; start += splitBytes) {
    yield { file, start, length: splitBytes, aligned: false };
  }
  yield { file, start, length: file.size - start, aligned: false };
}

async function splitByLines(
  files: InputFile[],
  linesPerMap: number,
  { delimiter }: StreamingInputSpec,
  context: ReadContext,
): Promise<InputSplit[][]> {
  const maps: InputSplit[][] = [];
  const reader = new LineInputReader(context, { key: { kind: "offset" }, delimiter, skipLinesFromBytes: null });
  let file: InputFile;
  let lines = 0;
  // Each line of this text is the offset of one line of the file.
  const offsets = textSink(context.wasm, { parts: "key", separator: "" }, 64 * KiB, (text) => {
    for (let at = 0, end; at < text.length; at = end + 1) {
      end = text.indexOf(10, at);
      if (lines++ % linesPerMap !== 0) continue;
      const start = Number(text.toString("latin1", at, end));
      const previous = maps.at(-1)?.[0];
      if (previous && start > 0) previous.length = start - previous.start;
      addMapForSplit(maps, { file, start, length: file.size - start, aligned: true });
    }
  });
  for (file of files) {
    if (detectCodecBySuffix(file.path))
      throw unsupportedError(`splitting ${file.path} by lines`, "Decompress it first.");
    lines = 0;
    await reader.readInto({ file, start: 0, length: file.size, aligned: true }, offsets);
    await offsets.drain();
  }
  return maps;
}

export function addMapForSplit(maps: InputSplit[][], split: InputSplit): void {
  if (maps.push([split]) <= MAX_MAPS) return;
  throw new HowdahError(
    "TOO_MANY_TASKS",
    `The job would have more than the limit of ${formatCount(MAX_MAPS)} maps.`,
    {
      remedy: "Make its splits larger.",
    },
  );
}
