import { closeSync, existsSync, openSync, readSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { AttemptPage, AttemptSource, EventPageOptions } from "../../client/backend/attempt-source.ts";
import type { TaskResult } from "../../model/attempts/task-work.ts";
import { howdahError } from "../../model/errors.ts";
import { isMapOrReduce, taskIndexOf, type AttemptId, type JobId } from "../../model/ids.ts";
import { isFinalState, type JobDetails } from "../../model/job-status.ts";
import { MAX_LOCAL_LOG_BYTES } from "../../model/limits.ts";
import type { AttemptInfo, LogRange, LogReadResult } from "../../protocol/api.ts";
import type { LogStream } from "../../protocol/messages.ts";
import { assertDefined } from "../../util/assert.ts";
import { formatBytes } from "../../util/text.ts";
import { formatSize } from "../../util/units.ts";
import { LOCAL_WORKER_NAME } from "../capacity.ts";
import { pollEventPages, type LocalAttemptState, type LocalCompletionEvent } from "../event-pages.ts";
import {
  ATTEMPT_FILE_VERSION,
  logPieceLabel,
  planLabel,
  type AttemptFileEntry,
  type AttemptFilePaths,
  type LogPieceEntry,
} from "./attempt-files.ts";
import { RecordDecrypter } from "./record-encryption.ts";

const POLL_MS = 100;
const NEWLINE = 10;

export interface StoredAttemptOptions {
  job: JobId;
  paths: AttemptFilePaths;
  /** Reads the job's record anew. */
  readJob: () => JobDetails;
  onWarning: (text: string) => void;
}

/** Reads a local job's attempts and logs from the local history, while the job runs or after it has ended. */
export class StoredAttempts implements AttemptSource, LocalAttemptState {
  readonly events: LocalCompletionEvent[] = [];
  hasEnded = false;
  isPartlyRecorded = false;
  readonly #options: StoredAttemptOptions;
  readonly #decrypter = new RecordDecrypter();
  /** In order of launch. */
  readonly #attempts = new Map<AttemptId, AttemptInfo>();
  /** The maps and reduces that are running. */
  readonly #running = new Set<AttemptId>();
  /** The pieces of each log, in order of offset. */
  readonly #pieces = new Map<string, LogPieceEntry[]>();
  /** The stderr of each failure's attempt, for a job that has no attempt file. */
  readonly #failureTails = new Map<AttemptId, Buffer>();
  #header: Extract<AttemptFileEntry, { kind: "header" }> | undefined;
  #encryptedPlan: string | undefined;
  #hasEndEntry = false;
  #consumedFileBytes = 0;

  constructor(options: StoredAttemptOptions) {
    this.#options = options;
  }

  async list(): Promise<AttemptInfo[]> {
    this.refresh();
    return [...this.#attempts.keys()].map((attempt) => this.describe(attempt));
  }

  eventPages(options: EventPageOptions): AsyncIterable<AttemptPage> {
    return pollEventPages(this, options);
  }

  async readLogs(ranges: LogRange[]): Promise<LogReadResult[]> {
    const results = [];
    for (const range of ranges) {
      const result = this.#readRange(range);
      results.push(result);
      // The caller drops the answers that follow a short one.
      if ("bytes" in result && result.bytes.length < range.length) break;
    }
    return results;
  }

  explainIncompleteStdout({ id }: AttemptInfo): string {
    return `The stdout of ${id} may be incomplete, since the attempt was still running when its job was last recorded.`;
  }

  /** Returns the result of the job's plan, if one was recorded and its key is still there. */
  readPlanResult(): TaskResult | undefined {
    const text = this.#encryptedPlan && this.#decrypter.decrypt(this.#encryptedPlan, planLabel(this.#options.job));
    return text ? (JSON.parse(text) as TaskResult) : undefined;
  }

  /** Returns the size of the logs that are stored, before encryption. */
  countLogBytes(): number {
    if (!existsSync(this.#options.paths.logs)) return 0;
    return [...this.#pieces.values()].flat().reduce((sum, { length }) => sum + length, 0);
  }

  refresh(): void {
    if (this.hasEnded) return;
    // The record is read first, because a job finishes its attempt file before its record says that it has ended.
    const job = this.#options.readJob();
    this.#readNewEntries();
    this.hasEnded = isFinalState(job.state);
    if (!this.hasEnded || this.#hasEndEntry) return;
    this.isPartlyRecorded = true;
    if (this.#header) this.#endInterruptedAttempts(this.#header.hasStdout);
    else this.#recoverAttemptsFromFailures(job);
  }

  describe(id: AttemptId): AttemptInfo {
    const attempt = assertDefined(this.#attempts.get(id), "an attempt is recorded before its events");
    if (attempt.state !== "RUNNING") return attempt;
    return {
      ...attempt,
      stdoutBytes: this.#storedEndOf(id, "stdout"),
      stderrBytes: this.#storedEndOf(id, "stderr"),
    };
  }

  describeRunning(): AttemptInfo[] {
    return [...this.#running].map((attempt) => this.describe(attempt));
  }

  nextChange(): Promise<void> {
    return sleep(POLL_MS);
  }

  /** Reads whole lines only, because the last line may be half written. */
  #readNewEntries(): void {
    const path = this.#options.paths.attempts;
    const size = existsSync(path) ? statSync(path).size : 0;
    if (size <= this.#consumedFileBytes) return;
    let unread = readFileRange(path, this.#consumedFileBytes, size - this.#consumedFileBytes);
    for (let end = unread.indexOf(NEWLINE); end >= 0; end = unread.indexOf(NEWLINE)) {
      const entry = parseEntry(unread.toString("utf8", 0, end));
      if (!entry) return;
      this.#apply(entry);
      this.#consumedFileBytes += end + 1;
      unread = unread.subarray(end + 1);
    }
  }

  #apply(entry: AttemptFileEntry): void {
    switch (entry.kind) {
      case "header":
        this.#header = entry;
        return;
      case "attempt":
        return this.#setAttempt(entry.attempt);
      case "event":
        if (this.#attempts.has(entry.attempt)) this.events.push(entry);
        return;
      case "log": {
        const key = logKey(entry.attempt, entry.stream);
        const pieces = this.#pieces.get(key) ?? [];
        pieces.push(entry);
        this.#pieces.set(key, pieces);
        return;
      }
      case "plan":
        this.#encryptedPlan = entry.encrypted;
        return;
      case "end":
        this.#hasEndEntry = true;
        return;
    }
  }

  #setAttempt(attempt: AttemptInfo): void {
    this.#attempts.set(attempt.id, attempt);
    if (attempt.state === "RUNNING" && isMapOrReduce(attempt.task)) this.#running.add(attempt.id);
    else this.#running.delete(attempt.id);
  }

  /** The job's process was killed, or could not write its attempt file to the end. */
  #endInterruptedAttempts(hasStdout: boolean): void {
    const { job, paths, onWarning } = this.#options;
    onWarning(`${job} was not recorded to its end, so its last attempts and logs may be missing.`);
    const lastWrittenAt = statSync(paths.attempts, { throwIfNoEntry: false })?.mtime ?? new Date();
    for (const { id, state, task } of this.#attempts.values()) {
      if (state !== "RUNNING") continue;
      this.#setAttempt({
        ...this.describe(id),
        state: "KILLED",
        finishedAt: lastWrittenAt.toISOString(),
        ...(hasStdout && isMapOrReduce(task) && { mayLackStdout: true }),
        status: "",
      });
      if (isMapOrReduce(task)) this.events.push({ attempt: id, status: "KILLED" });
    }
  }

  /** Release 0.1 wrote no attempt file. Its record has the end of the stderr of the attempts that its failures name. */
  #recoverAttemptsFromFailures({ id: job, failures, startedAt, submittedAt, finishedAt }: JobDetails): void {
    this.#options.onWarning(
      `The attempts and logs of ${job} were not recorded, apart from what its failures show.`,
    );
    for (const { attempt: id, kind, failure } of failures) {
      if (!id) continue;
      const stderr = Buffer.from(failure.stderr ? `${failure.stderr}\n` : "");
      this.#failureTails.set(id, stderr);
      this.#setAttempt({
        id,
        task: kind,
        index: taskIndexOf(id),
        worker: LOCAL_WORKER_NAME,
        state: "FAILED",
        isSpeculative: false,
        startedAt: startedAt ?? submittedAt,
        finishedAt,
        stdoutBytes: 0,
        stderrBytes: stderr.length,
        status: "",
        failure,
      });
      this.events.push({ attempt: id, status: "FAILED" });
    }
  }

  #storedEndOf(attempt: AttemptId, stream: LogStream): number {
    const last = this.#pieces.get(logKey(attempt, stream))?.at(-1);
    return last ? last.offset + last.length : 0;
  }

  /** Answers from the first piece that has bytes at or after the range's offset. */
  #readRange({ attempt, stream, offset, length }: LogRange): LogReadResult {
    const tail = this.#failureTails.get(attempt);
    if (tail) return { offset, bytes: tail.subarray(offset, offset + length) };

    const piece = findPieceFrom(this.#pieces.get(logKey(attempt, stream)) ?? [], offset);
    if (!piece) {
      const missingBytes = this.describe(attempt)[`${stream}Bytes`] - offset;
      return logGone(
        `The last ${formatBytes(missingBytes)} of the ${stream} of ${attempt} were not kept. A local job keeps at most ` +
          `${formatSize(MAX_LOCAL_LOG_BYTES)} of ${stream}, and less if the disk is full.`,
      );
    }
    if (!existsSync(this.#options.paths.logs))
      return logGone(
        `The ${stream} of ${attempt} was deleted with \`howdah job logs --delete\`, or to make room for newer logs.`,
      );
    const ciphertext = readFileRange(this.#options.paths.logs, piece.fileOffset, piece.fileLength);
    const bytes = this.#decrypter.decryptBytes(ciphertext, logPieceLabel(piece));
    if (!bytes)
      return logGone(`The ${stream} of ${attempt} cannot be read: it is damaged, or records.key is lost.`);
    const start = Math.max(offset, piece.offset);
    return { offset: start, bytes: bytes.subarray(start - piece.offset, start - piece.offset + length) };
  }
}

const logKey = (attempt: AttemptId, stream: LogStream) => `${attempt} ${stream}`;

const logGone = (message: string): LogReadResult => ({
  failure: howdahError("LOG_GONE", message, "Run the job again if you need it.").failure,
});

/** Finds the first piece that ends after the offset, by binary search. */
function findPieceFrom(pieces: LogPieceEntry[], offset: number): LogPieceEntry | undefined {
  let low = 0;
  let high = pieces.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    const piece = pieces[middle]!;
    if (piece.offset + piece.length > offset) high = middle;
    else low = middle + 1;
  }
  return pieces[low];
}

/** Returns null for a line that a power cut has damaged, and for the header of a later release's file. */
function parseEntry(line: string): AttemptFileEntry | null {
  try {
    const entry = JSON.parse(line) as AttemptFileEntry;
    return entry.kind === "header" && entry.version !== ATTEMPT_FILE_VERSION ? null : entry;
  } catch {
    return null;
  }
}

function readFileRange(path: string, position: number, length: number): Buffer {
  const fd = openSync(path, "r");
  try {
    const buffer = Buffer.allocUnsafe(length);
    return buffer.subarray(0, readSync(fd, buffer, 0, length, position));
  } finally {
    closeSync(fd);
  }
}
