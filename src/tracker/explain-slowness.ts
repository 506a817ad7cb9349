// Why a job is slow, where the cause is its own data or files. The scheduler knows the other reasons.

import type { Reason } from "../protocol/api.ts";
import { isDataJob } from "../model/spec.ts";
import { formatBytes, formatPlural } from "../util/text.ts";
import { totalSplitBytes } from "../model/attempts/task-work.ts";
import type { JobRecord } from "./job-record.ts";

/** How many times the mean a task must have before it is worth naming. */
const SKEW_FACTOR = 1.8;

export function explainSlowness(record: JobRecord): Reason[] {
  const { spec } = record.job;
  const { maps, reduces } = record.status();
  const reasons: Reason[] = [];
  const waits = [...record.attempts].flatMap((attempt) => record.progressOf(attempt)?.waitsFor ?? []);
  if (waits.length > 0)
    reasons.push({
      code: "DOWNLOAD",
      text: `${formatPlural(waits.length, "task")} cannot start yet. ${waits[0]}.`,
    });
  if (!isDataJob(spec)) return reasons;

  const running = [...record.attempts].filter(({ kind }) => kind === "map").map(({ index }) => record.plan[index]!);
  for (const splits of running.filter(([first]) => /\.(gz|deflate|zst)$/i.test(first!.file.path)).slice(0, 3)) {
    if (maps.tasks > 1 && totalSplitBytes(splits) < (SKEW_FACTOR * maps.bytes) / maps.tasks) continue;
    const text = `${splits[0]!.file.path} (${formatBytes(totalSplitBytes(splits))}) cannot be split, so one map reads all of it. Use several files, bzip2, or no compression.`;
    reasons.push({ code: "UNSPLITTABLE", text });
  }
  const { partition, bytes } = record.forecast.heaviest();
  if (
    reduces.tasks > 1 &&
    bytes > (SKEW_FACTOR * reduces.bytes) / reduces.tasks &&
    !record.hasWon("reduce", partition)
  ) {
    const share = `${Math.round((100 * bytes) / reduces.bytes)}% of the maps' output (${formatBytes(bytes)})`;
    reasons.push({
      code: "HOT_KEY",
      text: `Reduce ${partition} of ${reduces.tasks} gets ${share}, which points to a hot key. Add a combiner, or split that key up.`,
    });
  }
  return reasons;
}
