// Encodes one leaf's entries as the pages of a column chunk.

import { crc32 } from "node:zlib";
import { HowdahError } from "../../../model/errors.ts";
import { MAX_PARQUET_PAGE_BYTES, MiB } from "../../../model/limits.ts";
import { ByteBuilder } from "../encodings/bytes.ts";
import type { PageCompressor } from "../compression.ts";
import type { LeafLayout } from "../column-layout.ts";
import {
  ENCODING,
  PAGE_TYPE,
  pageHeaderStruct,
  PHYSICAL_TYPE,
  type ColumnMetadata,
  type PageHeader,
} from "../metadata.ts";
import { bitWidthOf, encodeRle, packBits } from "../encodings/rle.ts";
import { columnPathOf } from "../schema-tree.ts";
import { StatisticsBuilder } from "./statistics.ts";
import { serializeThrift } from "../encodings/thrift.ts";
import { valueWriterFor, type PlainValueWriter } from "./value-writers.ts";

const PAGE_BYTES = MiB;
/** Once a dictionary is this large, the chunk's later pages are PLAIN. */
const MAX_DICTIONARY_BYTES = MiB;
/** The widest index that `encodeRle` takes. One row's list can fill a dictionary before its page ends. */
const MAX_INDEX_BITS = 24;
/** The assumed memory cost of an entry's levels and dictionary index until their page is encoded. */
const ENTRY_BYTES = 8;

/** What the columns of one row group share. */
export interface RowGroupState {
  codec: number;
  compress: PageCompressor;
  /** The size of all entries so far, before compression. */
  bytes: number;
}

class DictionaryBuilder {
  readonly indexes = new Map<unknown, number>();
  readonly values = new ByteBuilder();
  /** Where each value starts, and where the last one ends. */
  readonly offsets = [0];
}

export class ColumnWriter {
  readonly #leaf: LeafLayout;
  readonly #group: RowGroupState;
  readonly #valueWriter: PlainValueWriter;
  readonly #statistics: StatisticsBuilder;

  // The open page. Its values are either indexes into the dictionary, or PLAIN.
  #entryCount = 0;
  #repetitionLevels: number[] = [];
  #definitionLevels: number[] = [];
  #indexes: number[] = [];
  readonly #plain = new ByteBuilder();

  // The whole column chunk.
  /** The chunk's dictionary. Undefined once the writer has fallen back to the PLAIN encoding. */
  #dictionary: DictionaryBuilder | undefined;
  #dictionaryPage: Uint8Array[] = [];
  readonly #dataPages: Uint8Array[] = [];
  readonly #encodings = new Set<number>([ENCODING.plain, ENCODING.rle]);
  #totalEntries = 0;
  #uncompressedBytes = 0;

  constructor(leaf: LeafLayout, group: RowGroupState) {
    this.#leaf = leaf;
    this.#group = group;
    this.#valueWriter = valueWriterFor(leaf);
    this.#statistics = new StatisticsBuilder(leaf);
    if (leaf.physicalType !== PHYSICAL_TYPE.boolean) this.#dictionary = new DictionaryBuilder();
  }

  /** Adds the entry for a null or an empty list, which may be at this leaf or at one of its ancestors. */
  addNull(repetitionLevel: number, definitionLevel: number): void {
    this.#addLevels(repetitionLevel, definitionLevel);
    this.#statistics.nullCount++;
  }

  addValue(value: unknown, repetitionLevel: number): void {
    this.#addLevels(repetitionLevel, this.#leaf.definitionLevel);
    const key = this.#valueWriter.toDictionaryKey(value);
    const dictionary = this.#dictionary;
    if (!dictionary) {
      this.#write(this.#plain, key);
      return;
    }
    const known = dictionary.indexes.get(key);
    this.#indexes.push(known ?? dictionary.indexes.size);
    if (known !== undefined) return;
    dictionary.indexes.set(key, dictionary.indexes.size);
    this.#write(dictionary.values, key);
    dictionary.offsets.push(dictionary.values.length);
    if (bitWidthOf(dictionary.indexes.size) === MAX_INDEX_BITS) this.#fallBackToPlain(dictionary);
  }

  #write(builder: ByteBuilder, key: unknown): void {
    const start = builder.length;
    this.#valueWriter.write(builder, key);
    this.#group.bytes += builder.length - start;
  }

  #addLevels(repetitionLevel: number, definitionLevel: number): void {
    const { node } = this.#leaf;
    if (node.repetitionLevel > 0) this.#repetitionLevels.push(repetitionLevel);
    if (node.definitionLevel > 0) this.#definitionLevels.push(definitionLevel);
    this.#entryCount++;
    this.#group.bytes += ENTRY_BYTES;
  }

  get isPageFull(): boolean {
    const isDictionaryFull = (this.#dictionary?.values.length ?? 0) >= MAX_DICTIONARY_BYTES;
    return isDictionaryFull || this.#plain.length + this.#entryCount >= PAGE_BYTES;
  }

  /** Encodes the open page. Must be called between rows, so that no row spans two pages. */
  finishPage(): void {
    if (this.#entryCount === 0) return;
    if (this.#dictionary && !this.#isDictionaryUsed && !this.#isDictionaryWorthwhile(this.#dictionary))
      this.#fallBackToPlain(this.#dictionary);

    const page = new ByteBuilder();
    writeLevels(page, this.#repetitionLevels, this.#leaf.node.repetitionLevel);
    writeLevels(page, this.#definitionLevels, this.#leaf.node.definitionLevel);
    const encoding = this.#writeValues(page);
    const valueCount = this.#entryCount;
    const data = { valueCount, encoding, definitionEncoding: ENCODING.rle, repetitionEncoding: ENCODING.rle };
    this.#dataPages.push(...this.#encodePage({ type: PAGE_TYPE.data, data }, page.bytes));
    this.#encodings.add(encoding);
    this.#totalEntries += valueCount;

    this.#entryCount = 0;
    this.#repetitionLevels = [];
    this.#definitionLevels = [];
    this.#indexes = [];
    this.#plain.length = 0;
    if (this.#dictionary && this.isPageFull) this.#fallBackToPlain(this.#dictionary);
  }

  /** Ends the column chunk, and returns its pages and metadata. `offset` is where in the file the chunk will start. */
  finish(offset: number): { pieces: Uint8Array[]; metadata: ColumnMetadata } {
    this.finishPage();
    if (this.#dictionary) this.#fallBackToPlain(this.#dictionary);
    const pieces = [...this.#dictionaryPage, ...this.#dataPages];
    const metadata = {
      type: this.#leaf.physicalType,
      encodings: [...this.#encodings],
      path: columnPathOf(this.#leaf.node),
      codec: this.#group.codec,
      valueCount: this.#totalEntries,
      uncompressedBytes: this.#uncompressedBytes,
      compressedBytes: totalLengthOf(pieces),
      dataPageOffset: offset + totalLengthOf(this.#dictionaryPage),
      dictionaryPageOffset: this.#isDictionaryUsed ? offset : undefined,
      statistics: this.#statistics.finish(),
    };
    return { pieces, metadata };
  }

  get #isDictionaryUsed(): boolean {
    return this.#encodings.has(ENCODING.rleDictionary);
  }

  /** Whether the first page and its dictionary are smaller than that page would be alone. */
  #isDictionaryWorthwhile({ indexes, values, offsets }: DictionaryBuilder): boolean {
    const plainBytes = this.#indexes.reduce((sum, index) => sum + offsets[index + 1]! - offsets[index]!, 0);
    return values.length + (this.#indexes.length * bitWidthOf(indexes.size)) / 8 < plainBytes;
  }

  /** The open page's values become PLAIN, and the dictionary is written if an earlier page needs it. */
  #fallBackToPlain({ indexes, values, offsets }: DictionaryBuilder): void {
    // If no value was repeated, the dictionary already has them all in order.
    if (!this.#isDictionaryUsed && indexes.size === this.#indexes.length) this.#plain.append(values.bytes);
    else
      for (const index of this.#indexes)
        this.#plain.append(values.buffer.subarray(offsets[index], offsets[index + 1]));
    this.#indexes = [];
    this.#dictionary = undefined;
    if (!this.#isDictionaryUsed) return;
    const dictionary = { valueCount: indexes.size, encoding: ENCODING.plain };
    this.#dictionaryPage = this.#encodePage({ type: PAGE_TYPE.dictionary, dictionary }, values.bytes);
    this.#statistics.add(values.bytes);
  }

  /** Writes the open page's values, and returns the encoding that it used. */
  #writeValues(page: ByteBuilder): number {
    if (this.#dictionary) {
      const width = Math.max(bitWidthOf(this.#dictionary.indexes.size - 1), 1);
      page.byte(width);
      encodeRle(page, this.#indexes, width);
      return ENCODING.rleDictionary;
    }
    const values = this.#plain.bytes;
    this.#statistics.add(values);
    if (this.#leaf.physicalType === PHYSICAL_TYPE.boolean)
      packBits(page, values, 0, Math.ceil(values.length / 8), 1);
    else page.append(values);
    return ENCODING.plain;
  }

  /** Returns the header and the compressed body. */
  #encodePage(fields: Pick<PageHeader, "type" | "data" | "dictionary">, plain: Buffer): Uint8Array[] {
    this.#checkPageSize(plain);
    const body = this.#group.compress(plain);
    this.#checkPageSize(body);
    const sizes = { uncompressedBytes: plain.length, compressedBytes: body.length };
    const header = serializeThrift(pageHeaderStruct, { ...fields, ...sizes, crc: crc32(body) | 0 });
    this.#uncompressedBytes += header.length + plain.length;
    return [header, body];
  }

  #checkPageSize(page: Uint8Array): void {
    if (page.length <= MAX_PARQUET_PAGE_BYTES) return;
    const message = `A row's ${this.#leaf.path} is over the limit of ${MAX_PARQUET_PAGE_BYTES / MiB} MiB for a Parquet page.`;
    throw new HowdahError("LINE_TOO_LONG", message, { remedy: "Emit it as several rows." });
  }
}

function writeLevels(page: ByteBuilder, levels: number[], maxLevel: number): void {
  if (maxLevel === 0) return;
  const lengthAt = page.extend(4);
  encodeRle(page, levels, bitWidthOf(maxLevel));
  page.buffer.writeInt32LE(page.length - lengthAt - 4, lengthAt);
}

const totalLengthOf = (pieces: Uint8Array[]) => pieces.reduce((sum, piece) => sum + piece.length, 0);
