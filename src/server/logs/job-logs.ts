import type { AttemptInfo, LogAnswer, LogPiece, LogRange, UserInfo } from "../../protocol/api.ts";
import { mapAtOnce } from "../../util/deferred.ts";
import { hasCode, refusal, toFailure, type HowdahError } from "../../model/errors.ts";
import { jobOf, serialOf, type AttemptId, type JobId } from "../../model/ids.ts";
import { MAX_LOG_READ_BYTES } from "../../model/limits.ts";
import { LOG_STREAMS } from "../../protocol/log-batch.ts";
import type { LogStream } from "../../protocol/messages.ts";
import { act, type Caller } from "../auth/audit.ts";
import type { Parts } from "../parts.ts";
import { findAttempts } from "../db/attempt-queries.ts";
import { markLogsDeleted } from "../db/log-queries.ts";
import { findJob } from "../db/queries.ts";
import { MAX_PIECE_BYTES } from "./store.ts";

type Needs = Pick<Parts, "store" | "views" | "workers" | "logs" | "settings">;

const WORKER_READS_AT_ONCE = 32;
/** Each range may cost a whole stored piece, however short it is. One request reads no more than this in all. */
const MAX_LOADED_BYTES = 4 * MAX_LOG_READ_BYTES;

interface Wanted extends LogRange {
  info: AttemptInfo;
}

const sizeOf = ({ info, stream }: Wanted) => info[`${stream}Bytes`];

/**
 * Logs as users read and delete them. A finished attempt's are in the log store. A running attempt's are on its worker,
 * as are those that a worker has yet to hand over after it was lost or upgraded.
 */
export class JobLogs {
  readonly #parts: Needs;

  constructor(parts: Needs) {
    this.#parts = parts;
  }

  async readOne(user: UserInfo, attempt: AttemptId, stream: LogStream, offset: number): Promise<LogPiece> {
    const info = await this.#parts.views.attempt(user, "view", attempt);
    const wanted = { attempt, stream, offset, length: MAX_LOG_READ_BYTES, info };
    return (await this.#readStored(wanted))?.piece ?? this.#readUnstored(wanted);
  }

  /** Answers the first of the ranges, and as many of the others as it can, in order. */
  async readMany(user: UserInfo, job: JobId, ranges: LogRange[]): Promise<LogAnswer[]> {
    const all = await this.#withAttempts(user, job, ranges);
    const smallLogs = await this.#readSmallLogs(job, all);
    const stored = new Map<Wanted, LogPiece | undefined>();
    let loadedBytes = 0;
    for (const wanted of all) {
      if (loadedBytes >= MAX_LOADED_BYTES) break;
      const small = smallLogs.get(wanted);
      const found = small ? { piece: small, loadedBytes: 0 } : await this.#readStored(wanted);
      loadedBytes += found?.loadedBytes ?? 0;
      stored.set(wanted, found?.piece);
    }
    return mapAtOnce(stored, WORKER_READS_AT_ONCE, async ([wanted, piece]) => {
      try {
        return piece ?? (await this.#readUnstored(wanted));
      } catch (error) {
        // A running attempt's log can be asked for again later, so its silent worker need not hold up the others.
        const mayBeLeftOut = wanted.info.state === "RUNNING" && hasCode(error, "UNAVAILABLE");
        if (mayBeLeftOut || hasCode(error, "LOG_GONE")) return { failure: toFailure(error) };
        throw error;
      }
    });
  }

  /** Returns how many bytes that frees of the quota of the job's owner. */
  async delete(caller: Caller, job: JobId): Promise<number> {
    const { store, views, logs } = this.#parts;
    const { serial, finished_at } = await views.find(caller.user, "modify", job);
    if (finished_at === null)
      throw refusal("CONFLICT", `${job} has not ended.`, "Wait for it, or kill it, and then delete its logs.");
    await store.offer({
      writes: [(db) => markLogsDeleted(db, serial)],
      audit: act(caller, "job.logs.delete", job),
    });
    return logs.remove([serial]);
  }

  async #withAttempts(user: UserInfo, job: JobId, ranges: LogRange[]): Promise<Wanted[]> {
    const { views, store } = this.#parts;
    const { serial } = await views.find(user, "view", job);
    const ids = ranges.map(({ attempt }) => attempt);
    const found = await findAttempts(store.db, serial, ids);
    const attempts = new Map(found.map((info) => [info.id, this.#withLatestSizes(info)]));
    return ranges.map((range) => {
      const info = attempts.get(range.attempt);
      if (info) return { ...range, info };
      throw refusal("NOT_FOUND", `${job} has no ${range.attempt}.`, `\`howdah job attempts ${job}\` shows them.`);
    });
  }

  #withLatestSizes(info: AttemptInfo): AttemptInfo {
    const running = info.state === "RUNNING" && this.#parts.views.runningAttempt(info.id);
    return running ? { ...info, stdoutBytes: running.logBytes.stdout, stderrBytes: running.logBytes.stderr } : info;
  }

  /** Logs that are wanted whole and are one piece each take one query for each stream. */
  async #readSmallLogs(job: JobId, all: Wanted[]): Promise<Map<Wanted, LogPiece>> {
    const isSmall = (wanted: Wanted) =>
      wanted.info.state !== "RUNNING" &&
      wanted.offset === 0 &&
      sizeOf(wanted) <= Math.min(wanted.length, MAX_PIECE_BYTES);
    const found = new Map<Wanted, LogPiece>();
    for (const stream of LOG_STREAMS) {
      const small = all.filter((wanted) => wanted.stream === stream && isSmall(wanted));
      const attempts = small.map(({ attempt }) => attempt);
      const pieces = await this.#parts.logs.firstPieces(job, stream, attempts);
      for (const wanted of small) {
        const piece = pieces.get(wanted.attempt);
        if (piece) found.set(wanted, piece);
      }
    }
    return found;
  }

  async #readStored(wanted: Wanted): Promise<{ piece: LogPiece; loadedBytes: number } | undefined> {
    const { logs } = this.#parts;
    const first = await logs.pieceAt(wanted, wanted.offset);
    if (!first) return undefined;
    const offset = Math.max(wanted.offset, first.offset);
    const stop = Math.min(offset + wanted.length, sizeOf(wanted));
    const buffers = [first.bytes];
    let end = first.offset + first.bytes.length;
    while (end < stop) {
      const next = await logs.pieceAt(wanted, end);
      if (next?.offset !== end) break;
      buffers.push(next.bytes);
      end += next.bytes.length;
    }
    const skipped = offset - first.offset;
    const bytes = Buffer.concat(buffers).subarray(skipped, skipped + wanted.length);
    return { piece: { offset, bytes }, loadedBytes: end - first.offset };
  }

  async #readUnstored(wanted: Wanted): Promise<LogPiece> {
    const { info, stream, offset, length } = wanted;
    const nothing = { offset, bytes: Buffer.alloc(0) };
    const isAtEnd = offset >= sizeOf(wanted);
    // Until its end is stored, the size may be behind what a reader was told.
    if (isAtEnd && info.state !== "RUNNING") return nothing;
    // A worker removes a log once it is stored, which may happen during this read. So the store is asked again.
    try {
      const piece = await this.#parts.workers.readLog(info, stream, offset, length);
      return piece.offset === offset ? piece : ((await this.#readStored(wanted))?.piece ?? piece);
    } catch (error) {
      if (!hasCode(error, "LOG_GONE", "UNAVAILABLE")) throw error;
      const piece = (await this.#readStored(wanted))?.piece ?? tailOfFailure(wanted);
      if (piece) return piece;
      if (isAtEnd && error.code === "LOG_GONE") return nothing;
      throw (await this.#knownCauseOfLoss(wanted)) ?? error;
    }
  }

  /** Why the store lacks a log, if that is not for want of its worker. */
  async #knownCauseOfLoss({ info, stream }: Wanted): Promise<HowdahError | undefined> {
    if (info.state === "RUNNING") return undefined;
    const { store, settings } = this.#parts;
    const job = await findJob(store.db, serialOf(jobOf(info.id)));
    const gone = (why: string) =>
      refusal("LOG_GONE", `The ${stream} of ${info.id} ${why}.`, "Run the job again if you need it.");
    if (job?.has_deleted_logs) return gone("was deleted with `howdah job logs --delete`");
    if ((job?.finished_at ?? Infinity) < store.clock.cutoff(settings.current.keep.logs))
      return gone("is gone: it was removed after the time that keep.logs sets");
    if (stream !== "stdout") return undefined;
    if (info.failure?.code === "LOG_QUOTA") return gone("was not kept: it did not fit in its owner's quota");
    if (info.failure?.code === "TRACKER_DISK_FULL") return gone("was not kept: the tracker's disk had no room");
    return undefined;
  }
}

/** The end of a failed attempt's stderr is also part of its failure. */
function tailOfFailure(wanted: Wanted): LogPiece | undefined {
  const { info, stream, offset } = wanted;
  if (stream !== "stderr" || !info.failure?.stderr) return undefined;
  const tail = Buffer.from(`${info.failure.stderr}\n`);
  const start = Math.max(sizeOf(wanted) - tail.length, 0);
  return { offset: Math.max(start, offset), bytes: tail.subarray(Math.max(offset - start, 0)) };
}
