import type { SubmitReply, SubmitRequest, UserInfo } from "../../protocol/api.ts";
import { Turns } from "../../util/deferred.ts";
import { refusal } from "../../model/errors.ts";
import { isReplaceable } from "../../model/fingerprint.ts";
import { jobId, serialOf, termOf, type JobId } from "../../model/ids.ts";
import { newNonce } from "../../util/nonces.ts";
import { shownNameOf } from "../../model/secrets/redactor.ts";
import { alreadyRerun, earlierRunOf, latestRunOf } from "../../model/rerun.ts";
import { mayRetry } from "../../model/retry.ts";
import { outputPathOf, type JobSpec } from "../../model/spec.ts";
import { jobsOf, partsOf } from "../../model/steps.ts";
import { denied } from "../auth/acls.ts";
import { act, type Caller } from "../auth/audit.ts";
import { JobRecord } from "../../tracker/job-record.ts";
import { historyFor } from "../jobs/history.ts";
import type { Parts } from "../parts.ts";
import type { Write } from "../db/batch.ts";
import { findSubmission, submissionFor } from "../db/queries.ts";
import { progressRowOf } from "../db/rows.ts";
import type { JobRow } from "../db/tables.ts";
import { admitTogether, type Candidate } from "./candidates.ts";
import { withLatestNeeds } from "./needed-jobs.ts";
import { duplicateOf, retryOf } from "./repeats.ts";

type Needs = Pick<
  Parts,
  "store" | "settings" | "vault" | "queues" | "staging" | "board" | "views" | "disk" | "credentials" | "metrics"
>;

/**
 * The way from a request to a job that is safely accepted. A pipeline and its steps are checked together and stored in
 * one transaction. Refusals are thrown, and audited by whoever catches them.
 */
export class Submissions {
  readonly #parts: Needs;
  /** Copies of one submission take turns, so a later one finds the first either durable or refused. */
  readonly #copies = new Turns();
  /** So do a user's reruns, so that no job gets two. */
  readonly #reruns = new Turns();

  constructor(parts: Needs) {
    this.#parts = parts;
  }

  submit(caller: Caller, request: SubmitRequest): Promise<SubmitReply> {
    const submission = submissionOf(request);
    if (submission === null) return this.#admit(caller, request, null);
    return this.#withEarlier(caller, submission, async (earlier) => {
      if (!earlier) return this.#admit(caller, request, null);
      if (earlier.request_id === request.requestId) return this.#repeat(caller, earlier, earlier, request);
      const { views } = this.#parts;
      const history = historyFor(this.#parts, caller);
      const latest = await latestRunOf(views.idOf(earlier), history);
      if (!request.retryFailed || !(await mayRetry(latest, history)))
        return this.#repeat(caller, earlier, await views.find(caller.user, "view", latest.id), request);
      const spec = await retryOf(this.#parts, caller, earlier, latest, request);
      return this.#admit(caller, { ...request, spec }, earlier);
    });
  }

  /** For a spec that the tracker makes itself, and could not make again once it is accepted. */
  submitOnce(caller: Caller, requestId: string, makeSpec: () => Promise<JobSpec>): Promise<SubmitReply> {
    const terms = { requestId, retryFailed: false, dryRun: false, host: "" };
    return this.#withEarlier(caller, submissionOf(terms)!, async (earlier) =>
      earlier
        ? duplicateOf(this.#parts, caller, earlier, earlier, null)
        : this.#admit(caller, { ...terms, spec: await makeSpec() }, null),
    );
  }

  #withEarlier(
    { user }: Caller,
    submission: string,
    work: (earlier: JobRow | undefined) => Promise<SubmitReply>,
  ): Promise<SubmitReply> {
    return this.#copies.take(`${user.name} ${submission}`, async () =>
      work(await findSubmission(this.#parts.store.db, user.name, submission)),
    );
  }

  async #repeat(caller: Caller, earlier: JobRow, latest: JobRow, request: SubmitRequest): Promise<SubmitReply> {
    const { store } = this.#parts;
    const reply = await duplicateOf(this.#parts, caller, earlier, latest, request);
    store.audit(act(caller, actionOf(request), reply.job.id, describe(request), "DUPLICATE"));
    await store.settled();
    return reply;
  }

  async #admit(caller: Caller, given: SubmitRequest, replaced: JobRow | null): Promise<SubmitReply> {
    const { user } = caller;
    const request = { ...given, spec: await withLatestNeeds(given.spec, historyFor(this.#parts, caller)) };
    const specs = [...new Set([request.spec, ...partsOf(request.spec).map(({ spec }) => spec)])];
    for (const job of new Set(specs.flatMap(({ after }) => after))) await this.#parts.views.find(user, "view", job);
    const warnings = await this.#credentialWarnings(user, specs);
    const earlierJobs = specs.flatMap((spec) => earlierRunOf(spec) ?? []);
    if (earlierJobs.length === 0) return this.#decide(caller, request, warnings, replaced);
    return this.#reruns.take(user.name, async () => {
      await this.#checkMayRerun(user, earlierJobs);
      return this.#decide(caller, request, warnings, replaced);
    });
  }

  /** Most steps of a pipeline have the same credentials, which are checked once. */
  async #credentialWarnings(user: UserInfo, specs: JobSpec[]): Promise<string[]> {
    const distinct = new Map(specs.map(({ stores }) => [JSON.stringify(stores), stores]));
    const warnings: string[] = [];
    for (const stores of distinct.values())
      if (stores) warnings.push(...(await this.#parts.credentials.check(user.name, stores)));
    return warnings;
  }

  async #checkMayRerun(user: UserInfo, jobs: JobId[]): Promise<void> {
    if (new Set(jobs).size < jobs.length)
      throw refusal(
        "BAD_REQUEST",
        "Two jobs of the pipeline are reruns of one job.",
        "A job has one rerun at most.",
      );
    for (const id of jobs) {
      const job = await this.#parts.views.details(user, id);
      if (job.user !== user.name) throw denied(user, `run ${id} again`, "That is for its owner alone.");
      if (job.rerunAs) throw alreadyRerun(id, job.rerunAs);
      if (!isReplaceable(job.state))
        throw refusal("CONFLICT", `${id} has not failed or been killed.`, "Only such a job can be run again.");
    }
  }

  /** Nothing may be awaited between the checks and the reservations, or two jobs could take the last place. */
  async #decide(
    caller: Caller,
    request: SubmitRequest,
    warnings: string[],
    replaced: JobRow | null,
  ): Promise<SubmitReply> {
    const { store, staging, disk } = this.#parts;
    const { user } = caller;
    let serial = store.cluster.last_job;
    const newJob = (spec: JobSpec) => ({
      id: jobId(store.cluster.term, ++serial),
      nonce: newNonce(spec),
      user: user.name,
      spec,
    });
    const jobs = jobsOf(request.spec, newJob);
    const files = jobs.flatMap(({ job }) => job.spec.files);
    const candidates = admitTogether(this.#parts, user, jobs, files);
    disk.checkRoom();
    if (request.dryRun) {
      await store.offer({ audit: act(caller, actionOf(request), "", describe(request)) });
      return { outcome: "admissible" };
    }
    const missing = staging.expect(user.name, files);
    if (missing.length > 0) return { outcome: "needsFiles", missing };
    store.cluster.last_job = serial;
    return this.#accept(caller, request, candidates, warnings, replaced);
  }

  /** The last candidate is the job that was asked for. Any others are its steps. */
  async #accept(
    caller: Caller,
    request: SubmitRequest,
    candidates: Candidate[],
    warnings: string[],
    replaced: JobRow | null,
  ): Promise<SubmitReply> {
    const { store, vault, board, views, credentials, metrics } = this.#parts;
    const entries = candidates.map(({ step, job, specText }) => {
      const record = new JobRecord(job);
      if (step === null) for (const warning of warnings) record.warn(warning);
      const row = newRow(record, caller, step === null ? request : { host: request.host }, store.cluster.epoch);
      const sealedSpec = vault.seal(specText, job.id);
      return { record, row, sealedSpec, reservation: board.reserve(job, specText.length) };
    });
    const { row } = entries.at(-1)!;
    const id = views.idOf(row);
    try {
      await store.offer({
        writes: [
          ...(replaced ? [takeKeyFrom(replaced)] : []),
          ...candidates.flatMap(({ job }) => (job.spec.stores ? credentials.write(job.id, job.spec.stores) : [])),
        ],
        newJobs: entries.map((entry) => ({ row: entry.row, sealedSpec: entry.sealedSpec })),
        audit: act(
          caller,
          actionOf(request),
          id,
          (replaced ? `replaces ${views.idOf(replaced)}, ` : "") + describe(request),
        ),
      });
    } catch (error) {
      for (const { reservation } of entries) reservation.cancel();
      throw error;
    }
    for (const { sealedSpec: _stored, ...entry } of entries) {
      const { job } = entry.record;
      if (job.id !== id) store.audit(act(caller, actionOf(request), job.id, `a step of ${id}, ${describe(job)}`));
      board.enter(entry);
      metrics.accepted(job.spec.queue);
    }
    return { outcome: "accepted", job: views.summaryOf(row) };
  }
}

export const actionOf = ({ dryRun }: SubmitRequest): string => (dryRun ? "job.check" : "job.submit");

export function describe({ spec, key }: Pick<SubmitRequest, "spec" | "key">): string {
  return JSON.stringify({ queue: spec.queue, name: shownNameOf(spec), key });
}

type Origin = Pick<SubmitRequest, "key" | "requestId" | "host">;

function submissionOf({ key, requestId }: Origin): string | null {
  if (key !== undefined) return submissionFor(key);
  return requestId === undefined ? null : `request:${requestId}`;
}

function takeKeyFrom({ serial }: JobRow): Write {
  return (db) => db.updateTable("jobs").set({ submission: null }).where("serial", "=", serial).execute();
}

function newRow(record: JobRecord, caller: Caller, origin: Origin, epoch: number): JobRow {
  const { id, nonce, user, spec } = record.job;
  const earlierRun = earlierRunOf(spec);
  return {
    serial: serialOf(id),
    term: termOf(id),
    nonce,
    name: shownNameOf(spec),
    kind: spec.kind,
    user_name: user,
    queue: spec.queue,
    submission: submissionOf(origin),
    request_id: origin.requestId ?? null,
    rerun_of: earlierRun ? serialOf(earlierRun) : null,
    submit_host: origin.host,
    submit_address: caller.address,
    submitted_at: Date.now(),
    first_epoch: epoch,
    output: JSON.stringify(outputPathOf(spec)),
    view_acl: JSON.stringify(spec.acls.view),
    modify_acl: JSON.stringify(spec.acls.modify),
    ...progressRowOf(record, epoch),
  };
}
