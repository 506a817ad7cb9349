import { hasErrorCode } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import type { Codec } from "../../model/codecs.ts";
import type { InputSplit } from "../../model/attempts/task-work.ts";
import type { ReadContext } from "./read-context.ts";
import type { OpenInputFile, SplitStream } from "../streams/split-stream.ts";
import { detectCodecBySuffix } from "../codecs/codec-detection.ts";
import { SplitDecompressor } from "../codecs/split-decompressor.ts";
import { rejectWrongSuffix, SIGNATURE_BYTES } from "./magic-numbers.ts";

/** Reads past a split's end are small, because the split needs only the rest of one line. */
const PAST_END_READ_BYTES = 16 * KiB;

/** Opens splits, one after another, and fails if a file has changed since it was planned. */
export class SplitOpener {
  /** The number of stored (compressed) bytes that have been read from all splits so far. */
  bytesRead = 0;
  readonly #decompressor: SplitDecompressor;
  readonly #context: ReadContext;

  constructor(context: ReadContext) {
    this.#decompressor = new SplitDecompressor(context.wasm);
    this.#context = context;
  }

  /** Runs `work` with the split's file open for reads of its stored bytes. */
  async withFile<T>(split: InputSplit, work: (input: OpenInputFile) => Promise<T>): Promise<T> {
    const { path } = split.file;
    const file = await this.#context.stores.at(path).open(split.file);
    const readBefore = this.bytesRead;
    const read: OpenInputFile["read"] = async (into, position) => {
      const length = await file.read(into, position);
      this.bytesRead = readBefore + Math.min(Math.max(position + length - split.start, 0), split.length);
      this.#context.onRead();
      return length;
    };
    try {
      await file.checkUnchanged();
      return await work({ path, read });
    } finally {
      // The check runs after an error too, because a file that changed during the read may have looked corrupt.
      await file.checkUnchanged().finally(() => file.close());
    }
  }

  /** Runs `work` with a stream of the split's bytes, decompressed according to the file's suffix. */
  withStream<T>(split: InputSplit, work: (bytes: SplitStream) => Promise<T>): Promise<T> {
    return this.withFile(split, async (input) => {
      const codec = detectCodecBySuffix(input.path);
      const bytes = codec
        ? await this.#decompressor.open(codec, input, split)
        : openUncompressedSplit(input, split);
      try {
        return await work(bytes);
      } catch (error) {
        if (codec && hasErrorCode(error, "INPUT_CORRUPT")) await checkSuffix(input, codec);
        throw error;
      } finally {
        await bytes.close?.();
      }
    });
  }
}

async function checkSuffix(input: OpenInputFile, codec: Codec): Promise<void> {
  const start = Buffer.alloc(SIGNATURE_BYTES);
  const length = await input.read(start, 0);
  rejectWrongSuffix(input.path, codec, start.subarray(0, length));
}

function openUncompressedSplit(input: OpenInputFile, split: InputSplit): SplitStream {
  const end = split.start + split.length;
  let position = split.start;
  const bytes = {
    isPastEnd: false,
    async read(into: Uint8Array) {
      bytes.isPastEnd = position >= end;
      if (bytes.isPastEnd && (split.aligned || position >= split.file.size)) return 0;
      const maxLength = bytes.isPastEnd ? PAST_END_READ_BYTES : end - position;
      const length = await input.read(into.subarray(0, maxLength), position);
      position += length;
      return length;
    },
  };
  return bytes;
}
