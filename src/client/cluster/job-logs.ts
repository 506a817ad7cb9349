// A job's logs as one stream: stderr as it comes, and stdout whole and in the order of the tasks.

import type { AttemptInfo, EventPage, LogPiece } from "../../model/api.ts";
import { hasCode } from "../../model/errors.ts";
import type { AttemptId } from "../../model/ids.ts";
import { MAX_PAGE_ITEMS } from "../../model/limits.ts";
import type { LogStream } from "../../model/messages.ts";
import { formatBytes } from "../../model/wording.ts";

export interface LogChunk {
  attempt: AttemptInfo;
  stream: LogStream;
  bytes: Uint8Array;
  /** Says what is missing before these bytes, and why, if anything is. */
  gap: string | null;
}

export interface LogSource {
  pages: AsyncIterable<EventPage>;
  lastAttemptsOnly: boolean;
  wants: (attempt: AttemptId, stream: LogStream) => boolean;
  read: (attempt: AttemptId, stream: LogStream, offset: number) => Promise<LogPiece>;
}

interface Cursor {
  attempt: AttemptInfo;
  offsets: Record<LogStream, number>;
}

export async function* readLogs(source: LogSource): AsyncGenerator<LogChunk> {
  /** Only for attempts that wrote something. */
  const cursors = new Map<AttemptId, Cursor>();
  const stdouts = new Map<number, Set<Cursor>>();
  const endedTasks = new Set<number>();
  let head = 0;

  for await (const { events, running } of source.pages) {
    // Until the events have been caught up with, what runs now may follow an attempt that has not been heard of.
    const attempts = [...events.map((event) => event.attempt), ...(events.length < MAX_PAGE_ITEMS ? running : [])];
    const last = new Set(
      events.flatMap(({ status, attempt }) => (status === "SUCCEEDED" || status === "TIPFAILED" ? attempt : [])),
    );
    for (const attempt of attempts.filter(({ stdoutBytes, stderrBytes }) => stdoutBytes + stderrBytes > 0)) {
      const cursor = cursors.get(attempt.id) ?? { attempt, offsets: { stdout: 0, stderr: 0 } };
      if (cursor.attempt.state === "RUNNING") cursor.attempt = attempt;
      cursors.set(attempt.id, cursor);
      if (attempt.stdoutBytes > 0 && (!source.lastAttemptsOnly || last.has(attempt)))
        stdouts.set(attempt.index, (stdouts.get(attempt.index) ?? new Set()).add(cursor));
      yield* catchUp(source, cursor, "stderr");
    }
    for (const { index } of last) endedTasks.add(index);
    for (let isEnded = true; isEnded; head += Number(isEnded)) {
      for (const cursor of stdouts.get(head) ?? []) yield* catchUp(source, cursor, "stdout");
      if ((isEnded = endedTasks.delete(head))) stdouts.delete(head);
    }
  }
  for (const [, waiting] of [...stdouts].toSorted(([a], [b]) => a - b)) {
    for (const cursor of waiting) yield* catchUp(source, cursor, "stdout");
  }
}

export const readWhole = (
  read: LogSource["read"],
  attempt: AttemptInfo,
  stream: LogStream,
  offset = 0,
): AsyncGenerator<LogChunk> =>
  catchUp({ read, wants: () => true }, { attempt, offsets: { stdout: offset, stderr: offset } }, stream);

async function* catchUp(
  source: Pick<LogSource, "read" | "wants">,
  { attempt, offsets }: Cursor,
  stream: LogStream,
): AsyncGenerator<LogChunk> {
  const size = source.wants(attempt.id, stream) ? attempt[`${stream}Bytes`] : 0;
  while (offsets[stream] < size) {
    const from = offsets[stream];
    let reason: string | undefined;
    const piece = await source.read(attempt.id, stream, from).catch((error: unknown) => {
      if (!hasCode(error, "LOG_GONE")) throw error;
      reason = error.message;
      return { offset: size, bytes: Buffer.alloc(0) };
    });
    const start = piece.bytes.length > 0 ? piece.offset : size;
    const gap =
      start > from
        ? (reason ?? `${formatBytes(start - from)} of the ${stream} of ${attempt.id} are no longer kept.`)
        : null;
    offsets[stream] = start + piece.bytes.length;
    yield { attempt, stream, bytes: piece.bytes, gap };
  }
}
