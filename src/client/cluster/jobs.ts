import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type { AttemptInfo, CompletionEvent, JobFilter, Reason } from "../../protocol/api.ts";
import type { CompletionEventPage } from "../../protocol/schemas/api.ts";
import type { RerunSpec } from "../../model/resubmission/rerun.ts";
import { jobIdOfAttempt } from "../../model/ids.ts";
import { MAX_PAGE_ITEMS, MAX_LONG_POLL_MS } from "../../model/limits.ts";
import { decodeLogBatch } from "../../protocol/log-batch.ts";
import type { LogStream } from "../../protocol/messages.ts";
import type { IndexRange, JobSpec, OwnedOutput, Priority } from "../../model/spec.ts";
import { isFinalState, type JobState, type JobDetails, type JobSummary } from "../../model/job-status.ts";
import { ownedOutputOf } from "../../model/pipeline-steps.ts";
import { readResponseBody } from "../../net/http-client.ts";
import { encodePathSegment, type TrackerConnection } from "./connection.ts";
import { streamJobLogs, readLogsToEnd, type LogChunk, type LogRangeReader } from "./job-logs.ts";
import { fetchPaginated } from "./pagination.ts";
import { JobSubmitter, type Submission, type SubmitOptions } from "./submit.ts";

const PROGRESS_INTERVAL_MS = 500;
const BUSY_PAUSE_MS = 100;
const IDLE_PAUSE_MS = 100;
/** The tracker removes logs in small steps, and says nothing until the last. */
const DELETE_LOGS_TIMEOUT_MS = 10 * 60_000;

export interface WaitOptions {
  /** Called about twice a second. */
  onProgress?: (job: JobDetails) => void;
  /** Stops the waiting, and not the job. */
  signal?: AbortSignal;
}

export interface FollowOptions {
  /** Go on until the job has ended. */
  follow?: boolean;
  signal?: AbortSignal;
}

export interface LogOptions extends FollowOptions {
  attempt?: string;
  stream?: LogStream;
  /** Of each task's stdout, only that of the attempt which ended it. */
  lastAttemptsOnly?: boolean;
  /** Every task's stdout as it comes, like stderr, and not in the order of the tasks. */
  interleave?: boolean;
  /** @internal */
  reportsLostWorkers?: boolean;
}

/** A cluster's jobs. Waiting and following outlast a restart of the tracker. */
export class Jobs {
  readonly #connection: TrackerConnection;

  /** @internal */
  constructor(connection: TrackerConnection) {
    this.#connection = connection;
  }

  /** Resolves once the job is stored. However often the request has to be sent, it makes one job. */
  submit(spec: JobSpec, options: SubmitOptions = {}): Promise<Submission> {
    return new JobSubmitter(this.#connection, options).submit(spec);
  }

  /** Rejects as `submit` would, and submits nothing. Resolves to the key's job, if it has one. */
  check(spec: JobSpec, options: SubmitOptions = {}): Promise<JobSummary | null> {
    return new JobSubmitter(this.#connection, options).check(spec);
  }

  /** Newest first, and 100 unless `limit` says otherwise. */
  list({ limit = 100, ...filter }: JobFilter = {}): Promise<JobSummary[]> {
    return fetchPaginated(this.#connection, "/jobs", limit, (found: JobSummary[]) => ({
      ...filter,
      before: found.at(-1)?.id ?? filter.before,
    }));
  }

  async get(job: string): Promise<JobDetails> {
    return this.#connection.json({ path: `/jobs/${encodePathSegment(job)}` });
  }

  /** Resolves when the job has ended, however it ended. */
  async wait(job: string, { onProgress, signal }: WaitOptions = {}): Promise<JobDetails> {
    const query = { waitMs: onProgress ? PROGRESS_INTERVAL_MS : MAX_LONG_POLL_MS };
    for (;;) {
      const details = await this.#connection.json<JobDetails>({
        path: `/jobs/${encodePathSegment(job)}`,
        query,
        signal,
        retry: "forever",
      });
      onProgress?.(details);
      if (isFinalState(details.state)) return details;
    }
  }

  /** Resolves to the job's state, after waiting up to `waitMs` for it to end. It succeeds if its commit was complete. */
  async kill(job: string, { waitMs = 0 }: { waitMs?: number } = {}): Promise<JobState> {
    return (
      await this.#connection.json<{ state: JobState }>({
        method: "POST",
        path: `/jobs/${encodePathSegment(job)}/kill`,
        query: { waitMs },
      })
    ).state;
  }

  /** Why it waits or is slow, in plain words. */
  async why(job: string): Promise<Reason[]> {
    return this.#connection.json({ path: `/jobs/${encodePathSegment(job)}/why` });
  }

  async setPriority(job: string, priority: Priority): Promise<void> {
    await this.#connection.json({
      method: "PUT",
      path: `/jobs/${encodePathSegment(job)}/priority`,
      json: { priority },
    });
  }

  /** In order of launch, steps too. */
  attempts(job: string): Promise<AttemptInfo[]> {
    return fetchPaginated(
      this.#connection,
      `/jobs/${encodePathSegment(job)}/attempts`,
      Infinity,
      (found: AttemptInfo[]) => ({
        from: found.length,
      }),
    );
  }

  /** Its task runs again, at no cost. */
  async killAttempt(attempt: string): Promise<void> {
    await this.#connection.json({
      method: "POST",
      path: `/attempts/${encodePathSegment(attempt)}/kill`,
      retry: "ifNeverSent",
    });
  }

  /** It uses up one of its task's tries. */
  async failAttempt(attempt: string): Promise<void> {
    await this.#connection.json({
      method: "POST",
      path: `/attempts/${encodePathSegment(attempt)}/fail`,
      retry: "ifNeverSent",
    });
  }

  /** The ends of the job's maps and reduces, from the event numbered `from`. */
  async *events(
    job: string,
    { from = 0, ...options }: FollowOptions & { from?: number } = {},
  ): AsyncGenerator<CompletionEvent> {
    for await (const page of this.#pollEventPages(job, from, options, false)) yield* page.events;
  }

  /** Stderr as it comes, and commands' stdout in the order of their indexes. */
  logs(job: string, options: LogOptions = {}): AsyncGenerator<LogChunk> {
    const { attempt: onlyAttempt, stream: onlyStream, follow = false, signal } = options;
    const { lastAttemptsOnly = false, interleave = false, reportsLostWorkers = true } = options;
    return streamJobLogs({
      pages: this.#pollEventPages(job, 0, options, true),
      wants: (attempt, stream) => (onlyAttempt ?? attempt) === attempt && (onlyStream ?? stream) === stream,
      follow,
      lastAttemptsOnly,
      interleave,
      reportsLostWorkers,
      read: this.#createLogReader(job, signal, follow),
    });
  }

  /** The result of a job that has ended and had no output folder: the stdout of the attempts that won, in order. */
  async *stdout(job: string, { signal }: { signal?: AbortSignal } = {}): AsyncGenerator<LogChunk> {
    const succeededAttempts = (await this.attempts(job)).filter(
      ({ state, stdoutBytes }) => state === "SUCCEEDED" && stdoutBytes > 0,
    );
    succeededAttempts.sort((a, b) => a.index - b.index);
    yield* readLogsToEnd(this.#createLogReader(job, signal), succeededAttempts, "stdout");
  }

  /** Deletes the logs of a job that has ended. Resolves to how many bytes that frees of its owner's quota. */
  async deleteLogs(job: string): Promise<number> {
    const path = `/jobs/${encodePathSegment(job)}/logs`;
    const request = { method: "DELETE", path, stallMs: DELETE_LOGS_TIMEOUT_MS } as const;
    return (await this.#connection.json<{ freedBytes: number }>(request)).freedBytes;
  }

  /** @internal */
  logOf(attempt: AttemptInfo, stream: LogStream, offset: number): AsyncGenerator<LogChunk> {
    return readLogsToEnd(this.#createLogReader(jobIdOfAttempt(attempt.id), undefined), [attempt], stream, offset);
  }

  /** @internal */
  async indexes(job: string): Promise<IndexRange[] | null> {
    const path = `/jobs/${encodePathSegment(job)}/indexes`;
    return (await this.#connection.json<{ indexes: IndexRange[] | null }>({ path })).indexes;
  }

  /** @internal */
  rerunSpec(job: string, map?: number): Promise<RerunSpec> {
    return this.#connection.json({ path: `/jobs/${encodePathSegment(job)}/recipe`, query: { map } });
  }

  /** @internal */
  async outputOf(job: string): Promise<OwnedOutput | null> {
    return ownedOutputOf(await this.rerunSpec(job));
  }

  /** @internal */
  saveFile(job: string, sha256: string, path: string): Promise<void> {
    return this.#connection.call({ path: `/jobs/${encodePathSegment(job)}/files/${sha256}` }, (response) =>
      pipeline(response, createWriteStream(path, { mode: 0o700 })),
    );
  }

  #createLogReader(job: string, signal: AbortSignal | undefined, follow = false): LogRangeReader {
    const path = `/jobs/${encodePathSegment(job)}/logs/read`;
    return (ranges) =>
      this.#connection.call(
        { method: "POST", path, json: { ranges }, signal, retry: follow ? "forever" : undefined },
        async (response) => decodeLogBatch(await readResponseBody(response)),
      );
  }

  async *#pollEventPages(
    job: string,
    from: number,
    { follow, signal }: FollowOptions,
    onEveryChange: boolean,
  ): AsyncGenerator<CompletionEventPage> {
    const startedAtMs = performance.now();
    for (let revision = ""; ;) {
      const requestedAtMs = performance.now();
      const query = {
        from,
        limit: MAX_PAGE_ITEMS,
        waitMs: follow ? MAX_LONG_POLL_MS : 0,
        revision: onEveryChange ? revision : undefined,
      };
      const page = await this.#connection.json<CompletionEventPage>({
        path: `/jobs/${encodePathSegment(job)}/events`,
        query,
        signal,
        retry: follow ? "forever" : undefined,
      });
      yield page;
      if (page.done || (!follow && page.events.length < MAX_PAGE_ITEMS)) return;
      // A tracker that cannot write answers at once, with nothing.
      if (page.events.length === 0 && page.revision === revision) await sleep(IDLE_PAUSE_MS);
      // Asking once for each short task would cost the tracker more than running them. A short job is hardly delayed.
      const pauseMs =
        requestedAtMs + Math.min((requestedAtMs - startedAtMs) / 20, BUSY_PAUSE_MS) - performance.now();
      if (pauseMs > 1 && page.events.length < MAX_PAGE_ITEMS) await sleep(pauseMs);
      from += page.events.length;
      revision = page.revision;
    }
  }
}
