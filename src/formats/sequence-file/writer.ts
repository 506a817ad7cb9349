import { KiB } from "../../model/limits.ts";
import type { ByteWriter } from "../../storage/store.ts";
import type { PieceEncoder } from "../codecs/encoders.ts";
import { int32, sized, toBuffer, vInt, vSized, type Bytes } from "../../records/byte-strings.ts";
import { SYNC_ESCAPE, writeHeader, type SequenceHeader } from "./header.ts";

/** As in Hadoop. */
const SYNC_INTERVAL_BYTES = 100 * KiB;
const WRITE_BYTES = 256 * KiB;

const emptyBlock = () => ({ records: 0, keyLengths: "", keys: "", valueLengths: "", values: "" });

export interface SequenceSettings extends SequenceHeader {
  /** Null if it has no codec. */
  encode: PieceEncoder | null;
  blockBytes: number;
}

export class SequenceWriter {
  readonly #file: ByteWriter;
  readonly #settings: SequenceSettings;
  #held: Bytes;
  #written = 0;
  #lastSync = 0;
  #block = emptyBlock();

  constructor(file: ByteWriter, settings: SequenceSettings) {
    this.#file = file;
    this.#settings = settings;
    this.#held = writeHeader(settings);
  }

  /** From where a reader would come to the next record. */
  get position(): number {
    return this.#written + this.#held.length;
  }

  /** Both are serialized. If it returns a promise, the next call must wait for that. */
  append(key: Bytes, value: Bytes): Promise<void> | void {
    const { inBlocks, encode, blockBytes } = this.#settings;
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

  #addRecord(key: Bytes, value: Bytes): Promise<void> | void {
    if (this.position >= this.#lastSync + SYNC_INTERVAL_BYTES) this.#sync();
    this.#held += int32(key.length + value.length) + sized(key) + value;
    if (this.#held.length >= WRITE_BYTES) return this.#flush();
  }

  async #endBlock(): Promise<void> {
    const { records, keyLengths, keys, valueLengths, values } = this.#block;
    this.#block = emptyBlock();
    this.#sync();
    this.#held += vInt(records);
    for (const piece of [keyLengths, keys, valueLengths, values]) {
      const stored = await this.#settings.encode!(toBuffer(piece));
      this.#held += vSized(stored.toString("latin1"));
    }
    await this.#flush();
  }

  #sync(): void {
    this.#held += int32(SYNC_ESCAPE) + this.#settings.sync;
    this.#lastSync = this.position;
  }

  #flush(): Promise<void> | void {
    const bytes = toBuffer(this.#held);
    this.#held = "";
    this.#written += bytes.length;
    return this.#file.write(bytes);
  }
}
