import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import type { SubmitReply, SubmitRequest } from "../../protocol/schemas/api.ts";
import type { JobDetails, JobSummary } from "../../model/job-status.ts";
import { howdahError } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import type { JobSpec } from "../../model/spec.ts";
import { mapJobAndSteps, listRunnableSpecs, withNewIntermediateId } from "../../model/pipeline-steps.ts";
import { readUmask } from "../../system/umask.ts";
import type { SubmitOptions } from "../backend/backend.ts";
import { checkDuplicateSubmission, isOutputAbsent } from "../duplicate-submissions.ts";
import { attachStoreCredentials } from "../store-credentials.ts";
import type { TrackerConnection } from "./connection.ts";
import { isOutputVisibleHere, buildSharedPathProbes } from "./shared-path-probes.ts";
import { prepareUploads, type FileUpload } from "../uploads.ts";

/** A second round of uploads is needed only if the user's other jobs push this job's files out of the quota. */
const MAX_STAGING_ROUNDS = 5;
/** The tracker flushes a whole file before it answers. */
const UPLOAD_STALL_MS = 60_000;

export interface Submission extends JobSummary {
  /** Whether the job was there already, under the same idempotency key. */
  isDuplicate: boolean;
}

type FinalReply = Exclude<SubmitReply, { outcome: "needsFiles" }>;

/** Submits one job, or one pipeline with its steps in a single request. Each shipped file is hashed only once. */
export class JobSubmitter {
  readonly #connection: TrackerConnection;
  readonly #options: SubmitOptions;
  readonly #uploadsBySource = new Map<string, FileUpload>();
  readonly #warnings = new Set<string>();

  constructor(connection: TrackerConnection, options: SubmitOptions) {
    this.#connection = connection;
    this.#options = options;
  }

  async submit(original: JobSpec): Promise<Submission> {
    const spec = await this.#prepare(original);
    const reply = await this.#send(spec, false);
    if (reply.outcome === "admissible") throw new Error("the tracker took a submission for a dry run");
    if (reply.outcome === "accepted") await this.#warnOfExpiringCredentials(spec, reply.job.id);
    else await this.#checkDuplicateSubmission(spec, reply);
    return { ...reply.job, isDuplicate: reply.outcome === "duplicate" && !reply.isResent };
  }

  async check(original: JobSpec): Promise<JobSummary | null> {
    const spec = await this.#prepare(original);
    const reply = await this.#send(spec, true);
    if (reply.outcome === "duplicate") await this.#checkDuplicateSubmission(spec, reply);
    return reply.outcome === "admissible" ? null : reply.job;
  }

  #prepare(original: JobSpec): Promise<JobSpec> {
    return mapJobAndSteps(withNewIntermediateId(original), async (part) => {
      const spec = await attachStoreCredentials(part);
      if (spec.stores) {
        const { checkStoreCredentials } = await import("../store-check.ts");
        await checkStoreCredentials(spec, (text) => this.#warnOnce(text));
      }
      const umask = spec.umask ?? readUmask(); // A rerun keeps the umask of the job whose output it adds to.
      return prepareUploads(
        { ...spec, umask, landmarks: buildSharedPathProbes(spec) },
        this.#options.signal,
        this.#uploadsBySource,
      );
    });
  }

  async #send(spec: JobSpec, dryRun: boolean): Promise<FinalReply> {
    const { key, reservation, retryFailed = false, signal } = this.#options;
    const request: SubmitRequest = {
      spec,
      key,
      reservation,
      requestId: randomUUID(),
      retryFailed,
      dryRun,
      host: hostname(),
    };
    if (retryFailed && spec.kind === "pipeline" && spec.result !== null)
      request.isOutputMissing = await isOutputAbsent(spec.result, spec.stores);
    for (let round = 0; round <= MAX_STAGING_ROUNDS; round++) {
      signal?.throwIfAborted();
      const reply = await this.#connection.json<SubmitReply>({
        method: "POST",
        path: "/jobs",
        json: request,
        retry: "untilOutcomeKnown",
        retrySignal: signal,
      });
      if (reply.outcome !== "needsFiles") return reply;
      for (const hash of reply.missing) await this.#uploadFile(spec, hash);
    }
    throw howdahError(
      "STAGING_QUOTA",
      "The job's files kept being pushed out of your quota by other submissions.",
      "Submit large jobs one at a time.",
    );
  }

  async #uploadFile(spec: JobSpec, hash: string): Promise<void> {
    const fileUpload = [...this.#uploadsBySource.values()].find(({ sha256 }) => sha256 === hash);
    if (!fileUpload) {
      const file = listRunnableSpecs(spec)
        .flatMap((part) => part.spec.files)
        .find(({ staged }) => staged?.sha256 === hash);
      throw howdahError(
        "FILE_MISSING",
        `${file?.source}, which the job ships, is gone, and the tracker no longer has it.`,
        "Put it back.",
      );
    }
    await this.#connection.json({
      method: "PUT",
      path: `/files/${hash}`,
      upload: () => ({ stream: fileUpload.open(), bytes: fileUpload.bytes }),
      signal: this.#options.signal,
      stallMs: UPLOAD_STALL_MS,
    });
  }

  /** A user who does not follow the job must still hear when its credentials expire. */
  async #warnOfExpiringCredentials(spec: JobSpec, job: JobId): Promise<void> {
    if (!spec.stores && !listRunnableSpecs(spec).some((part) => part.spec.stores)) return;
    const details = await this.#connection.json<JobDetails>({ path: `/jobs/${job}` }).catch(() => null);
    for (const text of details?.warnings ?? []) this.#warnOnce(text);
  }

  async #checkDuplicateSubmission(spec: JobSpec, reply: SubmitReply & { outcome: "duplicate" }): Promise<void> {
    const { job, isResent, changedVariables, output } = reply;
    if (isResent) return;
    const isVisible = output !== null && isOutputVisibleHere(output, job.submitHost);
    const duplicate = { job, changedVariables, output, isOutputVisibleHere: isVisible };
    await checkDuplicateSubmission(duplicate, spec.stores, (text) => this.#warnOnce(text));
  }

  /** Each step of a pipeline would give the same warning. */
  #warnOnce(text: string): void {
    if (!this.#warnings.has(text)) this.#options.onWarning?.(text);
    this.#warnings.add(text);
  }
}
