// What attempts wrote, kept for a while after their job. docs/formats.md has the layout.
//
// A runner writes its command's stdout itself. Stderr passes through here, into a file and then, once that holds half
// of the cap, into a new one. Only the last two are kept. Each starts with the offset of its first byte.

import { closeSync, lstatSync, openSync, renameSync } from "node:fs";
import { lstat, readdir, statfs, utimes } from "node:fs/promises";
import { join } from "node:path";
import type { LogPiece } from "../../model/api.ts";
import { jobOf, type AttemptId, type JobId } from "../../model/ids.ts";
import { MAX_LOG_READ_BYTES } from "../../model/limits.ts";
import type { LogStream } from "../../model/messages.ts";
import { writeFully, type OpenFile } from "../../storage/local-files.ts";
import { makePassage, openTaskFile, removeTaskTree } from "../../system/task-files.ts";

const HEADER_PREFIX = "howdah-log 1 ";
const HEADER_BYTES = 32;
const OLDER = ".old";

interface OpenLog {
  file: OpenFile | null;
  bytes: number;
  bytesInFile: number;
}

export class AttemptLogs {
  readonly #directory: string;
  readonly #open = new Map<AttemptId, OpenLog>();
  readonly #endedBytes = new Map<string, number>();
  #isSweeping = false;

  constructor(directory: string) {
    this.#directory = directory;
    makePassage(directory);
  }

  stdoutFolderOf(job: JobId): string {
    return join(this.#directory, job, "stdout");
  }

  appendStderr(attempt: AttemptId, bytes: Buffer, maxBytes: number): void {
    const log = this.#open.get(attempt) ?? { file: null, bytes: 0, bytesInFile: 0 };
    this.#open.set(attempt, log);
    const room = Math.ceil(maxBytes / 2);
    for (let rest = bytes; rest.length > 0;) {
      const isFull = log.bytesInFile >= room;
      const piece = rest.subarray(0, isFull ? room : room - log.bytesInFile);
      try {
        if (isFull || !log.file) this.#startFile(attempt, log);
        writeFully(log.file!, piece);
        log.bytesInFile += piece.length;
      } catch {
        log.bytesInFile = room; // A full disk costs the log a gap, and the task nothing.
      }
      log.bytes += piece.length;
      rest = rest.subarray(piece.length);
    }
  }

  sizesOf(attempt: AttemptId): Record<LogStream, number> {
    const stdout = lstatSync(join(this.stdoutFolderOf(jobOf(attempt)), attempt), { throwIfNoEntry: false });
    return {
      stdout: Math.min(stdout?.size ?? 0, Number.MAX_SAFE_INTEGER),
      stderr: this.#open.get(attempt)?.bytes ?? 0,
    };
  }

  close(attempt: AttemptId): void {
    const file = this.#open.get(attempt)?.file;
    if (file) closeSync(file.fd);
    this.#open.delete(attempt);
  }

  /** Null if there is no such log. */
  async read(attempt: AttemptId, stream: LogStream, offset: number): Promise<LogPiece | null> {
    const job = jobOf(attempt);
    if (stream === "stdout") return readPiece(this.stdoutFolderOf(job), attempt, offset, false);
    // The newer file is read first. If the files change places in between, the older one is only more recent.
    const newer = await readPiece(join(this.#directory, job), `${attempt}.stderr`, offset, true);
    if (newer?.offset === offset) return newer;
    const older = await readPiece(join(this.#directory, job), `${attempt}.stderr${OLDER}`, offset, true);
    return older && older.bytes.length > 0 ? older : newer;
  }

  /** The time for which a job's logs are kept starts now. */
  async jobEnded(job: JobId): Promise<void> {
    await utimes(join(this.#directory, job), new Date(), new Date()).catch(() => {}); // It may have written none.
  }

  /** Removes the logs of jobs that ended before a time, and then the oldest until the rest fit a tenth of the disk. */
  async sweep(beforeMs: number, isHeld: (job: string) => boolean): Promise<void> {
    if (this.#isSweeping) return; // Two at once would take files from under each other.
    this.#isSweeping = true;
    await this.#sweep(beforeMs, isHeld).finally(() => (this.#isSweeping = false));
  }

  async #sweep(beforeMs: number, isHeld: (job: string) => boolean): Promise<void> {
    const ended = [];
    for (const job of await readdir(this.#directory)) {
      const stats = isHeld(job) ? null : await lstat(join(this.#directory, job)).catch(() => null);
      if (stats)
        ended.push({ job, atMs: stats.mtimeMs, bytes: this.#endedBytes.get(job) ?? (await this.#measure(job)) });
    }
    const { blocks, bsize } = await statfs(this.#directory);
    let excess = ended.reduce((sum, { bytes }) => sum + bytes, 0) - (blocks * bsize) / 10;
    let failure: unknown;
    for (const { job, atMs, bytes } of ended.toSorted((a, b) => a.atMs - b.atMs)) {
      if (atMs >= beforeMs && excess <= 0) break;
      excess -= bytes;
      this.#endedBytes.delete(job);
      await removeTaskTree(join(this.#directory, job)).catch((error: unknown) => (failure = error));
    }
    if (failure) throw failure;
  }

  async #measure(job: string): Promise<number> {
    let bytes = 0;
    for (const folder of [join(this.#directory, job), this.stdoutFolderOf(job as JobId)]) {
      for (const name of await readdir(folder).catch(() => []))
        bytes += 512 * ((await lstat(join(folder, name)).catch(() => null))?.blocks ?? 0);
    }
    this.#endedBytes.set(job, bytes);
    return bytes;
  }

  #startFile(attempt: AttemptId, log: OpenLog): void {
    const folder = join(this.#directory, jobOf(attempt));
    const path = join(folder, `${attempt}.stderr`);
    if (log.file) {
      closeSync(log.file.fd);
      log.file = null;
      renameSync(path, path + OLDER);
    }
    makePassage(folder);
    log.file = { fd: openSync(path, "w", 0o600), path };
    log.bytesInFile = 0;
    writeFully(log.file, Buffer.from(`${`${HEADER_PREFIX}${log.bytes}`.padEnd(HEADER_BYTES - 1)}\n`));
  }
}

async function readPiece(
  folder: string,
  name: string,
  wanted: number,
  hasHeader: boolean,
): Promise<LogPiece | null> {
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
    return { offset, bytes: await readAt(position, Math.max(Math.min(size - position, MAX_LOG_READ_BYTES), 0)) };
  } finally {
    await file.close();
  }
}
