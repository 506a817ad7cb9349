import { closeSync, lstatSync, readSync } from "node:fs";
import { readdir, rmdir, unlink, utimes } from "node:fs/promises";
import { join } from "node:path";
import { systemErrorCode } from "../../model/errors.ts";
import { isAttemptId, isJobId, jobIdOfAttempt, type AttemptId, type JobId } from "../../model/ids.ts";
import type { LogSlice } from "../../protocol/api.ts";
import type { InlineLogs } from "../../protocol/log-batch.ts";
import type { LogStream } from "../../protocol/messages.ts";
import { MAX_INLINE_LOG_BYTES } from "../../protocol/worker-link.ts";
import { createTaskFileOpener, makeTraverseOnlyFolder } from "../../system/task-files.ts";
import {
  logFilesOf,
  pathOfLog,
  readEndOffset,
  readLogSlice,
  StderrFileWriter,
  stdoutFolderIn,
  type LogFile,
} from "./log-files.ts";

/** Keeps the stdout and stderr of a worker's attempts until the tracker has stored them. */
export class WorkerLogStore {
  readonly #directory: string;
  readonly #stderrWriters = new Map<AttemptId, StderrFileWriter>();

  constructor(directory: string) {
    this.#directory = directory;
    makeTraverseOnlyFolder(directory);
  }

  stdoutFolderOf(job: JobId): string {
    return stdoutFolderIn(this.#folderOf(job));
  }

  appendStderr(attempt: AttemptId, bytes: Buffer, maxBytes: number): void {
    const writer =
      this.#stderrWriters.get(attempt) ?? new StderrFileWriter(this.#folderOf(jobIdOfAttempt(attempt)), attempt);
    this.#stderrWriters.set(attempt, writer);
    writer.append(bytes, maxBytes);
  }

  /** The log sizes of an attempt that this process runs. */
  readSizes(attempt: AttemptId): Record<LogStream, number> {
    const stdout = lstatSync(pathOfLog(this.#filesOf(attempt).stdout), { throwIfNoEntry: false });
    return {
      stdout: Math.min(stdout?.size ?? 0, Number.MAX_SAFE_INTEGER),
      stderr: this.#stderrWriters.get(attempt)?.bytes ?? 0,
    };
  }

  /** The attempts that have logs here. */
  async list(): Promise<AttemptId[]> {
    const attempts = new Set<AttemptId>();
    for (const job of (await readdir(this.#directory)).filter(isJobId)) {
      for (const folder of [this.#folderOf(job), this.stdoutFolderOf(job)]) {
        for (const name of await readdir(folder).catch(() => [])) {
          const attempt = name.split(".")[0]!;
          // A task can make any file in its job's stdout folder, so a name there must not pass for another job's log.
          if (isAttemptId(attempt) && jobIdOfAttempt(attempt) === job) attempts.add(attempt);
        }
      }
    }
    return [...attempts];
  }

  /** The log sizes of an attempt that an earlier process ran. Undefined if its logs are gone or cannot be read. */
  async readOrphanedSizes(attempt: AttemptId): Promise<Record<LogStream, number> | undefined> {
    const files = this.#filesOf(attempt);
    try {
      const stdout = await readEndOffset(files.stdout);
      const stderr = (await readEndOffset(files.stderr)) ?? (await readEndOffset(files.rotatedStderr));
      return stdout === null && stderr === null ? undefined : { stdout: stdout ?? 0, stderr: stderr ?? 0 };
    } catch {
      return undefined;
    }
  }

  /**
   * Returns the logs that are small enough to send with an attempt's final report. The reads are synchronous, so that
   * the report precedes any later message, such as the worker's `leave`.
   */
  readInlineLogs(attempt: AttemptId, sizes: Record<LogStream, number>): InlineLogs {
    const isStdoutSmall = sizes.stdout > 0 && sizes.stdout <= MAX_INLINE_LOG_BYTES;
    const stdout = isStdoutSmall ? readStartSync(this.#filesOf(attempt).stdout, sizes.stdout) : undefined;
    const stderr = this.#stderrWriters.get(attempt)?.inlineContents();
    return { stdout: stdout?.toString("base64"), stderr: stderr?.toString("base64") };
  }

  /** Removes an attempt's logs. The job's folder goes with its last log, unless the job may still write to it. */
  async remove(
    attempt: AttemptId,
    sizes: Record<LogStream, number>,
    isJobOpen: (job: JobId) => boolean,
  ): Promise<void> {
    const job = jobIdOfAttempt(attempt);
    const { stdout, stderr, rotatedStderr } = this.#filesOf(attempt);
    const files = [...(sizes.stdout > 0 ? [stdout] : []), ...(sizes.stderr > 0 ? [stderr, rotatedStderr] : [])];
    for (const file of files) await unlink(pathOfLog(file)).catch(ignoreMissing);
    if (files.length > 0 && !isJobOpen(job)) await this.#removeIfEmpty(job);
  }

  close(attempt: AttemptId): void {
    this.#stderrWriters.get(attempt)?.close();
    this.#stderrWriters.delete(attempt);
  }

  /** Null if there is no such log. */
  async read(attempt: AttemptId, stream: LogStream, offset: number, length: number): Promise<LogSlice | null> {
    const files = this.#filesOf(attempt);
    if (stream === "stdout") return readLogSlice(files.stdout, offset, length);
    // The newer file is read first, so that a rotation between the two reads cannot hide it.
    const newer = await readLogSlice(files.stderr, offset, length);
    if (newer?.offset === offset) return newer;
    const older = await readLogSlice(files.rotatedStderr, offset, length);
    return older && older.bytes.length > 0 ? older : newer;
  }

  /** Starts the retention period of any logs that the job has left here. */
  async markJobEnded(job: JobId): Promise<void> {
    await this.#removeIfEmpty(job);
    await utimes(this.#folderOf(job), new Date(), new Date()).catch(() => {}); // The job may have left no logs.
  }

  #folderOf(job: JobId): string {
    return join(this.#directory, job);
  }

  #filesOf(attempt: AttemptId) {
    return logFilesOf(this.#folderOf(jobIdOfAttempt(attempt)), attempt);
  }

  /** Removes a job's log folders if they are empty. A folder that cannot be removed is left to the sweeper. */
  async #removeIfEmpty(job: JobId): Promise<void> {
    for (const folder of [this.stdoutFolderOf(job), this.#folderOf(job)]) await rmdir(folder).catch(() => {});
  }
}

/** Undefined if the file cannot be read. The tracker then asks for the log, and reports why. */
function readStartSync({ folder, name }: LogFile, length: number): Buffer | undefined {
  let fd;
  try {
    const open = createTaskFileOpener(folder);
    fd = open(name)?.fd;
    if (fd === undefined) return undefined;
    const buffer = Buffer.allocUnsafe(length);
    return buffer.subarray(0, readSync(fd, buffer, 0, length, 0));
  } catch {
    return undefined;
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

function ignoreMissing(error: unknown): void {
  if (systemErrorCode(error) !== "ENOENT") throw error;
}
