import { join } from "node:path";
import { lines } from "../../../sdk/formats.ts";
import type { EmitSink } from "../../../sdk/runtime/emit-guard.ts";
import { copyForOutput } from "../../../values/deep-copy.ts";
import { ValueError } from "../../../values/value-error.ts";
import { badJobError } from "../../../model/errors.ts";
import type { SchemaInferenceState, SchemaInferenceResult } from "../../../model/columns/row-shape.ts";
import type { PendingOutput } from "../../../storage/store.ts";
import { createOutputWriter } from "../../../formats/output/output-writers.ts";
import { PartFileManager } from "../../../formats/output/part-file-manager.ts";
import { StdoutFile } from "../../attempt/stdout-file.ts";
import type { JobScript, TypeScriptAttemptContext } from "./job-script.ts";

/** Writes what `produce` emits to the task's part files, or to its stdout if `pending` is null. */
export async function writeTaskOutput(
  context: TypeScriptAttemptContext,
  script: JobScript,
  pending: PendingOutput | null,
  { index, inference = {} }: { index: number; inference?: SchemaInferenceState },
  produce: (sink: EmitSink) => Promise<void>,
): Promise<{ records: number; inferred: SchemaInferenceResult | undefined }> {
  const { spec, reporter, folders, attempt } = context;
  const files = new PartFileManager((name) => pending?.create(name) ?? new StdoutFile(context), reporter);
  const writer = await createOutputWriter({
    format: script.definition.output ?? lines(),
    index,
    files,
    isStream: pending === null,
    isFinal: !spec.isIntermediate,
    inference,
    spoolPath: join(folders.scratch, `${attempt}.rows`),
    counters: reporter.counters,
  });
  let records = 0;
  try {
    await produce({
      copy: copyForOutput,
      write(keyOrRecord, value, isPair) {
        writer.write(keyOrRecord, value, isPair);
        records++;
      },
    });
    files.throwIfFailed();
    const inferred = await writer.finish().catch(throwUnwritableValueError);
    return { records, inferred: pending ? inferred : undefined };
  } finally {
    writer.close?.();
    await files.close();
  }
}

/**
 * Reports a value that the output cannot hold as the job's error. Some values turn out to be unwritable only when
 * their file is finished, after the job's functions have returned.
 */
function throwUnwritableValueError(error: unknown): never {
  if (!(error instanceof ValueError)) throw error;
  throw badJobError(
    `The job emitted what cannot be kept exactly: ${error.reason("the field")}.`,
    error.remedy ?? "",
  );
}
