import { BadRecord } from "../../values/bad-record.ts";

/** The number of skipped lines that a map task shows. The rest are only counted. */
export const MAX_REPORTED_SKIPS = 3;

/** A record that cannot be data, such as a title. */
export interface SkippedRecord {
  recordNumber: number;
  /** What the record is instead of data, such as "a title". */
  reason: string;
  text: string;
}

/**
 * Records in the order of their file. A record's number is its line, counting from 1 at the start of the split, or in
 * Parquet its row in the whole file.
 */
export class RecordBatch {
  records: unknown[] = [];
  /** Whether any of the records may be a `BadRecord`. */
  hasBad = false;
  /** The number of lines that were neither a record nor a header. */
  skippedLines = 0;
  readonly firstSkipped: SkippedRecord[] = [];
  readonly #firstRecordNumber: number;
  readonly #recordNumbers: number[] = [];

  /**
   * Records that are assigned to `records`, and not passed to `add`, are numbered in order from
   * `firstRecordNumber`.
   */
  constructor(firstRecordNumber: number) {
    this.#firstRecordNumber = firstRecordNumber;
  }

  add(record: unknown, recordNumber: number): void {
    this.records.push(record);
    this.#recordNumbers.push(recordNumber);
    this.hasBad ||= record instanceof BadRecord;
  }

  skip(skipped: SkippedRecord, lines: number): void {
    this.skippedLines += lines;
    if (this.firstSkipped.length < MAX_REPORTED_SKIPS) this.firstSkipped.push(skipped);
  }

  recordNumberAt(index: number): number {
    return this.#recordNumbers[index] ?? this.#firstRecordNumber + index;
  }
}

/** Returns false to stop the reading. */
export type BatchConsumer = (batch: RecordBatch) => Promise<boolean>;
