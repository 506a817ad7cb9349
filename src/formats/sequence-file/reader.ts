// Reads the records of a SequenceFile. For each sync marker that starts inside a split, the split owns the records up
// to the next marker. The first split also owns the records before the first marker.

import { HowdahError } from "../../model/errors.ts";
import { KiB, MAX_SEQUENCE_BLOCK_BYTES, MiB } from "../../model/limits.ts";
import { simpleClassName, type InputFormat, type WritableClass } from "../../model/record-formats.ts";
import { formatCount } from "../../util/text.ts";
import type { InputSplit } from "../../model/attempts/task-work.ts";
import { BufferDecompressor, type DecompressBuffer } from "../codecs/buffer-decompressor.ts";
import { byteSourceAt, type OpenInputFile } from "../streams/split-stream.ts";
import type { Wasm } from "../../records/wasm.ts";
import {
  ByteCursor,
  TruncatedDataError,
  int32,
  MalformedDataError,
  readWhole,
  type ByteString,
} from "../../records/byte-strings.ts";
import type { Pair } from "../../records/pairs.ts";
import {
  readSequenceFileHeader,
  hasSequenceFileMagic,
  SYNC_BYTES,
  SYNC_ESCAPE,
  type SequenceFileHeader,
} from "./header.ts";
import {
  allocateReadBuffer,
  parseStream,
  type StreamItemParser,
  type StreamWindow,
} from "../streams/stream-parser.ts";
import { getWritableSerializer, identityConversion, type PayloadConversion } from "../typed-bytes/writables.ts";

const MAX_HEADER_BYTES = 16 * MiB;
const HEADER_READ_BYTES = 4 * KiB;
const BATCH_BYTES = 256 * KiB;
/** Roughly the memory that a pair takes in addition to its bytes. */
const PAIR_OVERHEAD_BYTES = 64;

export type SequenceFileReadMode = (InputFormat & { kind: "sequence" })["as"];

export interface SequenceFile extends SequenceFileHeader {
  /** The position at which the header ends. */
  start: number;
}

/** A record or a block, before decompression. */
interface StoredRecords {
  position: number;
  recordCount: number;
  /** A record's key and value, or a block's key lengths, keys, value lengths and values. */
  buffers: ByteString[];
}

/** Reads a file's header. Returns null if the file is not a SequenceFile. */
export async function openSequenceFile(input: OpenInputFile): Promise<SequenceFile | null> {
  const parser: StreamItemParser<SequenceFile> = {
    what: "the header",
    maxBytes: MAX_HEADER_BYTES,
    parse(window, found) {
      if (window.bytes.length < 4 && !window.isLast) throw new TruncatedDataError(4);
      if (hasSequenceFileMagic(window.bytes))
        found.push({ ...readSequenceFileHeader(window, input.path), start: window.at });
      return false;
    },
  };
  try {
    for await (const [file] of parseStream(byteSourceAt(input, 0), Buffer.alloc(HEADER_READ_BYTES), parser))
      if (file) return file;
    return null;
  } catch (error) {
    throw toInputError(error, input.path);
  }
}

export class SequenceFileReader {
  readonly #readBuffer: Buffer;
  readonly #decompressor: BufferDecompressor;

  constructor(wasm: Wasm) {
    this.#readBuffer = allocateReadBuffer(wasm);
    this.#decompressor = new BufferDecompressor(wasm);
  }

  /** Yields the split's keys and values in batches, in the form that `as` names. */
  async *readPairs(
    input: OpenInputFile,
    file: SequenceFile,
    split: InputSplit,
    as: SequenceFileReadMode,
  ): AsyncGenerator<Pair[]> {
    const end = split.start + split.length;
    const start = split.start === 0 ? file.start : await this.#findSync(input, file, split.start, end);
    if (start === null) return;
    const readKey = createConversion(file.types.key, as);
    const readValue = createConversion(file.types.value, as);
    const decompress = file.codec && (await this.#decompressor.forCodec(file.codec));
    const parser = createStoredRecordParser(file, end);
    let batch: Pair[] = [];
    let batchBytes = 0;
    let position = start;
    try {
      for await (const found of parseStream(byteSourceAt(input, start), this.#readBuffer, parser, start)) {
        for (const stored of found) {
          position = stored.position;
          const buffers = decompress
            ? await decompressBuffers(decompress, stored.buffers, file.inBlocks)
            : stored.buffers;
          const records = file.inBlocks ? recordsInBlock(stored.recordCount, buffers) : [buffers as Pair];
          for (const [key, value] of records) {
            batch.push([readKey(key), readValue(value)]);
            batchBytes += key.length + value.length + PAIR_OVERHEAD_BYTES;
            if (batchBytes < BATCH_BYTES) continue;
            yield batch;
            batch = [];
            batchBytes = 0;
          }
        }
      }
    } catch (error) {
      if (error instanceof MalformedDataError) error.position ??= position;
      throw toInputError(error, input.path);
    }
    yield batch;
  }

  /** Returns the position of the first sync marker that starts in [from, end), or null. */
  async #findSync(input: OpenInputFile, file: SequenceFile, from: number, end: number): Promise<number | null> {
    const mark = int32(SYNC_ESCAPE) + file.sync;
    let position = Math.max(from, file.start);
    const source = byteSourceAt(input, position);
    let buffered: ByteString = "";
    while (position < end) {
      const length = await source.read(this.#readBuffer);
      if (length === 0) break;
      buffered += this.#readBuffer.toString("latin1", 0, length);
      const found = buffered.indexOf(mark);
      if (found >= 0) return position + found < end ? position + found : null;
      const passed = Math.max(buffered.length - mark.length + 1, 0);
      buffered = buffered.slice(passed);
      position += passed;
    }
    return null;
  }
}

/** A block has four compressed buffers. In a single record, only the value is compressed. */
async function decompressBuffers(
  decompress: DecompressBuffer,
  buffers: ByteString[],
  inBlocks: boolean,
): Promise<ByteString[]> {
  const plainBuffers = inBlocks ? [] : buffers.slice(0, 1);
  let bytesLeft = MAX_SEQUENCE_BLOCK_BYTES;
  for (const buffer of buffers.slice(plainBuffers.length)) {
    const plain = await decompress(buffer, bytesLeft);
    plainBuffers.push(plain);
    bytesLeft -= plain.length;
  }
  return plainBuffers;
}

/** The parser stops at the first sync marker at or after `end`. */
function createStoredRecordParser({ sync, inBlocks }: SequenceFile, end: number): StreamItemParser<StoredRecords> {
  const parse = (window: StreamWindow, found: StoredRecords[]) => {
    const { position } = window;
    const length = window.int32();
    if (length === SYNC_ESCAPE) {
      if (window.take(SYNC_BYTES) !== sync) throw new MalformedDataError("a sync mark is wrong");
      if (position >= end) return false;
      // A marker may have no record after it: a writer can put two markers in a row, or one at the file's end.
      if (!inBlocks) return true;
      const recordCount = window.vInt();
      if (recordCount < 0) throw new MalformedDataError("a count is negative");
      const buffers = Array.from({ length: 4 }, () => window.takeWithVIntLength());
      found.push({ position, recordCount, buffers });
    } else {
      if (inBlocks) throw new MalformedDataError("a block has no sync mark");
      const key = window.takeWithInt32Length();
      const value = window.take(length - key.length);
      found.push({ position, recordCount: 1, buffers: [key, value] });
    }
    return true;
  };
  return { what: inBlocks ? "a block" : "a record", maxBytes: MAX_SEQUENCE_BLOCK_BYTES, parse };
}

function* recordsInBlock(recordCount: number, buffers: ByteString[]): Generator<Pair> {
  const cursors = buffers.map((buffer) => new ByteCursor(buffer));
  const [keyLengths, keys, valueLengths, values] = cursors as [ByteCursor, ByteCursor, ByteCursor, ByteCursor];
  try {
    for (let left = recordCount; left > 0; left--)
      yield [keys.take(keyLengths.vInt()), values.take(valueLengths.vInt())];
    if (cursors.every((cursor) => cursor.isAtEnd)) return;
  } catch (error) {
    if (!(error instanceof TruncatedDataError)) throw error;
  }
  throw new MalformedDataError("a block does not hold as many records as it says");
}

/** Returns the function that turns a serialized key or value into its payload. */
function createConversion(writable: WritableClass, as: SequenceFileReadMode): PayloadConversion {
  if (as === "bytes") return identityConversion;
  const serializer = getWritableSerializer(writable);
  const what = `an object of ${simpleClassName(writable)}`;
  const read = (cursor: ByteCursor) => serializer.read(cursor, 1);
  const show = as === "text" ? serializer.show : identityConversion;
  return (serialized) => show(readWhole(serialized, what, read));
}

function toInputError(error: unknown, path: string): unknown {
  if (!(error instanceof MalformedDataError)) return error;
  const place = `byte ${formatCount(error.position ?? 0)}`;
  if (error instanceof TruncatedDataError)
    return new HowdahError(
      "INPUT_CORRUPT",
      `The SequenceFile ${path} is cut short: what starts at ${place} runs past its end.`,
      {
        remedy: "It was probably truncated in a copy, or is still being written. Replace it with a whole copy.",
      },
    );
  return new HowdahError(
    "INPUT_CORRUPT",
    `The SequenceFile ${path} cannot be read at ${place}: ${error.message}.`,
    {
      remedy: "It is probably corrupt. Replace it with a good copy.",
    },
  );
}
