import type { UserInfo } from "../../protocol/api.ts";
import type { SubmitReply, SubmitRequest } from "../../protocol/schemas/api.ts";
import { KeyedMutex } from "../../util/concurrency.ts";
import { howdahError } from "../../model/errors.ts";
import { isFailedOrKilled } from "../../model/resubmission/fingerprint.ts";
import { formatJobId, jobSerialOf, jobTermOf, type JobId } from "../../model/ids.ts";
import { generateJobNonce } from "../../model/job-nonce.ts";
import { redactedJobName } from "../../model/secrets/redactor.ts";
import { alreadyRerunError, predecessorJobOf, findLatestRerun } from "../../model/resubmission/rerun.ts";
import { canRetryFailedJob } from "../../model/resubmission/retry-failed.ts";
import { outputPathOf, type JobSpec } from "../../model/spec.ts";
import { expandIntoJobs, listRunnableSpecs } from "../../model/pipeline-steps.ts";
import { accessDeniedError } from "../auth/acls.ts";
import { auditEntry, type Caller } from "../auth/audit.ts";
import { JobRecord } from "../../tracker/job-record.ts";
import { jobHistoryFor } from "../jobs/history.ts";
import type { Parts } from "../parts.ts";
import type { DbWrite, JobRow } from "../db/tables.ts";
import { findSubmission, toSubmissionColumn } from "../db/job-queries.ts";
import { toJobProgressRow } from "../db/row-mapping.ts";
import { checkAdmissionOfAll, type AdmissionCandidate } from "./batch-check.ts";
import { resolveDependenciesToLatestReruns } from "./dependencies.ts";
import { buildDuplicateReply, buildRetrySpec } from "./duplicates.ts";

type Needs = Pick<
  Parts,
  "store" | "settings" | "vault" | "queues" | "staging" | "board" | "views" | "disk" | "credentials" | "metrics"
>;

/**
 * The way from a request to a job that is safely accepted. A pipeline and its steps are checked together and stored in
 * one transaction. Refusals are thrown, and audited by whoever catches them.
 */
export class SubmissionService {
  readonly #parts: Needs;
  /** Copies of one submission take turns, so a later one finds the first either durable or refused. */
  readonly #idempotencyMutex = new KeyedMutex();
  /** So do a user's reruns, so that no job gets two. */
  readonly #rerunMutex = new KeyedMutex();

  constructor(parts: Needs) {
    this.#parts = parts;
  }

  submit(caller: Caller, request: SubmitRequest): Promise<SubmitReply> {
    const submission = deduplicationKeyOf(request);
    if (submission === null) return this.#submitNewJob(caller, request, null);
    return this.#withEarlierSubmission(caller, submission, async (earlier) => {
      if (!earlier) return this.#submitNewJob(caller, request, null);
      if (earlier.request_id === request.requestId) return this.#handleDuplicate(caller, earlier, earlier, request);
      const { views } = this.#parts;
      const history = jobHistoryFor(this.#parts, caller);
      const latest = await findLatestRerun(views.idOf(earlier), history);
      if (!request.retryFailed || !(await canRetryFailedJob(latest, history)))
        return this.#handleDuplicate(
          caller,
          earlier,
          await views.findAuthorized(caller.user, "view", latest.id),
          request,
        );
      const spec = await buildRetrySpec(this.#parts, caller, earlier, latest, request);
      return this.#submitNewJob(caller, { ...request, spec }, earlier);
    });
  }

  /** For a spec that the tracker makes itself, and could not make again once it is accepted. */
  submitOnce(caller: Caller, requestId: string, makeSpec: () => Promise<JobSpec>): Promise<SubmitReply> {
    const submitOptions = { requestId, retryFailed: false, dryRun: false, host: "" };
    return this.#withEarlierSubmission(caller, deduplicationKeyOf(submitOptions)!, async (earlier) =>
      earlier
        ? buildDuplicateReply(this.#parts, caller, earlier, earlier, null)
        : this.#submitNewJob(caller, { ...submitOptions, spec: await makeSpec() }, null),
    );
  }

  #withEarlierSubmission(
    { user }: Caller,
    submission: string,
    work: (earlier: JobRow | undefined) => Promise<SubmitReply>,
  ): Promise<SubmitReply> {
    return this.#idempotencyMutex.runExclusive(`${user.name} ${submission}`, async () =>
      work(await findSubmission(this.#parts.store.db, user.name, submission)),
    );
  }

  async #handleDuplicate(
    caller: Caller,
    earlier: JobRow,
    latest: JobRow,
    request: SubmitRequest,
  ): Promise<SubmitReply> {
    const { store } = this.#parts;
    const reply = await buildDuplicateReply(this.#parts, caller, earlier, latest, request);
    store.audit(
      auditEntry(caller, submissionAuditAction(request), reply.job.id, describeSubmission(request), "DUPLICATE"),
    );
    await store.flushIgnoringErrors();
    return reply;
  }

  async #submitNewJob(caller: Caller, given: SubmitRequest, replaced: JobRow | null): Promise<SubmitReply> {
    const { user } = caller;
    const request = {
      ...given,
      spec: await resolveDependenciesToLatestReruns(given.spec, jobHistoryFor(this.#parts, caller)),
    };
    const specs = [...new Set([request.spec, ...listRunnableSpecs(request.spec).map(({ spec }) => spec)])];
    for (const job of new Set(specs.flatMap(({ after }) => after)))
      await this.#parts.views.findAuthorized(user, "view", job);
    const warnings = await this.#checkCredentials(user, specs);
    const earlierJobs = specs.flatMap((spec) => predecessorJobOf(spec) ?? []);
    if (earlierJobs.length === 0) return this.#checkAndReserve(caller, request, warnings, replaced);
    return this.#rerunMutex.runExclusive(user.name, async () => {
      await this.#checkMayRerun(user, earlierJobs);
      return this.#checkAndReserve(caller, request, warnings, replaced);
    });
  }

  /** Most steps of a pipeline have the same credentials, which are checked once. */
  async #checkCredentials(user: UserInfo, specs: JobSpec[]): Promise<string[]> {
    const distinct = new Map(specs.map(({ stores }) => [JSON.stringify(stores), stores]));
    const warnings: string[] = [];
    for (const stores of distinct.values())
      if (stores) warnings.push(...(await this.#parts.credentials.check(user.name, stores)));
    return warnings;
  }

  async #checkMayRerun(user: UserInfo, jobs: JobId[]): Promise<void> {
    if (new Set(jobs).size < jobs.length)
      throw howdahError(
        "BAD_REQUEST",
        "Two jobs of the pipeline are reruns of one job.",
        "A job has one rerun at most.",
      );
    for (const id of jobs) {
      const job = await this.#parts.views.details(user, id);
      if (job.user !== user.name) throw accessDeniedError(user, `run ${id} again`, "That is for its owner alone.");
      if (job.rerunAs) throw alreadyRerunError(id, job.rerunAs);
      if (!isFailedOrKilled(job.state))
        throw howdahError("CONFLICT", `${id} has not failed or been killed.`, "Only such a job can be run again.");
    }
  }

  /** Nothing may be awaited between the checks and the reservations, or two jobs could take the last place. */
  async #checkAndReserve(
    caller: Caller,
    request: SubmitRequest,
    warnings: string[],
    replaced: JobRow | null,
  ): Promise<SubmitReply> {
    const { store, staging, disk } = this.#parts;
    const { user } = caller;
    let serial = store.cluster.last_job;
    const newJob = (spec: JobSpec) => ({
      id: formatJobId(store.cluster.term, ++serial),
      nonce: generateJobNonce(spec),
      user: user.name,
      spec,
    });
    const jobs = expandIntoJobs(request.spec, newJob);
    const files = jobs.flatMap(({ job }) => job.spec.files);
    const candidates = checkAdmissionOfAll(this.#parts, user, jobs, files);
    disk.checkRoom();
    if (request.dryRun) {
      await store.tryWrite({
        audit: auditEntry(caller, submissionAuditAction(request), "", describeSubmission(request)),
      });
      return { outcome: "admissible" };
    }
    const missing = staging.findMissingAndRetain(user.name, files);
    if (missing.length > 0) return { outcome: "needsFiles", missing };
    store.cluster.last_job = serial;
    return this.#persistAndStart(caller, request, candidates, warnings, replaced);
  }

  /** The last candidate is the job that was asked for. Any others are its steps. */
  async #persistAndStart(
    caller: Caller,
    request: SubmitRequest,
    candidates: AdmissionCandidate[],
    warnings: string[],
    replaced: JobRow | null,
  ): Promise<SubmitReply> {
    const { store, vault, board, views, credentials, metrics } = this.#parts;
    const entries = candidates.map(({ step, job, specText }) => {
      const record = new JobRecord(job);
      if (step === null) for (const warning of warnings) record.warn(warning);
      const row = newJobRow(record, caller, step === null ? request : { host: request.host }, store.cluster.epoch);
      const sealedSpec = vault.encrypt(specText, job.id);
      return { record, row, sealedSpec, reservation: board.reserve(job, specText.length) };
    });
    const { row } = entries.at(-1)!;
    const id = views.idOf(row);
    try {
      await store.tryWrite({
        writes: [
          ...(replaced ? [releaseIdempotencyKey(replaced)] : []),
          ...candidates.flatMap(({ job }) =>
            job.spec.stores ? credentials.buildWrite(job.id, job.spec.stores) : [],
          ),
        ],
        newJobs: entries.map((entry) => ({ row: entry.row, sealedSpec: entry.sealedSpec })),
        audit: auditEntry(
          caller,
          submissionAuditAction(request),
          id,
          (replaced ? `replaces ${views.idOf(replaced)}, ` : "") + describeSubmission(request),
        ),
      });
    } catch (error) {
      for (const { reservation } of entries) reservation.cancel();
      throw error;
    }
    for (const { sealedSpec: _stored, ...entry } of entries) {
      const { job } = entry.record;
      if (job.id !== id)
        store.audit(
          auditEntry(caller, submissionAuditAction(request), job.id, `a step of ${id}, ${describeSubmission(job)}`),
        );
      board.add(entry);
      metrics.countAccepted(job.spec.queue);
    }
    return { outcome: "accepted", job: views.summaryOf(row) };
  }
}

export const submissionAuditAction = ({ dryRun }: SubmitRequest): string => (dryRun ? "job.check" : "job.submit");

export function describeSubmission({ spec, key }: Pick<SubmitRequest, "spec" | "key">): string {
  return JSON.stringify({ queue: spec.queue, name: redactedJobName(spec), key });
}

type SubmissionOrigin = Pick<SubmitRequest, "key" | "requestId" | "host">;

function deduplicationKeyOf({ key, requestId }: SubmissionOrigin): string | null {
  if (key !== undefined) return toSubmissionColumn(key);
  return requestId === undefined ? null : `request:${requestId}`;
}

function releaseIdempotencyKey({ serial }: JobRow): DbWrite {
  return (db) => db.updateTable("jobs").set({ submission: null }).where("serial", "=", serial).execute();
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
