// Checks that a pipeline's step can read what an earlier step writes. Types are not checked when a job is run, so a
// mismatch that is certain is refused before any step starts.

import type { Format } from "../formats/descriptor/format.ts";
import { badJobError } from "../model/errors.ts";

interface ReadingStep {
  step: string;
  /** The name of the input, which is empty for a job with one input. */
  input: string;
  format: Format<unknown>;
}

interface WritingStep {
  step: string;
  format: Format<unknown>;
}

export function checkFormatsMatch(reader: ReadingStep, writer: WritingStep): void {
  const loss = describeSilentDataLoss(writer.format, reader.format);
  if (loss)
    throw badJobError(
      `The step ${reader.step} would ${loss} of the step ${writer.step}.`,
      "Give both steps the same format.",
    );
  if (canRead(reader.format, writer.format)) return;
  const input = reader.input ? `its input ${reader.input}` : "its input";
  throw badJobError(
    `The step ${reader.step} reads ${input} as ${reader.format.kind}(), but the step ${writer.step} writes ${writer.format.kind}().`,
    `Give ${reader.step} the input format ${writer.format.kind}(), or give ${writer.step} the output format ${reader.format.kind}().`,
  );
}

/** Describes what reading the output in the input's format would do to its rows without causing any error. */
function describeSilentDataLoss(output: Format<unknown>, input: Format<unknown>): string | undefined {
  if (input.kind === "lines" && output.options.partitionBy) return "not see the partition columns";
  if (!isDelimited(input) || !isDelimited(output)) return undefined;
  const headerLinesOf = (format: Format<unknown>) => (hasHeader(format) ? 1 : 0);
  const linesSkipped = (input.options.skipRows ?? 0) + headerLinesOf(input);
  if (linesSkipped === headerLinesOf(output)) return undefined;
  return linesSkipped === 0 ? "read as data the header" : "skip the first rows";
}

/**
 * Whether the `input` format may be able to read what `output` wrote. Text formats can be mixed, since a line or a
 * single cell may hold JSON or CSV, except that JSON Lines never goes with a header.
 */
function canRead(input: Format<unknown>, output: Format<unknown>): boolean {
  if (input.kind === "wholeFiles" || input.kind === output.kind) return true;
  if (input.kind === "parquet" || output.kind === "parquet") return false;
  if (input.kind === "jsonLines") return !hasHeader(output);
  if (output.kind === "jsonLines") return !hasHeader(input);
  return true;
}

const isDelimited = ({ kind }: Format<unknown>) => kind === "csv" || kind === "tsv";
const hasHeader = (format: Format<unknown>) => isDelimited(format) && format.options.header !== false;
