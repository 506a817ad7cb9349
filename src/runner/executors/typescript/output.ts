import { join } from "node:path";
import { lines } from "../../../sdk/formats.ts";
import type { Sink } from "../../../sdk/task-calls.ts";
import { copyForOutput } from "../../../values/copy.ts";
import { ValueError } from "../../../values/value-error.ts";
import { badJob } from "../../../model/errors.ts";
import type { Inference, InferenceResult } from "../../../model/columns/row-shape.ts";
import type { PendingOutput } from "../../../storage/store.ts";
import { outputWriter } from "../../../formats/output/output-writers.ts";
import { PartFiles } from "../../../formats/output/part-files.ts";
import { StdoutFile } from "../../stdout-file.ts";
import type { Script, ScriptContext } from "./script.ts";

/** Writes what `fill` emits as a task's part, or as its stdout. */
export async function writeOutput(
  context: ScriptContext,
  script: Script,
  pending: PendingOutput | null,
  { index, inference = {} }: { index: number; inference?: Inference },
  fill: (sink: Sink) => Promise<void>,
): Promise<{ records: number; inferred: InferenceResult | undefined }> {
  const { spec, reporter, folders, attempt } = context;
  const files = new PartFiles((name) => pending?.create(name) ?? new StdoutFile(context), reporter);
  const writer = await outputWriter({
    format: script.definition.output ?? lines(),
    index,
    files,
    isStream: pending === null,
    isFinal: !spec.isIntermediate,
    inference,
    spoolPath: join(folders.own, `${attempt}.rows`),
    counters: reporter.counters,
  });
  let records = 0;
  try {
    await fill({
      copy: copyForOutput,
      write(keyOrRecord, value, isPair) {
        writer.write(keyOrRecord, value, isPair);
        records++;
      },
    });
    files.throwIfFailed();
    const inferred = await writer.finish().catch(explainUnwritable);
    return { records, inferred: pending ? inferred : undefined };
  } finally {
    writer.close?.();
    await files.close();
  }
}

/** Some values are found wanting only once their file is written, after the job's functions have returned. */
function explainUnwritable(error: unknown): never {
  if (!(error instanceof ValueError)) throw error;
  throw badJob(`The job emitted what cannot be kept exactly: ${error.reason("the field")}.`, error.remedy ?? "");
}
