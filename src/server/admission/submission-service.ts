import type { SubmittedJob } from "../../model/attempts/task-work.ts";
import { formatJobId, jobSerialOf, jobTermOf } from "../../model/ids.ts";
import { generateJobNonce } from "../../model/job-nonce.ts";
import { expandIntoJobs, listRunnableSpecs } from "../../model/pipeline-steps.ts";
import { predecessorJobOf, findLatestRerun } from "../../model/resubmission/rerun.ts";
import { canRetryFailedJob } from "../../model/resubmission/retry-failed.ts";
import { redactedJobName } from "../../model/secrets/redactor.ts";
import { outputPathOf, type JobSpec } from "../../model/spec.ts";
import type { SubmitReply, SubmitRequest } from "../../protocol/schemas/api.ts";
import type { Vault } from "../../system/vault.ts";
import { JobRecord } from "../../tracker/job-record.ts";
import { assertDefined } from "../../util/assert.ts";
import { KeyedMutex } from "../../util/concurrency.ts";
import { auditEntry, type Caller } from "../auth/audit.ts";
import type { CredentialManager } from "../credentials/credential-manager.ts";
import { findSubmission, toSubmissionColumn, releaseIdempotencyKey } from "../db/job-queries.ts";
import { toJobProgressRow } from "../db/row-mapping.ts";
import type { JobRow } from "../db/tables.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import type { JobHistory } from "../jobs/history.ts";
import type { LiveJobRegistry } from "../jobs/live-jobs.ts";
import type { JobQueryService } from "../jobs/query-service.ts";
import type { JobReservations } from "../jobs/reservations.ts";
import type { StagingArea } from "../staging/staging-area.ts";
import type { AdmissionController, AdmittedJob } from "./controller.ts";
import { resolveDependenciesToLatestReruns } from "./dependencies.ts";
import type { DuplicateResolver } from "./duplicates.ts";
import type { JobIdIssuer } from "./job-id-issuer.ts";

interface SubmissionServiceDependencies {
  database: TrackerDatabase;
  vault: Vault;
  admission: AdmissionController;
  jobIds: JobIdIssuer;
  duplicates: DuplicateResolver;
  staging: StagingArea;
  credentials: CredentialManager;
  reservations: JobReservations;
  liveJobs: LiveJobRegistry;
  jobQueries: JobQueryService;
  jobHistory: JobHistory;
  /** Called for each job, and each step of a pipeline, once it is durable. */
  onJobAccepted: (job: SubmittedJob) => void;
}

/**
 * Turns a request into a durable job. A pipeline and its steps are checked together and stored in one transaction.
 * A refusal is thrown, and the HTTP error handler audits it.
 */
export class SubmissionService {
  readonly #deps: SubmissionServiceDependencies;
  /** Serialises the copies of one submission, so that a later copy finds the first either durable or refused. */
  readonly #idempotencyMutex = new KeyedMutex();
  /** Serialises each user's reruns, so that no job gets two. */
  readonly #rerunMutex = new KeyedMutex();

  constructor(deps: SubmissionServiceDependencies) {
    this.#deps = deps;
  }

  submit(caller: Caller, request: SubmitRequest): Promise<SubmitReply> {
    const submission = deduplicationKeyOf(request);
    if (submission === null) return this.#submitNewJob(caller, request, null);
    return this.#withEarlierSubmission(caller, submission, async (earlier) => {
      if (!earlier) return this.#submitNewJob(caller, request, null);
      if (earlier.request_id === request.requestId) return this.#handleDuplicate(caller, earlier, earlier, request);
      const { jobQueries, jobHistory, duplicates } = this.#deps;
      const history = jobHistory.readerFor(caller);
      const latest = await findLatestRerun(jobQueries.idOf(earlier), history);
      if (!request.retryFailed || !(await canRetryFailedJob(latest, history))) {
        const latestRow = await jobQueries.findAuthorized(caller.user, "view", latest.id);
        return this.#handleDuplicate(caller, earlier, latestRow, request);
      }
      const spec = await duplicates.buildRetrySpec(caller, earlier, latest, request);
      return this.#submitNewJob(caller, { ...request, spec }, earlier);
    });
  }

  /**
   * Submits a spec that the tracker builds itself. A repeated request does not call `makeSpec`, which would then
   * fail.
   */
  submitOnce(caller: Caller, requestId: string, makeSpec: () => Promise<JobSpec>): Promise<SubmitReply> {
    const submitOptions = { requestId, retryFailed: false, dryRun: false, host: "" };
    return this.#withEarlierSubmission(caller, requestKeyOf(requestId), async (earlier) =>
      earlier
        ? this.#deps.duplicates.buildReply(caller, earlier, earlier, null)
        : this.#submitNewJob(caller, { ...submitOptions, spec: await makeSpec() }, null),
    );
  }

  #withEarlierSubmission(
    { user }: Caller,
    submission: string,
    work: (earlier: JobRow | undefined) => Promise<SubmitReply>,
  ): Promise<SubmitReply> {
    return this.#idempotencyMutex.runExclusive(`${user.name} ${submission}`, async () =>
      work(await findSubmission(this.#deps.database.db, user.name, submission)),
    );
  }

  async #handleDuplicate(
    caller: Caller,
    earlier: JobRow,
    latest: JobRow,
    request: SubmitRequest,
  ): Promise<SubmitReply> {
    const { database } = this.#deps;
    const reply = await this.#deps.duplicates.buildReply(caller, earlier, latest, request);
    database.audit(
      auditEntry(caller, submissionAuditAction(request), reply.job.id, describeSubmission(request), "DUPLICATE"),
    );
    await database.flushIgnoringErrors();
    return reply;
  }

  /** `replaced` is the failed job whose idempotency key the new job takes over. */
  async #submitNewJob(caller: Caller, given: SubmitRequest, replaced: JobRow | null): Promise<SubmitReply> {
    const { admission, jobIds, jobHistory } = this.#deps;
    if (given.reservation) await jobIds.verify(caller, given.reservation);
    const resolved = await resolveDependenciesToLatestReruns(given.spec, jobHistory.readerFor(caller));
    const specs = [...new Set([resolved, ...listRunnableSpecs(resolved).map(({ spec }) => spec)])];
    const admit = async () => {
      const warnings = await admission.checkSubmission(caller.user, specs);
      return this.#checkAndReserve(caller, { ...given, spec: resolved }, warnings, replaced);
    };
    const isRerun = specs.some((spec) => predecessorJobOf(spec));
    return isRerun ? this.#rerunMutex.runExclusive(caller.user.name, admit) : admit();
  }

  /**
   * Runs the quota checks, and reserves what the jobs need. Nothing may be awaited between the checks and the
   * reservations, or two jobs could take the last place.
   */
  async #checkAndReserve(
    caller: Caller,
    request: SubmitRequest,
    warnings: string[],
    replaced: JobRow | null,
  ): Promise<SubmitReply> {
    const { database, staging, admission } = this.#deps;
    const { user } = caller;
    let serial = database.cluster.last_job;
    const nextId = () => {
      serial++;
      return formatJobId(database.cluster.term, serial);
    };
    const newJob = (spec: JobSpec) => ({
      id: request.reservation?.id ?? nextId(),
      nonce: generateJobNonce(spec),
      user: user.name,
      spec,
    });
    const jobs = expandIntoJobs(request.spec, newJob);
    const files = jobs.flatMap(({ job }) => job.spec.files);
    const admitted = admission.checkJobs(user, jobs, files);
    if (request.dryRun) {
      await database.tryWrite({
        audit: auditEntry(caller, submissionAuditAction(request), "", describeSubmission(request)),
      });
      return { outcome: "admissible" };
    }
    const missing = staging.findMissingAndRetain(user.name, files);
    if (missing.length > 0) return { outcome: "needsFiles", missing };
    database.cluster.last_job = serial;
    return this.#persistAndStart(caller, request, admitted, warnings, replaced);
  }

  /** The last of the admitted jobs is the one that was submitted. Any others are its steps. */
  async #persistAndStart(
    caller: Caller,
    request: SubmitRequest,
    admitted: AdmittedJob[],
    warnings: string[],
    replaced: JobRow | null,
  ): Promise<SubmitReply> {
    const { database, vault, liveJobs, jobQueries, credentials, reservations, onJobAccepted } = this.#deps;
    const entries = admitted.map(({ step, job, specText }) => {
      const record = new JobRecord(job);
      if (step === null) for (const warning of warnings) record.warn(warning);
      // The key and the request id belong to the pipeline, and not to its steps.
      const origin = step === null ? request : { host: request.host };
      const row = newJobRow(record, caller, origin, database.cluster.epoch);
      const encryptedSpec = vault.encrypt(specText, job.id);
      const reservation = reservations.reserve(job, Buffer.byteLength(specText));
      return { record, row, encryptedSpec, reservation };
    });
    const { row } = assertDefined(entries.at(-1), "a submission has a job");
    const id = jobQueries.idOf(row);
    const action = submissionAuditAction(request);
    try {
      const keyWrites = replaced ? [releaseIdempotencyKey(replaced.serial)] : [];
      const credentialWrites = admitted.flatMap(({ job }) =>
        job.spec.stores ? credentials.buildWrite(job.id, job.spec.stores) : [],
      );
      const replacement = replaced ? `replaces ${jobQueries.idOf(replaced)}, ` : "";
      await database.tryWrite({
        writes: [...keyWrites, ...credentialWrites],
        newJobs: entries.map((entry) => ({ row: entry.row, encryptedSpec: entry.encryptedSpec })),
        audit: auditEntry(caller, action, id, replacement + describeSubmission(request)),
      });
    } catch (error) {
      for (const { reservation } of entries) reservation.release();
      throw error;
    }
    for (const { encryptedSpec: _stored, ...entry } of entries) {
      const { job } = entry.record;
      if (job.id !== id)
        database.audit(auditEntry(caller, action, job.id, `a step of ${id}, ${describeSubmission(job)}`));
      liveJobs.add(entry);
      onJobAccepted(job);
    }
    return { outcome: "accepted", job: jobQueries.summaryOf(row) };
  }
}

export const submissionAuditAction = ({ dryRun }: SubmitRequest): string => (dryRun ? "job.check" : "job.submit");

/** The detail of a submission's audit record. */
export function describeSubmission({ spec, key }: Pick<SubmitRequest, "spec" | "key">): string {
  return JSON.stringify({ queue: spec.queue, name: redactedJobName(spec), key });
}

type SubmissionOrigin = Pick<SubmitRequest, "key" | "reservation" | "requestId" | "host">;

const requestKeyOf = (requestId: string) => `request:${requestId}`;

/** The value of the column `submission`, by which a repeated submission finds its job. */
function deduplicationKeyOf({ key, reservation, requestId }: SubmissionOrigin): string | null {
  if (reservation) return `reservation:${reservation.id}`;
  if (key !== undefined) return toSubmissionColumn(key);
  return requestId === undefined ? null : requestKeyOf(requestId);
}

function newJobRow(record: JobRecord, caller: Caller, origin: SubmissionOrigin, epoch: number): JobRow {
  const { id, nonce, user, spec } = record.job;
  const rerunOf = predecessorJobOf(spec);
  return {
    serial: jobSerialOf(id),
    term: jobTermOf(id),
    nonce,
    name: redactedJobName(spec),
    kind: spec.kind,
    user_name: user,
    queue: spec.queue,
    submission: deduplicationKeyOf(origin),
    request_id: origin.requestId ?? null,
    rerun_of: rerunOf ? jobSerialOf(rerunOf) : null,
    submit_host: origin.host,
    submit_address: caller.address,
    submitted_at: Date.now(),
    first_epoch: epoch,
    output: JSON.stringify(outputPathOf(spec)),
    view_acl: JSON.stringify(spec.acls.view),
    modify_acl: JSON.stringify(spec.acls.modify),
    ...toJobProgressRow(record, epoch),
  };
}
