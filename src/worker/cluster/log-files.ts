// The files in which a worker keeps an attempt's logs. docs/internals/stored-data.md has the layout.
//
// Stdout is a plain file, which the runner writes. The worker writes stderr, and starts a new file whenever the current
// file holds half of the job's limit on log size. Only the last two files are kept, and each has a header with the
// offset of its first byte.

import { closeSync, openSync, renameSync } from "node:fs";
import { lstat } from "node:fs/promises";
import { join } from "node:path";
import type { AttemptId } from "../../model/ids.ts";
import { MAX_LOG_READ_BYTES } from "../../model/limits.ts";
import type { LogSlice } from "../../protocol/api.ts";
import { MAX_INLINE_LOG_BYTES } from "../../protocol/worker-link.ts";
import { writeFully, type OpenFile } from "../../storage/local-fs/file-operations.ts";
import { makeTraverseOnlyFolder, openTaskFile } from "../../system/task-files.ts";

const HEADER_PREFIX = "howdah-log 1 ";
const HEADER_BYTES = 32;

export interface LogFile {
  folder: string;
  name: string;
  hasHeader: boolean;
}

export const stdoutFolderIn = (jobFolder: string): string => join(jobFolder, "stdout");

export const pathOfLog = ({ folder, name }: LogFile): string => join(folder, name);

export function logFilesOf(
  jobFolder: string,
  attempt: AttemptId,
): Record<"stdout" | "stderr" | "rotatedStderr", LogFile> {
  return {
    stdout: { folder: stdoutFolderIn(jobFolder), name: attempt, hasHeader: false },
    stderr: { folder: jobFolder, name: `${attempt}.stderr`, hasHeader: true },
    rotatedStderr: { folder: jobFolder, name: `${attempt}.stderr.old`, hasHeader: true },
  };
}

/** Writes one attempt's stderr, and rotates its files. */
export class StderrFileWriter {
  /** The length of the whole stream, including what has been dropped. */
  bytes = 0;
  readonly #current: LogFile;
  readonly #rotated: LogFile;
  #file: OpenFile | null = null;
  #bytesInFile = 0;
  /** The whole stream, for as long as it is small enough to send with the attempt's end. */
  #inlineChunks: Buffer[] | null = [];

  constructor(jobFolder: string, attempt: AttemptId) {
    const { stderr, rotatedStderr } = logFilesOf(jobFolder, attempt);
    this.#current = stderr;
    this.#rotated = rotatedStderr;
  }

  /** The whole stream, or null if it is too large to send with the attempt's end. */
  inlineContents(): Buffer | null {
    return this.#inlineChunks && Buffer.concat(this.#inlineChunks);
  }

  append(bytes: Buffer, maxBytes: number): void {
    if (this.bytes + bytes.length > Math.min(maxBytes, MAX_INLINE_LOG_BYTES)) this.#inlineChunks = null;
    this.#inlineChunks?.push(bytes);
    const maxFileBytes = Math.ceil(maxBytes / 2);
    let rest = bytes;
    while (rest.length > 0) {
      const isFull = this.#bytesInFile >= maxFileBytes;
      const piece = rest.subarray(0, isFull ? maxFileBytes : maxFileBytes - this.#bytesInFile);
      try {
        const file = isFull || !this.#file ? this.#startNewFile() : this.#file;
        writeFully(file, piece);
        this.#bytesInFile += piece.length;
      } catch {
        this.#bytesInFile = maxFileBytes; // A full disk leaves a gap in the log, and does not fail the task.
      }
      this.bytes += piece.length;
      rest = rest.subarray(piece.length);
    }
  }

  close(): void {
    if (this.#file) closeSync(this.#file.fd);
    this.#file = null;
  }

  #startNewFile(): OpenFile {
    const path = pathOfLog(this.#current);
    if (this.#file) {
      this.close();
      renameSync(path, pathOfLog(this.#rotated));
    }
    makeTraverseOnlyFolder(this.#current.folder);
    this.#file = { fd: openSync(path, "w", 0o600), path };
    this.#bytesInFile = 0;
    const header = `${HEADER_PREFIX}${this.bytes}`.padEnd(HEADER_BYTES - 1);
    writeFully(this.#file, Buffer.from(`${header}\n`));
    return this.#file;
  }
}

/** The offset in the stream that follows a file's last byte. Null if there is no such log. */
export async function readEndOffset(log: LogFile): Promise<number | null> {
  const start = await readLogSlice(log, 0, 0);
  if (!start) return null;
  const { size } = await lstat(pathOfLog(log));
  return Math.min(start.offset + size - (log.hasHeader ? HEADER_BYTES : 0), Number.MAX_SAFE_INTEGER);
}

/** Reads from an offset in the stream, or from the file's first byte if that is later. Null if there is no such log. */
export async function readLogSlice(
  { folder, name, hasHeader }: LogFile,
  wantedOffset: number,
  maxBytes: number,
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
    const firstOffset = Number(header.slice(HEADER_PREFIX.length));
    const offset = Math.max(wantedOffset, firstOffset);
    const position = header.length + offset - firstOffset;
    const length = Math.max(Math.min(size - position, maxBytes, MAX_LOG_READ_BYTES), 0);
    return { offset, bytes: await readAt(position, length) };
  } finally {
    await file.close();
  }
}
