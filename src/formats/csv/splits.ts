import type { FormatOptions } from "../../sdk/formats.ts";
import type { Field } from "../../model/columns/data-type.ts";
import { markedEncodingOf, MAX_MARK_BYTES } from "../../util/encoding.ts";
import type { InputFile, Split } from "../../model/work.ts";
import { UTF8_MARK_BYTES } from "../text/encoding.ts";
import type { SplitOpener } from "../input/split-opener.ts";
import { cutIntoLines, wholeOf } from "../text/text.ts";
import { readDialect, scanPieces } from "./dialect.ts";
import { CsvScanner } from "./scanner.ts";

/**
 * Cuts an uncompressed file between records. Only all that comes before a line break says whether it is inside
 * quotes, so the whole file is scanned.
 */
export async function cutCsv(
  opener: SplitOpener,
  file: InputFile,
  options: FormatOptions,
  fields: Field[] | undefined,
  splitBytes: number,
): Promise<Split[]> {
  const dialect = await readDialect(opener, { file, options, fields });
  const scanner = new CsvScanner(dialect.syntax, false);
  const starts = [{ start: 0, linesBefore: 0 }];
  await opener.withBytes(wholeOf(file), async (bytes) => {
    const head = Buffer.alloc(MAX_MARK_BYTES);
    const first = head.subarray(0, await bytes.read(head));
    const markBytes = markedEncodingOf(first) ? UTF8_MARK_BYTES : 0;
    let records = 0;
    let nextStart = splitBytes;
    const findStarts = () => {
      for (; scanner.next(); records++) {
        const start = markBytes + scanner.offset;
        // Blank lines stay with the record above, so that the last split has all those that end the file.
        if (start < nextStart || records < dialect.leadingRecords || scanner.isBlankLine) continue;
        starts.push({ start, linesBefore: scanner.line - 1 });
        nextStart = start + splitBytes;
      }
      return true;
    };
    await scanPieces(
      dialect,
      scanner,
      // Latin-1 has one character for each byte, so that positions in the text are offsets in the file.
      (take) =>
        cutIntoLines(file.path, first.subarray(markBytes), bytes, (lines) =>
          take({ text: lines.toString("latin1"), isSuspect: false }),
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
