import { isFinalState, type JobDetails, type JobState, type JobSummary } from "../../model/job-status.ts";
import { MAX_LONG_POLL_MS } from "../../model/limits.ts";
import type { JobSpec, Priority } from "../../model/spec.ts";
import type { AttemptInfo, CompletionEvent, JobFilter, Reason } from "../../protocol/api.ts";
import { readCompletionEvents, type AttemptSource, type FollowOptions } from "../backend/attempt-source.ts";
import type { SubmitOptions, WaitOptions } from "../backend/backend.ts";
import { readJobLogs, readJobStdout, type LogChunk, type LogOptions } from "../backend/job-logs.ts";
import { ClusterAttemptSource } from "./cluster-attempt-source.ts";
import { encodePathSegment, type TrackerConnection } from "./connection.ts";
import { fetchPaginated } from "./pagination.ts";
import { JobSubmitter, type Submission } from "./submit.ts";

const PROGRESS_INTERVAL_MS = 500;
/** The tracker removes logs in small batches, and answers only after the last batch. */
const DELETE_LOGS_TIMEOUT_MS = 10 * 60_000;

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

  /** Rejects as `submit` would, and submits nothing. Resolves to the idempotency key's job, if there is one. */
  check(spec: JobSpec, options: SubmitOptions = {}): Promise<JobSummary | null> {
    return new JobSubmitter(this.#connection, options).check(spec);
  }

  /** Lists the newest jobs first. The default `limit` is 100. */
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

  /**
   * Resolves to the job's state, after waiting up to `waitMs` for it to end. A job whose commit is complete still
   * succeeds.
   */
  async kill(job: string, { waitMs = 0 }: { waitMs?: number } = {}): Promise<JobState> {
    const path = `/jobs/${encodePathSegment(job)}/kill`;
    const { state } = await this.#connection.json<{ state: JobState }>({ method: "POST", path, query: { waitMs } });
    return state;
  }

  /** Explains in plain words why the job waits or is slow. */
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

  /** Lists the job's attempts in order of launch, including those of its plan, commit and abort. */
  attempts(job: string): Promise<AttemptInfo[]> {
    return this.attemptsOf(job).list();
  }

  /** Stops an attempt. Its task runs again, without using up one of its tries. */
  async killAttempt(attempt: string): Promise<void> {
    await this.#connection.json({
      method: "POST",
      path: `/attempts/${encodePathSegment(attempt)}/kill`,
      retry: "ifNeverSent",
    });
  }

  /** Stops an attempt, and counts it as one of its task's tries. */
  async failAttempt(attempt: string): Promise<void> {
    await this.#connection.json({
      method: "POST",
      path: `/attempts/${encodePathSegment(attempt)}/fail`,
      retry: "ifNeverSent",
    });
  }

  /** Yields the ends of the job's maps and reduces, starting at the event numbered `from`. */
  events(job: string, options: FollowOptions & { from?: number } = {}): AsyncGenerator<CompletionEvent> {
    return readCompletionEvents(this.attemptsOf(job), options);
  }

  /** Yields stderr as it comes, and commands' stdout in the order of their indexes. */
  logs(job: string, options: LogOptions = {}): AsyncGenerator<LogChunk> {
    return readJobLogs(this.attemptsOf(job), options);
  }

  /** Yields the result of a job that has ended and had no output folder: its successful attempts' stdout, in order. */
  stdout(job: string, { signal }: { signal?: AbortSignal } = {}): AsyncGenerator<LogChunk> {
    return readJobStdout(this.attemptsOf(job), signal);
  }

  /** Deletes the logs of a job that has ended. Resolves to how many bytes that frees of its owner's quota. */
  async deleteLogs(job: string): Promise<number> {
    const path = `/jobs/${encodePathSegment(job)}/logs`;
    const request = { method: "DELETE", path, stallMs: DELETE_LOGS_TIMEOUT_MS } as const;
    const { freedBytes } = await this.#connection.json<{ freedBytes: number }>(request);
    return freedBytes;
  }

  /** @internal */
  attemptsOf(job: string): AttemptSource {
    return new ClusterAttemptSource(this.#connection, job);
  }
}
