import { appendFileSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";
import type { TaskResult } from "../../model/attempts/task-work.ts";
import type { AttemptId, JobId } from "../../model/ids.ts";
import { KiB, MAX_LOCAL_ATTEMPT_FILE_BYTES, MAX_LOCAL_LOG_BYTES, MiB } from "../../model/limits.ts";
import type { AttemptInfo } from "../../protocol/api.ts";
import type { LogStream } from "../../protocol/messages.ts";
import type { Vault } from "../../system/vault.ts";
import type { LocalCompletionEvent } from "../event-pages.ts";
import {
  ATTEMPT_FILE_VERSION,
  logPieceLabel,
  planLabel,
  type AttemptFileEntry,
  type AttemptFilePaths,
} from "./attempt-files.ts";
import { openRecordVault } from "./record-encryption.ts";

/** A reader decrypts a whole piece at a time, so a piece stops growing at this size. */
const TARGET_PIECE_BYTES = MiB;
/** Each piece has a line in the attempt file. This keeps a job that writes a byte at a time from filling that file. */
const MAX_PIECES = 500_000;
/** Once a job's stderr is over its limit, this much of the end is still kept for some attempts that do not succeed. */
const STDERR_TAIL_BYTES = 64 * KiB;
const MAX_STDERR_TAILS = 64;

interface PendingPiece {
  attempt: AttemptId;
  stream: LogStream;
  offset: number;
  chunks: Uint8Array[];
  length: number;
}

/**
 * Appends a running job's attempts and logs to its files in the local history, within the limits. A file that cannot
 * be written never fails the job. The writer stops writing that file, and a reader reports what is missing.
 */
export class AttemptFileWriter {
  readonly #job: JobId;
  readonly #paths: AttemptFilePaths;
  readonly #remainingLogBytes: Record<LogStream, number> = {
    stdout: MAX_LOCAL_LOG_BYTES,
    stderr: MAX_LOCAL_LOG_BYTES,
  };
  #remainingPieces = MAX_PIECES;
  #remainingTails = MAX_STDERR_TAILS;
  /** The end of the stderr that did not fit, for each running attempt. */
  readonly #stderrTails = new Map<AttemptId, Buffer>();
  #pendingEntries: AttemptFileEntry[];
  #pendingPieces: PendingPiece[] = [];
  /** The latest pending piece of each log, which later bytes may extend. */
  readonly #openPieces = new Map<string, PendingPiece>();
  #attemptFileBytes = 0;
  #logFileBytes = 0;
  #canWriteAttempts = true;
  #canWriteLogs = true;
  #vault: Vault | undefined;

  constructor(job: JobId, paths: AttemptFilePaths, { hasStdout }: { hasStdout: boolean }) {
    this.#job = job;
    this.#paths = paths;
    this.#pendingEntries = [{ kind: "header", version: ATTEMPT_FILE_VERSION, hasStdout }];
  }

  get logFileBytes(): number {
    return this.#logFileBytes;
  }

  /** Returns how many more bytes of a stream would be kept. */
  roomFor(stream: LogStream): number {
    const canKeepMore = this.#canWriteAttempts && this.#canWriteLogs && this.#remainingPieces > 0;
    return canKeepMore ? this.#remainingLogBytes[stream] : 0;
  }

  /** Keeps as many of the bytes as there is room for. The caller must not change them afterwards. */
  addLog(attempt: AttemptId, stream: LogStream, offset: number, bytes: Buffer): void {
    const kept = bytes.subarray(0, this.roomFor(stream));
    this.#remainingLogBytes[stream] -= kept.length;
    if (kept.length > 0) this.#addToPiece(attempt, stream, offset, kept);
    if (stream !== "stderr" || kept.length === bytes.length || this.#remainingTails === 0) return;
    const overflow = [this.#stderrTails.get(attempt) ?? Buffer.alloc(0), bytes.subarray(kept.length)];
    this.#stderrTails.set(attempt, Buffer.concat(overflow).subarray(-STDERR_TAIL_BYTES));
  }

  addAttempt(attempt: AttemptInfo): void {
    this.#pendingEntries.push({ kind: "attempt", attempt });
    const tail = this.#stderrTails.get(attempt.id);
    if (!tail || attempt.state === "RUNNING") return;
    this.#stderrTails.delete(attempt.id);
    if (attempt.state === "SUCCEEDED" || this.#remainingTails === 0) return;
    this.#remainingTails--;
    this.#addToPiece(attempt.id, "stderr", attempt.stderrBytes - tail.length, tail);
  }

  addEvent(event: LocalCompletionEvent): void {
    this.#pendingEntries.push({ kind: "event", ...event });
  }

  addPlan(result: TaskResult): void {
    try {
      const encrypted = this.#openVault().encrypt(JSON.stringify(result), planLabel(this.#job));
      this.#pendingEntries.push({ kind: "plan", encrypted });
    } catch {
      // Without a key, the job's record could not be written either, so nobody can ask for a replay.
    }
  }

  /** Writes the logs first, so that a reader never finds an entry for bytes that are not there yet. */
  flush(): void {
    if (this.#pendingEntries.length + this.#pendingPieces.length === 0) return;
    const isFirstWrite = this.#attemptFileBytes === 0;
    const entries = this.#pendingEntries;
    const pieces = this.#pendingPieces;
    this.#pendingEntries = [];
    this.#pendingPieces = [];
    this.#openPieces.clear();
    if (!this.#canWriteAttempts) return;
    try {
      if (isFirstWrite) mkdirSync(dirname(this.#paths.attempts), { recursive: true, mode: 0o700 });
      // The header comes first. Other entries follow the pieces, so an attempt's end is read after all of its logs.
      const header = isFirstWrite ? entries.splice(0, 1) : [];
      this.#appendEntries([...header, ...this.#appendPieces(pieces), ...entries]);
    } catch {
      this.#canWriteAttempts = false;
    }
  }

  /** Marks the files as complete. */
  finish(): void {
    this.#pendingEntries.push({ kind: "end" });
    this.flush();
  }

  #addToPiece(attempt: AttemptId, stream: LogStream, offset: number, bytes: Buffer): void {
    const key = `${attempt} ${stream}`;
    const open = this.#openPieces.get(key);
    if (open && open.offset + open.length === offset && open.length < TARGET_PIECE_BYTES) {
      open.chunks.push(bytes);
      open.length += bytes.length;
      return;
    }
    const piece = { attempt, stream, offset, chunks: [bytes], length: bytes.length };
    this.#openPieces.set(key, piece);
    this.#pendingPieces.push(piece);
    this.#remainingPieces--;
  }

  /** Returns the entries that describe the pieces, or none if the pieces could not be written. */
  #appendPieces(pieces: PendingPiece[]): AttemptFileEntry[] {
    if (pieces.length === 0 || !this.#canWriteLogs) return [];
    try {
      const ciphertexts: Buffer[] = [];
      const entries: AttemptFileEntry[] = [];
      for (const { chunks, ...piece } of pieces) {
        const ciphertext = this.#openVault().encryptBytes(Buffer.concat(chunks), logPieceLabel(piece));
        ciphertexts.push(ciphertext);
        entries.push({ kind: "log", ...piece, fileOffset: this.#logFileBytes, fileLength: ciphertext.length });
        this.#logFileBytes += ciphertext.length;
      }
      appendFileSync(this.#paths.logs, Buffer.concat(ciphertexts), { mode: 0o600 });
      return entries;
    } catch {
      this.#canWriteLogs = false;
      return [];
    }
  }

  #appendEntries(entries: AttemptFileEntry[]): void {
    const lines = Buffer.from(entries.map((entry) => `${JSON.stringify(entry)}\n`).join(""));
    this.#attemptFileBytes += lines.length;
    if (this.#attemptFileBytes > MAX_LOCAL_ATTEMPT_FILE_BYTES) this.#canWriteAttempts = false;
    else appendFileSync(this.#paths.attempts, lines, { mode: 0o600 });
  }

  #openVault(): Vault {
    this.#vault ??= openRecordVault();
    return this.#vault;
  }
}
