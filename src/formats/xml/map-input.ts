// The input of Hadoop's StreamXmlRecordReader. Each record is a key with an empty value.

import { HowdahError } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import { MalformedDataError, TruncatedDataError } from "../../records/byte-strings.ts";
import { formatCount } from "../../util/text.ts";
import { detectCodecBySuffix } from "../codecs/codec-detection.ts";
import {
  createPairInput,
  fixedWritableTypes,
  type MapInput,
  type MapInputContext,
} from "../interfaces/map-input.ts";
import { allocateReadBuffer, parseStream, positionOf } from "../streams/stream-parser.ts";
import { withRawTextSplit } from "../text/text-split.ts";
import { createXmlRecordParser, type XmlFormat } from "./record-parser.ts";

export function openXmlInput({ wasm, opener }: MapInputContext, format: XmlFormat): MapInput {
  const parser = createXmlRecordParser(format, wasm.maxLineBytes);
  const readBuffer = allocateReadBuffer(wasm);
  // No record is open after an end mark, so splits can meet there. A file is never split if its marks are patterns.
  const delimiter = format.kind === "marked" ? format.end : null;
  return createPairInput(wasm, fixedWritableTypes({ format, key: { kind: "none" } }), async (split, consume) => {
    try {
      await withRawTextSplit(opener, split, delimiter, ({ source, position, bomBytes }) =>
        consume(parseStream(source, readBuffer, parser, position + bomBytes)),
      );
    } catch (error) {
      throw error instanceof MalformedDataError
        ? missingEndMarkError(error, split.file.path, wasm.maxLineBytes)
        : error;
    }
  });
}

function missingEndMarkError(error: MalformedDataError, path: string, maxRecordBytes: number): HowdahError {
  const isTruncated = error instanceof TruncatedDataError;
  // A position in decompressed data would not help to find the record in the file.
  const place = detectCodecBySuffix(path) ? "" : ` at byte ${formatCount(positionOf(error))}`;
  const bound = isTruncated ? "before the file ends" : `within the limit of ${maxRecordBytes / MiB} MiB`;
  const message = `A record of the input ${path} begins${place}, and has no end mark ${bound}.`;
  return new HowdahError(isTruncated ? "INPUT_CORRUPT" : "LINE_TOO_LONG", message, {
    remedy: "Check that the file is whole, and that begin= matches nothing but the start of a record.",
  });
}
