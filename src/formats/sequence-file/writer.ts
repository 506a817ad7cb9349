import { KiB } from "../../model/limits.ts";
import type { ByteWriter } from "../../storage/store.ts";
import type { BufferCompressor } from "../codecs/compressors.ts";
import {
  int32,
  withInt32Length,
  toBuffer,
  vInt,
  withVIntLength,
  type ByteString,
} from "../../records/byte-strings.ts";
import { SYNC_ESCAPE, encodeSequenceFileHeader, type SequenceFileHeader } from "./header.ts";

/** As in Hadoop. */
const SYNC_INTERVAL_BYTES = 100 * KiB;
const WRITE_BYTES = 256 * KiB;

const emptyBlock = () => ({ records: 0, keyLengths: "", keys: "", valueLengths: "", values: "" });

export interface SequenceFileWriterOptions extends SequenceFileHeader {
  /** Null if it has no codec. */
  encode: BufferCompressor | null;
  blockBytes: number;
}

export class SequenceFileWriter {
  readonly #file: ByteWriter;
  readonly #options: SequenceFileWriterOptions;
  #buffered: ByteString;
  #bytesWritten = 0;
  #lastSyncPosition = 0;
  #block = emptyBlock();

  constructor(file: ByteWriter, options: SequenceFileWriterOptions) {
    this.#file = file;
    this.#options = options;
    this.#buffered = encodeSequenceFileHeader(options);
  }

  /** From where a reader would come to the next record. */
  get position(): number {
    return this.#bytesWritten + this.#buffered.length;
  }

  /** Both are serialized. If it returns a promise, the next call must wait for that. */
  append(key: ByteString, value: ByteString): Promise<void> | void {
    const { inBlocks, encode, blockBytes } = this.#options;
    if (!inBlocks) {
      const stored = encode ? encode(toBuffer(value)) : null;
      if (stored instanceof Promise) return stored.then((bytes) => this.#addRecord(key, bytes.toString("latin1")));
      return this.#addRecord(key, stored?.toString("latin1") ?? value);
    }
    const block = this.#block;
    block.records++;
    block.keyLengths += vInt(key.length);
    block.keys += key;
    block.valueLengths += vInt(value.length);
    block.values += value;
    // Counting the records ends a block of empty ones too.
    if (block.keys.length + block.values.length + block.records >= blockBytes) return this.#endBlock();
  }

  async finish(): Promise<void> {
    if (this.#block.records > 0) await this.#endBlock();
    await this.#flush();
    await this.#file.finish();
  }

  #addRecord(key: ByteString, value: ByteString): Promise<void> | void {
    if (this.position >= this.#lastSyncPosition + SYNC_INTERVAL_BYTES) this.#writeSyncMarker();
    this.#buffered += int32(key.length + value.length) + withInt32Length(key) + value;
    if (this.#buffered.length >= WRITE_BYTES) return this.#flush();
  }

  async #endBlock(): Promise<void> {
    const { records, keyLengths, keys, valueLengths, values } = this.#block;
    this.#block = emptyBlock();
    this.#writeSyncMarker();
    this.#buffered += vInt(records);
    for (const piece of [keyLengths, keys, valueLengths, values]) {
      const stored = await this.#options.encode!(toBuffer(piece));
      this.#buffered += withVIntLength(stored.toString("latin1"));
    }
    await this.#flush();
  }

  #writeSyncMarker(): void {
    this.#buffered += int32(SYNC_ESCAPE) + this.#options.sync;
    this.#lastSyncPosition = this.position;
  }

  #flush(): Promise<void> | void {
    const bytes = toBuffer(this.#buffered);
    this.#buffered = "";
    this.#bytesWritten += bytes.length;
    return this.#file.write(bytes);
  }
}
