// The pages of one column chunk, each read, checked and decompressed when it is needed.

import { crc32 } from "node:zlib";
import { KiB, MAX_PARQUET_PAGE_BYTES } from "../../../model/limits.ts";
import type { OpenInputFile } from "../../streams/split-stream.ts";
import { ByteReader } from "../encodings/bytes.ts";
import { decompressPage } from "../compression.ts";
import { UnsupportedFeatureError } from "../errors.ts";
import { TruncatedDataError, MalformedDataError } from "../../../records/byte-strings.ts";
import { readFully } from "../footer.ts";
import type { LeafLayout } from "../column-layout.ts";
import { ENCODING, PAGE_TYPE, pageHeaderStruct, type ColumnMetadata, type PageHeader } from "../metadata.ts";
import { createBitPackedDecoder, bitWidthOf, RleDecoder, type IntegerDecoder } from "../encodings/rle.ts";
import {
  pageTooLargeError,
  readDictionary,
  createPageValueDecoder,
  type DecodedDictionary,
  type PageValueDecoder,
} from "./value-decoders.ts";

const MIN_READ_BYTES = 16 * KiB;

/** A page's entries are values, nulls and empty lists. A kind of level that is always zero has no decoder. */
export interface DataPage {
  entryCount: number;
  repetitionLevels: IntegerDecoder | undefined;
  definitionLevels: IntegerDecoder | undefined;
  values: PageValueDecoder;
}

/**
 * Returns the offset of a column chunk's first page. Some writers give a dictionary offset of zero where there is
 * no dictionary.
 */
export function chunkStartOf({ dataPageOffset, dictionaryPageOffset = 0 }: ColumnMetadata): number {
  return dictionaryPageOffset > 0 ? Math.min(dictionaryPageOffset, dataPageOffset) : dataPageOffset;
}

export class PageReader {
  readonly #input: OpenInputFile;
  readonly #leaf: LeafLayout;
  readonly #codec: number;
  readonly #chunkEnd: number;
  /**
   * The size of the dictionary page's header, by which reads may pass `#chunkEnd`. Before version 1.2.9, parquet-mr
   * left that header out of a chunk's size.
   */
  #dictionaryHeaderBytes = 0;
  readonly #readAheadBytes: number;
  /** Bytes that have been read and not yet used. They are never overwritten, so a page may be a view of them. */
  #buffered: Buffer = Buffer.alloc(0);
  /** The position in the file just after the buffered bytes. */
  #position: number;
  #dictionary: DecodedDictionary | undefined;

  constructor(
    input: OpenInputFile,
    fileSize: number,
    leaf: LeafLayout,
    chunk: ColumnMetadata,
    readAheadBytes: number,
  ) {
    this.#input = input;
    this.#leaf = leaf;
    this.#codec = chunk.codec;
    this.#readAheadBytes = Math.max(readAheadBytes, MIN_READ_BYTES);
    this.#position = chunkStartOf(chunk);
    this.#chunkEnd = this.#position + chunk.compressedBytes;
    if (this.#position < 0 || this.#chunkEnd > fileSize)
      throw new MalformedDataError("the pages lie outside the file");
  }

  async nextDataPage(): Promise<DataPage> {
    for (;;) {
      const header = await this.#readHeader();
      const body = await this.#readBody(header);
      if (header.type === PAGE_TYPE.data) return this.#openDataPageV1(header, body);
      if (header.type === PAGE_TYPE.dataV2) return this.#openDataPageV2(header, body);
      // The format allows pages of other types to be skipped.
      if (header.type === PAGE_TYPE.dictionary) await this.#loadDictionary(header, body);
    }
  }

  async #fillBuffer(length: number): Promise<void> {
    const missing = length - this.#buffered.length;
    if (missing <= 0) return;
    if (this.#position + missing > this.#chunkEnd + this.#dictionaryHeaderBytes)
      throw new MalformedDataError("the pages end before their values do");
    if (length > MAX_PARQUET_PAGE_BYTES) throw pageTooLargeError();
    // Reading stops at the stated end, so that a remote file's next chunk continues the same request.
    const added = Math.max(missing, Math.min(this.#readAheadBytes, this.#chunkEnd - this.#position));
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
        const header = pageHeaderStruct.read(reader);
        if (header.type === PAGE_TYPE.dictionary) this.#dictionaryHeaderBytes = reader.at;
        this.#buffered = reader.rest();
        return header;
      } catch (error) {
        if (!(error instanceof TruncatedDataError)) throw error;
        await this.#fillBuffer(error.neededBytes);
      }
    }
  }

  async #readBody({ compressedBytes, uncompressedBytes, crc }: PageHeader): Promise<Buffer> {
    if (compressedBytes < 0 || uncompressedBytes < 0) throw new MalformedDataError("a page's size is negative");
    await this.#fillBuffer(compressedBytes);
    if (uncompressedBytes > MAX_PARQUET_PAGE_BYTES) throw pageTooLargeError();
    const body = this.#buffered.subarray(0, compressedBytes);
    this.#buffered = this.#buffered.subarray(compressedBytes);
    if (crc !== undefined && crc32(body) !== crc >>> 0)
      throw new MalformedDataError("a page's checksum does not match");
    return body;
  }

  async #loadDictionary({ dictionary, uncompressedBytes }: PageHeader, body: Buffer): Promise<void> {
    if (!dictionary) throw new MalformedDataError("a dictionary page has no header");
    if (this.#dictionary) throw new MalformedDataError("there are two dictionaries");
    if (dictionary.encoding !== ENCODING.plain && dictionary.encoding !== ENCODING.plainDictionary)
      throw new UnsupportedFeatureError(`a dictionary in Parquet's encoding ${dictionary.encoding}`);
    const bytes = await decompressPage(this.#codec, body, uncompressedBytes);
    this.#dictionary = readDictionary(this.#leaf, bytes, dictionary.valueCount);
  }

  async #openDataPageV1({ data, uncompressedBytes }: PageHeader, body: Buffer): Promise<DataPage> {
    if (!data) throw new MalformedDataError("a data page has no header");
    const reader = new ByteReader(await decompressPage(this.#codec, body, uncompressedBytes));
    const levelsOf = (maxLevel: number, encoding: number) => {
      if (maxLevel === 0) return undefined;
      if (encoding === ENCODING.rle) return new RleDecoder(reader.take(reader.int32()), bitWidthOf(maxLevel));
      if (encoding === ENCODING.bitPacked)
        return createBitPackedDecoder(reader, data.valueCount, bitWidthOf(maxLevel));
      throw new UnsupportedFeatureError(`levels in Parquet's encoding ${encoding}`);
    };
    const { node } = this.#leaf;
    return {
      entryCount: data.valueCount,
      repetitionLevels: levelsOf(node.repetitionLevel, data.repetitionEncoding),
      definitionLevels: levelsOf(node.definitionLevel, data.definitionEncoding),
      values: createPageValueDecoder(this.#leaf, data.encoding, reader.rest(), data.valueCount, this.#dictionary),
    };
  }

  /** In a version 2 page, the levels are never compressed, and the header has their lengths. */
  async #openDataPageV2({ dataV2: data, uncompressedBytes }: PageHeader, body: Buffer): Promise<DataPage> {
    if (!data) throw new MalformedDataError("a data page has no header");
    const reader = new ByteReader(body);
    const levelsOf = (maxLevel: number, length: number) => {
      const bytes = reader.take(length);
      return maxLevel === 0 ? undefined : new RleDecoder(bytes, bitWidthOf(maxLevel));
    };
    const { node } = this.#leaf;
    const repetitionLevels = levelsOf(node.repetitionLevel, data.repetitionBytes);
    const definitionLevels = levelsOf(node.definitionLevel, data.definitionBytes);
    const plainLength = uncompressedBytes - reader.at;
    if (plainLength < 0) throw new MalformedDataError("a page is smaller than its levels");
    const stored = reader.rest();
    // Arrow 2.0 marked compressed pages as not compressed, so the sizes must agree too.
    const isPlain = data.isCompressed === false && stored.length === plainLength;
    const bytes = isPlain ? stored : await decompressPage(this.#codec, stored, plainLength);
    const values = createPageValueDecoder(this.#leaf, data.encoding, bytes, data.valueCount, this.#dictionary);
    return { entryCount: data.valueCount, repetitionLevels, definitionLevels, values };
  }
}
