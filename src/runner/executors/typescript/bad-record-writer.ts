import { join } from "node:path";
import { COUNTER, tooManyBadRecordsError } from "../../../model/counters.ts";
import { HowdahError } from "../../../model/errors.ts";
import { BAD_RECORDS_FOLDER } from "../../../model/spec.ts";
import { quoteExcerpt } from "../../../util/text.ts";
import type { ByteWriter, PendingOutput } from "../../../storage/store.ts";
import type { TypeScriptAttemptContext } from "./job-script.ts";
import type { MapSplitsOptions } from "./map-splits.ts";

/** Writes one map's bad records to the job's output as JSON Lines, and fails the map once there are too many. */
export class BadRecordWriter {
  readonly #context: TypeScriptAttemptContext;
  readonly #pending: PendingOutput | null;
  readonly #index: number;
  #file: ByteWriter | undefined;
  #count = 0;

  constructor(context: TypeScriptAttemptContext, pending: PendingOutput | null, index: number) {
    this.#context = context;
    this.#pending = pending;
    this.#index = index;
  }

  readonly add: MapSplitsOptions["onBadRecord"] = async ({ message: reason, text, remedy }, place) => {
    const { spec, reporter } = this.#context;
    this.#count++;
    if (this.#count > spec.maxBadRecords) {
      const lead =
        spec.maxBadRecords > 0
          ? `${tooManyBadRecordsError(spec.maxBadRecords).message} The last is`
          : "There is a bad record at";
      const advice = "--max-bad-records N sets up to N such records aside.";
      const excerpt = text === undefined ? "" : ` It reads ${quoteExcerpt(text)}.`;
      throw new HowdahError("BAD_RECORD", `${lead} ${place.text}: ${reason}.${excerpt}`, {
        remedy: remedy ? `${remedy} ${advice}` : advice,
      });
    }
    reporter.counters.add(COUNTER.badRecords, 1);
    const line = Buffer.from(`${JSON.stringify({ file: place.path, line: place.line, reason, text })}\n`);
    // A job with no output folder has nowhere to keep bad records, so they go to its stderr.
    if (!this.#pending) return reporter.showStderr(`Bad record: ${line.toString("latin1")}`);
    this.#file ??= this.#pending.create(
      join(BAD_RECORDS_FOLDER, `map-${String(this.#index).padStart(5, "0")}.jsonl`),
    );
    await this.#file.write(line);
  };

  async close(): Promise<void> {
    try {
      await this.#file?.finish();
    } finally {
      await this.#file?.close();
    }
  }
}
