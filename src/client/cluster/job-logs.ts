// A job's logs as one stream: stderr as it comes, and stdout whole and in the order of the tasks.

import type { AttemptInfo, LogReadResult, LogRange } from "../../protocol/api.ts";
import type { CompletionEventPage } from "../../protocol/schemas/api.ts";
import type { AttemptId } from "../../model/ids.ts";
import { MAX_LOG_READ_BYTES, MAX_PAGE_ITEMS } from "../../model/limits.ts";
import type { LogStream } from "../../protocol/messages.ts";
import { formatBytes } from "../../util/text.ts";

export interface LogChunk {
  attempt: AttemptInfo;
  stream: LogStream;
  bytes: Uint8Array;
  /** Says what is missing before these bytes, and why, if anything is. */
  gap: string | null;
}

/** Answers the first range, and any number of the next. */
export type LogRangeReader = (ranges: LogRange[]) => Promise<LogReadResult[]>;

export interface JobLogSource {
  pages: AsyncIterable<CompletionEventPage>;
  /** Whether the pages go on until the job has ended. */
  follow: boolean;
  lastAttemptsOnly: boolean;
  interleave: boolean;
  /** Whether to end with a gap for each attempt whose stdout may be cut short by the loss of its worker. */
  reportsLostWorkers: boolean;
  wants: (attempt: AttemptId, stream: LogStream) => boolean;
  read: LogRangeReader;
}

/** How far one stream of one attempt has been read. */
interface LogCursor {
  attempt: AttemptInfo;
  stream: LogStream;
  offset: number;
}

const knownBytesOf = ({ attempt, stream }: LogCursor) => attempt[`${stream}Bytes`];

/** Holds each task's stdout back until all earlier tasks have ended. */
class StdoutSequencer {
  readonly #cursors = new Map<number, Set<LogCursor>>();
  readonly #endedTasks = new Set<number>();
  #head = 0;

  add(cursor: LogCursor): void {
    const { index } = cursor.attempt;
    this.#cursors.set(index, (this.#cursors.get(index) ?? new Set()).add(cursor));
  }

  /** Returns the cursors whose turn has come, now that these tasks have ended too. */
  advance(endedTasks: number[]): LogCursor[] {
    for (const index of endedTasks) this.#endedTasks.add(index);
    const due: LogCursor[] = [];
    for (; ; this.#head++) {
      for (const cursor of this.#cursors.get(this.#head) ?? []) due.push(cursor);
      if (!this.#endedTasks.delete(this.#head)) return due;
      this.#cursors.delete(this.#head);
    }
  }

  remainingCursors(): LogCursor[] {
    return [...this.#cursors].toSorted(([a], [b]) => a - b).flatMap(([, cursors]) => [...cursors]);
  }
}

export async function* streamJobLogs(source: JobLogSource): AsyncGenerator<LogChunk> {
  /** Only for logs that are wanted and not empty. */
  const cursors = new Map<string, LogCursor>();
  const sequencer = new StdoutSequencer();
  const truncatedAttempts: AttemptInfo[] = [];

  function cursorFor(attempt: AttemptInfo, stream: LogStream): LogCursor | undefined {
    if (attempt[`${stream}Bytes`] === 0 || !source.wants(attempt.id, stream)) return undefined;
    const key = `${attempt.id} ${stream}`;
    const cursor = cursors.get(key) ?? { attempt, stream, offset: 0 };
    if (cursor.attempt.state === "RUNNING") cursor.attempt = attempt;
    cursors.set(key, cursor);
    return cursor;
  }

  for await (const { events, running } of source.pages) {
    // Until the events have been caught up with, what runs now may follow an attempt that has not been heard of.
    const attempts = [...events.map((event) => event.attempt), ...(events.length < MAX_PAGE_ITEMS ? running : [])];
    const finalAttempts = new Set(
      events.flatMap(({ status, attempt }) => (status === "SUCCEEDED" || status === "TIPFAILED" ? attempt : [])),
    );
    const due = new Set<LogCursor>();
    for (const attempt of attempts) {
      const stderr = cursorFor(attempt, "stderr");
      if (stderr) due.add(stderr);
      if (source.lastAttemptsOnly && !finalAttempts.has(attempt)) continue;
      if (attempt.mayLackStdout && source.wants(attempt.id, "stdout")) truncatedAttempts.push(attempt);
      const stdout = cursorFor(attempt, "stdout");
      if (stdout) (source.interleave ? due : sequencer).add(stdout);
    }
    const inOrder = sequencer.advance([...finalAttempts].map(({ index }) => index));
    yield* drainCursors(source.read, [...due, ...inOrder], source.follow);
  }
  yield* drainCursors(source.read, sequencer.remainingCursors(), false);
  if (source.reportsLostWorkers) yield* truncatedAttempts.map(lostWorkerGap);
}

function lostWorkerGap(attempt: AttemptInfo): LogChunk {
  const gap =
    `The stdout of ${attempt.id} may be incomplete, since the worker ${attempt.worker} was lost while it ran. ` +
    "That worker hands the rest over if it returns.";
  return { attempt, stream: "stdout", bytes: Buffer.alloc(0), gap };
}

/** Reads one stream of each attempt in turn, from an offset to its end. */
export function readLogsToEnd(
  read: LogRangeReader,
  attempts: AttemptInfo[],
  stream: LogStream,
  offset = 0,
): AsyncGenerator<LogChunk> {
  const cursors = attempts.map((attempt) => ({ attempt, stream, offset }));
  return drainCursors(read, cursors, false);
}

/** Reads each log to its known end, in order. With `mayPostpone`, one whose worker is silent is left for a later call. */
async function* drainCursors(
  read: LogRangeReader,
  all: LogCursor[],
  canPostpone: boolean,
): AsyncGenerator<LogChunk> {
  const cursors = all.filter((cursor) => cursor.offset < knownBytesOf(cursor));
  let next = 0;
  while (next < cursors.length) {
    const batch = cursors.slice(next, next + MAX_PAGE_ITEMS);
    const responses = await read(rangesFor(batch));
    for (const [position, response] of responses.entries()) {
      const cursor = batch[position]!;
      if (canPostpone && "failure" in response && response.failure.code === "UNAVAILABLE") {
        next++;
        continue;
      }
      yield advance(cursor, response);
      // The rest of this log must come before the next one.
      if (cursor.offset < knownBytesOf(cursor)) break;
      next++;
    }
  }
}

/** For as many of the cursors as one answer has room for. */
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

function advance(cursor: LogCursor, response: LogReadResult): LogChunk {
  const { attempt, stream, offset } = cursor;
  if ("failure" in response) {
    cursor.offset = knownBytesOf(cursor);
    return { attempt, stream, bytes: Buffer.alloc(0), gap: response.failure.message };
  }
  const start = response.bytes.length > 0 ? response.offset : knownBytesOf(cursor);
  const gap =
    start > offset ? `${formatBytes(start - offset)} of the ${stream} of ${attempt.id} are no longer kept.` : null;
  cursor.offset = start + response.bytes.length;
  return { attempt, stream, bytes: response.bytes, gap };
}
