// A split owns what follows each sync that starts inside it, up to the next sync. The first also owns what has none
// before it.

import { HowdahError } from "../../model/errors.ts";
import { KiB, MAX_SEQUENCE_BLOCK_BYTES, MiB } from "../../model/limits.ts";
import { shortNameOf, type InputFormat, type RecordTypes, type Writable } from "../../model/record-formats.ts";
import { formatCount } from "../../util/text.ts";
import type { Split } from "../../model/work.ts";
import { PieceDecoder } from "../codecs/piece-decoder.ts";
import type { OpenInput } from "../input/chunks.ts";
import type { ByteSource } from "../../records/streams.ts";
import type { Wasm } from "../../records/wasm.ts";
import { Cursor, CutShort, int32, Malformed, readWhole, type Bytes } from "../../records/byte-strings.ts";
import type { Pair } from "../../records/pairs.ts";
import { readHeader, startsSequenceFile, SYNC_BYTES, SYNC_ESCAPE, type SequenceHeader } from "./header.ts";
import { parseStream, READ_BYTES, type StreamFormat, type Window } from "../typed-bytes/stream-parser.ts";
import { meaningOf, same, type Conversion } from "../typed-bytes/writables.ts";

const MAX_HEADER_BYTES = 16 * MiB;
const HEADER_READ_BYTES = 4 * KiB;
const BATCH_BYTES = 256 * KiB;
/** What a pair costs beside its bytes, roughly. */
const PAIR_BYTES = 64;

export type ReadAs = (InputFormat & { kind: "sequence" })["as"];

export interface SequenceFile extends SequenceHeader {
  /** Where its header ends. */
  start: number;
}

/** A record or a block, as it is stored. */
interface Stored {
  position: number;
  records: number;
  pieces: Bytes[];
}

function bytesFrom(input: OpenInput, position: number): ByteSource {
  return {
    async read(into) {
      const length = await input.read(into, position);
      position += length;
      return length;
    },
  };
}

/** Null for a file of another kind. */
export async function openSequenceFile(input: OpenInput): Promise<SequenceFile | null> {
  const format: StreamFormat<SequenceFile> = {
    what: "the header",
    maxBytes: MAX_HEADER_BYTES,
    parse(window, found) {
      if (window.bytes.length < 4 && !window.isLast) throw new CutShort(4);
      if (startsSequenceFile(window.bytes)) found.push({ ...readHeader(window, input.path), start: window.at });
      return false;
    },
  };
  try {
    for await (const [file] of parseStream(bytesFrom(input, 0), Buffer.alloc(HEADER_READ_BYTES), format))
      return file!;
    return null;
  } catch (error) {
    throw explain(error, input.path);
  }
}

export class SequenceReader {
  readonly #space: Buffer;
  readonly #decoder: PieceDecoder;

  constructor(wasm: Wasm) {
    this.#space = wasm.view(wasm.kernels.allocate(READ_BYTES), READ_BYTES);
    this.#decoder = new PieceDecoder(wasm);
  }

  async *pairsOf(input: OpenInput, file: SequenceFile, split: Split, as: ReadAs): AsyncGenerator<Pair[]> {
    const end = split.start + split.length;
    const start = split.start === 0 ? file.start : await this.#findSync(input, file, split.start, end);
    if (start === null) return;
    const [readKey, readValue] = conversionsOf(file.types, as);
    let [batch, batchBytes, position] = [[] as Pair[], 0, start];
    try {
      for await (const found of parseStream(bytesFrom(input, start), this.#space, storedIn(file, end), start)) {
        for (const stored of found) {
          position = stored.position;
          const pieces = file.codec ? await this.#decompress(file, stored.pieces) : stored.pieces;
          for (const [key, value] of file.inBlocks ? recordsInBlock(stored.records, pieces) : [pieces]) {
            batch.push([readKey(key!), readValue(value!)]);
            if ((batchBytes += key!.length + value!.length + PAIR_BYTES) < BATCH_BYTES) continue;
            yield batch;
            [batch, batchBytes] = [[], 0];
          }
        }
      }
    } catch (error) {
      if (error instanceof Malformed) error.position ??= position;
      throw explain(error, input.path);
    }
    yield batch;
  }

  async #decompress({ codec, inBlocks }: SequenceFile, pieces: Bytes[]): Promise<Bytes[]> {
    const plain = inBlocks ? [] : [pieces[0]!];
    let room = MAX_SEQUENCE_BLOCK_BYTES;
    for (const piece of pieces.slice(plain.length)) {
      plain.push(await this.#decoder.decode(codec!, piece, room));
      room -= plain.at(-1)!.length;
    }
    return plain;
  }

  /** The first that starts in [from, end). */
  async #findSync(input: OpenInput, file: SequenceFile, from: number, end: number): Promise<number | null> {
    const mark = int32(SYNC_ESCAPE) + file.sync;
    let position = Math.max(from, file.start);
    const source = bytesFrom(input, position);
    for (let held = "", length; position < end && (length = await source.read(this.#space)) > 0;) {
      held += this.#space.toString("latin1", 0, length);
      const found = held.indexOf(mark);
      if (found >= 0) return position + found < end ? position + found : null;
      const passed = Math.max(held.length - mark.length + 1, 0);
      held = held.slice(passed);
      position += passed;
    }
    return null;
  }
}

function storedIn({ sync, inBlocks }: SequenceFile, end: number): StreamFormat<Stored> {
  const parse = (window: Window, found: Stored[]) => {
    const { position } = window;
    const length = window.int32();
    if (length === SYNC_ESCAPE) {
      if (window.take(SYNC_BYTES) !== sync) throw new Malformed("a sync mark is wrong");
      if (position >= end) return false;
      // A writer that is told to sync may put one before another, or at the very end.
      if (!inBlocks) return true;
      const records = window.vInt();
      if (records < 0) throw new Malformed("a count is negative");
      found.push({
        position,
        records,
        pieces: [window.vSized(), window.vSized(), window.vSized(), window.vSized()],
      });
    } else {
      if (inBlocks) throw new Malformed("a block has no sync mark");
      const key = window.sized();
      found.push({ position, records: 1, pieces: [key, window.take(length - key.length)] });
    }
    return true;
  };
  return { what: inBlocks ? "a block" : "a record", maxBytes: MAX_SEQUENCE_BLOCK_BYTES, parse };
}

function* recordsInBlock(records: number, pieces: Bytes[]): Generator<Bytes[]> {
  const cursors = pieces.map((piece) => new Cursor(piece));
  const [keyLengths, keys, valueLengths, values] = cursors as [Cursor, Cursor, Cursor, Cursor];
  try {
    for (let left = records; left > 0; left--)
      yield [keys.take(keyLengths.vInt()), values.take(valueLengths.vInt())];
    if (cursors.every((cursor) => cursor.isAtEnd)) return;
  } catch (error) {
    if (!(error instanceof CutShort)) throw error;
  }
  throw new Malformed("a block does not hold as many records as it says");
}

function conversionsOf(types: RecordTypes, as: ReadAs): [key: Conversion, value: Conversion] {
  const conversionOf = (writable: Writable): Conversion => {
    if (as === "bytes") return same;
    const meaning = meaningOf(writable);
    const [what, read] = [`an object of ${shortNameOf(writable)}`, (cursor: Cursor) => meaning.read(cursor, 1)];
    const show = as === "text" ? meaning.show : same;
    return (serialized) => show(readWhole(serialized, what, read));
  };
  return [conversionOf(types.key), conversionOf(types.value)];
}

function explain(error: unknown, path: string): unknown {
  if (!(error instanceof Malformed)) return error;
  const place = `byte ${formatCount(error.position ?? 0)}`;
  const [message, remedy] =
    error instanceof CutShort
      ? [
          `is cut short: what starts at ${place} runs past its end`,
          "It was probably truncated in a copy, or is still being written. Replace it with a whole copy.",
        ]
      : [`cannot be read at ${place}: ${error.message}`, "It is probably corrupt. Replace it with a good copy."];
  return new HowdahError("INPUT_CORRUPT", `The SequenceFile ${path} ${message}.`, { remedy });
}
