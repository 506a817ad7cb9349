import { join } from "node:path";
import { inspect } from "node:util";
import { MapRunner } from "../../../sdk/runtime/invoke-job.ts";
import { BadRecord } from "../../../values/bad-record.ts";
import { inputSourcesOf } from "../../../sdk/validate-job.ts";
import { wrapJobError } from "../../../sdk/runtime/load-bundle.ts";
import type { EmitSink, EmitGuard } from "../../../sdk/runtime/emit-guard.ts";
import { toJson } from "../../../values/json.ts";
import { inspectValue } from "../../../values/plain-objects.ts";
import { COUNTER, tooManyBadRecordsError } from "../../../model/counters.ts";
import type { SchemaField } from "../../../model/columns/data-type.ts";
import { HowdahError } from "../../../model/errors.ts";
import { BAD_RECORDS_FOLDER } from "../../../model/spec.ts";
import { quoteExcerpt } from "../../../util/text.ts";
import { totalSplitBytes, type InputSplit } from "../../../model/attempts/task-work.ts";
import type { ByteWriter, PendingOutput } from "../../../storage/store.ts";
import { RecordReader } from "../../../formats/input/record-reader.ts";
import type { RecordBatch } from "../../../formats/rows/record-batch.ts";
import type { Wasm } from "../../../records/wasm.ts";
import { jobStores } from "../../job-stores.ts";
import type { JobScript, TypeScriptAttemptContext } from "./job-script.ts";
import type { SkippedLineReporter } from "./skipped-lines.ts";

export interface MapSplitsOptions {
  splits: InputSplit[];
  /** As in the plan's layout. */
  folderColumns: SchemaField[][] | undefined;
  calls: EmitGuard;
  sink: EmitSink;
  /** Of each input. */
  limit: number;
  /** Called between batches. With false, the rest of the split is left. */
  shouldContinue: () => boolean;
  onBadRecord: (record: BadRecord, place: { path: string; line: number; text: string }) => Promise<void> | void;
  /** Hears of lines that cannot be data. */
  skipped?: SkippedLineReporter;
}

/** Gives the records of splits to the job's map. Returns their number. */
export async function mapSplits(
  { reporter }: TypeScriptAttemptContext,
  wasm: Wasm,
  script: JobScript,
  { splits, folderColumns, calls, sink, limit, shouldContinue, onBadRecord, skipped }: MapSplitsOptions,
): Promise<number> {
  const { definition } = script;
  const inputBytes = totalSplitBytes(splits);
  const onRead = () => {
    reporter.fraction = reader.opener.bytesRead / (inputBytes + 1);
    reporter.reportProgress();
  };
  const reader: RecordReader = new RecordReader({ wasm, stores: jobStores, onRead });
  const sources = inputSourcesOf(definition).map(([, source]) => ({ ...source, records: 0 }));
  const mapRunner = new MapRunner(definition, calls, sink);
  for (const split of splits) {
    const [source, { path }] = [sources[split.input ?? 0]!, split.file];
    const context = script.contextFor(path);
    const mapBatch = async (batch: RecordBatch) => {
      const { records, hasBad } = batch;
      if (batch.skippedLines > 0) await skipped?.add(batch, (place) => reader.locate(split, source.input, place));
      records.length = Math.min(records.length, limit - source.records);
      source.records += records.length;
      const onError = async (error: unknown, index: number) => {
        const place = await reader.locate(split, source.input, batch.recordNumberAt(index));
        const record = records[index];
        const given = source.input.kind === "wholeFiles" ? "" : `: ${inspectValue(record)}`;
        if (!(error instanceof BadRecord))
          throw wrapJobError(error, "The job's map", `It was given ${place.text}${given}.`);
        const text = error.text ?? (error === record || !given ? undefined : formatRejectedRecord(record));
        await onBadRecord(new BadRecord(error.message, text, error.remedy), { ...place, path });
      };
      await mapRunner.map(source.map, {
        records,
        hasBad,
        context,
        onError,
        onAsyncCallDone: () => reporter.reportProgress(),
      });
      await script.reportProgressAndCheckMemory();
      return shouldContinue() && source.records < limit;
    };
    if (source.records < limit) await reader.read(split, source.input, mapBatch, folderColumns?.[split.input ?? 0]);
  }
  await mapRunner.finish();
  await script.call("flushMap", () =>
    calls.run("flushMap", sink, (emit) => definition.flushMap?.(emit, script.contextFor(""))),
  );
  return sources.reduce((sum, { records }) => sum + records, 0);
}

/** A record that `map` rejected, whole. One that JSON cannot hold is shown as in a console. */
function formatRejectedRecord(record: unknown): string {
  try {
    return typeof record === "string" ? record : toJson(record);
  } catch {
    return inspect(record, { depth: null, maxArrayLength: null, maxStringLength: null, breakLength: Infinity });
  }
}

/** Where one map sets its bad records aside, as JSON Lines. */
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
    if (++this.#count > spec.maxBadRecords) {
      const lead =
        spec.maxBadRecords > 0
          ? `${tooManyBadRecordsError(spec.maxBadRecords).message} The last is`
          : "There is a bad record at";
      const advice = "--max-bad-records N sets up to N such records aside.";
      throw new HowdahError(
        "BAD_RECORD",
        `${lead} ${place.text}: ${reason}.${text === undefined ? "" : ` It reads ${quoteExcerpt(text)}.`}`,
        { remedy: remedy ? `${remedy} ${advice}` : advice },
      );
    }
    reporter.counters.add(COUNTER.badRecords, 1);
    const line = Buffer.from(`${JSON.stringify({ file: place.path, line: place.line, reason, text })}\n`);
    // With no output folder there is no file to keep them in, so they are shown.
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
