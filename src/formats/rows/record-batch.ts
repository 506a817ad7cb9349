import { BadRecord } from "../../values/bad-record.ts";

/** How many skipped lines a map shows. The rest are only counted. */
export const MAX_REPORTED_SKIPS = 3;

/** A record that cannot be data, such as a title. */
export interface SkippedRecord {
  recordNumber: number;
  /** What it is, as in "a title". */
  reason: string;
  text: string;
}

/** Records in the order of their file. A place is a line or a row, counting from 1 at the start of the split. */
export class RecordBatch {
  records: unknown[] = [];
  hasBad = false;
  /** How many lines gave neither a record nor a header. */
  skippedLines = 0;
  readonly firstSkipped: SkippedRecord[] = [];
  readonly #firstRecordNumber: number;
  readonly #recordNumbers: number[] = [];

  /** Unless records are added with a place, theirs follow one another. */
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

/** Returns whether it wants more. */
export type BatchConsumer = (batch: RecordBatch) => Promise<boolean>;
