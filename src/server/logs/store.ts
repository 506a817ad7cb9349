import type { LogPiece } from "../../protocol/api.ts";
import { jobOf, serialOf, type AttemptId, type JobId } from "../../model/ids.ts";
import { MiB } from "../../model/limits.ts";
import type { LogStream } from "../../protocol/messages.ts";
import type { Vault } from "../auth/vault.ts";
import type { Write } from "../db/batch.ts";
import {
  allLogTotals,
  findLogRow,
  firstLogRows,
  insertLogRow,
  jobsWithExpiredLogs,
  nextLogRemoval,
  saveLogTotals,
  storedEndOf,
  type LogKey,
} from "../db/log-queries.ts";
import type { Store } from "../db/store.ts";
import type { LogRow } from "../db/tables.ts";
import { LogUsage } from "./usage.ts";

/** The most bytes of a log in one row. Reads rely on it, so it is part of the stored format. */
export const MAX_PIECE_BYTES = MiB;

/** One stream of one attempt. */
export interface LogName {
  attempt: AttemptId;
  stream: LogStream;
}

const keyOf = ({ attempt, stream }: LogName): LogKey => ({ job: serialOf(jobOf(attempt)), attempt, stream });
const ownerOf = ({ attempt, stream }: LogName, start: number) => `the ${stream} of ${attempt} at ${start}`;

/** Finished attempts' stdout and stderr, encrypted, in the tracker's database. */
export class LogStore {
  readonly usage: LogUsage;
  readonly #store: Store;
  readonly #vault: Vault;

  static async load(store: Store, vault: Vault): Promise<LogStore> {
    return new LogStore(store, vault, new LogUsage(await allLogTotals(store.db)));
  }

  private constructor(store: Store, vault: Vault, usage: LogUsage) {
    this.#store = store;
    this.#vault = vault;
    this.usage = usage;
  }

  /** Stores a piece in the same transaction as the decisions that are made now, such as its attempt's end. */
  addWithDecisions(user: string, log: LogName, piece: LogPiece): void {
    this.#store.decide(this.#charge(user, log, piece));
  }

  /** Resolves once the piece is durable. */
  async add(user: string, log: LogName, piece: LogPiece): Promise<void> {
    try {
      await this.#store.offer({ writes: [this.#charge(user, log, piece)] });
    } catch (error) {
      this.usage.add(keyOf(log).job, user, log.stream, -piece.bytes.length);
      throw error;
    }
  }

  /** Where a transfer that was interrupted goes on. */
  endOf(log: LogName): Promise<number> {
    return storedEndOf(this.#store.db, keyOf(log));
  }

  /** The whole stored piece that holds an offset, or else the next one. */
  async pieceAt(log: LogName, offset: number): Promise<LogPiece | undefined> {
    const row = await findLogRow(this.#store.db, keyOf(log), offset, MAX_PIECE_BYTES);
    return row && this.#open(row);
  }

  /** In one query, the piece at offset 0 of each of a job's attempts that has one. */
  async firstPieces(job: JobId, stream: LogStream, attempts: AttemptId[]): Promise<Map<AttemptId, LogPiece>> {
    const rows = attempts.length === 0 ? [] : await firstLogRows(this.#store.db, serialOf(job), stream, attempts);
    return new Map(rows.map((row) => [row.attempt, this.#open(row)]));
  }

  /** The jobs must have ended. Returns how many bytes they had. */
  async remove(serials: number[], signal?: AbortSignal): Promise<number> {
    while (!signal?.aborted) {
      const { write, isLast } = await nextLogRemoval(this.#store.db, serials);
      await this.#store.offer({ writes: [write] });
      if (isLast) return serials.reduce((bytes, serial) => bytes + this.usage.remove(serial), 0);
    }
    return 0;
  }

  /** Removes the logs of jobs that ended before a time, or that have left history. */
  async expire(beforeMs: number, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const serials = await jobsWithExpiredLogs(this.#store.db, beforeMs);
      if (serials.length === 0) return;
      await this.remove(serials, signal);
    }
  }

  #charge(user: string, log: LogName, { offset, bytes }: LogPiece): Write {
    const key = keyOf(log);
    const sealed = this.#vault.sealBytes(bytes, ownerOf(log, offset));
    const totals = this.usage.add(key.job, user, log.stream, bytes.length);
    return async (db) => {
      await insertLogRow(db, { ...key, start: offset, length: bytes.length, sealed });
      await saveLogTotals(db, totals);
    };
  }

  #open(row: LogRow): LogPiece {
    return { offset: row.start, bytes: this.#vault.openBytes(new Uint8Array(row.sealed), ownerOf(row, row.start)) };
  }
}
