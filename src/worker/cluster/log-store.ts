// What attempts write, until the tracker has stored it. docs/internals/stored-data.md has the layout. Logs that the tracker did not take,
// such as those that came late and exceed a quota, are kept for a while after their job.
//
// A runner writes its command's stdout itself. Stderr passes through here, into a file and then, once that holds half
// of the cap, into a new one. Only the last two are kept. Each starts with the offset of its first byte.

import { closeSync, lstatSync, openSync, readSync, renameSync } from "node:fs";
import { lstat, readdir, rmdir, statfs, unlink, utimes } from "node:fs/promises";
import { join } from "node:path";
import type { LogSlice } from "../../protocol/api.ts";
import { systemErrorCode } from "../../model/errors.ts";
import { isAttemptId, isJobId, jobIdOfAttempt, type AttemptId, type JobId } from "../../model/ids.ts";
import { MAX_LOG_READ_BYTES } from "../../model/limits.ts";
import { MAX_INLINE_LOG_BYTES } from "../../protocol/worker-link.ts";
import type { InlineLogs } from "../../protocol/log-batch.ts";
import type { LogStream } from "../../protocol/messages.ts";
import { writeFully, type OpenFile } from "../../storage/local-fs/file-operations.ts";
import {
  makeTraverseOnlyFolder,
  openTaskFile,
  removeTaskTree,
  createTaskFileOpener,
} from "../../system/task-files.ts";

const HEADER_PREFIX = "howdah-log 1 ";
const HEADER_BYTES = 32;
const ROTATED_SUFFIX = ".old";

interface OpenStderrLog {
  file: OpenFile | null;
  bytes: number;
  bytesInFile: number;
  /** All of it, for as long as it is small enough to send with the attempt's end. */
  inlineChunks: Buffer[] | null;
}

export class WorkerLogStore {
  readonly #directory: string;
  readonly #openLogs = new Map<AttemptId, OpenStderrLog>();
  readonly #bytesByEndedJob = new Map<string, number>();
  #isSweeping = false;

  constructor(directory: string) {
    this.#directory = directory;
    makeTraverseOnlyFolder(directory);
  }

  stdoutFolderOf(job: JobId): string {
    return join(this.#directory, job, "stdout");
  }

  appendStderr(attempt: AttemptId, bytes: Buffer, maxBytes: number): void {
    const log = this.#openLogs.get(attempt) ?? { file: null, bytes: 0, bytesInFile: 0, inlineChunks: [] };
    this.#openLogs.set(attempt, log);
    if (log.bytes + bytes.length > Math.min(maxBytes, MAX_INLINE_LOG_BYTES)) log.inlineChunks = null;
    log.inlineChunks?.push(bytes);
    const maxFileBytes = Math.ceil(maxBytes / 2);
    for (let rest = bytes; rest.length > 0;) {
      const isFull = log.bytesInFile >= maxFileBytes;
      const piece = rest.subarray(0, isFull ? maxFileBytes : maxFileBytes - log.bytesInFile);
      try {
        if (isFull || !log.file) this.#rotateFile(attempt, log);
        writeFully(log.file!, piece);
        log.bytesInFile += piece.length;
      } catch {
        log.bytesInFile = maxFileBytes; // A full disk costs the log a gap, and the task nothing.
      }
      log.bytes += piece.length;
      rest = rest.subarray(piece.length);
    }
  }

  readSizes(attempt: AttemptId): Record<LogStream, number> {
    const stdout = lstatSync(join(this.stdoutFolderOf(jobIdOfAttempt(attempt)), attempt), {
      throwIfNoEntry: false,
    });
    return {
      stdout: Math.min(stdout?.size ?? 0, Number.MAX_SAFE_INTEGER),
      stderr: this.#openLogs.get(attempt)?.bytes ?? 0,
    };
  }

  /** The attempts that have logs here. */
  async list(): Promise<AttemptId[]> {
    const attempts = new Set<AttemptId>();
    for (const job of (await readdir(this.#directory)).filter(isJobId)) {
      for (const folder of [join(this.#directory, job), this.stdoutFolderOf(job)]) {
        for (const name of await readdir(folder).catch(() => [])) {
          const attempt = name.split(".")[0]!;
          // A task can make any file in its job's stdout folder, and so must not speak for another job.
          if (isAttemptId(attempt) && jobIdOfAttempt(attempt) === job) attempts.add(attempt);
        }
      }
    }
    return [...attempts];
  }

  /** The log sizes of an attempt that an earlier process ran. Undefined if its logs are gone or cannot be read. */
  async readOrphanedSizes(attempt: AttemptId): Promise<Record<LogStream, number> | undefined> {
    const job = jobIdOfAttempt(attempt);
    const folder = join(this.#directory, job);
    try {
      const stdout = await readEndOffset(this.stdoutFolderOf(job), attempt, false);
      const stderr =
        (await readEndOffset(folder, `${attempt}.stderr`, true)) ??
        (await readEndOffset(folder, `${attempt}.stderr${ROTATED_SUFFIX}`, true));
      return stdout === null && stderr === null ? undefined : { stdout: stdout ?? 0, stderr: stderr ?? 0 };
    } catch {
      return undefined;
    }
  }

  /** It does not wait, so that an end is reported before anything that follows it, such as the worker's leaving. */
  readInlineLogs(attempt: AttemptId, sizes: Record<LogStream, number>): InlineLogs {
    const stderr = this.#openLogs.get(attempt)?.inlineChunks;
    const isStdoutSmall = sizes.stdout > 0 && sizes.stdout <= MAX_INLINE_LOG_BYTES;
    return {
      stdout: isStdoutSmall ? this.#readStdoutSync(attempt, sizes.stdout)?.toString("base64") : undefined,
      stderr: stderr ? Buffer.concat(stderr).toString("base64") : undefined,
    };
  }

  /** The job's folder goes with its last log, unless the job may still write to it. */
  async remove(
    attempt: AttemptId,
    sizes: Record<LogStream, number>,
    isJobOpen: (job: JobId) => boolean,
  ): Promise<void> {
    const job = jobIdOfAttempt(attempt);
    const stderr = join(this.#directory, job, `${attempt}.stderr`);
    const paths = [
      ...(sizes.stdout > 0 ? [join(this.stdoutFolderOf(job), attempt)] : []),
      ...(sizes.stderr > 0 ? [stderr, stderr + ROTATED_SUFFIX] : []),
    ];
    for (const path of paths) await unlink(path).catch(ignoreMissing);
    if (paths.length > 0 && !isJobOpen(job)) await this.#removeIfEmpty(job);
  }

  close(attempt: AttemptId): void {
    const file = this.#openLogs.get(attempt)?.file;
    if (file) closeSync(file.fd);
    this.#openLogs.delete(attempt);
  }

  /** Null if there is no such log. */
  async read(attempt: AttemptId, stream: LogStream, offset: number, length: number): Promise<LogSlice | null> {
    const job = jobIdOfAttempt(attempt);
    if (stream === "stdout") return readSlice(this.stdoutFolderOf(job), attempt, offset, length, false);
    // The newer file is read first. If the files change places in between, the older one is only more recent.
    const newer = await readSlice(join(this.#directory, job), `${attempt}.stderr`, offset, length, true);
    if (newer?.offset === offset) return newer;
    const older = await readSlice(
      join(this.#directory, job),
      `${attempt}.stderr${ROTATED_SUFFIX}`,
      offset,
      length,
      true,
    );
    return older && older.bytes.length > 0 ? older : newer;
  }

  /** The time for which any logs that the job has left here are kept starts now. */
  async markJobEnded(job: JobId): Promise<void> {
    await this.#removeIfEmpty(job);
    await utimes(join(this.#directory, job), new Date(), new Date()).catch(() => {}); // It may have written none.
  }

  /** Removes the logs of jobs that ended before a time, and then the oldest until the rest fit a tenth of the disk. */
  async sweep(beforeMs: number, isJobOpen: (job: string) => boolean): Promise<void> {
    if (this.#isSweeping) return; // Two at once would take files from under each other.
    this.#isSweeping = true;
    await this.#sweep(beforeMs, isJobOpen).finally(() => (this.#isSweeping = false));
  }

  async #sweep(beforeMs: number, isJobOpen: (job: string) => boolean): Promise<void> {
    const ended = [];
    for (const job of await readdir(this.#directory)) {
      const stats = isJobOpen(job) ? null : await lstat(join(this.#directory, job)).catch(() => null);
      if (stats)
        ended.push({
          job,
          atMs: stats.mtimeMs,
          bytes: this.#bytesByEndedJob.get(job) ?? (await this.#measureJobBytes(job)),
        });
    }
    const { blocks, bsize } = await statfs(this.#directory);
    let excess = ended.reduce((sum, { bytes }) => sum + bytes, 0) - (blocks * bsize) / 10;
    let failure: unknown;
    for (const { job, atMs, bytes } of ended.toSorted((a, b) => a.atMs - b.atMs)) {
      if (atMs >= beforeMs && excess <= 0) break;
      excess -= bytes;
      this.#bytesByEndedJob.delete(job);
      await removeTaskTree(join(this.#directory, job)).catch((error: unknown) => (failure = error));
    }
    if (failure) throw failure;
  }

  async #measureJobBytes(job: string): Promise<number> {
    let bytes = 0;
    for (const folder of [join(this.#directory, job), this.stdoutFolderOf(job as JobId)]) {
      for (const name of await readdir(folder).catch(() => []))
        bytes += 512 * ((await lstat(join(folder, name)).catch(() => null))?.blocks ?? 0);
    }
    this.#bytesByEndedJob.set(job, bytes);
    return bytes;
  }

  /** What cannot be removed is left to the sweep. */
  async #removeIfEmpty(job: JobId): Promise<void> {
    for (const folder of [this.stdoutFolderOf(job), join(this.#directory, job)])
      await rmdir(folder).catch(() => {});
  }

  /** Undefined if it cannot be read. The tracker then asks for it, and reports why. */
  #readStdoutSync(attempt: AttemptId, size: number): Buffer | undefined {
    let fd;
    try {
      fd = createTaskFileOpener(this.stdoutFolderOf(jobIdOfAttempt(attempt)))(attempt)?.fd;
      if (fd === undefined) return undefined;
      const buffer = Buffer.allocUnsafe(size);
      return buffer.subarray(0, readSync(fd, buffer, 0, size, 0));
    } catch {
      return undefined;
    } finally {
      if (fd !== undefined) closeSync(fd);
    }
  }

  #rotateFile(attempt: AttemptId, log: OpenStderrLog): void {
    const folder = join(this.#directory, jobIdOfAttempt(attempt));
    const path = join(folder, `${attempt}.stderr`);
    if (log.file) {
      closeSync(log.file.fd);
      log.file = null;
      renameSync(path, path + ROTATED_SUFFIX);
    }
    makeTraverseOnlyFolder(folder);
    log.file = { fd: openSync(path, "w", 0o600), path };
    log.bytesInFile = 0;
    writeFully(log.file, Buffer.from(`${`${HEADER_PREFIX}${log.bytes}`.padEnd(HEADER_BYTES - 1)}\n`));
  }
}

function ignoreMissing(error: unknown): void {
  if (systemErrorCode(error) !== "ENOENT") throw error;
}

/** The offset in its stream after a file's last byte. Null if there is no such log. */
async function readEndOffset(folder: string, name: string, hasHeader: boolean): Promise<number | null> {
  const start = await readSlice(folder, name, 0, 0, hasHeader);
  if (!start) return null;
  const { size } = await lstat(join(folder, name));
  return Math.min(start.offset + size - (hasHeader ? HEADER_BYTES : 0), Number.MAX_SAFE_INTEGER);
}

async function readSlice(
  folder: string,
  name: string,
  wanted: number,
  maxBytes: number,
  hasHeader: boolean,
): Promise<LogSlice | null> {
  const opened = await openTaskFile(folder, name);
  if (!opened) return null;
  const { file, size } = opened;
  const readAt = async (position: number, length: number) => {
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, position);
    return buffer.subarray(0, bytesRead);
  };
  try {
    const header = hasHeader ? (await readAt(0, HEADER_BYTES)).toString() : "";
    if (hasHeader && (header.length < HEADER_BYTES || !header.startsWith(HEADER_PREFIX))) return null;
    const first = Number(header.slice(HEADER_PREFIX.length));
    const offset = Math.max(wanted, first);
    const position = header.length + offset - first;
    return {
      offset,
      bytes: await readAt(position, Math.max(Math.min(size - position, maxBytes, MAX_LOG_READ_BYTES), 0)),
    };
  } finally {
    await file.close();
  }
}
