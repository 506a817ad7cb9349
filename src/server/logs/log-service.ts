import { hasErrorCode, howdahError, toFailure, type HowdahError } from "../../model/errors.ts";
import { jobIdOfAttempt, jobSerialOf, type AttemptId, type JobId } from "../../model/ids.ts";
import { MAX_LOG_READ_BYTES } from "../../model/limits.ts";
import type { AttemptInfo, LogReadResult, LogSlice, LogRange, UserInfo } from "../../protocol/api.ts";
import { LOG_STREAMS } from "../../protocol/log-batch.ts";
import type { LogStream } from "../../protocol/messages.ts";
import { mapConcurrently } from "../../util/concurrency.ts";
import { auditEntry, type Caller } from "../auth/audit.ts";
import type { SettingsFile } from "../config/settings-file.ts";
import { findAttempts } from "../db/attempt-queries.ts";
import { findJob } from "../db/job-queries.ts";
import { markLogsDeleted } from "../db/log-queries.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import type { JobQueryService } from "../jobs/query-service.ts";
import { MAX_LOG_PIECE_BYTES, type LogStore } from "./log-store.ts";
import type { WorkerLogReader } from "./worker-log-reader.ts";

interface JobLogServiceDependencies {
  database: TrackerDatabase;
  jobQueries: JobQueryService;
  workerLogs: WorkerLogReader;
  logStore: LogStore;
  settings: SettingsFile;
}

const MAX_CONCURRENT_WORKER_READS = 32;
/** A request stops reading ranges once it has loaded this much. Even a short range loads a whole stored piece. */
const MAX_LOADED_BYTES = 4 * MAX_LOG_READ_BYTES;

interface LogReadRequest extends LogRange {
  info: AttemptInfo;
}

const logSizeOf = ({ info, stream }: LogReadRequest) => info[`${stream}Bytes`];

/**
 * Reads and deletes logs for users. A finished attempt's logs are in the log store. A running attempt's logs are on
 * its worker, as are the logs that a worker has yet to hand over after it was lost or upgraded.
 */
export class JobLogService {
  readonly #deps: JobLogServiceDependencies;

  constructor(deps: JobLogServiceDependencies) {
    this.#deps = deps;
  }

  async readOne(user: UserInfo, attempt: AttemptId, stream: LogStream, offset: number): Promise<LogSlice> {
    const info = await this.#deps.jobQueries.attempt(user, "view", attempt);
    const request = { attempt, stream, offset, length: MAX_LOG_READ_BYTES, info };
    return (await this.#readStored(request))?.piece ?? this.#readFromWorker(request);
  }

  /** Answers the first of the ranges, and as many of the others as it can, in order. */
  async readMany(user: UserInfo, job: JobId, ranges: LogRange[]): Promise<LogReadResult[]> {
    const all = await this.#withAttempts(user, job, ranges);
    const smallLogs = await this.#readSmallLogs(job, all);
    const stored = new Map<LogReadRequest, LogSlice | undefined>();
    let loadedBytes = 0;
    for (const request of all) {
      if (loadedBytes >= MAX_LOADED_BYTES) break;
      const small = smallLogs.get(request);
      const found = small ? { piece: small, loadedBytes: 0 } : await this.#readStored(request);
      loadedBytes += found?.loadedBytes ?? 0;
      stored.set(request, found?.piece);
    }
    return mapConcurrently(stored, MAX_CONCURRENT_WORKER_READS, async ([request, piece]) => {
      try {
        return piece ?? (await this.#readFromWorker(request));
      } catch (error) {
        // A running attempt's log can be asked for again later, so its silent worker need not hold up the others.
        const mayBeLeftOut = request.info.state === "RUNNING" && hasErrorCode(error, "UNAVAILABLE");
        if (mayBeLeftOut || hasErrorCode(error, "LOG_GONE")) return { failure: toFailure(error) };
        throw error;
      }
    });
  }

  /** Deletes a job's logs, and returns how many bytes that frees in its owner's quota. */
  async delete(caller: Caller, job: JobId): Promise<number> {
    const { database, jobQueries, logStore } = this.#deps;
    const { serial, finished_at } = await jobQueries.findAuthorized(caller.user, "modify", job);
    if (finished_at === null)
      throw howdahError("CONFLICT", `${job} has not ended.`, "Wait for it, or kill it, and then delete its logs.");
    await database.tryWrite({
      writes: [markLogsDeleted(serial)],
      audit: auditEntry(caller, "job.logs.delete", job),
    });
    return logStore.remove([serial]);
  }

  async #withAttempts(user: UserInfo, job: JobId, ranges: LogRange[]): Promise<LogReadRequest[]> {
    const { jobQueries, database } = this.#deps;
    const { serial } = await jobQueries.findAuthorized(user, "view", job);
    const ids = ranges.map(({ attempt }) => attempt);
    const found = await findAttempts(database.db, serial, ids);
    const attempts = new Map(found.map((info) => [info.id, this.#withLatestSizes(info)]));
    return ranges.map((range) => {
      const info = attempts.get(range.attempt);
      if (info) return { ...range, info };
      throw howdahError(
        "NOT_FOUND",
        `${job} has no ${range.attempt}.`,
        `\`howdah job attempts ${job}\` shows them.`,
      );
    });
  }

  #withLatestSizes(info: AttemptInfo): AttemptInfo {
    const running = info.state === "RUNNING" && this.#deps.jobQueries.findRunningAttempt(info.id);
    return running ? { ...info, stdoutBytes: running.logBytes.stdout, stderrBytes: running.logBytes.stderr } : info;
  }

  /** Reads the logs that are wanted whole and fit in one piece, with a single query for each stream. */
  async #readSmallLogs(job: JobId, all: LogReadRequest[]): Promise<Map<LogReadRequest, LogSlice>> {
    const isSmall = (request: LogReadRequest) =>
      request.info.state !== "RUNNING" &&
      request.offset === 0 &&
      logSizeOf(request) <= Math.min(request.length, MAX_LOG_PIECE_BYTES);
    const found = new Map<LogReadRequest, LogSlice>();
    for (const stream of LOG_STREAMS) {
      const small = all.filter((request) => request.stream === stream && isSmall(request));
      const attempts = small.map(({ attempt }) => attempt);
      const pieces = await this.#deps.logStore.firstPieces(job, stream, attempts);
      for (const request of small) {
        const piece = pieces.get(request.attempt);
        if (piece) found.set(request, piece);
      }
    }
    return found;
  }

  async #readStored(request: LogReadRequest): Promise<{ piece: LogSlice; loadedBytes: number } | undefined> {
    const { logStore } = this.#deps;
    const first = await logStore.pieceAt(request, request.offset);
    if (!first) return undefined;
    const offset = Math.max(request.offset, first.offset);
    const stop = Math.min(offset + request.length, logSizeOf(request));
    const buffers = [first.bytes];
    let end = first.offset + first.bytes.length;
    while (end < stop) {
      const next = await logStore.pieceAt(request, end);
      if (next?.offset !== end) break;
      buffers.push(next.bytes);
      end += next.bytes.length;
    }
    const skipped = offset - first.offset;
    const bytes = Buffer.concat(buffers).subarray(skipped, skipped + request.length);
    return { piece: { offset, bytes }, loadedBytes: end - first.offset };
  }

  async #readFromWorker(request: LogReadRequest): Promise<LogSlice> {
    const { info, stream, offset, length } = request;
    const emptyPiece = { offset, bytes: Buffer.alloc(0) };
    const isAtEnd = offset >= logSizeOf(request);
    // A running attempt's recorded size may be out of date, so its worker is asked even for an offset past that size.
    if (isAtEnd && info.state !== "RUNNING") return emptyPiece;
    // A worker removes a log once it is stored, which may happen during this read. So the store is asked again.
    try {
      const piece = await this.#deps.workerLogs.read(info, stream, offset, length);
      return piece.offset === offset ? piece : ((await this.#readStored(request))?.piece ?? piece);
    } catch (error) {
      if (!hasErrorCode(error, "LOG_GONE", "UNAVAILABLE")) throw error;
      const piece = (await this.#readStored(request))?.piece ?? stderrTailFromFailure(request);
      if (piece) return piece;
      if (isAtEnd && error.code === "LOG_GONE") return emptyPiece;
      throw (await this.#explainMissingLog(request)) ?? error;
    }
  }

  /** Explains why a log is not stored, if the reason is something other than a missing worker. */
  async #explainMissingLog({ info, stream }: LogReadRequest): Promise<HowdahError | undefined> {
    if (info.state === "RUNNING") return undefined;
    const { database, settings } = this.#deps;
    const job = await findJob(database.db, jobSerialOf(jobIdOfAttempt(info.id)));
    const logGoneError = (why: string) =>
      howdahError("LOG_GONE", `The ${stream} of ${info.id} ${why}.`, "Run the job again if you need it.");
    if (job?.has_deleted_logs) return logGoneError("was deleted with `howdah job logs --delete`");
    if ((job?.finished_at ?? Infinity) < database.clock.cutoffMs(settings.current.keep.logs))
      return logGoneError("is gone: it was removed after the time that keep.logs sets");
    if (stream !== "stdout") return undefined;
    if (info.failure?.code === "LOG_QUOTA")
      return logGoneError("was not kept: it did not fit in its owner's quota");
    if (info.failure?.code === "TRACKER_DISK_FULL")
      return logGoneError("was not kept: the tracker's disk had no room");
    return undefined;
  }
}

/** Stands in for a lost stderr with its last lines, which a failed attempt's failure also holds. */
function stderrTailFromFailure(request: LogReadRequest): LogSlice | undefined {
  const { info, stream, offset } = request;
  if (stream !== "stderr" || !info.failure?.stderr) return undefined;
  const tail = Buffer.from(`${info.failure.stderr}\n`);
  const start = Math.max(logSizeOf(request) - tail.length, 0);
  return { offset: Math.max(start, offset), bytes: tail.subarray(Math.max(offset - start, 0)) };
}
