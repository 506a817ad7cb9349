// The `wholeFiles()` format, in which each file is one record.

import type { InputFile } from "../../model/attempts/task-work.ts";
import { MAX_LINE_BYTES, MiB } from "../../model/limits.ts";
import type { ByteSource } from "../../records/sources-and-sinks.ts";
import { decodeText } from "../../util/encoding.ts";
import { BadRecord } from "../../values/bad-record.ts";
import type { WholeFile } from "../descriptor/format.ts";
import type { RecordFormat } from "../interfaces/record-format.ts";
import { RecordBatch } from "../rows/record-batch.ts";
import { wholeFileSplit } from "../streams/split-stream.ts";
import { ENCODING_REMEDY, resolveEncoding } from "./encoding.ts";
import { recordTooLongError } from "./reader.ts";

export const wholeFilesFormat: RecordFormat = {
  createReader: ({ opener }) => ({
    async read(split, options, _fields, onBatch) {
      const { path } = split.file;
      const bytes = await opener.withStream(split, (stream) => readAll(stream, split.file));
      const file: WholeFile = {
        path,
        bytes,
        get text() {
          return decodeWholeFile(path, bytes, options.encoding);
        },
      };
      const batch = new RecordBatch(1);
      batch.add(file, 1);
      await onBatch(batch);
    },
    planSplits: async ({ file }) => [wholeFileSplit(file)],
    locate: async ({ file }) => ({ text: file.path, line: 1 }),
  }),
};

async function readAll(source: ByteSource, { path, size }: InputFile): Promise<Buffer> {
  // A compressed file gives more bytes than its size, and a small file should not take a large buffer.
  const chunkBytes = Math.min(4 * size + 1, MiB);
  const chunks: Buffer[] = [];
  let totalBytes = 0;
  for (;;) {
    if (Math.max(totalBytes, size) > MAX_LINE_BYTES)
      throw recordTooLongError(path, "Read it by lines, or have a command do it with `howdah exec --each-file`.");
    const chunk = Buffer.allocUnsafe(chunkBytes);
    const length = await source.read(chunk);
    if (length === 0) return Buffer.concat(chunks);
    chunks.push(chunk.subarray(0, length));
    totalBytes += length;
  }
}

/** Throws a `BadRecord` if the bytes are not valid in the file's encoding. */
function decodeWholeFile(path: string, bytes: Buffer, namedEncoding: string | undefined): string {
  const encoding = resolveEncoding(path, bytes, namedEncoding);
  try {
    return decodeText(bytes, encoding);
  } catch {
    throw new BadRecord(
      `it is not ${encoding.toUpperCase()}`,
      undefined,
      `${ENCODING_REMEDY} Or use its \`bytes\`.`,
    );
  }
}
