// The jobs that `mapred` and `yarn` work on.

import { connect, type Cluster } from "../../client/cluster/cluster.ts";
import type { Backend } from "../../client/backend/backend.ts";
import { openBackend } from "../../run-job/choose-backend.ts";
import { findHomeTracker } from "../home/home-settings.ts";
import type { JobDetails, JobSummary } from "../../model/job-status.ts";
import { hasErrorCode } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";

import { findApplications, MAX_APPLICATIONS, type ApplicationSearch } from "../../protocol/yarn.ts";
import type { Terminal } from "../../terminal/terminal.ts";

const CONNECT_RETRY_MS = 5000;
export const KILL_WAIT_MS = 10_000;
export const ACTIVE_APPLICATION_STATES = ["SUBMITTED", "ACCEPTED", "RUNNING"];

/** The home's cluster, or else this user's local jobs. */
export class HadoopBackend {
  readonly #cluster: Cluster | null;
  readonly jobs: Backend;

  /** `patienceMs` is how long a call keeps trying a tracker that does not answer. */
  static async open(terminal: Terminal, patienceMs = CONNECT_RETRY_MS): Promise<HadoopBackend> {
    const tracker = findHomeTracker();
    const onDelay = (reason: string) => terminal.warn(`${reason} Trying again.`);
    const jobs = await openBackend(tracker, { patienceMs, onWarning: terminal.warn });
    return new HadoopBackend(jobs, tracker && connect({ ...tracker, patienceMs, onDelay }));
  }

  private constructor(jobs: Backend, cluster: Cluster | null) {
    this.jobs = jobs;
    this.#cluster = cluster;
  }

  get isLocal(): boolean {
    return this.#cluster === null;
  }

  /** If there is no cluster, `connect` throws the error that says how to set one. */
  get cluster(): Cluster {
    return this.#cluster ?? connect();
  }

  findJobs(search: ApplicationSearch, queue?: string): Promise<JobSummary[]> {
    const limitOption = this.isLocal ? { limit: MAX_APPLICATIONS } : {};
    return findApplications((page) => this.jobs.list({ ...page, ...limitOption, queue }), search);
  }

  async findJob(id: JobId): Promise<JobDetails | null> {
    try {
      return await this.jobs.get(id);
    } catch (error) {
      if (hasErrorCode(error, "NOT_FOUND")) return null;
      throw error;
    }
  }
}
