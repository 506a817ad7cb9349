import { createWriteStream } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { hasErrorCode } from "../../model/errors.ts";
import type { JobState, JobDetails, JobSummary } from "../../model/job-status.ts";
import { ownedOutputOf } from "../../model/pipeline-steps.ts";
import type { IndexRange, JobSpec, OwnedOutput, ShippedFile } from "../../model/spec.ts";
import type { JobFilter, JobIdReservation, Reason } from "../../protocol/api.ts";
import type { RerunSpec } from "../../model/resubmission/rerun.ts";
import type { JobSnapshot } from "../../protocol/report.ts";
import type { TrackerAccess } from "../../system/env-file.ts";
import type { AttemptSource } from "../backend/attempt-source.ts";
import type { AcceptedJob, Backend, BackendSubmitOptions, SubmitOptions, WaitOptions } from "../backend/backend.ts";
import { validateTrackerAccess } from "../login.ts";
import { encodePathSegment, TrackerConnection, type RetryOptions } from "./connection.ts";
import { fetchJobSnapshots } from "./job-snapshots.ts";
import { Jobs } from "./jobs.ts";

/** Runs jobs on a cluster. Most methods are those of the public `Jobs` client. */
export class ClusterBackend implements Backend {
  readonly supportsDependencies = true;
  readonly dryRunMessage: string;
  readonly #connection: TrackerConnection;
  readonly #jobs: Jobs;

  constructor(tracker: TrackerAccess, options: RetryOptions) {
    this.#connection = new TrackerConnection(validateTrackerAccess(tracker), options);
    this.#jobs = new Jobs(this.#connection);
    this.dryRunMessage = `The tracker at ${this.#connection.url} would accept this job. Nothing was submitted.`;
  }

  reserveJobId(): Promise<JobIdReservation> {
    return this.#connection.json({ method: "POST", path: "/job-ids" });
  }

  async submit(spec: JobSpec, options: BackendSubmitOptions): Promise<AcceptedJob> {
    const { isDuplicate, ...job } = await this.#jobs.submit(spec, options);
    if (options.slots !== undefined || options.scratch !== undefined)
      options.onWarning?.("--slots and --scratch have no effect on a cluster.");
    const description = `${job.id} (${job.name}) on ${this.#connection.url}, in the queue ${job.queue}`;
    return { job, isDuplicate, description, runsIn: "cluster", release: async () => {} };
  }

  check(spec: JobSpec, options: SubmitOptions): Promise<JobSummary | null> {
    return this.#jobs.check(spec, options);
  }

  list(filter: JobFilter): Promise<JobSummary[]> {
    return this.#jobs.list(filter);
  }

  get(job: string): Promise<JobDetails> {
    return this.#jobs.get(job);
  }

  wait(job: string, options?: WaitOptions): Promise<JobDetails> {
    return this.#jobs.wait(job, options);
  }

  kill(job: string, options?: { waitMs?: number }): Promise<JobState> {
    return this.#jobs.kill(job, options);
  }

  why(job: string): Promise<Reason[]> {
    return this.#jobs.why(job);
  }

  async indexes(job: string): Promise<IndexRange[] | null> {
    const path = `/jobs/${encodePathSegment(job)}/indexes`;
    const { indexes } = await this.#connection.json<{ indexes: IndexRange[] | null }>({ path });
    return indexes;
  }

  snapshots(job: string): Promise<JobSnapshot[]> {
    return fetchJobSnapshots(this.#connection, job);
  }

  attemptsOf(job: string): AttemptSource {
    return this.#jobs.attemptsOf(job);
  }

  deleteLogs(job: string): Promise<number> {
    return this.#jobs.deleteLogs(job);
  }

  async rerunSpec(job: string, map?: number): Promise<RerunSpec> {
    return this.#connection.json({ path: `/jobs/${encodePathSegment(job)}/recipe`, query: { map } });
  }

  async outputOf(job: string): Promise<OwnedOutput | null> {
    return ownedOutputOf(await this.rerunSpec(job));
  }

  async restoreShippedFile(
    job: string,
    { staged, ...file }: ShippedFile,
    folder: string,
  ): Promise<ShippedFile | null> {
    if (!staged) return null;
    const source = join(folder, staged.sha256);
    try {
      await this.#connection.call({ path: `/jobs/${encodePathSegment(job)}/files/${staged.sha256}` }, (response) =>
        pipeline(response, createWriteStream(source, { mode: 0o700 })),
      );
    } catch (error) {
      if (hasErrorCode(error, "NOT_FOUND")) return null;
      throw error;
    }
    return { ...file, source, archive: staged.isFolder ? "tar" : file.archive, visibility: "job" };
  }
}
