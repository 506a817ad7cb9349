// The jobs that one driver JVM submits, and the local folder in which Hadoop's client stages their files.

import { readdirSync } from "node:fs";
import { join } from "node:path";
import type { Backend } from "../../../client/backend/backend.ts";
import type { JobDetails } from "../../../model/job-status.ts";
import type { JobIdReservation } from "../../../protocol/api.ts";
import { applicationIdOf } from "../../../protocol/yarn.ts";
import { removeTree } from "../../../storage/local-fs/file-operations.ts";
import { assertDefined } from "../../../util/assert.ts";
import { logAsHadoop } from "../hadoop-log.ts";
import { translateJavaJob, type JavaSubmission } from "../../java/spec/java-spec.ts";
import type { DriverStores } from "./driver-stores.ts";
import { FollowedJob } from "./followed-job.ts";

export const warnAsHadoop = (text: string): void => logAsHadoop("WARN", "howdah.Client", text);

export class DriverSession {
  readonly #home: string;
  readonly #backend: Backend;
  readonly #temporaryFolder: string;
  readonly #stores: DriverStores;
  readonly #reservations = new Map<string, JobIdReservation>();
  readonly #jobs = new Map<string, FollowedJob>();
  readonly #folderByJob = new Map<string, string>();
  #stagingFolderCount = 0;
  /** An interrupted driver may be in the middle of a submission, and its other threads may go on to make more. */
  #isInterrupted = false;

  constructor(home: string, backend: Backend, temporaryFolder: string, stores: DriverStores) {
    this.#temporaryFolder = temporaryFolder;
    this.#stores = stores;
    this.#home = home;
    this.#backend = backend;
  }

  /**
   * Names a new folder, which Hadoop's client then makes. The client refuses a folder that exists already unless its owner
   * is the Hadoop user, who with HADOOP_USER_NAME or Kerberos is not the account that the driver runs under.
   */
  nextStagingFolder(): string {
    this.#stagingFolderCount++;
    return join(this.#temporaryFolder, `staging-${this.#stagingFolderCount}`);
  }

  /** Hadoop's client reads a job's properties from this file, and takes a missing file for an empty one. */
  jobFileOf(job: string): string {
    return join(this.#folderByJob.get(job) ?? join(this.#temporaryFolder, job), "job.xml");
  }

  find(job: string): FollowedJob | undefined {
    return this.#jobs.get(job);
  }

  async reserveJobId(): Promise<string> {
    const reservation = await this.#backend.reserveJobId();
    this.#reservations.set(reservation.id, reservation);
    return reservation.id;
  }

  async submit(submission: JavaSubmission): Promise<JobDetails> {
    const reservation = assertDefined(this.#reservations.get(submission.id), "Hadoop reserves a job's id first");
    const spec = await translateJavaJob(this.#home, submission, warnAsHadoop, this.#stores.roots);
    const accepted = await this.#backend.submit(spec, {
      reservation,
      sharesSlots: true,
      onWarning: warnAsHadoop,
      onStderr: () => {},
    });
    logAsHadoop("INFO", "howdah.Client", `Running ${accepted.description}.`);
    logAsHadoop("INFO", "impl.YarnClientImpl", `Submitted application ${applicationIdOf(reservation.id)}`);
    const job = new FollowedJob(this.#backend, accepted, await this.#backend.get(reservation.id), warnAsHadoop);
    this.#jobs.set(reservation.id, job);
    this.#folderByJob.set(reservation.id, submission.folder);
    void job.ended.then(() => removeStagedFiles(submission.folder));
    if (this.#isInterrupted) await this.killLocalJobs();
    return job.details;
  }

  /** A cluster's jobs go on when their driver is interrupted, as under YARN. */
  async killLocalJobs(): Promise<void> {
    this.#isInterrupted = true;
    const localJobs = [...this.#jobs.values()].filter(({ accepted }) => accepted.runsIn === "thisProcess");
    await Promise.all(localJobs.map(({ accepted }) => this.#backend.kill(accepted.job.id)));
  }

  /** Waits for the local jobs, because a driver may exit as soon as it has submitted one. */
  async close(): Promise<void> {
    const jobs = [...this.#jobs.values()];
    for (const job of jobs) if (job.accepted.runsIn === "cluster") job.stopFollowing();
    await Promise.all(jobs.map(({ ended }) => ended));
    for (const [id, reservation] of this.#reservations)
      if (!this.#jobs.has(id)) this.#backend.releaseJobId?.(reservation);
  }
}

/** A driver may run thousands of jobs, each with a copy of its jars. */
function removeStagedFiles(folder: string): void {
  for (const name of readdirSync(folder)) if (name !== "job.xml") removeTree(join(folder, name));
}
