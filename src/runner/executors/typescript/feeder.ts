import { join } from "node:path";
import { inspect } from "node:util";
import { BadRecord, MapCaller } from "../../../sdk/calling.ts";
import { sourcesOf } from "../../../sdk/checks.ts";
import { threw } from "../../../sdk/loading.ts";
import type { Sink, TaskCalls } from "../../../sdk/task-calls.ts";
import { toJson } from "../../../values/json.ts";
import { describe } from "../../../values/objects.ts";
import { COUNTER, tooManyBadRecords } from "../../../model/counters.ts";
import type { Field } from "../../../model/columns/data-type.ts";
import { HowdahError } from "../../../model/errors.ts";
import { BAD_RECORDS_FOLDER } from "../../../model/spec.ts";
import { excerpt } from "../../../util/text.ts";
import { bytesIn, type Split } from "../../../model/work.ts";
import type { ByteWriter, PendingOutput } from "../../../storage/store.ts";
import { RecordReader } from "../../../formats/input/record-reader.ts";
import type { RecordBatch } from "../../../formats/input/record-batch.ts";
import type { Wasm } from "../../../records/wasm.ts";
import type { Script, ScriptContext } from "./script.ts";
import type { SkippedLines } from "./skipped-lines.ts";

export interface Feeding {
  splits: Split[];
  /** As in the plan's layout. */
  folderColumns: Field[][] | undefined;
  calls: TaskCalls;
  sink: Sink;
  /** Of each input. */
  limit: number;
  /** Called between batches. With false, the rest of the split is left. */
  goesOn: () => boolean;
  onBad: (record: BadRecord, place: { path: string; line: number; text: string }) => Promise<void> | void;
  /** Hears of lines that cannot be data. */
  skipped?: SkippedLines;
}

/** Gives the records of splits to the job's map. Returns their number. */
export async function feed(
  { reporter }: ScriptContext,
  wasm: Wasm,
  script: Script,
  { splits, folderColumns, calls, sink, limit, goesOn, onBad, skipped }: Feeding,
): Promise<number> {
  const { definition } = script;
  const inputBytes = bytesIn(splits);
  const reader: RecordReader = new RecordReader(wasm, () => {
    reporter.fraction = reader.opener.bytesRead / (inputBytes + 1);
    reporter.touch();
  });
  const sources = sourcesOf(definition).map(([, source]) => ({ ...source, records: 0 }));
  const caller = new MapCaller(definition, calls, sink);
  for (const split of splits) {
    const [source, { path }] = [sources[split.input ?? 0]!, split.file];
    const context = script.contextFor(path);
    const take = async (batch: RecordBatch) => {
      const { records, hasBad } = batch;
      if (batch.skippedLines > 0) await skipped?.add(batch, (place) => reader.locate(split, source.input, place));
      records.length = Math.min(records.length, limit - source.records);
      source.records += records.length;
      const onError = async (error: unknown, index: number) => {
        const place = await reader.locate(split, source.input, batch.placeOf(index));
        const record = records[index];
        const given = source.input.kind === "wholeFiles" ? "" : `: ${describe(record)}`;
        if (!(error instanceof BadRecord))
          throw threw(error, "The job's map", `It was given ${place.text}${given}.`);
        const text = error.text ?? (error === record || !given ? undefined : textOf(record));
        await onBad(new BadRecord(error.message, text, error.remedy), { ...place, path });
      };
      await caller.map(source.map, { records, hasBad, context, onError, onWaited: () => reporter.touch() });
      await script.breathe();
      return goesOn() && source.records < limit;
    };
    if (source.records < limit) await reader.read(split, source.input, take, folderColumns?.[split.input ?? 0]);
  }
  await caller.finish();
  await script.call("flushMap", () =>
    calls.run("flushMap", sink, (emit) => definition.flushMap?.(emit, script.contextFor(""))),
  );
  return sources.reduce((sum, { records }) => sum + records, 0);
}

/** A record that `map` rejected, whole. One that JSON cannot hold is shown as in a console. */
function textOf(record: unknown): string {
  try {
    return typeof record === "string" ? record : toJson(record);
  } catch {
    return inspect(record, { depth: null, maxArrayLength: null, maxStringLength: null, breakLength: Infinity });
  }
}

/** Where one map sets its bad records aside, as JSON Lines. */
export class BadRecords {
  readonly #context: ScriptContext;
  readonly #pending: PendingOutput | null;
  readonly #index: number;
  #file: ByteWriter | undefined;
  #count = 0;

  constructor(context: ScriptContext, pending: PendingOutput | null, index: number) {
    this.#context = context;
    this.#pending = pending;
    this.#index = index;
  }

  readonly add: Feeding["onBad"] = async ({ message: reason, text, remedy }, place) => {
    const { spec, reporter } = this.#context;
    if (++this.#count > spec.maxBadRecords) {
      const lead =
        spec.maxBadRecords > 0
          ? `${tooManyBadRecords(spec.maxBadRecords).message} The last is`
          : "There is a bad record at";
      const advice = "--max-bad-records N sets up to N such records aside.";
      throw new HowdahError(
        "BAD_RECORD",
        `${lead} ${place.text}: ${reason}.${text === undefined ? "" : ` It reads ${excerpt(text)}.`}`,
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
