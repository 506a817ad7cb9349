// The reference Zstandard decoder, as WebAssembly. The package's own stream wrapper takes no asynchronous input and
// loops for ever on corrupt data, so this file calls the C functions itself.

import { ZSTDDecoder } from "zstddec/stream";
import { KiB } from "../../model/limits.ts";
import { assertDefined } from "../../util/assert.ts";

const CHUNK_BYTES = 128 * KiB;
/** The size of the C struct that describes a buffer: three 32-bit fields. */
const BUFFER_STRUCT_BYTES = 12;
/** Error codes from zstd_errors.h, negated as the functions return them. */
const UNKNOWN_MAGIC_NUMBER = -10;
const WINDOW_TOO_LARGE = -16;
const WRONG_CHECKSUM = -22;
const ERROR_MESSAGES: Record<number, string> = {
  [UNKNOWN_MAGIC_NUMBER]: "a frame's header is wrong",
  [WINDOW_TOO_LARGE]: "its zstd window is over 128 MiB",
  [WRONG_CHECKSUM]: "its checksum does not match",
};

interface ZstdExports {
  memory: WebAssembly.Memory;
  malloc(bytes: number): number;
  free(address: number): void;
  ZSTD_createDCtx(): number;
  ZSTD_freeDCtx(context: number): void;
  /** Returns 0 at the end of a frame, and a negative number for an error. */
  ZSTD_decompressStream(context: number, output: number, input: number): number;
}

let zstdExports: ZstdExports | undefined;

/** Captures the WebAssembly exports, which the package keeps private. */
class ZstdLoader extends ZSTDDecoder {
  override _init(result: WebAssembly.WebAssemblyInstantiatedSource): void {
    super._init(result);
    zstdExports = result.instance.exports as ZstdExports;
  }
}

/** zstd's `{ bytes, size, position }` struct, followed by its bytes. Views are not kept, because memory can grow. */
class StreamBuffer {
  readonly address: number;
  readonly #zstd: ZstdExports;

  constructor(zstd: ZstdExports) {
    this.#zstd = zstd;
    this.address = zstd.malloc(BUFFER_STRUCT_BYTES + CHUNK_BYTES);
  }

  get bytes(): Uint8Array {
    return new Uint8Array(this.#zstd.memory.buffer, this.address + BUFFER_STRUCT_BYTES, CHUNK_BYTES);
  }

  get position(): number {
    return this.#fields[2]!;
  }

  reset(size: number): void {
    this.#fields.set([this.address + BUFFER_STRUCT_BYTES, size, 0]);
  }

  get #fields(): Uint32Array {
    return new Uint32Array(this.#zstd.memory.buffer, this.address, 3);
  }
}

export type ZstdErrorKind = "truncated" | "window" | "trailing" | "corrupt";

/** Each yielded chunk is valid until the next. `makeError` builds the error that is thrown for bad data. */
export async function* decodeZstd(
  input: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  makeError: (kind: ZstdErrorKind, detail: string) => Error,
): AsyncGenerator<Uint8Array> {
  await new ZstdLoader().init();
  const zstd = assertDefined(zstdExports, "the zstd decoder has been instantiated");
  const context = zstd.ZSTD_createDCtx();
  const compressed = new StreamBuffer(zstd);
  const decompressed = new StreamBuffer(zstd);
  try {
    let frameEnded = false;
    let hasWholeFrame = false;
    for await (const chunk of input) {
      for (let start = 0; start < chunk.length; start += CHUNK_BYTES) {
        const piece = chunk.subarray(start, start + CHUNK_BYTES);
        compressed.bytes.set(piece);
        compressed.reset(piece.length);
        do {
          decompressed.reset(CHUNK_BYTES);
          const result = zstd.ZSTD_decompressStream(context, decompressed.address, compressed.address);
          if (result === UNKNOWN_MAGIC_NUMBER && hasWholeFrame)
            throw makeError("trailing", "other bytes follow its zstd data");
          if (result < 0)
            throw makeError(
              result === WINDOW_TOO_LARGE ? "window" : "corrupt",
              ERROR_MESSAGES[result] ?? `zstd reports error ${-result}`,
            );
          frameEnded = result === 0;
          hasWholeFrame ||= frameEnded;
          yield decompressed.bytes.subarray(0, decompressed.position);
        } while (compressed.position < piece.length || (decompressed.position === CHUNK_BYTES && !frameEnded));
      }
    }
    if (!frameEnded) throw makeError("truncated", "it is cut short");
  } finally {
    zstd.ZSTD_freeDCtx(context);
    zstd.free(compressed.address);
    zstd.free(decompressed.address);
  }
}
