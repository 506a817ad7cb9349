// Opens a split of a text file, for streaming jobs and TypeScript jobs alike.

import type { InputSplit } from "../../model/attempts/task-work.ts";
import { KiB } from "../../model/limits.ts";
import type { ByteSource } from "../../records/sources-and-sinks.ts";
import { findByteOrderMark } from "../../util/encoding.ts";
import { rejectBinaryFormat, SIGNATURE_BYTES } from "../splits/magic-numbers.ts";
import type { SplitOpener } from "../splits/split-opener.ts";
import { RecordAlignedSource } from "../streams/record-aligned-source.ts";
import { unsupportedEncodingError } from "./encoding.ts";

/** The first reads may have to skip a long record that belongs to the previous split. */
const FIRST_READ_BYTES = 16 * KiB;

export interface TextSplit {
  /** The split's whole records, decompressed, without a UTF-8 byte order mark. */
  source: ByteSource;
  /** The position in the file of the split's first record, including any byte order mark. */
  position: number;
  /** The length of the UTF-8 byte order mark that was dropped, or 0. */
  bomBytes: number;
  /** The first bytes of the file, including any byte order mark. Empty unless the split starts the file. */
  fileStart: Buffer;
}

/**
 * Runs `work` on a split's whole records. Throws if the file is in a binary format. With a null `delimiter`, records
 * end at LF, CRLF or CR.
 */
export function withTextSplit(
  opener: SplitOpener,
  split: InputSplit,
  delimiter: string | null,
  work: (text: TextSplit) => Promise<void>,
): Promise<void> {
  return opener.withStream(split, async (stream) => {
    const records = new RecordAlignedSource(stream, delimiter, split.start === 0 || split.aligned);
    const firstBytes = await readFirstBytes(records);
    const fileStart = split.start === 0 ? firstBytes : Buffer.alloc(0);
    rejectBinaryFormat(split.file.path, fileStart);
    const bom = findByteOrderMark(fileStart);
    const bomBytes = bom?.encoding === "utf-8" ? bom.bytes : 0;
    const source = prepend(firstBytes.subarray(bomBytes), records);
    await work({ source, position: split.start + records.skippedBytes, bomBytes, fileStart });
  });
}

/** Like `withTextSplit`, for a streaming job, which does not decode its input and so refuses UTF-16 and UTF-32. */
export function withRawTextSplit(
  opener: SplitOpener,
  split: InputSplit,
  delimiter: string | null,
  work: (text: TextSplit) => Promise<void>,
): Promise<void> {
  return withTextSplit(opener, split, delimiter, (text) => {
    const bom = findByteOrderMark(text.fileStart);
    if (bom && bom.encoding !== "utf-8") throw unsupportedEncodingError(split.file.path, bom.encoding);
    return work(text);
  });
}

/** Reads enough to show a byte order mark or the signature of a binary format, unless the source ends sooner. */
async function readFirstBytes(source: ByteSource): Promise<Buffer> {
  const buffer = Buffer.allocUnsafe(FIRST_READ_BYTES);
  let filled = 0;
  while (filled < SIGNATURE_BYTES) {
    const length = await source.read(buffer.subarray(filled));
    if (length === 0) break;
    filled += length;
  }
  return buffer.subarray(0, filled);
}

/** Returns a source that gives the bytes of `first`, and then those of `rest`. */
export function prepend(first: Buffer, rest: ByteSource): ByteSource {
  let pending = first;
  return {
    read(into) {
      if (pending.length === 0) return rest.read(into);
      const copied = pending.copy(into);
      pending = pending.subarray(copied);
      return Promise.resolve(copied);
    },
  };
}
