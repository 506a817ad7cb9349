// Decodes a file for `hadoop fs -text`. This runs in the client, whereas the rest of `formats` runs in a runner.

import type { InputFile } from "../../model/attempts/task-work.ts";
import type { Codec } from "../../model/codecs.ts";
import { unsupportedError } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import { toBuffer } from "../../records/byte-strings.ts";
import type { ByteConsumer } from "../../records/sources-and-sinks.ts";
import { Wasm } from "../../records/wasm.ts";
import type { Store } from "../../storage/store.ts";
import { detectCodecBySuffix } from "../codecs/codec-detection.ts";
import { SplitDecompressor } from "../codecs/split-decompressor.ts";
import { openSequenceFile, SequenceFileReader } from "../sequence-file/reader.ts";
import {
  readBuffersUntilEnd,
  readFileChunks,
  streamFromChunks,
  wholeFileSplit,
  type OpenInputFile,
} from "../streams/split-stream.ts";

const READ_BYTES = 256 * KiB;
const GZIP_MAGIC = "\x1f\x8b";
const AVRO_MAGIC = "Obj\x01";

let sharedWasm: Wasm | undefined;

/**
 * As in Hadoop, gzip data and SequenceFiles are recognised by their first bytes, and other codecs by the file's suffix.
 * Any other file is passed on unchanged. Calls must not overlap, because they share one memory.
 */
export async function decodeFileAsText(store: Store, file: InputFile, write: ByteConsumer): Promise<void> {
  const reader = await store.open(file);
  sharedWasm ??= new Wasm(0, 0);
  const wasm = sharedWasm;
  try {
    const input: OpenInputFile = { path: file.path, read: (into, position) => reader.read(into, position) };
    await wasm.withAllocationScope(() => decode(wasm, input, file, write));
  } finally {
    await reader.close();
  }
}

async function decode(wasm: Wasm, input: OpenInputFile, file: InputFile, write: ByteConsumer): Promise<void> {
  const split = wholeFileSplit(file);
  const sequenceFile = await openSequenceFile(input);
  if (sequenceFile) {
    for await (const pairs of new SequenceFileReader(wasm).readPairs(input, sequenceFile, split, "text"))
      await write(toBuffer(pairs.map(([key, value]) => `${key}\t${value}\n`).join("")));
    return;
  }

  const buffer = wasm.view(wasm.kernels.allocate(READ_BYTES), READ_BYTES);
  const magicBytes = await input.read(buffer.subarray(0, AVRO_MAGIC.length), 0);
  const codec = chooseCodec(file, buffer.toString("latin1", 0, magicBytes));
  const stream = codec
    ? await new SplitDecompressor(wasm).open(codec, input, split)
    : streamFromChunks(readFileChunks(input, 0, READ_BYTES));
  try {
    for await (const bytes of readBuffersUntilEnd(stream, buffer)) await write(bytes);
  } finally {
    await stream.close?.();
  }
}

function chooseCodec(file: InputFile, magic: string): Codec | null {
  if (magic === AVRO_MAGIC)
    throw unsupportedError(
      `Avro files, such as ${file.path}`,
      "Copy it with fs -get, and read it with Avro's own tools.",
    );
  if (magic.startsWith(GZIP_MAGIC)) return "gzip";
  return file.size > 0 ? detectCodecBySuffix(file.path) : null;
}
