// What `hadoop fs -text` prints. This is the one file of the engine that runs outside a runner.

import { unsupported } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import type { InputFile } from "../../model/work.ts";
import type { Store } from "../../storage/store.ts";
import { toBuffer } from "../../records/byte-strings.ts";
import { openSequenceFile, SequenceReader } from "../sequence-file/reader.ts";
import { Wasm } from "../../records/wasm.ts";
import { fileChunks, readChunks, type OpenInput } from "./chunks.ts";
import { codecOf } from "../codecs/compression.ts";
import { Decompressor } from "../codecs/decompressor.ts";

const READ_BYTES = 256 * KiB;
const GZIP_START = "\x1f\x8b";
const AVRO_START = "Obj\x01";

/** The bytes are borrowed until it settles. */
type Write = (bytes: Uint8Array) => Promise<void> | void;

let shared: Wasm | undefined;

/**
 * As in Hadoop, gzip and SequenceFiles are known by their first bytes, and other codecs by the file's suffix.
 * Anything else is passed on as it is. Calls must not overlap.
 */
export async function writeAsText(store: Store, file: InputFile, write: Write): Promise<void> {
  const reader = await store.open(file);
  const wasm = (shared ??= new Wasm(0, 0));
  try {
    const input: OpenInput = { path: file.path, read: (into, position) => reader.read(into, position) };
    await wasm.scoped(() => decode(wasm, input, file, write));
  } finally {
    await reader.close();
  }
}

async function decode(wasm: Wasm, input: OpenInput, file: InputFile, write: Write): Promise<void> {
  const whole = { file, start: 0, length: file.size, aligned: true };
  const sequenceFile = await openSequenceFile(input);
  if (sequenceFile) {
    for await (const pairs of new SequenceReader(wasm).pairsOf(input, sequenceFile, whole, "text"))
      await write(toBuffer(pairs.map(([key, value]) => `${key}\t${value}\n`).join("")));
    return;
  }

  const space = wasm.view(wasm.kernels.allocate(READ_BYTES), READ_BYTES);
  const start = space.toString("latin1", 0, await input.read(space.subarray(0, AVRO_START.length), 0));
  if (start === AVRO_START)
    throw unsupported(
      `Avro files, such as ${file.path}`,
      "Copy it with fs -get, and read it with Avro's own tools.",
    );
  const codec = start.startsWith(GZIP_START) ? "gzip" : file.size > 0 && codecOf(file.path);
  const bytes = codec
    ? await new Decompressor(wasm).open(codec, input, whole)
    : readChunks(fileChunks(input, 0, READ_BYTES));
  try {
    for (let length; (length = await bytes.read(space)) > 0;) await write(space.subarray(0, length));
  } finally {
    await bytes.close?.();
  }
}
