import { COUNTER } from "../../../model/counters.ts";
import { excerpt } from "../../../util/text.ts";
import { MAX_SHOWN_SKIPS, type RecordBatch } from "../../../formats/input/record-batch.ts";
import type { Reporter } from "../../reporter.ts";

/** Counts the lines that one map skips, and shows the first few in a warning. */
export class SkippedLines {
  readonly #reporter: Reporter;
  readonly #shown: string[] = [];

  constructor(reporter: Reporter) {
    this.#reporter = reporter;
  }

  /** `locate` names a place of the batch, as in "line 3 of a.csv". */
  async add(batch: RecordBatch, locate: (place: number) => Promise<{ text: string }>): Promise<void> {
    this.#reporter.counters.add(COUNTER.skippedCsvLines, batch.skippedLines);
    for (const { place, reason, text } of batch.firstSkipped.slice(0, MAX_SHOWN_SKIPS - this.#shown.length)) {
      const location = await locate(place);
      this.#shown.push(`${location.text} (${reason}${text === "" ? "" : `: ${excerpt(text)}`})`);
    }
  }

  warn(): void {
    if (this.#shown.length === 0) return;
    const more = this.#reporter.counters.get(COUNTER.skippedCsvLines) > this.#shown.length ? ", among others" : "";
    this.#reporter.warn(`Skipped ${this.#shown.join(", ")}${more}.`);
  }
}
