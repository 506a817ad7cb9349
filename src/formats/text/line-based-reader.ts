// The parts of a reader that the line-based formats of TypeScript jobs share: lines, JSON Lines and CSV.

import type { InputSplit } from "../../model/attempts/task-work.ts";
import { CODECS } from "../../model/codecs.ts";
import { detectCodecBySuffix } from "../codecs/codec-detection.ts";
import type { FormatOptions } from "../descriptor/format.ts";
import type { FormatReader, FormatReaderContext, SplitRequest } from "../interfaces/record-format.ts";
import type { RecordBatch } from "../rows/record-batch.ts";
import { rejectBinaryFormat, SIGNATURE_BYTES } from "../splits/magic-numbers.ts";
import type { SplitOpener } from "../splits/split-opener.ts";
import { splitFileBySize } from "../splits/split-planning.ts";
import { wholeFileSplit } from "../streams/split-stream.ts";
import { isSplittableText } from "./encoding.ts";
import { readLineChunks, type TextChunk } from "./reader.ts";

/** Turns the `lines` of a chunk into records. `firstLine` counts from 1 at the start of the split. */
export type LineBatchParser = (lines: string[], chunk: TextChunk, firstLine: number) => RecordBatch;

/** Returns the reader of a format in which each record is one line. */
export function createLineFormatReader(
  { opener, metadataOpener }: FormatReaderContext,
  parse: LineBatchParser,
): FormatReader {
  return {
    read(split, options, _fields, onBatch) {
      let firstLine = 1;
      return readLineChunks(opener, split, options.encoding, (chunk) => {
        const lines = chunk.text.split("\n");
        if (lines.at(-1) === "") lines.pop();
        const batch = parse(lines, chunk, firstLine);
        firstLine += lines.length;
        return onBatch(batch);
      });
    },
    async planSplits(request) {
      const { file, splitBytes } = request;
      return (await canSplitTextFile(opener, request))
        ? [...splitFileBySize(file, splitBytes)]
        : [wholeFileSplit(file)];
    },
    locate: createLineLocator(metadataOpener),
  };
}

/** Whether the file's codec and encoding let a map task start in the middle. Throws if the file is not text. */
export async function canSplitTextFile(opener: SplitOpener, { file, options }: SplitRequest): Promise<boolean> {
  const codec = detectCodecBySuffix(file.path);
  if (codec !== null && !CODECS[codec].isSplittable) return false;
  const buffer = Buffer.alloc(SIGNATURE_BYTES);
  const length = await opener.withStream(wholeFileSplit(file), (stream) => stream.read(buffer));
  const start = buffer.subarray(0, length);
  // Otherwise a later split of a binary file could fail first, with a message that misses the cause.
  rejectBinaryFormat(file.path, start);
  return isSplittableText(file.path, start, options.encoding);
}

/**
 * Returns a function that finds a record's line number in its file. Most splits do not know at which line they
 * start, so the lines before a split are counted when first needed.
 */
export function createLineLocator(metadataOpener: SplitOpener): FormatReader["locate"] {
  const linesBeforeSplit = new WeakMap<InputSplit, Promise<number>>();
  return async (split, options, recordNumber) => {
    const linesBefore = linesBeforeSplit.get(split) ?? countLinesBefore(metadataOpener, split, options);
    linesBeforeSplit.set(split, linesBefore);
    const line = (await linesBefore) + recordNumber;
    return { text: `line ${line} of ${split.file.path}`, line };
  };
}

async function countLinesBefore(opener: SplitOpener, split: InputSplit, options: FormatOptions): Promise<number> {
  if (split.linesBefore !== undefined) return split.linesBefore;
  if (split.start === 0) return 0;
  let lines = 0;
  await readLineChunks(opener, { ...split, start: 0, length: split.start }, options.encoding, ({ text }) => {
    for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) lines++;
    return true;
  });
  return lines;
}
