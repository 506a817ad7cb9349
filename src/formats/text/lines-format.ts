// The `lines()` format, in which each record is a string.

import type { RecordFormat } from "../interfaces/record-format.ts";
import { RecordBatch } from "../rows/record-batch.ts";
import { createLineFormatReader } from "./line-based-reader.ts";
import { invalidUtf8Record, type TextChunk } from "./reader.ts";

export const linesFormat: RecordFormat = {
  createReader: (context) => createLineFormatReader(context, toLineBatch),
};

function toLineBatch(lines: string[], { hasInvalidUtf8 }: TextChunk, firstLine: number): RecordBatch {
  const batch = new RecordBatch(firstLine);
  batch.hasBad = hasInvalidUtf8;
  batch.records = hasInvalidUtf8 ? lines.map(rejectIfInvalid) : lines;
  return batch;
}

const rejectIfInvalid = (line: string) => (line.includes("\ufffd") ? invalidUtf8Record(line) : line);
