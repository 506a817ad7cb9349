// The whole stdout of an array whose newest run has only the indexes that its earlier runs left undone.

import type { JobDetails } from "../../model/job-status.ts";
import { hasErrorCode, howdahError } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import { expandIndexRanges } from "../../model/array-indexes.ts";
import type { IndexRange } from "../../model/spec.ts";
import type { LogChunk } from "../cluster/job-logs.ts";
import type { Jobs } from "../cluster/jobs.ts";

interface EarlierJob {
  id: JobId;
  /** For each task whose stdout is part of the result: its number in this run, and in the whole array. */
  tasks: Map<number, number>;
}

/** An earlier run's stdout, read one chunk ahead. */
interface LookaheadReader {
  chunks: AsyncGenerator<LogChunk>;
  next: LogChunk | undefined;
}

/**
 * Merges the stdout of the indexes that earlier runs finished into the logs of `rerun`, in index order. The attempts of
 * the stdout chunks have the task numbers of the whole array, whose indexes are `wanted`.
 */
export async function* mergeEarlierStdout(
  jobs: Jobs,
  rerun: JobId,
  wanted: IndexRange[],
  logs: AsyncIterable<LogChunk>,
  signal: AbortSignal,
): AsyncGenerator<LogChunk> {
  const missing = new Map(expandIndexRanges(wanted).map((index, task) => [index, task]));
  const ownTasks = takeFinishedTasks(missing, (await jobs.indexes(rerun)) ?? [], []);
  const readers: LookaheadReader[] = [];
  for (const earlierJob of await findEarlierJobs(missing, await jobs.get(rerun), jobs)) {
    const chunks = readEarlierStdout(earlierJob, jobs, signal);
    readers.push({ chunks, next: (await chunks.next()).value });
  }
  for await (const chunk of logs) {
    const task = chunk.stream === "stdout" ? ownTasks.get(chunk.attempt.index) : undefined;
    if (task !== undefined) yield* chunksBefore(task, readers);
    yield task === undefined ? chunk : withTaskIndex(chunk, task);
  }
  yield* chunksBefore(Infinity, readers);
}

/** Goes back through the job's earlier runs until it has found one that finished each missing index. */
async function findEarlierJobs(missing: Map<number, number>, rerun: JobDetails, jobs: Jobs): Promise<EarlierJob[]> {
  const earlierJobs: EarlierJob[] = [];
  try {
    for (let id = rerun.rerunOf; id && missing.size > 0; id = (await jobs.get(id)).rerunOf) {
      const { spec, unfinished } = await jobs.rerunSpec(id);
      if (spec.kind !== "command" || !spec.indexes || !unfinished) continue;
      const tasks = takeFinishedTasks(missing, spec.indexes, unfinished);
      if (tasks.size > 0) earlierJobs.push({ id, tasks });
    }
  } catch (error) {
    if (!hasErrorCode(error, "NOT_FOUND")) throw error;
  }
  if (missing.size === 0) return earlierJobs;
  throw howdahError(
    "LOG_GONE",
    `${rerun.id} runs only some of the indexes, and the job that ran the others is no longer in history.`,
    `\`howdah job wait ${rerun.id}\` says how it ended, and \`howdah job logs --stdout ${rerun.id}\` prints its part of the result.`,
  );
}

/** Removes from `missing` the indexes that a run has and did not leave `unfinished`, and returns their tasks. */
function takeFinishedTasks(
  missing: Map<number, number>,
  indexes: IndexRange[],
  unfinished: IndexRange[],
): EarlierJob["tasks"] {
  const undone = new Set(expandIndexRanges(unfinished));
  const tasks = new Map<number, number>();
  for (const [ownTask, index] of expandIndexRanges(indexes).entries()) {
    const task = missing.get(index);
    if (task === undefined || undone.has(index)) continue;
    tasks.set(ownTask, task);
    missing.delete(index);
  }
  return tasks;
}

async function* readEarlierStdout(
  { id, tasks }: EarlierJob,
  jobs: Jobs,
  signal: AbortSignal,
): AsyncGenerator<LogChunk> {
  for await (const chunk of jobs.stdout(id, { signal })) {
    const task = tasks.get(chunk.attempt.index);
    if (task !== undefined) yield withTaskIndex(chunk, task);
  }
}

async function* chunksBefore(task: number, readers: LookaheadReader[]): AsyncGenerator<LogChunk> {
  const taskOf = ({ next }: LookaheadReader) => next?.attempt.index ?? Infinity;
  for (;;) {
    const lowest = Math.min(...readers.map(taskOf));
    const reader = readers.find((each) => taskOf(each) === lowest);
    if (!reader?.next || lowest >= task) return;
    yield reader.next;
    reader.next = (await reader.chunks.next()).value;
  }
}

const withTaskIndex = (chunk: LogChunk, index: number): LogChunk => ({
  ...chunk,
  attempt: { ...chunk.attempt, index },
});
