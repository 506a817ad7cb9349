// Writes the text files of a TypeScript job: lines, JSON Lines and CSV.

import { KiB } from "../../model/limits.ts";
import { standardEncodingName } from "../../util/encoding.ts";
import { createSynchronousCompressor } from "../codecs/compressors.ts";
import { TEXT_CODECS, type FormatOptions, type TextCodec } from "../descriptor/format.ts";
import type { RecordFileOpener } from "../interfaces/record-format.ts";

const FLUSH_CHARACTERS = { plain: 128 * KiB, compressed: 1024 * KiB };
const BYTE_ORDER_MARK = "\ufeff";

/** Returns the codec of a text format's output, if it has one. */
export const textCodecOf = ({ compress }: FormatOptions): TextCodec | undefined =>
  TEXT_CODECS.find((codec) => codec === compress);

/** `startsFile` is false for a later part on stdout. `header` is the text before the first record. */
export async function createTextFileOpener<T>(
  options: FormatOptions,
  formatLine: (record: T) => string,
  startsFile: boolean,
  header = "",
): Promise<RecordFileOpener<T>> {
  const namesOtherEncoding = standardEncodingName(options.encoding ?? "utf-8") !== "utf-8";
  const codec = textCodecOf(options);
  // Each flush is compressed by itself. Joined end to end, the results are one valid file.
  const compress = codec && (await createSynchronousCompressor(codec));
  const flushCharacters = compress ? FLUSH_CHARACTERS.compressed : FLUSH_CHARACTERS.plain;
  return (writeBytes) => {
    let text = header;
    let isAtStart = startsFile;
    const flush = () => {
      // Output is always UTF-8. Without a byte order mark, the same format would read the file back in its `encoding`,
      // or would take a first character of U+FEFF for the mark and drop it.
      const needsMark = isAtStart && text !== "" && (namesOtherEncoding || text.startsWith(BYTE_ORDER_MARK));
      isAtStart = false;
      const bytes = Buffer.from(needsMark ? BYTE_ORDER_MARK + text : text);
      writeBytes(compress ? compress(bytes) : bytes);
      text = "";
    };
    return {
      write(record) {
        text += `${formatLine(record)}\n`;
        if (text.length >= flushCharacters) flush();
      },
      finish: flush,
    };
  };
}
