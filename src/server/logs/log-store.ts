import type { LogSlice } from "../../protocol/api.ts";
import { jobIdOfAttempt, jobSerialOf, type AttemptId, type JobId } from "../../model/ids.ts";
import { MiB } from "../../model/limits.ts";
import type { LogStream } from "../../protocol/messages.ts";
import type { Vault } from "../../system/vault.ts";
import type { DbWrite, LogRow } from "../db/tables.ts";
import {
  listLogTotals,
  findLogRow,
  listFirstLogRows,
  insertLogPiece,
  listJobsWithExpiredLogs,
  nextLogDeletion,
  readStoredLogEnd,
  type LogKey,
} from "../db/log-queries.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import { LogUsage } from "./usage.ts";

/** The most bytes of a log in one row. Reads rely on it, so it is part of the stored format. */
export const MAX_LOG_PIECE_BYTES = MiB;

/** One stream of one attempt. */
export interface LogId {
  attempt: AttemptId;
  stream: LogStream;
}

const keyOf = ({ attempt, stream }: LogId): LogKey => ({
  job: jobSerialOf(jobIdOfAttempt(attempt)),
  attempt,
  stream,
});
const associatedDataOf = ({ attempt, stream }: LogId, start: number) => `the ${stream} of ${attempt} at ${start}`;

/**
 * Keeps the stdout and stderr of finished attempts in the database. Each row is a piece: an encrypted range of
 * bytes.
 */
export class LogStore {
  readonly usage: LogUsage;
  readonly #database: TrackerDatabase;
  readonly #vault: Vault;

  static async load(database: TrackerDatabase, vault: Vault): Promise<LogStore> {
    return new LogStore(database, vault, new LogUsage(await listLogTotals(database.db)));
  }

  private constructor(database: TrackerDatabase, vault: Vault, usage: LogUsage) {
    this.#database = database;
    this.#vault = vault;
    this.usage = usage;
  }

  /** Stores a piece in the same transaction as the other changes that are made now, such as its attempt's end. */
  enqueuePiece(user: string, log: LogId, piece: LogSlice): void {
    this.#database.enqueueWrite(this.#chargeAndBuildWrite(user, log, piece));
  }

  /** Resolves once the piece is durable. */
  async add(user: string, log: LogId, piece: LogSlice): Promise<void> {
    try {
      await this.#database.tryWrite({ writes: [this.#chargeAndBuildWrite(user, log, piece)] });
    } catch (error) {
      this.usage.add(keyOf(log).job, user, log.stream, -piece.bytes.length);
      throw error;
    }
  }

  /** The offset after the last stored byte, where an interrupted transfer resumes. */
  readEndOffset(log: LogId): Promise<number> {
    return readStoredLogEnd(this.#database.db, keyOf(log));
  }

  /** The whole stored piece that holds an offset, or else the next one. */
  async pieceAt(log: LogId, offset: number): Promise<LogSlice | undefined> {
    const row = await findLogRow(this.#database.db, keyOf(log), offset, MAX_LOG_PIECE_BYTES);
    return row && this.#decryptPiece(row);
  }

  /** Reads, in one query, the piece at offset 0 of each attempt that has one. */
  async firstPieces(job: JobId, stream: LogStream, attempts: AttemptId[]): Promise<Map<AttemptId, LogSlice>> {
    const rows =
      attempts.length === 0 ? [] : await listFirstLogRows(this.#database.db, jobSerialOf(job), stream, attempts);
    return new Map(rows.map((row) => [row.attempt, this.#decryptPiece(row)]));
  }

  /** Deletes the logs of jobs that have ended, and returns how many bytes the logs had. */
  async remove(serials: number[], signal?: AbortSignal): Promise<number> {
    while (!signal?.aborted) {
      const { write, isLast } = await nextLogDeletion(this.#database.db, serials);
      await this.#database.tryWrite({ writes: [write] });
      if (!isLast) continue;
      let freedBytes = 0;
      for (const serial of serials) freedBytes += this.usage.remove(serial);
      return freedBytes;
    }
    return 0;
  }

  /** Removes the logs of jobs that ended before a time, or that have left history. */
  async expire(beforeMs: number, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const serials = await listJobsWithExpiredLogs(this.#database.db, beforeMs);
      if (serials.length === 0) return;
      await this.remove(serials, signal);
    }
  }

  #chargeAndBuildWrite(user: string, log: LogId, { offset, bytes }: LogSlice): DbWrite {
    const key = keyOf(log);
    const sealed = this.#vault.encryptBytes(bytes, associatedDataOf(log, offset));
    const totals = this.usage.add(key.job, user, log.stream, bytes.length);
    return insertLogPiece({ ...key, start: offset, length: bytes.length, sealed }, totals);
  }

  #decryptPiece(row: LogRow): LogSlice {
    return {
      offset: row.start,
      bytes: this.#vault.decryptBytes(new Uint8Array(row.sealed), associatedDataOf(row, row.start)),
    };
  }
}
