import type { LogSlice } from "../../protocol/api.ts";
import { jobIdOfAttempt, jobSerialOf, type AttemptId, type JobId } from "../../model/ids.ts";
import { MiB } from "../../model/limits.ts";
import type { LogStream } from "../../protocol/messages.ts";
import type { Vault } from "../../system/vault.ts";
import type { DbWrite } from "../db/write-batch.ts";
import {
  listLogTotals,
  findLogRow,
  listFirstLogRows,
  insertLogRow,
  listJobsWithExpiredLogs,
  nextLogDeletion,
  saveLogTotals,
  readStoredLogEnd,
  type LogKey,
} from "../db/log-queries.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import type { LogRow } from "../db/tables.ts";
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

/** Finished attempts' stdout and stderr, encrypted, in the tracker's database. */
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

  /** Stores a piece in the same transaction as the decisions that are made now, such as its attempt's end. */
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

  /** Where a transfer that was interrupted goes on. */
  readEndOffset(log: LogId): Promise<number> {
    return readStoredLogEnd(this.#database.db, keyOf(log));
  }

  /** The whole stored piece that holds an offset, or else the next one. */
  async pieceAt(log: LogId, offset: number): Promise<LogSlice | undefined> {
    const row = await findLogRow(this.#database.db, keyOf(log), offset, MAX_LOG_PIECE_BYTES);
    return row && this.#decryptPiece(row);
  }

  /** In one query, the piece at offset 0 of each of a job's attempts that has one. */
  async firstPieces(job: JobId, stream: LogStream, attempts: AttemptId[]): Promise<Map<AttemptId, LogSlice>> {
    const rows =
      attempts.length === 0 ? [] : await listFirstLogRows(this.#database.db, jobSerialOf(job), stream, attempts);
    return new Map(rows.map((row) => [row.attempt, this.#decryptPiece(row)]));
  }

  /** The jobs must have ended. Returns how many bytes they had. */
  async remove(serials: number[], signal?: AbortSignal): Promise<number> {
    while (!signal?.aborted) {
      const { write, isLast } = await nextLogDeletion(this.#database.db, serials);
      await this.#database.tryWrite({ writes: [write] });
      if (isLast) return serials.reduce((bytes, serial) => bytes + this.usage.remove(serial), 0);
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
    return async (db) => {
      await insertLogRow(db, { ...key, start: offset, length: bytes.length, sealed });
      await saveLogTotals(db, totals);
    };
  }

  #decryptPiece(row: LogRow): LogSlice {
    return {
      offset: row.start,
      bytes: this.#vault.decryptBytes(new Uint8Array(row.sealed), associatedDataOf(row, row.start)),
    };
  }
}
