import { setImmediate as nextTurn } from "node:timers/promises";
import type { AttemptPage, AttemptSource, EventPageOptions } from "../../client/backend/attempt-source.ts";
import { isMapOrReduce, type AttemptId } from "../../model/ids.ts";
import { KiB } from "../../model/limits.ts";
import { stdoutTimingOf } from "../../model/spec-queries.ts";
import type { AttemptInfo, CompletionStatus, LogRange, LogReadResult } from "../../protocol/api.ts";
import { toAttemptInfo } from "../../tracker/insight/attempt-info.ts";
import type { JobRecord } from "../../tracker/job-record.ts";
import { attemptStateOf, type AttemptRecord } from "../../tracker/attempt-record.ts";
import { assert, assertDefined } from "../../util/assert.ts";
import { deferred } from "../../util/deferred.ts";
import type { AttemptObserver } from "../cluster.ts";
import { pollEventPages, type LocalAttemptState, type LocalCompletionEvent } from "../event-pages.ts";
import type { AttemptFileWriter } from "../history/attempt-file-writer.ts";
import type { StdoutSpool } from "../stdout-spool.ts";

const REFRESH_INTERVAL_MS = 50;
const READ_BUFFER_BYTES = 256 * KiB;
/** Each change of a status line adds a line to the attempt file, so the changes are sampled and counted. */
const STATUS_INTERVAL_MS = 1000;
const MAX_RECORDED_STATUSES = 50_000;
/**
 * Later failures lose their stderr and their stack, which bounds the memory and the file of a job that keeps
 * failing.
 */
const MAX_DETAILED_FAILURES = 1000;

/**
 * The attempts of a job that runs in this process. This class copies them and their logs to the local history, and is
 * the source from which the attached client takes the job's stdout. That stdout comes from the scratch folder, so it is
 * whole however little the history keeps, and it can be read only once.
 */
export class LiveAttempts implements AttemptSource, AttemptObserver, LocalAttemptState {
  readonly events: LocalCompletionEvent[] = [];
  hasEnded = false;
  readonly #record: JobRecord;
  readonly #spool: StdoutSpool;
  readonly #writer: AttemptFileWriter;
  readonly #hasStdout: boolean;
  readonly #refreshTimer: NodeJS.Timeout;
  /** In order of launch. A local worker reports no log sizes, so this class keeps each `logBytes` up to date. */
  readonly #attempts = new Map<AttemptId, AttemptRecord>();
  /** The attempts that have changed since the last refresh. */
  readonly #changed = new Set<AttemptRecord>();
  /** How much stdout the client has taken from each attempt whose last segment is still in the spool. */
  readonly #takenBytes = new Map<AttemptId, number>();
  readonly #recordedStatuses = new WeakMap<AttemptRecord, string>();
  #recordedEvents = 0;
  #remainingStatuses = MAX_RECORDED_STATUSES;
  #remainingDetailedFailures = MAX_DETAILED_FAILURES;
  #statusesSampledAtMs = performance.now();
  #nextChange = deferred();
  #readBuffer: Buffer | undefined;

  constructor(record: JobRecord, spool: StdoutSpool, writer: AttemptFileWriter) {
    this.#record = record;
    this.#spool = spool;
    this.#writer = writer;
    this.#hasStdout = stdoutTimingOf(record.job.spec) !== null;
    this.#refreshTimer = setInterval(() => this.#refreshAndNotify(), REFRESH_INTERVAL_MS).unref();
  }

  /** The tracker's records of all attempts, in order of launch. */
  get records(): AttemptRecord[] {
    return [...this.#attempts.values()];
  }

  attemptChanged(attempt: AttemptRecord): void {
    this.#attempts.set(attempt.id, attempt);
    this.#changed.add(attempt);
  }

  attemptCompleted({ id }: AttemptRecord, status: CompletionStatus): void {
    this.events.push({ attempt: id, status });
  }

  stderrWritten(id: AttemptId, bytes: Buffer): void {
    const attempt = this.#attempts.get(id);
    if (!attempt || attemptStateOf(attempt) !== "RUNNING") return;
    this.#writer.addLog(id, "stderr", attempt.logBytes.stderr, bytes);
    attempt.logBytes.stderr += bytes.length;
  }

  /** Completes the job's files in the history. Must be called before the job's record says that it has ended. */
  jobEnded(): void {
    clearInterval(this.#refreshTimer);
    this.hasEnded = true;
    const isRecorded = this.#refreshAndNotify();
    if (isRecorded) this.#writer.finish();
  }

  async list(): Promise<AttemptInfo[]> {
    this.refresh();
    return [...this.#attempts.keys()].map((attempt) => this.describe(attempt));
  }

  eventPages(options: EventPageOptions): AsyncIterable<AttemptPage> {
    return pollEventPages(this, options);
  }

  async readLogs(ranges: LogRange[]): Promise<LogReadResult[]> {
    await nextTurn(); // The reads are synchronous, and a long backlog must not hold up the tracker or a signal.
    this.#readBuffer ??= Buffer.allocUnsafeSlow(READ_BUFFER_BYTES);
    let free = this.#readBuffer;
    const results = [];
    for (const { attempt, stream, offset, length } of ranges) {
      assert(stream === "stdout", "the stderr of a job in this process goes straight to the client");
      const bytes = this.#spool.take(attempt, offset, free.subarray(0, length));
      results.push({ offset, bytes });
      free = free.subarray(bytes.length);
      this.#takenBytes.set(attempt, offset + bytes.length);
      this.#removeStdoutIfTaken(this.#recordOf(attempt));
      // The caller drops the answers that follow a short one, and bytes that were taken cannot be read again.
      if (bytes.length < length || free.length === 0) break;
    }
    return results;
  }

  explainIncompleteStdout({ id }: AttemptInfo): string {
    return `The stdout of ${id} may be incomplete.`;
  }

  refresh(): void {
    const changed = [...this.#changed];
    if (this.#hasStdout)
      for (const attempt of new Set([...changed, ...this.#record.attempts])) this.#copyNewStdout(attempt);
    this.#changed.clear();
    for (const attempt of changed) this.#recordAttempt(attempt);
    for (const event of this.events.slice(this.#recordedEvents)) this.#writer.addEvent(event);
    this.#recordedEvents = this.events.length;
    this.#recordStatuses();
    this.#writer.flush();
    for (const attempt of changed) this.#removeStdoutIfTaken(attempt);
  }

  describe(id: AttemptId): AttemptInfo {
    const attempt = this.#recordOf(id);
    const info = toAttemptInfo(attempt);
    return info.state === "RUNNING" ? { ...info, status: this.#record.statusOf(attempt) } : info;
  }

  describeRunning(): AttemptInfo[] {
    return [...this.#record.attempts].filter(({ kind }) => isMapOrReduce(kind)).map(({ id }) => this.describe(id));
  }

  nextChange(): Promise<void> {
    return this.#nextChange.promise;
  }

  /** Returns false if the spool could not be read. The client's own refresh then meets the error, and reports it. */
  #refreshAndNotify(): boolean {
    try {
      this.refresh();
      return true;
    } catch {
      return false;
    } finally {
      this.#nextChange.resolve();
      this.#nextChange = deferred();
    }
  }

  /** The client learns of new stdout only through `logBytes`, so it never removes a segment before it is copied. */
  #copyNewStdout({ id, logBytes }: AttemptRecord): void {
    const size = this.#spool.measure(id, logBytes.stdout);
    while (logBytes.stdout < size && this.#writer.roomFor("stdout") > 0) {
      const buffer = Buffer.allocUnsafe(Math.min(size - logBytes.stdout, READ_BUFFER_BYTES));
      const bytes = this.#spool.read(id, logBytes.stdout, buffer);
      if (bytes.length === 0) break;
      this.#writer.addLog(id, "stdout", logBytes.stdout, bytes);
      logBytes.stdout += bytes.length;
    }
    logBytes.stdout = size;
  }

  #recordAttempt(attempt: AttemptRecord): void {
    const { id, kind, outcome } = attempt;
    const state = attemptStateOf(attempt);
    if (state !== "RUNNING" && outcome?.kind === "failed") {
      const { stderr: _stderr, stack: _stack, ...failure } = outcome.failure;
      if (this.#remainingDetailedFailures > 0) this.#remainingDetailedFailures--;
      else this.#attempts.set(id, { ...attempt, outcome: { ...outcome, failure } });
    }
    this.#writer.addAttempt(this.describe(id));
    if (kind === "plan" && state === "SUCCEEDED" && outcome?.kind === "succeeded")
      this.#writer.addPlan(outcome.result);
  }

  #recordStatuses(): void {
    if (performance.now() - this.#statusesSampledAtMs < STATUS_INTERVAL_MS) return;
    this.#statusesSampledAtMs = performance.now();
    for (const attempt of this.#record.attempts) {
      const status = this.#record.statusOf(attempt);
      if (status === (this.#recordedStatuses.get(attempt) ?? "") || this.#remainingStatuses === 0) continue;
      this.#remainingStatuses--;
      this.#recordedStatuses.set(attempt, status);
      this.#writer.addAttempt(this.describe(attempt.id));
    }
  }

  #removeStdoutIfTaken(attempt: AttemptRecord): void {
    const isSizeFinal = attemptStateOf(attempt) !== "RUNNING" && !this.#changed.has(attempt);
    if (!isSizeFinal || this.#takenBytes.get(attempt.id) !== attempt.logBytes.stdout) return;
    this.#takenBytes.delete(attempt.id);
    this.#spool.removeLastSegment(attempt.id, attempt.logBytes.stdout);
  }

  #recordOf(id: AttemptId): AttemptRecord {
    return assertDefined(this.#attempts.get(id), "the tracker journals every attempt that it launches");
  }
}
