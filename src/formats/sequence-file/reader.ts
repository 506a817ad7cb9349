// A split owns what follows each sync that starts inside it, up to the next sync. The first also owns what has none
// before it.

import { HowdahError } from "../../model/errors.ts";
import { KiB, MAX_SEQUENCE_BLOCK_BYTES, MiB } from "../../model/limits.ts";
import {
  simpleClassName,
  type InputFormat,
  type WritableTypes,
  type WritableClass,
} from "../../model/record-formats.ts";
import { formatCount } from "../../util/text.ts";
import type { InputSplit } from "../../model/attempts/task-work.ts";
import { BufferDecompressor } from "../codecs/buffer-decompressor.ts";
import type { OpenInputFile } from "../streams/split-stream.ts";
import type { ByteSource } from "../../records/sources-and-sinks.ts";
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
  parseStream,
  STREAM_READ_BYTES,
  type StreamItemParser,
  type StreamWindow,
} from "../streams/stream-parser.ts";
import { getWritableSerializer, identityConversion, type PayloadConversion } from "../typed-bytes/writables.ts";

const MAX_HEADER_BYTES = 16 * MiB;
const HEADER_READ_BYTES = 4 * KiB;
const BATCH_BYTES = 256 * KiB;
/** What a pair costs beside its bytes, roughly. */
const PAIR_OVERHEAD_BYTES = 64;

export type SequenceFileReadMode = (InputFormat & { kind: "sequence" })["as"];

export interface SequenceFile extends SequenceFileHeader {
  /** Where its header ends. */
  start: number;
}

/** A record or a block, as it is stored. */
interface StoredRecords {
  position: number;
  records: number;
  pieces: ByteString[];
}

function byteSourceAt(input: OpenInputFile, position: number): ByteSource {
  return {
    async read(into) {
      const length = await input.read(into, position);
      position += length;
      return length;
    },
  };
}

/** Null for a file of another kind. */
export async function openSequenceFile(input: OpenInputFile): Promise<SequenceFile | null> {
  const format: StreamItemParser<SequenceFile> = {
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
    for await (const [file] of parseStream(byteSourceAt(input, 0), Buffer.alloc(HEADER_READ_BYTES), format))
      return file!;
    return null;
  } catch (error) {
    throw toInputError(error, input.path);
  }
}

export class SequenceFileReader {
  readonly #readBuffer: Buffer;
  readonly #decompressor: BufferDecompressor;

  constructor(wasm: Wasm) {
    this.#readBuffer = wasm.view(wasm.kernels.allocate(STREAM_READ_BYTES), STREAM_READ_BYTES);
    this.#decompressor = new BufferDecompressor(wasm);
  }

  async *readPairs(
    input: OpenInputFile,
    file: SequenceFile,
    split: InputSplit,
    as: SequenceFileReadMode,
  ): AsyncGenerator<Pair[]> {
    const end = split.start + split.length;
    const start = split.start === 0 ? file.start : await this.#findSync(input, file, split.start, end);
    if (start === null) return;
    const [readKey, readValue] = createConversions(file.types, as);
    let [batch, batchBytes, position] = [[] as Pair[], 0, start];
    try {
      for await (const found of parseStream(
        byteSourceAt(input, start),
        this.#readBuffer,
        createStoredRecordParser(file, end),
        start,
      )) {
        for (const stored of found) {
          position = stored.position;
          const pieces = file.codec ? await this.#decompress(file, stored.pieces) : stored.pieces;
          for (const [key, value] of file.inBlocks ? recordsInBlock(stored.records, pieces) : [pieces]) {
            batch.push([readKey(key!), readValue(value!)]);
            if ((batchBytes += key!.length + value!.length + PAIR_OVERHEAD_BYTES) < BATCH_BYTES) continue;
            yield batch;
            [batch, batchBytes] = [[], 0];
          }
        }
      }
    } catch (error) {
      if (error instanceof MalformedDataError) error.position ??= position;
      throw toInputError(error, input.path);
    }
    yield batch;
  }

  async #decompress({ codec, inBlocks }: SequenceFile, pieces: ByteString[]): Promise<ByteString[]> {
    const plain = inBlocks ? [] : [pieces[0]!];
    let bytesLeft = MAX_SEQUENCE_BLOCK_BYTES;
    for (const piece of pieces.slice(plain.length)) {
      plain.push(await this.#decompressor.decompress(codec!, piece, bytesLeft));
      bytesLeft -= plain.at(-1)!.length;
    }
    return plain;
  }

  /** The first that starts in [from, end). */
  async #findSync(input: OpenInputFile, file: SequenceFile, from: number, end: number): Promise<number | null> {
    const mark = int32(SYNC_ESCAPE) + file.sync;
    let position = Math.max(from, file.start);
    const source = byteSourceAt(input, position);
    for (let buffered = "", length; position < end && (length = await source.read(this.#readBuffer)) > 0;) {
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

function createStoredRecordParser({ sync, inBlocks }: SequenceFile, end: number): StreamItemParser<StoredRecords> {
  const parse = (window: StreamWindow, found: StoredRecords[]) => {
    const { position } = window;
    const length = window.int32();
    if (length === SYNC_ESCAPE) {
      if (window.take(SYNC_BYTES) !== sync) throw new MalformedDataError("a sync mark is wrong");
      if (position >= end) return false;
      // A writer that is told to sync may put one before another, or at the very end.
      if (!inBlocks) return true;
      const records = window.vInt();
      if (records < 0) throw new MalformedDataError("a count is negative");
      found.push({
        position,
        records,
        pieces: [
          window.takeWithVIntLength(),
          window.takeWithVIntLength(),
          window.takeWithVIntLength(),
          window.takeWithVIntLength(),
        ],
      });
    } else {
      if (inBlocks) throw new MalformedDataError("a block has no sync mark");
      const key = window.takeWithInt32Length();
      found.push({ position, records: 1, pieces: [key, window.take(length - key.length)] });
    }
    return true;
  };
  return { what: inBlocks ? "a block" : "a record", maxBytes: MAX_SEQUENCE_BLOCK_BYTES, parse };
}

function* recordsInBlock(records: number, pieces: ByteString[]): Generator<ByteString[]> {
  const cursors = pieces.map((piece) => new ByteCursor(piece));
  const [keyLengths, keys, valueLengths, values] = cursors as [ByteCursor, ByteCursor, ByteCursor, ByteCursor];
  try {
    for (let left = records; left > 0; left--)
      yield [keys.take(keyLengths.vInt()), values.take(valueLengths.vInt())];
    if (cursors.every((cursor) => cursor.isAtEnd)) return;
  } catch (error) {
    if (!(error instanceof TruncatedDataError)) throw error;
  }
  throw new MalformedDataError("a block does not hold as many records as it says");
}

function createConversions(
  types: WritableTypes,
  as: SequenceFileReadMode,
): [key: PayloadConversion, value: PayloadConversion] {
  const conversionOf = (writable: WritableClass): PayloadConversion => {
    if (as === "bytes") return identityConversion;
    const serializer = getWritableSerializer(writable);
    const [what, read] = [
      `an object of ${simpleClassName(writable)}`,
      (cursor: ByteCursor) => serializer.read(cursor, 1),
    ];
    const show = as === "text" ? serializer.show : identityConversion;
    return (serialized) => show(readWhole(serialized, what, read));
  };
  return [conversionOf(types.key), conversionOf(types.value)];
}

function toInputError(error: unknown, path: string): unknown {
  if (!(error instanceof MalformedDataError)) return error;
  const place = `byte ${formatCount(error.position ?? 0)}`;
  const [message, remedy] =
    error instanceof TruncatedDataError
      ? [
          `is cut short: what starts at ${place} runs past its end`,
          "It was probably truncated in a copy, or is still being written. Replace it with a whole copy.",
        ]
      : [`cannot be read at ${place}: ${error.message}`, "It is probably corrupt. Replace it with a good copy."];
  return new HowdahError("INPUT_CORRUPT", `The SequenceFile ${path} ${message}.`, { remedy });
}
