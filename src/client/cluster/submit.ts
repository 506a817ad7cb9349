import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import type { JobDetails, JobSummary, SubmitReply, SubmitRequest } from "../../protocol/api.ts";
import { refusal } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import type { JobSpec } from "../../model/spec.ts";
import { mapParts, partsOf, withOwnIntermediate } from "../../model/steps.ts";
import { ownUmask } from "../../system/umask.ts";
import { checkOutputOfDuplicate, environmentNotice, isMissing, uncheckedNotice } from "../duplicates.ts";
import { withStores } from "../stores.ts";
import type { Connection } from "./connection.ts";
import { isInSight, landmarksOf } from "./landmarks.ts";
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

type FinalReply = Exclude<SubmitReply, { outcome: "needsFiles" }>;

/** For one job, or one pipeline with its steps, which go in one request. It hashes each file once. */
export class Submitter {
  readonly #connection: Connection;
  readonly #options: SubmitOptions;
  readonly #parcelsBySource = new Map<string, Parcel>();
  readonly #warnings = new Set<string>();

  constructor(connection: Connection, options: SubmitOptions) {
    this.#connection = connection;
    this.#options = options;
  }

  async submit(given: JobSpec): Promise<Submission> {
    const spec = await this.#prepare(given);
    const reply = await this.#send(spec, false);
    if (reply.outcome === "admissible") throw new Error("the tracker took a submission for a dry run");
    if (reply.outcome === "accepted") await this.#warnOfCredentials(spec, reply.job.id);
    else await this.#reviewDuplicate(spec, reply);
    return { ...reply.job, isDuplicate: reply.outcome === "duplicate" && !reply.isResent };
  }

  async check(given: JobSpec): Promise<JobSummary | null> {
    const spec = await this.#prepare(given);
    const reply = await this.#send(spec, true);
    if (reply.outcome === "duplicate") await this.#reviewDuplicate(spec, reply);
    return reply.outcome === "admissible" ? null : reply.job;
  }

  #prepare(given: JobSpec): Promise<JobSpec> {
    return mapParts(withOwnIntermediate(given), async (part) => {
      const spec = await withStores(part);
      if (spec.stores) await (await import("../store-check.ts")).checkStores(spec, (text) => this.#warn(text));
      const umask = spec.umask ?? ownUmask(); // A rerun keeps that of the files which it adds to.
      return packFiles(
        { ...spec, umask, landmarks: landmarksOf(spec) },
        this.#options.signal,
        this.#parcelsBySource,
      );
    });
  }

  async #send(spec: JobSpec, dryRun: boolean): Promise<FinalReply> {
    const { key, retryFailed = false, signal } = this.#options;
    const request: SubmitRequest = { spec, key, requestId: randomUUID(), retryFailed, dryRun, host: hostname() };
    if (retryFailed && spec.kind === "pipeline" && spec.result !== null)
      request.isOutputMissing = await isMissing(spec.result, spec.stores);
    for (let round = 0; round <= MAX_STAGING_ROUNDS; round++) {
      signal?.throwIfAborted();
      const reply = await this.#connection.json<SubmitReply>({
        method: "POST",
        path: "/jobs",
        json: request,
        retry: "untilSure",
        giveUp: signal,
      });
      if (reply.outcome !== "needsFiles") return reply;
      for (const hash of reply.missing) await this.#stage(spec, hash);
    }
    throw refusal(
      "STAGING_QUOTA",
      "The job's files kept being pushed out of your quota by other submissions.",
      "Submit large jobs one at a time.",
    );
  }

  async #stage(spec: JobSpec, hash: string): Promise<void> {
    const parcel = [...this.#parcelsBySource.values()].find(({ sha256 }) => sha256 === hash);
    if (!parcel) {
      const file = partsOf(spec)
        .flatMap((part) => part.spec.files)
        .find(({ staged }) => staged?.sha256 === hash);
      throw refusal(
        "FILE_MISSING",
        `${file?.source}, which the job ships, is gone, and the tracker no longer has it.`,
        "Put it back.",
      );
    }
    await this.#connection.json({
      method: "PUT",
      path: `/files/${hash}`,
      upload: () => ({ stream: parcel.open(), bytes: parcel.bytes }),
      signal: this.#options.signal,
      stallMs: UPLOAD_STALL_MS,
    });
  }

  /** Whoever does not follow the job must still hear when its credentials expire. */
  async #warnOfCredentials(spec: JobSpec, job: JobId): Promise<void> {
    if (!spec.stores && !partsOf(spec).some((part) => part.spec.stores)) return;
    const details = await this.#connection.json<JobDetails>({ path: `/jobs/${job}` }).catch(() => null);
    for (const text of details?.warnings ?? []) this.#warn(text);
  }

  async #reviewDuplicate(spec: JobSpec, reply: SubmitReply & { outcome: "duplicate" }): Promise<void> {
    const { job, isResent, changedVariables, output } = reply;
    if (isResent) return;
    if (changedVariables.length > 0) this.#warn(environmentNotice(job.id, changedVariables));
    if (job.state !== "SUCCEEDED" || !output) return;
    if (isInSight(output, job.submitHost))
      await checkOutputOfDuplicate(job.id, output, spec.stores, (text) => this.#warn(text));
    else this.#warn(uncheckedNotice(job.id, `This machine may not see ${output.path} as the workers do.`));
  }

  /** Each step of a pipeline would give the same warning. */
  #warn(text: string): void {
    if (!this.#warnings.has(text)) this.#options.onWarning?.(text);
    this.#warnings.add(text);
  }
}
