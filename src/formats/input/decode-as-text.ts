// What `hadoop fs -text` prints. This is the one file of the engine that runs outside a runner.

import { unsupportedError } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import type { InputFile } from "../../model/attempts/task-work.ts";
import type { Store } from "../../storage/store.ts";
import { toBuffer } from "../../records/byte-strings.ts";
import { openSequenceFile, SequenceFileReader } from "../sequence-file/reader.ts";
import { Wasm } from "../../records/wasm.ts";
import { readFileChunks, streamFromChunks, type OpenInputFile } from "../streams/split-stream.ts";
import { detectCodecBySuffix } from "../codecs/codec-detection.ts";
import { SplitDecompressor } from "../codecs/split-decompressor.ts";

const READ_BYTES = 256 * KiB;
const GZIP_MAGIC = "\x1f\x8b";
const AVRO_MAGIC = "Obj\x01";

/** The bytes are borrowed until it settles. */
type WriteBytes = (bytes: Uint8Array) => Promise<void> | void;

let sharedWasm: Wasm | undefined;

/**
 * As in Hadoop, gzip and SequenceFiles are known by their first bytes, and other codecs by the file's suffix.
 * Anything else is passed on as it is. Calls must not overlap.
 */
export async function decodeFileAsText(store: Store, file: InputFile, write: WriteBytes): Promise<void> {
  const reader = await store.open(file);
  const wasm = (sharedWasm ??= new Wasm(0, 0));
  try {
    const input: OpenInputFile = { path: file.path, read: (into, position) => reader.read(into, position) };
    await wasm.withAllocationScope(() => decode(wasm, input, file, write));
  } finally {
    await reader.close();
  }
}

async function decode(wasm: Wasm, input: OpenInputFile, file: InputFile, write: WriteBytes): Promise<void> {
  const whole = { file, start: 0, length: file.size, aligned: true };
  const sequenceFile = await openSequenceFile(input);
  if (sequenceFile) {
    for await (const pairs of new SequenceFileReader(wasm).readPairs(input, sequenceFile, whole, "text"))
      await write(toBuffer(pairs.map(([key, value]) => `${key}\t${value}\n`).join("")));
    return;
  }

  const buffer = wasm.view(wasm.kernels.allocate(READ_BYTES), READ_BYTES);
  const start = buffer.toString("latin1", 0, await input.read(buffer.subarray(0, AVRO_MAGIC.length), 0));
  if (start === AVRO_MAGIC)
    throw unsupportedError(
      `Avro files, such as ${file.path}`,
      "Copy it with fs -get, and read it with Avro's own tools.",
    );
  const codec = start.startsWith(GZIP_MAGIC) ? "gzip" : file.size > 0 && detectCodecBySuffix(file.path);
  const bytes = codec
    ? await new SplitDecompressor(wasm).open(codec, input, whole)
    : streamFromChunks(readFileChunks(input, 0, READ_BYTES));
  try {
    for (let length; (length = await bytes.read(buffer)) > 0;) await write(buffer.subarray(0, length));
  } finally {
    await bytes.close?.();
  }
}
