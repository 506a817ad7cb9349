// Reads a job's logs as one stream: stderr as it comes, and stdout whole and in the order of the tasks.

import type { AttemptId } from "../../model/ids.ts";
import { MAX_LOG_READ_BYTES, MAX_PAGE_ITEMS } from "../../model/limits.ts";
import type { AttemptInfo, LogRange, LogReadResult } from "../../protocol/api.ts";
import type { LogStream } from "../../protocol/messages.ts";
import { formatBytes } from "../../util/text.ts";
import type { AttemptSource, FollowOptions } from "./attempt-source.ts";

export interface LogChunk {
  attempt: AttemptInfo;
  stream: LogStream;
  bytes: Uint8Array;
  /** Says what is missing before these bytes, and why, if anything is. */
  gap: string | null;
}

export interface LogOptions extends FollowOptions {
  /** Reads only this attempt's logs. */
  attempt?: string;
  /** Reads only this stream. A job's stdout alone leaves out the attempts that other attempts have replaced. */
  stream?: LogStream;
  /** Takes each task's stdout only from the attempt that ended the task. */
  lastAttemptsOnly?: boolean;
  /** Yields every task's stdout as it comes, like stderr, and not in the order of the tasks. */
  interleave?: boolean;
  /**
   * Whether to end with a gap for each attempt that has `mayLackStdout` set. True by default.
   * @internal
   */
  reportsIncompleteStdout?: boolean;
}

type LogRangeReader = (ranges: LogRange[]) => Promise<LogReadResult[]>;

/** How far one stream of one attempt has been read. */
interface LogCursor {
  attempt: AttemptInfo;
  stream: LogStream;
  offset: number;
}

const knownBytesOf = ({ attempt, stream }: LogCursor) => attempt[`${stream}Bytes`];

/** Holds each task's stdout back until all earlier tasks have ended. */
class StdoutSequencer {
  readonly #cursorsByTask = new Map<number, Set<LogCursor>>();
  readonly #endedTasks = new Set<number>();
  #currentTask = 0;

  add(cursor: LogCursor): void {
    const { index } = cursor.attempt;
    const cursors = this.#cursorsByTask.get(index) ?? new Set();
    cursors.add(cursor);
    this.#cursorsByTask.set(index, cursors);
  }

  /** Notes that more tasks have ended, and returns the cursors whose turn has come. */
  advance(endedTasks: number[]): LogCursor[] {
    for (const index of endedTasks) this.#endedTasks.add(index);
    const due: LogCursor[] = [];
    for (; ; this.#currentTask++) {
      for (const cursor of this.#cursorsByTask.get(this.#currentTask) ?? []) due.push(cursor);
      if (!this.#endedTasks.has(this.#currentTask)) return due;
      this.#endedTasks.delete(this.#currentTask);
      this.#cursorsByTask.delete(this.#currentTask);
    }
  }

  remainingCursors(): LogCursor[] {
    return [...this.#cursorsByTask].toSorted(([a], [b]) => a - b).flatMap(([, cursors]) => [...cursors]);
  }
}

/** Yields the stderr of a job's maps and reduces as it comes, and their stdout in the order of the tasks. */
export async function* readJobLogs(source: AttemptSource, options: LogOptions = {}): AsyncGenerator<LogChunk> {
  const { follow = false, signal, lastAttemptsOnly, interleave, reportsIncompleteStdout = true } = options;
  const read: LogRangeReader = (ranges) => source.readLogs(ranges, { follow, signal });
  // A job's stdout alone is its result, in which each task must appear once.
  const isResult = options.stream === "stdout" && !options.attempt && !lastAttemptsOnly;
  const superseded = findSupersededAttempts(isResult ? await source.list() : []);
  const isWanted = (attempt: AttemptId, stream: LogStream) =>
    (options.attempt ?? attempt) === attempt && (options.stream ?? stream) === stream && !superseded.has(attempt);
  const cursors = new Map<string, LogCursor>();
  const sequencer = new StdoutSequencer();
  const incompleteAttempts: AttemptInfo[] = [];

  /** Only a log that is wanted and not empty has a cursor. */
  function cursorFor(attempt: AttemptInfo, stream: LogStream): LogCursor | undefined {
    if (attempt[`${stream}Bytes`] === 0 || !isWanted(attempt.id, stream)) return undefined;
    const key = `${attempt.id} ${stream}`;
    const cursor = cursors.get(key) ?? { attempt, stream, offset: 0 };
    if (cursor.attempt.state === "RUNNING") cursor.attempt = attempt;
    cursors.set(key, cursor);
    return cursor;
  }

  for await (const { events, running } of source.eventPages({ from: 0, follow, signal, onEveryChange: true })) {
    // While older events are still to come, a running attempt may be the retry of an attempt that is not yet known.
    const isUpToDate = events.length < MAX_PAGE_ITEMS;
    const attempts = [...events.map((event) => event.attempt), ...(isUpToDate ? running : [])];
    const lastAttempts = new Set(
      events.flatMap(({ status, attempt }) => (status === "SUCCEEDED" || status === "TIPFAILED" ? attempt : [])),
    );
    const due = new Set<LogCursor>();
    for (const attempt of attempts) {
      const stderr = cursorFor(attempt, "stderr");
      if (stderr) due.add(stderr);
      if (lastAttemptsOnly && !lastAttempts.has(attempt)) continue;
      if (attempt.mayLackStdout && isWanted(attempt.id, "stdout")) incompleteAttempts.push(attempt);
      const stdout = cursorFor(attempt, "stdout");
      if (!stdout) continue;
      if (interleave) due.add(stdout);
      else sequencer.add(stdout);
    }
    const dueInOrder = sequencer.advance([...lastAttempts].map(({ index }) => index));
    yield* drainCursors(read, [...due, ...dueInOrder], { canPostpone: follow });
  }
  yield* drainCursors(read, sequencer.remainingCursors(), { canPostpone: false });
  if (!reportsIncompleteStdout) return;
  for (const attempt of incompleteAttempts)
    yield { attempt, stream: "stdout", bytes: Buffer.alloc(0), gap: source.explainIncompleteStdout(attempt) };
}

/** Returns all attempts but one of each task: the one that succeeded, or else the latest. */
function findSupersededAttempts(attempts: AttemptInfo[]): Set<AttemptId> {
  const chosenByTask = new Map<string, AttemptInfo>();
  for (const attempt of attempts) {
    const task = `${attempt.task} ${attempt.index}`;
    if (attempt.state === "SUCCEEDED" || chosenByTask.get(task)?.state !== "SUCCEEDED")
      chosenByTask.set(task, attempt);
  }
  const chosen = new Set(chosenByTask.values());
  return new Set(attempts.filter((attempt) => !chosen.has(attempt)).map(({ id }) => id));
}

/** Stdout that has been passed on cannot be taken back, so this adds a gap where a task's next attempt takes over. */
export async function* markReplacedStdout(chunks: AsyncIterable<LogChunk>): AsyncGenerator<LogChunk> {
  let previous: AttemptInfo | undefined;
  for await (const chunk of chunks) {
    const { attempt, stream } = chunk;
    if (
      stream === "stdout" &&
      previous?.index === attempt.index &&
      previous.task === attempt.task &&
      previous.id !== attempt.id
    ) {
      const gap = `${previous.id} was killed or failed after some of its stdout was passed on. That of ${attempt.id} follows it.`;
      yield { attempt, stream, bytes: Buffer.alloc(0), gap };
    }
    if (stream === "stdout") previous = attempt;
    yield chunk;
  }
}

/** Yields the result of a job that has ended and had no output folder: its successful attempts' stdout, in order. */
export async function* readJobStdout(source: AttemptSource, signal?: AbortSignal): AsyncGenerator<LogChunk> {
  const cursors = (await source.list())
    .filter(({ state, stdoutBytes }) => state === "SUCCEEDED" && stdoutBytes > 0)
    .toSorted((a, b) => a.index - b.index)
    .map((attempt): LogCursor => ({ attempt, stream: "stdout", offset: 0 }));
  yield* drainCursors((ranges) => source.readLogs(ranges, { signal }), cursors, { canPostpone: false });
}

/** Yields one stream of one attempt, from an offset to its end. */
export function readAttemptLog(
  source: AttemptSource,
  attempt: AttemptInfo,
  stream: LogStream,
  offset: number,
): AsyncGenerator<LogChunk> {
  return drainCursors((ranges) => source.readLogs(ranges, {}), [{ attempt, stream, offset }], {
    canPostpone: false,
  });
}

/**
 * Reads each log to its known end, in order. With `canPostpone`, a log whose worker is silent is left for a later
 * call.
 */
async function* drainCursors(
  read: LogRangeReader,
  allCursors: LogCursor[],
  { canPostpone }: { canPostpone: boolean },
): AsyncGenerator<LogChunk> {
  const cursors = allCursors.filter((cursor) => cursor.offset < knownBytesOf(cursor));
  let next = 0;
  while (next < cursors.length) {
    const batch = cursors.slice(next, next + MAX_PAGE_ITEMS);
    const results = await read(rangesFor(batch));
    for (const [position, result] of results.entries()) {
      const cursor = batch[position]!;
      if (canPostpone && "failure" in result && result.failure.code === "UNAVAILABLE") {
        next++;
        continue;
      }
      yield advanceCursor(cursor, result);
      // The rest of this log must come before the next log.
      if (cursor.offset < knownBytesOf(cursor)) break;
      next++;
    }
  }
}

/** Returns the unread ranges of as many of the cursors as one answer has room for. */
function rangesFor(cursors: LogCursor[]): LogRange[] {
  const ranges: LogRange[] = [];
  let remainingBytes = MAX_LOG_READ_BYTES;
  for (const cursor of cursors) {
    const { attempt, stream, offset } = cursor;
    const length = Math.min(knownBytesOf(cursor) - offset, remainingBytes);
    ranges.push({ attempt: attempt.id, stream, offset, length });
    remainingBytes -= length;
    if (remainingBytes === 0) break;
  }
  return ranges;
}

function advanceCursor(cursor: LogCursor, result: LogReadResult): LogChunk {
  const { attempt, stream, offset } = cursor;
  if ("failure" in result) {
    cursor.offset = knownBytesOf(cursor);
    return { attempt, stream, bytes: Buffer.alloc(0), gap: result.failure.message };
  }
  const start = result.bytes.length > 0 ? result.offset : knownBytesOf(cursor);
  const gap =
    start > offset ? `${formatBytes(start - offset)} of the ${stream} of ${attempt.id} are no longer kept.` : null;
  cursor.offset = start + result.bytes.length;
  return { attempt, stream, bytes: result.bytes, gap };
}
