// Hadoop's FixedLengthInputFormat. A record belongs to the split in which it starts, and its key is its offset.

import { HowdahError } from "../../model/errors.ts";
import type { InputFormat } from "../../model/record-formats.ts";
import { TruncatedDataError } from "../../records/byte-strings.ts";
import type { Pair } from "../../records/pairs.ts";
import { formatPlural } from "../../util/text.ts";
import {
  createPairInput,
  fixedWritableTypes,
  type MapInput,
  type MapInputContext,
} from "../interfaces/map-input.ts";
import { allocateReadBuffer, parseStream, type StreamItemParser } from "../streams/stream-parser.ts";

export function openFixedLengthInput(
  { wasm, opener }: MapInputContext,
  format: InputFormat & { kind: "fixed" },
): MapInput {
  const { recordBytes } = format;
  const readBuffer = allocateReadBuffer(wasm);
  const parser: StreamItemParser<Pair> = {
    what: "a record",
    maxBytes: recordBytes,
    parse(window, found) {
      const offset = String(window.position);
      found.push([offset, window.take(recordBytes)]);
    },
  };
  return createPairInput(wasm, fixedWritableTypes({ format, key: { kind: "none" } }), async (split, consume) => {
    const { file } = split;
    const align = (position: number) => Math.min(Math.ceil(position / recordBytes) * recordBytes, file.size);
    const start = align(split.start);
    const alignedSplit = { file, start, length: align(split.start + split.length) - start, aligned: true };
    try {
      await opener.withStream(alignedSplit, (stream) => consume(parseStream(stream, readBuffer, parser, start)));
    } catch (error) {
      if (!(error instanceof TruncatedDataError)) throw error;
      const message = `The input ${file.path} ends inside a record: its size is no multiple of ${formatPlural(recordBytes, "byte")}.`;
      throw new HowdahError("INPUT_CORRUPT", message, {
        remedy: "Check the length of a record, and that the file is whole.",
      });
    }
  });
}
