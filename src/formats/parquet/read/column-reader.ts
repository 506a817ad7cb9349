// The decoded entries of one column chunk, for the next few rows.

import { MAX_PARQUET_ROW_BYTES, MiB } from "../../../model/limits.ts";
import { UnsupportedFeatureError } from "../errors.ts";
import { MalformedDataError } from "../../../records/byte-strings.ts";
import type { LeafLayout } from "../column-layout.ts";
import type { DataPage, PageReader } from "./page-reader.ts";
import type { IntegerDecoder } from "../encodings/rle.ts";

/** The assumed memory cost of a decoded entry, in addition to the bytes of its value. */
const ENTRY_BYTES = 32;
/** Once a column has a whole row, it decodes no further ahead than this. */
const MAX_DECODE_AHEAD_BYTES = MiB;
/** The number of entries to decode at a time in a list, where the number in a row is not known beforehand. */
const SLICE_ENTRIES = 2048;

export class ColumnReader {
  readonly leaf: LeafLayout;
  /** The value of each entry, or null for an entry that has none. */
  values: unknown[] = [];
  /** Definition and repetition levels are kept only for a column inside a list, a map or a struct. */
  definitionLevels: number[] = [];
  repetitionLevels: number[] = [];
  /** The index of the next entry. `ColumnAssembler` advances it. */
  at = 0;

  readonly #pages: PageReader;
  readonly #keepsLevels: boolean;
  #page: DataPage | undefined;
  #entriesLeftInPage = 0;
  #entriesLeftInChunk: number;
  /** The number of entries from `at` on that begin a row. */
  #rowStarts = 0;

  constructor(leaf: LeafLayout, pages: PageReader, entryCount: number, keepsLevels: boolean) {
    this.leaf = leaf;
    this.#pages = pages;
    this.#entriesLeftInChunk = entryCount;
    this.#keepsLevels = keepsLevels;
  }

  get isAtEnd(): boolean {
    return this.#entriesLeftInChunk === 0 && this.at === this.values.length;
  }

  /**
   * Decodes about `wantedRows` rows, or fewer if they are large, but at least one. Returns the number of complete
   * rows.
   */
  async fill(wantedRows: number): Promise<number> {
    this.#dropUsedEntries();
    let firstRowBytes = 0;
    while (this.#completeRows < wantedRows && this.#entriesLeftInChunk > 0) {
      const page = this.#page && this.#entriesLeftInPage > 0 ? this.#page : await this.#nextPage();
      const bufferedEntries = this.values.length;
      const maxEntries = Math.ceil(MAX_DECODE_AHEAD_BYTES / (ENTRY_BYTES + page.values.bytesPerValue));
      if (this.#completeRows > 0 && bufferedEntries >= maxEntries) break;
      const wantedEntries = page.repetitionLevels ? SLICE_ENTRIES : wantedRows - bufferedEntries;
      this.#decode(page, Math.min(wantedEntries, maxEntries, this.#entriesLeftInPage));
      if (this.#completeRows > 0) continue;
      firstRowBytes += decodedBytesOf(this.values.slice(bufferedEntries));
      if (firstRowBytes > MAX_PARQUET_ROW_BYTES)
        throw new UnsupportedFeatureError(`a row over the limit of ${MAX_PARQUET_ROW_BYTES / MiB} MiB`);
    }
    if (this.#completeRows === 0) throw new MalformedDataError("there are fewer values than rows");
    return this.#completeRows;
  }

  /** A row with a list may continue in the next slice or page, so the last row is complete only at the chunk's end. */
  get #completeRows(): number {
    const mayContinue = this.leaf.node.repetitionLevel > 0 && this.#entriesLeftInChunk > 0;
    return mayContinue ? Math.max(this.#rowStarts - 1, 0) : this.#rowStarts;
  }

  #dropUsedEntries(): void {
    if (this.at === 0) return;
    this.values = this.values.slice(this.at);
    this.definitionLevels = this.definitionLevels.slice(this.at);
    this.repetitionLevels = this.repetitionLevels.slice(this.at);
    this.at = 0;
    this.#rowStarts = this.#keepsLevels ? countOf(this.repetitionLevels, 0) : this.values.length;
  }

  async #nextPage(): Promise<DataPage> {
    const page = await this.#pages.nextDataPage();
    if (page.entryCount < 0 || page.entryCount > this.#entriesLeftInChunk)
      throw new MalformedDataError("a page has more values than the footer states");
    this.#page = page;
    this.#entriesLeftInPage = page.entryCount;
    return page;
  }

  #decode(page: DataPage, count: number): void {
    const { definitionLevel, repetitionLevel } = this.leaf.node;
    const definitions = readLevels(page.definitionLevels, count, definitionLevel);
    const valueCount = countOf(definitions, definitionLevel);
    if (valueCount === count) {
      page.values.read(this.values, count);
    } else {
      const present: unknown[] = [];
      page.values.read(present, valueCount);
      let next = 0;
      for (let index = 0; index < count; index++)
        this.values.push(definitions[index] === definitionLevel ? present[next++] : null);
    }
    this.#entriesLeftInPage -= count;
    this.#entriesLeftInChunk -= count;

    if (!this.#keepsLevels) {
      this.#rowStarts += count;
      return;
    }
    const repetitions = readLevels(page.repetitionLevels, count, repetitionLevel);
    for (let index = 0; index < count; index++) {
      this.definitionLevels.push(definitions[index]!);
      this.repetitionLevels.push(repetitions[index]!);
    }
    this.#rowStarts += countOf(repetitions, 0);
  }
}

function readLevels(decoder: IntegerDecoder | undefined, count: number, maxLevel: number): Int32Array {
  const levels = new Int32Array(count);
  if (!decoder) return levels;
  decoder.read(levels);
  for (let index = 0; index < count; index++)
    if (levels[index]! > maxLevel) throw new MalformedDataError("a page has a level that its schema does not");
  return levels;
}

function countOf(levels: ArrayLike<number>, level: number): number {
  let count = 0;
  for (let index = 0; index < levels.length; index++) if (levels[index] === level) count++;
  return count;
}

function decodedBytesOf(values: unknown[]): number {
  const lengthOf = (value: unknown) =>
    typeof value === "string" || value instanceof Uint8Array ? value.length : 0;
  return values.reduce<number>((sum, value) => sum + ENTRY_BYTES + lengthOf(value), 0);
}
