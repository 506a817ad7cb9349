import { inspect } from "node:util";
import { MapRunner } from "../../../sdk/runtime/invoke-job.ts";
import { BadRecord } from "../../../values/bad-record.ts";
import { inputSourcesOf } from "../../../sdk/validate-job.ts";
import { wrapJobError } from "../../../sdk/runtime/load-bundle.ts";
import type { EmitSink, EmitGuard } from "../../../sdk/runtime/emit-guard.ts";
import { toJson } from "../../../values/json.ts";
import { inspectValue } from "../../../values/plain-objects.ts";
import type { SchemaField } from "../../../model/columns/data-type.ts";
import { totalSplitBytes, type InputSplit } from "../../../model/attempts/task-work.ts";
import { RecordReader } from "../../../formats/input/record-reader.ts";
import type { RecordBatch } from "../../../formats/rows/record-batch.ts";
import type { Wasm } from "../../../records/wasm.ts";
import { jobStores } from "../../job-stores.ts";
import type { JobScript, TypeScriptAttemptContext } from "./job-script.ts";
import type { SkippedLineReporter } from "./skipped-lines.ts";

export interface MapSplitsOptions {
  splits: InputSplit[];
  /** For each input, the columns that its `name=value` folders give. */
  folderColumns: SchemaField[][] | undefined;
  calls: EmitGuard;
  sink: EmitSink;
  /** The most records to read of each input. */
  limit: number;
  /** Called between batches. If it returns false, the rest of the split is not read. */
  shouldContinue: () => boolean;
  onBadRecord: (record: BadRecord, place: { path: string; line: number; text: string }) => Promise<void> | void;
  /** Is told of the lines that the reader skips because they cannot be data. */
  skipped?: SkippedLineReporter;
}

/** Calls the job's `map` for each record of the splits, and then its `flushMap`. Returns the number of records. */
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
    const inputIndex = split.input ?? 0;
    const source = sources[inputIndex]!;
    const { path } = split.file;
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
        // `error === record` means that the reader could not parse the record, so there is no value to show.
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
    if (source.records < limit) await reader.read(split, source.input, mapBatch, folderColumns?.[inputIndex]);
  }
  await mapRunner.finish();
  await script.call("flushMap", () =>
    calls.run("flushMap", sink, (emit) => definition.flushMap?.(emit, script.contextFor(""))),
  );
  return sources.reduce((sum, { records }) => sum + records, 0);
}

/** Formats the whole of a record that `map` rejected: as JSON if possible, and otherwise as `console.log` would. */
function formatRejectedRecord(record: unknown): string {
  try {
    return typeof record === "string" ? record : toJson(record);
  } catch {
    return inspect(record, { depth: null, maxArrayLength: null, maxStringLength: null, breakLength: Infinity });
  }
}
