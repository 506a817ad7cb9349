// Puts together the whole stdout of an array whose latest rerun has only the indexes that earlier jobs left undone.

import type { JobDetails } from "../../model/job-status.ts";
import { hasErrorCode, howdahError } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import { expandIndexRanges } from "../../model/array-indexes.ts";
import type { IndexRange } from "../../model/spec.ts";
import type { Backend } from "./backend.ts";
import { readJobStdout, type LogChunk } from "./job-logs.ts";

interface EarlierJob {
  id: JobId;
  /** For each task whose stdout is part of the result: its number in this job, and in the whole array. */
  tasks: Map<number, number>;
}

/** An earlier job's stdout, read one chunk ahead. */
interface LookaheadReader {
  chunks: AsyncGenerator<LogChunk>;
  next: LogChunk | undefined;
}

/**
 * Merges the stdout of the indexes that earlier jobs finished into the logs of `rerun`, in index order. The attempts of
 * the stdout chunks have the task numbers of the whole array, whose indexes are `wanted`.
 */
export async function* mergeEarlierStdout(
  backend: Backend,
  rerun: JobId,
  wanted: IndexRange[],
  logs: AsyncIterable<LogChunk>,
  signal: AbortSignal,
): AsyncGenerator<LogChunk> {
  const missing = new Map(expandIndexRanges(wanted).map((index, task) => [index, task]));
  const ownTasks = takeFinishedTasks(missing, (await backend.indexes(rerun)) ?? [], []);
  const readers: LookaheadReader[] = [];
  for (const earlierJob of await findEarlierJobs(missing, await backend.get(rerun), backend)) {
    const chunks = readEarlierStdout(earlierJob, backend, signal);
    readers.push({ chunks, next: (await chunks.next()).value });
  }
  for await (const chunk of logs) {
    const task = chunk.stream === "stdout" ? ownTasks.get(chunk.attempt.index) : undefined;
    if (task !== undefined) yield* chunksBefore(task, readers);
    yield task === undefined ? chunk : withTaskIndex(chunk, task);
  }
  yield* chunksBefore(Infinity, readers);
}

/** Goes back along the chain of reruns until each missing index has a job that finished it. */
async function findEarlierJobs(
  missing: Map<number, number>,
  rerun: JobDetails,
  backend: Backend,
): Promise<EarlierJob[]> {
  const earlierJobs: EarlierJob[] = [];
  try {
    for (let id = rerun.rerunOf; id && missing.size > 0; id = (await backend.get(id)).rerunOf) {
      const { spec, unfinished } = await backend.rerunSpec(id);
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

/** Removes from `missing` the indexes that a job has and did not leave `unfinished`, and returns their tasks. */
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
  backend: Backend,
  signal: AbortSignal,
): AsyncGenerator<LogChunk> {
  for await (const chunk of readJobStdout(backend.attemptsOf(id), signal)) {
    const task = tasks.get(chunk.attempt.index);
    if (task !== undefined) yield withTaskIndex(chunk, task);
  }
}

/** Yields the readers' chunks of all tasks before `task`, in the order of the tasks. */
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
