import { hasCode } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import type { Codec } from "../../model/record-formats.ts";
import type { Split } from "../../model/work.ts";
import { jobStores } from "../../runner/job-stores.ts";
import type { Wasm } from "../../records/wasm.ts";
import type { OpenInput, SplitBytes } from "./chunks.ts";
import { codecOf } from "../codecs/compression.ts";
import { Decompressor } from "../codecs/decompressor.ts";
import { refuseWrongSuffix, SIGNATURE_BYTES } from "./signatures.ts";

/** Past its end, a split needs only the rest of one line. */
const OVERHANG_READ_BYTES = 16 * KiB;

/** Opens splits, one after another, and fails if a file has changed since it was planned. */
export class SplitOpener {
  /** The bytes of the splits, as they are stored, that have been read. */
  bytesRead = 0;
  readonly #decompressor: Decompressor;
  readonly #onRead: () => void;

  constructor(wasm: Wasm, onRead: () => void) {
    this.#decompressor = new Decompressor(wasm);
    this.#onRead = onRead;
  }

  /** As it is stored. */
  async withFile<T>(split: Split, work: (input: OpenInput) => Promise<T>): Promise<T> {
    const { path } = split.file;
    const file = await jobStores.at(path).open(split.file);
    const readBefore = this.bytesRead;
    const read: OpenInput["read"] = async (into, position) => {
      const length = await file.read(into, position);
      this.bytesRead = readBefore + Math.min(Math.max(position + length - split.start, 0), split.length);
      this.#onRead();
      return length;
    };
    try {
      await file.checkUnchanged();
      return await work({ path, read });
    } finally {
      // Also after an error: a file that changed may well have looked corrupt.
      await file.checkUnchanged().finally(() => file.close());
    }
  }

  /** Decompressed. */
  withBytes<T>(split: Split, work: (bytes: SplitBytes) => Promise<T>): Promise<T> {
    return this.withFile(split, async (input) => {
      const codec = codecOf(input.path);
      const bytes = codec ? await this.#decompressor.open(codec, input, split) : plainBytes(input, split);
      try {
        return await work(bytes);
      } catch (error) {
        if (codec && hasCode(error, "INPUT_CORRUPT")) await checkSuffix(input, codec);
        throw error;
      } finally {
        await bytes.close?.();
      }
    });
  }
}

async function checkSuffix(input: OpenInput, codec: Codec): Promise<void> {
  const start = Buffer.alloc(SIGNATURE_BYTES);
  const length = await input.read(start, 0);
  refuseWrongSuffix(input.path, codec, start.subarray(0, length));
}

function plainBytes(input: OpenInput, split: Split): SplitBytes {
  const end = split.start + split.length;
  let position = split.start;
  const bytes = {
    pastEnd: false,
    async read(into: Uint8Array) {
      bytes.pastEnd = position >= end;
      if (bytes.pastEnd && (split.aligned || position >= split.file.size)) return 0;
      const length = await input.read(
        into.subarray(0, bytes.pastEnd ? OVERHANG_READ_BYTES : end - position),
        position,
      );
      position += length;
      return length;
    },
  };
  return bytes;
}
