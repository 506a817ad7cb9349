import type { AttemptOutcome } from "../../model/attempts/task-work.ts";
import { hasErrorCode, errorMessage, howdahError, toFailure, type Failure } from "../../model/errors.ts";
import { jobIdOfAttempt, jobSerialOf, type AttemptId } from "../../model/ids.ts";
import { KiB } from "../../model/limits.ts";
import { LOG_STREAMS, type InlineLogs } from "../../protocol/log-batch.ts";
import type { LogStream } from "../../protocol/messages.ts";
import type { Log } from "../../system/log.ts";
import type { Tracker } from "../../tracker/tracker.ts";
import { assert } from "../../util/assert.ts";
import { Semaphore, KeyedMutex } from "../../util/concurrency.ts";
import { sleepUnlessAborted } from "../../util/sleep-unless-aborted.ts";
import { formatBytes } from "../../util/text.ts";
import { formatSize } from "../../util/units.ts";
import type { SettingsFile } from "../config/settings-file.ts";
import { findAttempt } from "../db/attempt-queries.ts";
import { findJob } from "../db/job-queries.ts";
import { reusableSqliteBytes, saveFinalLogSizes } from "../db/log-queries.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import type { DiskSpaceGuard } from "../disk-space-guard.ts";
import type { LiveJobRegistry } from "../jobs/live-jobs.ts";
import { MAX_LOG_PIECE_BYTES, type LogId, type LogStore } from "./log-store.ts";
import type { WorkerLogReader } from "./worker-log-reader.ts";

interface LogCollectorDependencies {
  log: Log;
  database: TrackerDatabase;
  /** The disk that holds an SQLite database, or null for PostgreSQL. */
  databaseDisk: DiskSpaceGuard | null;
  settings: SettingsFile;
  tracker: Tracker;
  workerLogs: WorkerLogReader;
  liveJobs: LiveJobRegistry;
  logStore: LogStore;
}

/**
 * A log is read and stored in pieces, each a bounded range of its bytes. This many may be in transfer from all workers
 * together, which bounds memory and the size of a transaction.
 */
const MAX_CONCURRENT_PIECES = 8;
const RETRY_MS = 500;
/** How often in a row a worker that is still connected may fail to serve a piece. */
const MAX_FAILED_READS = 20;
/** A log this small is stored even when the disk is nearly full, so that accepted jobs can end. */
const DISK_CHECK_EXEMPT_BYTES = 4 * KiB;

/** The complete logs of an attempt, which are still on its worker. */
export interface WorkerHeldLogs {
  id: AttemptId;
  worker: string;
  sizes: Record<LogStream, number>;
}

/** An attempt whose worker has reported its end, and which the tracker still counts as running. */
export interface EndedAttempt extends WorkerHeldLogs {
  outcome: AttemptOutcome;
  logContents: InlineLogs;
}

interface LogTransfer {
  log: LogId;
  user: string;
  quotaBytes: number;
  worker: string;
  size: number;
  /** The offset of the next byte to fetch. */
  offset: number;
  /** The part of the user's quota that is reserved and not yet used. */
  reservedBytes: number;
}

/**
 * Moves an attempt's logs from its worker to the log store, before the tracker records the attempt's end. The attempt
 * keeps its slot meanwhile, so a job cannot print faster than the tracker stores.
 */
export class LogCollector {
  readonly #deps: LogCollectorDependencies;

  readonly #pieceSemaphore = new Semaphore(MAX_CONCURRENT_PIECES);
  /** Allows one piece at a time from each worker, so that a silent worker holds up no other. */
  readonly #workerMutex = new KeyedMutex();
  /**
   * Allows one transfer at a time for each attempt. A worker that reconnects reports the attempt's end again, while the
   * first transfer may still be stopping.
   */
  readonly #attemptMutex = new KeyedMutex();

  constructor(deps: LogCollectorDependencies) {
    this.#deps = deps;
  }

  /**
   * Stores logs that came whole with the report, in the transaction that ends the attempt. Returns false if it
   * cannot.
   */
  storeInline({ id, sizes, logContents }: EndedAttempt): boolean {
    const streams = LOG_STREAMS.filter((stream) => sizes[stream] > 0);
    if (streams.length === 0) return true;
    const { logStore, settings } = this.#deps;
    const user = this.#userOf(id);
    const contents = streams.map((stream) => ({ stream, bytes: Buffer.from(logContents[stream] ?? "", "base64") }));
    if (contents.some(({ stream, bytes }) => bytes.length !== sizes[stream])) return false;
    if (!logStore.usage.fits(user, sizes, settings.current.limits.logsPerUser)) return false;
    if (!this.#diskHasRoom(sizes.stdout + sizes.stderr)) return false;
    for (const { stream, bytes } of contents)
      logStore.enqueuePiece(user, { attempt: id, stream }, { offset: 0, bytes });
    return true;
  }

  /**
   * Fetches and stores the logs, and resolves to the outcome that counts: a success whose stdout could not be stored is
   * a failure. Rejects only if the signal fires. A later call goes on where this one stopped.
   */
  collect(attempt: EndedAttempt, signal: AbortSignal): Promise<AttemptOutcome> {
    const user = this.#userOf(attempt.id);
    return this.#attemptMutex.runExclusive(attempt.id, async () => {
      const quotaBytes = this.#deps.settings.current.limits.logsPerUser;
      let { outcome } = attempt;
      for (const stream of LOG_STREAMS) {
        const failure = await this.#transfer(attempt, stream, { user, quotaBytes }, signal);
        signal.throwIfAborted();
        if (!failure) continue;
        if (stream === "stdout" && outcome.kind === "succeeded") outcome = { kind: "failed", failure };
        else
          this.#deps.tracker.warn(
            jobIdOfAttempt(attempt.id),
            `Some ${stream} was not kept. ${this.#toWarning(failure)}`,
          );
      }
      return outcome;
    });
  }

  /**
   * Stores the logs of an attempt that ended without them, and corrects their sizes. Resolves to whether the worker may
   * remove them. Rejects only if the signal fires.
   */
  collectLate(heldLogs: WorkerHeldLogs, signal: AbortSignal): Promise<boolean> {
    const { database, settings, logStore } = this.#deps;
    const { id, worker } = heldLogs;
    const serial = jobSerialOf(jobIdOfAttempt(id));
    const readJob = () => this.#retryUntilDatabaseResponds(() => findJob(database.db, serial), signal);
    return this.#attemptMutex.runExclusive(id, async () => {
      await this.#retryUntilDatabaseResponds(() => database.flush(), signal); // The attempt's end may not be durable yet.
      const attempt = await this.#retryUntilDatabaseResponds(() => findAttempt(database.db, id), signal);
      const job = await readJob();
      if (!job || attempt?.worker !== worker || attempt.state === "RUNNING") return false;

      const recorded = { stdout: attempt.stdoutBytes, stderr: attempt.stderrBytes };
      const sizes = attempt.state === "SUCCEEDED" ? recorded : maxSizes(recorded, heldLogs.sizes);
      if (attempt.mayLackStdout || LOG_STREAMS.some((stream) => sizes[stream] > recorded[stream])) {
        const writes = [saveFinalLogSizes(id, sizes)];
        await this.#retryUntilDatabaseResponds(() => database.tryWrite({ writes }), signal);
      }

      if (job.has_deleted_logs) return true;

      // A successful attempt's logs come late only if release 0.1 left them on the worker. Such logs may far exceed the
      // quota, so they get only half of it, which leaves room for new jobs.
      const share = attempt.state === "SUCCEEDED" ? 0.5 : 1;
      const quotaAccount = { user: job.user_name, quotaBytes: share * settings.current.limits.logsPerUser };
      let isStored = true;
      for (const stream of LOG_STREAMS) {
        const failure = await this.#transfer({ id, worker, sizes }, stream, quotaAccount, signal);
        signal.throwIfAborted();
        if (failure) isStored = false;
      }
      const wereDeletedMeanwhile = (await readJob())?.has_deleted_logs;
      if (!wereDeletedMeanwhile) return isStored;
      await this.#retryUntilDatabaseResponds(() => logStore.remove([serial]), signal);
      return true;
    });
  }

  /** Resolves to why the log could not be stored, if it could not. */
  async #transfer(
    attempt: WorkerHeldLogs,
    stream: LogStream,
    { user, quotaBytes }: Pick<LogTransfer, "user" | "quotaBytes">,
    signal: AbortSignal,
  ): Promise<Failure | null> {
    const { id, worker, sizes } = attempt;
    if (sizes[stream] === 0) return null;
    const transfer = {
      log: { attempt: id, stream },
      user,
      quotaBytes,
      worker,
      size: sizes[stream],
      offset: 0,
      reservedBytes: 0,
    };
    try {
      transfer.offset = await this.#retryUntilDatabaseResponds(
        () => this.#deps.logStore.readEndOffset(transfer.log),
        signal,
      );
      if (!this.#reserveQuota(transfer)) return await this.#quotaFailure(transfer, signal);
      let failedReads = 0;
      while (transfer.offset < transfer.size) {
        const move = () => this.#pieceSemaphore.withPermit(() => this.#transferPiece(transfer, signal), signal);
        try {
          await this.#workerMutex.runExclusive(worker, move);
          failedReads = 0;
        } catch (error) {
          failedReads++;
          if (!hasErrorCode(error, "UNAVAILABLE") || failedReads === MAX_FAILED_READS) throw error;
          await sleepUnlessAborted(RETRY_MS, signal);
        }
      }
      return null;
    } catch (error) {
      return toFailure(error);
    } finally {
      this.#deps.logStore.usage.reserve(user, stream, -transfer.reservedBytes);
    }
  }

  /** Returns false if the rest of the log does not fit in its user's quota. */
  #reserveQuota(transfer: LogTransfer): boolean {
    const { logStore, settings } = this.#deps;
    const { log, user, quotaBytes } = transfer;
    const { logPerAttempt } = settings.current.limits;
    const remaining = transfer.size - transfer.offset;
    if (remaining <= 0) return true;
    // A worker keeps only the end of stderr.
    const bytes = log.stream === "stderr" ? Math.min(remaining, logPerAttempt) : remaining;
    if (!logStore.usage.fits(user, { [log.stream]: bytes }, quotaBytes)) return false;
    logStore.usage.reserve(user, log.stream, bytes);
    transfer.reservedBytes = bytes;
    return true;
  }

  async #quotaFailure({ log, user, quotaBytes, size, offset }: LogTransfer, signal: AbortSignal): Promise<Failure> {
    const { logStore, database } = this.#deps;
    const serial = jobSerialOf(jobIdOfAttempt(log.attempt));
    const ownBytes = logStore.usage.bytesOfJob(serial);
    const used = logStore.usage.usageOfUser(user);
    const otherBytes = used.stdout + used.stderr - ownBytes;
    const need = `It needs ${formatBytes(size - offset)}, and this job holds ${formatBytes(ownBytes)} already. `;
    // Deleting other jobs' logs is no remedy for a job that would not fit alone.
    const wouldFitAlone = ownBytes + size - offset <= quotaBytes;
    const largest = wouldFitAlone ? logStore.usage.largestJobOf(user, serial) : undefined;
    const row =
      largest && (await this.#retryUntilDatabaseResponds(() => findJob(database.db, largest.job), signal));
    const freeing = row
      ? `Other jobs hold ${formatBytes(otherBytes)}, and \`howdah job logs --delete ${database.jobIdOf(row)}\` frees ${formatBytes(largest.bytes)}. `
      : "";
    const share = log.stream === "stderr" ? ", of which stderr may take half" : "";
    const quota = formatSize(quotaBytes);
    return howdahError(
      "LOG_QUOTA",
      `A task's ${log.stream} does not fit in the ${quota} of logs that ${user} may keep${share}.`,
      `${need}${freeing}A job that writes to --output needs no quota for it, and an administrator can raise limits.logsPerUser.`,
    ).failure;
  }

  async #transferPiece(transfer: LogTransfer, signal: AbortSignal): Promise<void> {
    const { workerLogs, logStore } = this.#deps;
    const { log, user, worker, size, offset } = transfer;
    await this.#checkDiskRoom(transfer, signal);
    const source = { id: log.attempt, worker, state: "RUNNING" } as const;
    const piece = await workerLogs.read(source, log.stream, offset, Math.min(size - offset, MAX_LOG_PIECE_BYTES));
    if (piece.bytes.length === 0) {
      throw howdahError(
        "LOG_GONE",
        `The task's ${log.stream} was cut short on the disk of the worker ${worker} before it could be stored.`,
        "Check what else changes that worker's folder, then run the job again.",
      );
    }
    const usedBytes = Math.min(piece.bytes.length, transfer.reservedBytes);
    await this.#retryUntilDatabaseResponds(() => logStore.add(user, log, piece), signal);
    logStore.usage.reserve(user, log.stream, -usedBytes);
    transfer.reservedBytes -= usedBytes;
    transfer.offset = piece.offset + piece.bytes.length;
  }

  async #checkDiskRoom({ log, reservedBytes }: LogTransfer, signal: AbortSignal): Promise<void> {
    if (this.#diskHasRoom(reservedBytes)) return;
    const reusableBytes = await this.#retryUntilDatabaseResponds(
      () => reusableSqliteBytes(this.#deps.database.db),
      signal,
    );
    if (reusableBytes >= reservedBytes || this.#diskHasRoom(reservedBytes - reusableBytes)) return;
    throw howdahError(
      "TRACKER_DISK_FULL",
      `The tracker's disk has no room for the task's ${log.stream}.`,
      "Have the job write to --output, free some with `howdah job logs --delete JOB`, or ask an administrator for more disk.",
    );
  }

  #diskHasRoom(bytes: number): boolean {
    const { databaseDisk } = this.#deps;
    return !databaseDisk || bytes <= DISK_CHECK_EXEMPT_BYTES || databaseDisk.hasRoomForLogs(bytes);
  }

  /** Retries until the signal fires. An outage must not fail the attempt, whose end could not be stored anyway. */
  async #retryUntilDatabaseResponds<T>(work: () => Promise<T>, signal: AbortSignal): Promise<T> {
    for (;;) {
      signal.throwIfAborted();
      try {
        return await work();
      } catch (error) {
        this.#deps.log.debug({ reason: errorMessage(error) }, "a log cannot be stored yet");
        await sleepUnlessAborted(RETRY_MS, signal);
      }
    }
  }

  /** Words a job's warning. It names no attempt, so that many attempts' failures give only one distinct warning. */
  #toWarning({ code, message }: Failure): string {
    if (code === "LOG_QUOTA") return `${message} \`howdah job logs --delete JOB\` frees a job's share.`;
    return code === "TRACKER_DISK_FULL" ? "The tracker's disk is short." : "A worker could not hand it over.";
  }

  #userOf(attempt: AttemptId): string {
    const live = this.#deps.liveJobs.get(jobIdOfAttempt(attempt));
    assert(live, "a running attempt's job has not ended");
    return live.record.job.user;
  }
}

function maxSizes(a: Record<LogStream, number>, b: Record<LogStream, number>): Record<LogStream, number> {
  return { stdout: Math.max(a.stdout, b.stdout), stderr: Math.max(a.stderr, b.stderr) };
}
