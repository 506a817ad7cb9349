import type { FormatOptions } from "../descriptor/format.ts";
import type { SchemaField } from "../../model/columns/data-type.ts";
import { findByteOrderMark, MAX_BOM_BYTES } from "../../util/encoding.ts";
import type { InputFile, InputSplit } from "../../model/attempts/task-work.ts";
import { prepend } from "../text/text-split.ts";
import type { SplitOpener } from "../splits/split-opener.ts";
import { readWholeLineBuffers } from "../text/reader.ts";
import { wholeFileSplit } from "../streams/split-stream.ts";
import { detectDialect, scanTextChunks } from "./dialect.ts";
import { CsvScanner } from "./scanner.ts";

/**
 * Cuts an uncompressed file between records. Whether a line break is inside quotes depends on everything before it,
 * so the whole file is scanned.
 */
export async function planCsvSplits(
  opener: SplitOpener,
  file: InputFile,
  options: FormatOptions,
  fields: SchemaField[] | undefined,
  splitBytes: number,
): Promise<InputSplit[]> {
  const dialect = await detectDialect(opener, { file, options, fields });
  const scanner = new CsvScanner(dialect.syntax, false);
  const starts = [{ start: 0, linesBefore: 0 }];
  await opener.withStream(wholeFileSplit(file), async (stream) => {
    const buffer = Buffer.alloc(MAX_BOM_BYTES);
    const fileStart = buffer.subarray(0, await stream.read(buffer));
    const bomBytes = findByteOrderMark(fileStart)?.bytes ?? 0;
    const source = prepend(fileStart.subarray(bomBytes), stream);
    let records = 0;
    let nextStart = splitBytes;
    const findStarts = () => {
      for (; scanner.next(); records++) {
        const start = bomBytes + scanner.offset;
        // Blank lines stay with the record above, so that the last split has all of the file's trailing ones.
        if (start < nextStart || records < dialect.leadingRecords || scanner.isBlankLine) continue;
        starts.push({ start, linesBefore: scanner.line - 1 });
        nextStart = start + splitBytes;
      }
      return true;
    };
    await scanTextChunks(
      dialect,
      scanner,
      // Latin-1 has one character for each byte, so that positions in the text are offsets in the file.
      (onChunk) =>
        readWholeLineBuffers(file.path, source, (lines) =>
          onChunk({ text: lines.toString("latin1"), hasInvalidUtf8: false }),
        ),
      findStarts,
    );
  });
  const { delimiter, quotes } = scanner.syntax;
  return starts.map(({ start, linesBefore }, index) => ({
    file,
    start,
    length: (starts[index + 1]?.start ?? file.size) - start,
    aligned: true,
    linesBefore,
    ...(delimiter === "\t" && quotes !== undefined && { quotes }),
  }));
}
