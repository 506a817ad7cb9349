import { BadRecord } from "../../sdk/calling.ts";

/** How many skipped lines a map shows. The rest are only counted. */
export const MAX_SHOWN_SKIPS = 3;

/** A record that cannot be data, such as a title. */
export interface Skipped {
  place: number;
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
  readonly firstSkipped: Skipped[] = [];
  readonly #firstPlace: number;
  readonly #places: number[] = [];

  /** Unless records are added with a place, theirs follow one another. */
  constructor(firstPlace: number) {
    this.#firstPlace = firstPlace;
  }

  add(record: unknown, place: number): void {
    this.records.push(record);
    this.#places.push(place);
    this.hasBad ||= record instanceof BadRecord;
  }

  skip(skipped: Skipped, lines: number): void {
    this.skippedLines += lines;
    if (this.firstSkipped.length < MAX_SHOWN_SKIPS) this.firstSkipped.push(skipped);
  }

  placeOf(index: number): number {
    return this.#places[index] ?? this.#firstPlace + index;
  }
}

/** Returns whether it wants more. */
export type BatchTaker = (batch: RecordBatch) => Promise<boolean>;
