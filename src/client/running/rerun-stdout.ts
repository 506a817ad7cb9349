// The whole stdout of an array whose newest run has only the indexes that its earlier runs left undone.

import type { JobDetails } from "../../protocol/api.ts";
import { hasCode, refusal } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import { allIndexes } from "../../model/indexes.ts";
import type { IndexRange } from "../../model/spec.ts";
import type { LogChunk } from "../cluster/job-logs.ts";
import type { Jobs } from "../cluster/jobs.ts";

interface EarlierRun {
  id: JobId;
  /** For each task whose stdout is part of the result: its number in this run, and in the whole array. */
  tasks: Map<number, number>;
}

/** An earlier run's stdout, read one chunk ahead. */
interface Reader {
  chunks: AsyncGenerator<LogChunk>;
  next: LogChunk | undefined;
}

/**
 * Merges the stdout of the indexes that earlier runs finished into the logs of `rerun`, in index order. The attempts of
 * the stdout chunks have the task numbers of the whole array, whose indexes are `wanted`.
 */
export async function* withEarlierStdout(
  jobs: Jobs,
  rerun: JobId,
  wanted: IndexRange[],
  logs: AsyncIterable<LogChunk>,
  signal: AbortSignal,
): AsyncGenerator<LogChunk> {
  const missing = new Map(allIndexes(wanted).map((index, task) => [index, task]));
  const ownTasks = takeTasks(missing, (await jobs.indexes(rerun)) ?? [], []);
  const readers: Reader[] = [];
  for (const run of await earlierRunsWith(missing, await jobs.get(rerun), jobs)) {
    const chunks = stdoutOf(run, jobs, signal);
    readers.push({ chunks, next: (await chunks.next()).value });
  }
  for await (const chunk of logs) {
    const task = chunk.stream === "stdout" ? ownTasks.get(chunk.attempt.index) : undefined;
    if (task !== undefined) yield* chunksBefore(task, readers);
    yield task === undefined ? chunk : renumbered(chunk, task);
  }
  yield* chunksBefore(Infinity, readers);
}

/** Goes back through the job's earlier runs until it has found one that finished each missing index. */
async function earlierRunsWith(missing: Map<number, number>, rerun: JobDetails, jobs: Jobs): Promise<EarlierRun[]> {
  const runs: EarlierRun[] = [];
  try {
    for (let id = rerun.rerunOf; id && missing.size > 0; id = (await jobs.get(id)).rerunOf) {
      const { spec, unfinished } = await jobs.recipe(id);
      if (spec.kind !== "command" || !spec.indexes || !unfinished) continue;
      const tasks = takeTasks(missing, spec.indexes, unfinished);
      if (tasks.size > 0) runs.push({ id, tasks });
    }
  } catch (error) {
    if (!hasCode(error, "NOT_FOUND")) throw error;
  }
  if (missing.size === 0) return runs;
  throw refusal(
    "LOG_GONE",
    `${rerun.id} runs only some of the indexes, and the job that ran the others is no longer in history.`,
    `\`howdah job wait ${rerun.id}\` says how it ended, and \`howdah job logs --stdout ${rerun.id}\` prints its part of the result.`,
  );
}

/** Removes from `missing` the indexes that a run has and did not leave `unfinished`, and returns their tasks. */
function takeTasks(
  missing: Map<number, number>,
  indexes: IndexRange[],
  unfinished: IndexRange[],
): EarlierRun["tasks"] {
  const undone = new Set(allIndexes(unfinished));
  const tasks = new Map<number, number>();
  for (const [ownTask, index] of allIndexes(indexes).entries()) {
    const task = missing.get(index);
    if (task === undefined || undone.has(index)) continue;
    tasks.set(ownTask, task);
    missing.delete(index);
  }
  return tasks;
}

async function* stdoutOf({ id, tasks }: EarlierRun, jobs: Jobs, signal: AbortSignal): AsyncGenerator<LogChunk> {
  for await (const chunk of jobs.stdout(id, { signal })) {
    const task = tasks.get(chunk.attempt.index);
    if (task !== undefined) yield renumbered(chunk, task);
  }
}

async function* chunksBefore(task: number, readers: Reader[]): AsyncGenerator<LogChunk> {
  const taskOf = ({ next }: Reader) => next?.attempt.index ?? Infinity;
  for (;;) {
    const lowest = Math.min(...readers.map(taskOf));
    const reader = readers.find((each) => taskOf(each) === lowest);
    if (!reader?.next || lowest >= task) return;
    yield reader.next;
    reader.next = (await reader.chunks.next()).value;
  }
}

const renumbered = (chunk: LogChunk, index: number): LogChunk => ({
  ...chunk,
  attempt: { ...chunk.attempt, index },
});
