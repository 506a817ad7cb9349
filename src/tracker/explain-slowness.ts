// Explains slowness that comes from a job's own data or files. `scheduler/explain.ts` has the other reasons.

import type { Reason } from "../protocol/api.ts";
import { isDataJob } from "../model/job-kinds.ts";
import { formatBytes, formatPlural } from "../util/text.ts";
import { totalSplitBytes } from "../model/attempts/task-work.ts";
import type { JobRecord } from "./job-record.ts";

/** A task is reported as skewed when its input is this many times the mean. */
const SKEW_FACTOR = 1.8;
const MAX_NAMED_FILES = 3;

export function explainSlowness(record: JobRecord): Reason[] {
  if (!isDataJob(record.job.spec)) return explainDownloads(record);
  return [...explainDownloads(record), ...explainUnsplittableFiles(record), ...explainHotKey(record)];
}

function explainDownloads(record: JobRecord): Reason[] {
  const waits = [...record.attempts].flatMap((attempt) => record.progressOf(attempt)?.waitsFor ?? []);
  if (waits.length === 0) return [];
  return [{ code: "DOWNLOAD", text: `${formatPlural(waits.length, "task")} cannot start yet. ${waits[0]}.` }];
}

function explainUnsplittableFiles(record: JobRecord): Reason[] {
  const { maps } = record.status();
  return [...record.attempts]
    .filter(({ kind }) => kind === "map")
    .map(({ index }) => record.plan[index]!)
    .map((splits) => ({ path: splits[0]!.file.path, bytes: totalSplitBytes(splits) }))
    .filter(({ path }) => /\.(gz|deflate|zst)$/i.test(path))
    .slice(0, MAX_NAMED_FILES)
    .filter(({ bytes }) => maps.tasks <= 1 || bytes >= (SKEW_FACTOR * maps.bytes) / maps.tasks)
    .map(({ path, bytes }) => ({
      code: "UNSPLITTABLE",
      text: `${path} (${formatBytes(bytes)}) cannot be split, so one map reads all of it. Use several files, bzip2, or no compression.`,
    }));
}

function explainHotKey(record: JobRecord): Reason[] {
  const { reduces } = record.status();
  const { partition, bytes } = record.forecast.heaviest();
  const isSkewed = reduces.tasks > 1 && bytes > (SKEW_FACTOR * reduces.bytes) / reduces.tasks;
  if (!isSkewed || record.hasWon("reduce", partition)) return [];
  const share = `${Math.round((100 * bytes) / reduces.bytes)}% of the maps' output (${formatBytes(bytes)})`;
  const text = `Reduce ${partition} of ${reduces.tasks} gets ${share}, which points to a hot key. Add a combiner, or split that key up.`;
  return [{ code: "HOT_KEY", text }];
}
