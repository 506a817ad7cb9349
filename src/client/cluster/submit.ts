import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import type { JobDetails, JobFilter, JobSummary, SubmitReply, SubmitRequest, UserInfo } from "../../model/api.ts";
import { refusal } from "../../model/errors.ts";
import { isReplaceable } from "../../model/essence.ts";
import type { JobId } from "../../model/ids.ts";
import type { JobSpec } from "../../model/spec.ts";
import { launchSteps, partsOf } from "../pipelines.ts";
import { withStores } from "../stores.ts";
import type { Connection } from "./connection.ts";
import { landmarksOf } from "./landmarks.ts";
import { packFiles, type Parcel } from "./parcels.ts";

/** One is enough, unless the user's other submissions push these files out of the quota meanwhile. */
const MAX_STAGING_ROUNDS = 5;
/** The tracker flushes a whole file before it answers. */
const UPLOAD_STALL_MS = 60_000;

export interface SubmitOptions {
  /** The same key gives the same job, never a second one, for as long as that job is in history. */
  key?: string;
  /** Replace the key's job if it failed or was killed. */
  retryFailed?: boolean;
  /** Stops the staging and the retries. A request that is under way still gets its answer. */
  signal?: AbortSignal;
  onWarning?: (text: string) => void;
}

export interface Submission extends JobSummary {
  /** The job was there already, under this key. */
  isDuplicate: boolean;
}

interface KnownJobs {
  list(filter: JobFilter): Promise<JobSummary[]>;
  kill(job: JobId): Promise<unknown>;
}

/** For one job or one pipeline. It hashes each file once, however many checks and steps ship it. */
export class Submitter {
  readonly #connection: Connection;
  readonly #jobs: KnownJobs;
  readonly #parcels = new Map<string, Parcel>();

  constructor(connection: Connection, jobs: KnownJobs) {
    this.#connection = connection;
    this.#jobs = jobs;
  }

  async submit(spec: JobSpec, options: SubmitOptions): Promise<Submission> {
    if (spec.kind !== "pipeline") return this.#submitOne(spec, options);
    await this.check(spec, options); // So that no step starts, only for a later one to be refused.
    const made: JobId[] = [];
    try {
      const whole = await launchSteps(spec, async (name, step) => {
        const key = options.key && `${options.key}/${name}`;
        const { id, isDuplicate } = await this.#submitOne(step, { ...options, key });
        if (!isDuplicate) made.push(id);
        return id;
      });
      return await this.#submitOne(whole, options);
    } catch (error) {
      for (const id of made.toReversed()) await this.#jobs.kill(id).catch(() => {}); // What went wrong first is what to tell of.
      throw error;
    }
  }

  async check(spec: JobSpec, options: SubmitOptions): Promise<JobSummary | null> {
    if (spec.kind !== "pipeline") {
      const reply = await this.#send(spec, options, true);
      return reply.outcome === "admissible" ? null : reply.job;
    }
    const earlier = options.key === undefined ? undefined : await this.#holderOf(options.key);
    if (earlier && !(options.retryFailed && isReplaceable(earlier.state))) return earlier;
    for (const step of partsOf(spec)) await this.check(step.spec, { signal: options.signal });
    return null;
  }

  async #holderOf(key: string): Promise<JobSummary | undefined> {
    const { name: user } = await this.#connection.json<UserInfo>({ path: "/me" });
    return (await this.#jobs.list({ key, user }))[0];
  }

  async #submitOne(spec: JobSpec, options: SubmitOptions): Promise<Submission> {
    const reply = await this.#send(spec, options, false);
    if (reply.outcome === "admissible") throw new Error("the tracker took a submission for a dry run");
    return { ...reply.job, isDuplicate: reply.outcome === "duplicate" && !reply.isResent };
  }

  async #send(
    given: JobSpec,
    { key, retryFailed = false, signal, onWarning = () => {} }: SubmitOptions,
    dryRun: boolean,
  ): Promise<Exclude<SubmitReply, { outcome: "needsFiles" }>> {
    const original = await withStores(given);
    if (original.stores) await (await import("../store-check.ts")).checkStores(original, onWarning);
    const { spec, parcels } = await packFiles(
      { ...original, landmarks: landmarksOf(original) },
      signal,
      this.#parcels,
    );
    const request: SubmitRequest = { spec, key, requestId: randomUUID(), retryFailed, dryRun, host: hostname() };
    for (let round = 0; round <= MAX_STAGING_ROUNDS; round++) {
      signal?.throwIfAborted();
      const reply = await this.#connection.json<SubmitReply>({
        method: "POST",
        path: "/jobs",
        json: request,
        retry: "untilSure",
        giveUp: signal,
      });
      // Whoever does not follow the job must still hear when its credentials expire.
      if (reply.outcome === "accepted" && spec.stores)
        await this.#connection.json<JobDetails>({ path: `/jobs/${reply.job.id}` }).then(
          ({ warnings }) => warnings.forEach((text) => onWarning(text)),
          () => {},
        );
      if (reply.outcome !== "needsFiles") return reply;
      for (const hash of reply.missing) {
        const parcel = parcels.get(hash);
        if (!parcel)
          throw refusal(
            "FILE_MISSING",
            `${spec.files.find(({ staged }) => staged?.sha256 === hash)?.source}, which the job ships, is gone, and the tracker no longer has it.`,
            "Put it back.",
          );
        const upload = () => ({ stream: parcel.open(), bytes: parcel.bytes });
        await this.#connection.json({
          method: "PUT",
          path: `/files/${parcel.sha256}`,
          upload,
          signal,
          stallMs: UPLOAD_STALL_MS,
        });
      }
    }
    throw refusal(
      "STAGING_QUOTA",
      "The job's files kept being pushed out of your quota by other submissions.",
      "Submit large jobs one at a time.",
    );
  }
}
