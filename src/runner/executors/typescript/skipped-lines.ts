import { COUNTER } from "../../../model/counters.ts";
import { quoteExcerpt } from "../../../util/text.ts";
import { MAX_REPORTED_SKIPS, type RecordBatch } from "../../../formats/rows/record-batch.ts";
import type { AttemptReporter } from "../../attempt-reporter.ts";

/** Counts the lines that one map skips, and shows the first few in a warning. */
export class SkippedLineReporter {
  readonly #reporter: AttemptReporter;
  readonly #examples: string[] = [];

  constructor(reporter: AttemptReporter) {
    this.#reporter = reporter;
  }

  /** `locate` turns a record's number into text such as "line 3 of a.csv". */
  async add(batch: RecordBatch, locate: (recordNumber: number) => Promise<{ text: string }>): Promise<void> {
    this.#reporter.counters.add(COUNTER.skippedCsvLines, batch.skippedLines);
    const wanted = batch.firstSkipped.slice(0, MAX_REPORTED_SKIPS - this.#examples.length);
    for (const { recordNumber, reason, text } of wanted) {
      const location = await locate(recordNumber);
      this.#examples.push(`${location.text} (${reason}${text === "" ? "" : `: ${quoteExcerpt(text)}`})`);
    }
  }

  warn(): void {
    if (this.#examples.length === 0) return;
    const more =
      this.#reporter.counters.get(COUNTER.skippedCsvLines) > this.#examples.length ? ", among others" : "";
    this.#reporter.warn(`Skipped ${this.#examples.join(", ")}${more}.`);
  }
}
