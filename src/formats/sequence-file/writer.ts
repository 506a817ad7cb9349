import { KiB } from "../../model/limits.ts";
import type { ByteWriter } from "../../storage/store.ts";
import { assertDefined } from "../../util/assert.ts";
import type { BufferCompressor } from "../codecs/codec.ts";
import {
  int32,
  withInt32Length,
  toBuffer,
  vInt,
  withVIntLength,
  type ByteString,
} from "../../records/byte-strings.ts";
import { SYNC_ESCAPE, encodeSequenceFileHeader, type SequenceFileHeader } from "./header.ts";

/** The distance between sync markers in a file without blocks, as in Hadoop. */
const SYNC_INTERVAL_BYTES = 100 * KiB;
const WRITE_BYTES = 256 * KiB;

const emptyBlock = () => ({ records: 0, keyLengths: "", keys: "", valueLengths: "", values: "" });

export interface SequenceFileWriterOptions extends SequenceFileHeader {
  /** The compressor of the header's codec, or null if the file is not compressed. */
  compress: BufferCompressor | null;
  /** The size before compression at which a block ends. */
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

  /** The position from which a reader would reach the next record that is appended. */
  get position(): number {
    return this.#bytesWritten + this.#buffered.length;
  }

  /** Takes a serialized key and value. If this returns a promise, the next call must wait for it. */
  append(key: ByteString, value: ByteString): Promise<void> | void {
    const { inBlocks, compress } = this.#options;
    if (inBlocks) return this.#addToBlock(key, value);
    if (!compress) return this.#addRecord(key, value);
    const compressed = compress(toBuffer(value));
    if (compressed instanceof Promise)
      return compressed.then((bytes) => this.#addRecord(key, bytes.toString("latin1")));
    return this.#addRecord(key, compressed.toString("latin1"));
  }

  #addToBlock(key: ByteString, value: ByteString): Promise<void> | void {
    const block = this.#block;
    block.records++;
    block.keyLengths += vInt(key.length);
    block.keys += key;
    block.valueLengths += vInt(value.length);
    block.values += value;
    // Each record counts as at least one byte, so that a block of empty records ends too.
    if (block.keys.length + block.values.length + block.records >= this.#options.blockBytes)
      return this.#endBlock();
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
    const compress = assertDefined(this.#options.compress, "a SequenceFile with blocks has a codec");
    for (const buffer of [keyLengths, keys, valueLengths, values]) {
      const compressed = await compress(toBuffer(buffer));
      this.#buffered += withVIntLength(compressed.toString("latin1"));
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
