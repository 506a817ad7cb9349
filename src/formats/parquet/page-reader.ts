// The pages of one column chunk, each read, checked and decompressed when it is needed.

import { crc32 } from "node:zlib";
import { KiB, MAX_PARQUET_PAGE_BYTES } from "../../model/limits.ts";
import type { OpenInput } from "../input/chunks.ts";
import { ByteReader } from "./bytes.ts";
import { decompress } from "./compression.ts";
import { CutShort, Malformed, Unsupported } from "./errors.ts";
import { readFully } from "./footer.ts";
import type { Leaf } from "./layout.ts";
import { ENCODING, PAGE, pageHeader, type ColumnMetadata, type PageHeader } from "./metadata.ts";
import { bitPackedDecoder, bitWidthOf, RleDecoder, type IntegerDecoder } from "./rle.ts";
import {
  pageTooLarge,
  readDictionary,
  valueDecoderFor,
  type Dictionary,
  type ValueDecoder,
} from "./value-decoders.ts";

const MIN_READ_BYTES = 16 * KiB;

/** Its entries are values, nulls and empty lists. A kind of level that is always zero has no decoder. */
export interface DataPage {
  entryCount: number;
  repetitionLevels: IntegerDecoder | undefined;
  definitionLevels: IntegerDecoder | undefined;
  values: ValueDecoder;
}

/** Some writers give a dictionary offset of zero where there is no dictionary. */
export function chunkStartOf({ dataPageOffset, dictionaryPageOffset = 0 }: ColumnMetadata): number {
  return dictionaryPageOffset > 0 ? Math.min(dictionaryPageOffset, dataPageOffset) : dataPageOffset;
}

export class PageReader {
  readonly #input: OpenInput;
  readonly #leaf: Leaf;
  readonly #codec: number;
  readonly #statedEnd: number;
  /** Java before parquet-mr 1.2.9 left the dictionary page's header out of a chunk's size, so it may be that much longer. */
  #dictionaryHeaderBytes = 0;
  readonly #readBytes: number;
  /** Bytes that have been read and not yet used. They are never overwritten, so a page may be a view of them. */
  #buffered: Buffer = Buffer.alloc(0);
  /** In the file, of what follows the buffered bytes. */
  #position: number;
  #dictionary: Dictionary | undefined;

  /** `readBytes` is how far it may read ahead. */
  constructor(input: OpenInput, fileSize: number, leaf: Leaf, chunk: ColumnMetadata, readBytes: number) {
    this.#input = input;
    this.#leaf = leaf;
    this.#codec = chunk.codec;
    this.#readBytes = Math.max(readBytes, MIN_READ_BYTES);
    this.#position = chunkStartOf(chunk);
    this.#statedEnd = this.#position + chunk.compressedBytes;
    if (this.#position < 0 || this.#statedEnd > fileSize) throw new Malformed("the pages lie outside the file");
  }

  async nextDataPage(): Promise<DataPage> {
    for (;;) {
      const header = await this.#readHeader();
      const body = await this.#readBody(header);
      if (header.type === PAGE.data) return this.#openV1(header, body);
      if (header.type === PAGE.dataV2) return this.#openV2(header, body);
      // The format allows pages of other types to be skipped.
      if (header.type === PAGE.dictionary) await this.#loadDictionary(header, body);
    }
  }

  async #buffer(length: number): Promise<void> {
    const missing = length - this.#buffered.length;
    if (missing <= 0) return;
    if (this.#position + missing > this.#statedEnd + this.#dictionaryHeaderBytes)
      throw new Malformed("the pages end before their values do");
    if (length > MAX_PARQUET_PAGE_BYTES) throw pageTooLarge();
    // Reading stops at the stated end, so that a remote file's next chunk continues the same request.
    const added = Math.max(missing, Math.min(this.#readBytes, this.#statedEnd - this.#position));
    const bytes = Buffer.allocUnsafe(this.#buffered.length + added);
    const kept = this.#buffered.copy(bytes);
    await readFully(this.#input, bytes.subarray(kept), this.#position);
    this.#buffered = bytes;
    this.#position += added;
  }

  /** A header does not state its length, so it is parsed again whenever it turns out to need more bytes. */
  async #readHeader(): Promise<PageHeader> {
    for (;;) {
      const reader = new ByteReader(this.#buffered);
      try {
        const header = pageHeader.read(reader);
        if (header.type === PAGE.dictionary) this.#dictionaryHeaderBytes = reader.at;
        this.#buffered = reader.rest();
        return header;
      } catch (error) {
        if (!(error instanceof CutShort)) throw error;
        await this.#buffer(error.neededBytes);
      }
    }
  }

  async #readBody({ compressedBytes, uncompressedBytes, crc }: PageHeader): Promise<Buffer> {
    if (compressedBytes < 0 || uncompressedBytes < 0) throw new Malformed("a page's size is negative");
    await this.#buffer(compressedBytes);
    if (uncompressedBytes > MAX_PARQUET_PAGE_BYTES) throw pageTooLarge();
    const body = this.#buffered.subarray(0, compressedBytes);
    this.#buffered = this.#buffered.subarray(compressedBytes);
    if (crc !== undefined && crc32(body) !== crc >>> 0) throw new Malformed("a page's checksum does not match");
    return body;
  }

  async #loadDictionary({ dictionary, uncompressedBytes }: PageHeader, body: Buffer): Promise<void> {
    if (!dictionary) throw new Malformed("a dictionary page has no header");
    if (this.#dictionary) throw new Malformed("there are two dictionaries");
    if (dictionary.encoding !== ENCODING.plain && dictionary.encoding !== ENCODING.plainDictionary)
      throw new Unsupported(`a dictionary in Parquet's encoding ${dictionary.encoding}`);
    const bytes = await decompress(this.#codec, body, uncompressedBytes);
    this.#dictionary = readDictionary(this.#leaf, bytes, dictionary.valueCount);
  }

  async #openV1({ data, uncompressedBytes }: PageHeader, body: Buffer): Promise<DataPage> {
    if (!data) throw new Malformed("a data page has no header");
    const reader = new ByteReader(await decompress(this.#codec, body, uncompressedBytes));
    const levelsOf = (maxLevel: number, encoding: number) => {
      if (maxLevel === 0) return undefined;
      if (encoding === ENCODING.rle) return new RleDecoder(reader.take(reader.int32()), bitWidthOf(maxLevel));
      if (encoding === ENCODING.bitPacked) return bitPackedDecoder(reader, data.valueCount, bitWidthOf(maxLevel));
      throw new Unsupported(`levels in Parquet's encoding ${encoding}`);
    };
    const { node } = this.#leaf;
    return {
      entryCount: data.valueCount,
      repetitionLevels: levelsOf(node.repetitionLevel, data.repetitionEncoding),
      definitionLevels: levelsOf(node.definitionLevel, data.definitionEncoding),
      values: valueDecoderFor(this.#leaf, data.encoding, reader.rest(), data.valueCount, this.#dictionary),
    };
  }

  /** In this version the levels are never compressed, and the header has their lengths. */
  async #openV2({ dataV2: data, uncompressedBytes }: PageHeader, body: Buffer): Promise<DataPage> {
    if (!data) throw new Malformed("a data page has no header");
    const reader = new ByteReader(body);
    const levelsOf = (maxLevel: number, length: number) => {
      const bytes = reader.take(length);
      return maxLevel === 0 ? undefined : new RleDecoder(bytes, bitWidthOf(maxLevel));
    };
    const { node } = this.#leaf;
    const repetitionLevels = levelsOf(node.repetitionLevel, data.repetitionBytes);
    const definitionLevels = levelsOf(node.definitionLevel, data.definitionBytes);
    const plainLength = uncompressedBytes - reader.at;
    if (plainLength < 0) throw new Malformed("a page is smaller than its levels");
    const stored = reader.rest();
    // Arrow 2.0 marked compressed pages as not compressed, so the sizes must agree too.
    const isPlain = data.isCompressed === false && stored.length === plainLength;
    const bytes = isPlain ? stored : await decompress(this.#codec, stored, plainLength);
    const values = valueDecoderFor(this.#leaf, data.encoding, bytes, data.valueCount, this.#dictionary);
    return { entryCount: data.valueCount, repetitionLevels, definitionLevels, values };
  }
}
