// Tells the submitter of a streaming job why its number of maps is not what they asked for, or is wasteful.

import { MiB } from "../../model/limits.ts";
import { formatSize } from "../../util/units.ts";
import type { StreamingInputSpec, SplitStrategy } from "../../model/spec.ts";
import { formatCount, formatPlural } from "../../util/text.ts";
import type { InputFile } from "../../model/attempts/task-work.ts";
import { chooseSplitBytes, findUnsplittableReason } from "./streaming-splits.ts";

/** With this many small files, starting their maps takes longer than reading them. */
const MANY_FILES = 1000;
const SMALL_FILE_BYTES = MiB;

type ByteSplitting = Extract<SplitStrategy, { kind: "bytes" }>;

export function findSplitWarnings(files: InputFile[], input: StreamingInputSpec, maps: number): string[] {
  const { splitting } = input;
  if (splitting.kind !== "bytes" || files.length === 0) return [];
  const warnings: string[] = [];
  const { wantedMaps } = splitting;
  if (wantedMaps !== null && wantedMaps !== maps) {
    const reasons =
      maps < wantedMaps
        ? explainFewerMaps(files, input, splitting, wantedMaps)
        : explainMoreMaps(files, splitting, wantedMaps);
    const mismatch = `The job has ${formatPlural(maps, "map")}, and mapreduce.job.maps asks for ${formatCount(wantedMaps)}.`;
    if (reasons.length > 0) warnings.push([mismatch, ...reasons].join(" "));
  }
  const smallFiles = files.filter(({ size }) => size < SMALL_FILE_BYTES).length;
  if (smallFiles >= MANY_FILES) {
    const count = formatCount(smallFiles);
    const waste = `${count} files of under ${formatSize(SMALL_FILE_BYTES)} make ${count} maps, and each map takes time to start.`;
    warnings.push(`${waste} ${adviseCombining(input)}`);
  }
  return warnings;
}

const totalBytesOf = (files: InputFile[]) => files.reduce((sum, file) => sum + file.size, 0);

function explainFewerMaps(
  files: InputFile[],
  input: StreamingInputSpec,
  splitting: ByteSplitting,
  wantedMaps: number,
): string[] {
  const totalBytes = totalBytesOf(files);
  const splitBytes = chooseSplitBytes(splitting, totalBytes);
  const examples = new Map<string, string>();
  for (const file of files) {
    const reason = file.size > splitBytes ? findUnsplittableReason(file, input) : null;
    if (reason !== null && !examples.has(reason)) examples.set(reason, file.path);
  }
  const reasons = [...examples].map(([reason, path]) => `${reason}, so one map reads all of ${path}.`);
  if (totalBytes < wantedMaps) reasons.push(`The input has only ${formatPlural(totalBytes, "byte")}.`);
  else if (splitting.minBytes > totalBytes / wantedMaps)
    reasons.push(
      `mapreduce.input.fileinputformat.split.minsize keeps splits at ${formatSize(splitBytes)} or more.`,
    );
  return reasons.length > 0
    ? reasons
    : ["As in Hadoop, a file's last split may be a tenth larger than the others."];
}

/** Returns no reasons if rounding alone accounts for the extra maps. */
function explainMoreMaps(files: InputFile[], splitting: ByteSplitting, wantedMaps: number): string[] {
  const totalBytes = totalBytesOf(files);
  const splitBytes = chooseSplitBytes(splitting, totalBytes);
  const reasons: string[] = [];
  if (files.length > wantedMaps)
    reasons.push(`Each of the ${formatCount(files.length)} files needs a map of its own.`);
  if (splitBytes < Math.floor(totalBytes / wantedMaps) && files.some(({ size }) => size > splitBytes))
    reasons.push(
      `Splits are of ${formatSize(splitBytes)}. To make them larger, set mapreduce.input.fileinputformat.split.minsize.`,
    );
  return reasons;
}

/**
 * Returns advice for a job with many small files. Only plain lines and SequenceFiles have a format that combines
 * files.
 */
function adviseCombining({ format, key }: StreamingInputSpec): string {
  const isPlainText = !format && (key.kind === "none" || key.kind === "offset");
  const isSequence = format?.kind === "sequence" && format.as === "stored";
  if (!isPlainText && !isSequence) return "Join the files into larger ones.";
  return `To give each map several files, use -inputformat Combine${isSequence ? "SequenceFile" : "Text"}InputFormat.`;
}
