import { setImmediate as nextTurn } from "node:timers/promises";
import type { AttemptInfo, CompletionEventQuery, JobFilter, Reason, UserInfo } from "../../protocol/api.ts";
import type { CompletionEventPage } from "../../protocol/schemas/api.ts";
import { API_ROOT } from "../../protocol/api.ts";
import { howdahError } from "../../model/errors.ts";
import { isFailedOrKilled } from "../../model/resubmission/fingerprint.ts";
import { isMapOrReduce, jobIdOfAttempt, jobSerialOf, type AttemptId, type JobId } from "../../model/ids.ts";
import type { Acl, JobSpec, ResolvedSubmitOptions } from "../../model/spec.ts";
import { isFinalState, type JobStatus, type JobDetails, type JobSummary } from "../../model/job-status.ts";
import { parseStoredSpec } from "../../model/stored-spec.ts";
import { formatPlural } from "../../util/text.ts";
import { isQueueAdministrator, accessDeniedError, hasJobRight } from "../auth/acls.ts";
import type { AttemptRecord } from "../../tracker/attempt-record.ts";
import type { Parts } from "../parts.ts";
import { findAttempt, listAttempts, listEvents } from "../db/attempt-queries.ts";
import {
  findJob,
  findRerun,
  findOldestSerial,
  idempotencyKeyOf,
  listJobs,
  readEncryptedSpec,
} from "../db/job-queries.ts";
import { toAttemptInfo } from "../../tracker/insight/attempt-info.ts";
import { epochMsToIso, toJobProgressRow, type StoredJobDiagnostics } from "../db/row-mapping.ts";
import type { JobRow } from "../db/tables.ts";

type Needs = Pick<Parts, "store" | "settings" | "endpoint" | "core" | "workers" | "pools" | "board" | "vault">;
type JobRight = keyof ResolvedSubmitOptions["acls"];

const SERIALS_PER_SCAN = 10_000;

/** Jobs as users see them. Every way in checks the job's access lists. */
export class JobQueryService {
  readonly #parts: Needs;

  constructor(parts: Needs) {
    this.#parts = parts;
  }

  idOf(row: JobRow): JobId {
    return this.#parts.store.jobIdOf(row);
  }

  async findAuthorized(user: UserInfo, right: JobRight, id: JobId): Promise<JobRow> {
    const { board, store } = this.#parts;
    const live = board.get(id);
    const row = live && !isFinalState(live.record.state) ? live.row : await findJob(store.db, jobSerialOf(id));
    if (!row || this.idOf(row) !== id) {
      throw howdahError(
        "NOT_FOUND",
        `There is no job ${id}.`,
        "`howdah job list` shows the jobs that are still in history.",
      );
    }
    if (this.hasRight(user, right, row)) return row;
    throw accessDeniedError(
      user,
      `${right} ${id}`,
      "That is for its owner, its queue's administrators, and those on its own list.",
    );
  }

  async list(user: UserInfo, filter: JobFilter & { limit: number }): Promise<JobSummary[]> {
    const { store, settings } = this.#parts;
    const queues = [...settings.current.queues.keys()].filter((queue) =>
      isQueueAdministrator(user, queue, settings.current),
    );
    const found: JobRow[] = [];
    const viewer = user.isAdministrator ? null : { name: user.name, queues };
    const limit = Math.max(filter.limit, viewer ? 200 : 0);
    let below = Math.min(filter.before ? jobSerialOf(filter.before) : Infinity, store.cluster.last_job + 1);
    const first = await findOldestSerial(store.db);
    for (; found.length < filter.limit && below > first; await nextTurn()) {
      // An index finds those that are active. Any other search reads the history in stretches, with other work between.
      const from =
        filter.active || filter.state === "RUNNING" || filter.state === "PREP" ? first : below - SERIALS_PER_SCAN;
      const rows = await listJobs(store.db, { ...filter, from, below, limit }, viewer);
      found.push(...rows.filter((row) => this.hasRight(user, "view", row)));
      below = rows.length < limit ? from : rows.at(-1)!.serial;
    }
    return found.slice(0, filter.limit).map((row) => this.summaryOf(row));
  }

  async waitForDetails(user: UserInfo, id: JobId, waitMs: number, signal: AbortSignal): Promise<JobDetails> {
    await this.findAuthorized(user, "view", id);
    await this.#parts.board.watch(id, waitMs, signal);
    return this.details(user, id);
  }

  async details(user: UserInfo, id: JobId): Promise<JobDetails> {
    const row = this.#withLiveProgress(await this.findAuthorized(user, "view", id));
    const rerun = isFailedOrKilled(row.state) ? await findRerun(this.#parts.store.db, row.serial) : undefined;
    const { sourceVersions: _internal, ...findings } = JSON.parse(row.findings) as StoredJobDiagnostics;
    const { intermediate = null, rerunOf = null } = findings as Partial<StoredJobDiagnostics>; // Release 0.1 stored neither.
    return {
      ...this.#toJobSummary(row),
      output: JSON.parse(row.output) as string | null,
      acls: parseAcls(row),
      ...findings,
      intermediate,
      rerunOf,
      rerunAs: rerun ? this.idOf(rerun) : null,
    };
  }

  async explainWaiting(user: UserInfo, id: JobId): Promise<Reason[]> {
    const { state, maps, reduces } = this.summaryOf(await this.findAuthorized(user, "view", id));
    const { core, pools, workers } = this.#parts;
    const reasons = [...core.explain(id, (worker) => workers.diskTroubleOf(worker)), ...pools.explain(id, user)];
    const text = isFinalState(state)
      ? `It has ended: ${state}.`
      : `Nothing holds it up. It has ${formatPlural(maps.running + reduces.running, "task")} running.`;
    return reasons.length > 0 ? reasons : [{ code: "NONE", text }];
  }

  /** It holds the job's environment, so the caller must show it only to the owner, or hide that. */
  async readSpec(row: JobRow): Promise<JobSpec> {
    const { store, vault } = this.#parts;
    return parseStoredSpec(vault.decrypt(await readEncryptedSpec(store.db, row.serial), this.idOf(row)));
  }

  summaryOf(row: JobRow): JobSummary {
    return this.#toJobSummary(this.#withLiveProgress(row));
  }

  async events(
    user: UserInfo,
    id: JobId,
    { from, limit, waitMs, revision }: CompletionEventQuery,
    signal: AbortSignal,
  ): Promise<CompletionEventPage> {
    const { board, store } = this.#parts;
    const { serial } = await this.findAuthorized(user, "view", id);
    const isNew = () => revision !== undefined && revision !== board.revisionOf(id);
    await board.watch(id, waitMs, signal, ({ record }) => record.persisted.completionEvents > from || isNew());
    // Looked at before the events are read: once a job has left the board, all of its events are stored.
    const [live, latest] = [board.get(id), board.revisionOf(id)];
    const running = [...(live?.record.attempts ?? [])]
      .filter(({ kind }) => isMapOrReduce(kind))
      .map((attempt) => ({ ...toAttemptInfo(attempt), status: live!.record.statusOf(attempt) }));
    if (live) await store.flushIgnoringErrors();
    const events = await listEvents(store.db, serial, from, limit);
    return { events, running, revision: latest, done: !live && events.length < limit };
  }

  async attempts(user: UserInfo, id: JobId, from: number, limit: number): Promise<AttemptInfo[]> {
    const { serial } = await this.findAuthorized(user, "view", id);
    const attempts = await listAttempts(this.#parts.store.db, serial, from, limit);
    return attempts.map((attempt) => this.#withLiveStatus(attempt));
  }

  async attempt(user: UserInfo, right: JobRight, id: AttemptId): Promise<AttemptInfo> {
    await this.findAuthorized(user, right, jobIdOfAttempt(id));
    const attempt = await findAttempt(this.#parts.store.db, id);
    if (attempt) return this.#withLiveStatus(attempt);
    throw howdahError(
      "NOT_FOUND",
      `There is no attempt ${id}.`,
      `\`howdah job attempts ${jobIdOfAttempt(id)}\` shows them.`,
    );
  }

  findRunningAttempt(id: AttemptId): AttemptRecord | undefined {
    return [...(this.#parts.board.get(jobIdOfAttempt(id))?.record.attempts ?? [])].find(
      (attempt) => attempt.id === id,
    );
  }

  #withLiveStatus(attempt: AttemptInfo): AttemptInfo {
    const running = attempt.state === "RUNNING" && this.findRunningAttempt(attempt.id);
    if (!running) return attempt;
    const status = this.#parts.board.get(running.job)!.record.statusOf(running);
    return { ...attempt, stdoutBytes: running.logBytes.stdout, stderrBytes: running.logBytes.stderr, status };
  }

  hasRight(user: UserInfo, right: JobRight, row: JobRow): boolean {
    return hasJobRight(
      user,
      right,
      { user: row.user_name, queue: row.queue, acls: parseAcls(row) },
      this.#parts.settings.current,
    );
  }

  /** Progress is shown as it is now, but an end only once it is stored. */
  #withLiveProgress(row: JobRow): JobRow {
    const record = this.#parts.board.get(this.idOf(row))?.record;
    return record && !isFinalState(record.state)
      ? { ...row, ...toJobProgressRow(record, this.#parts.store.cluster.epoch) }
      : row;
  }

  #toJobSummary(row: JobRow): JobSummary {
    return {
      ...(JSON.parse(row.status) as JobStatus),
      name: row.name,
      kind: row.kind,
      user: row.user_name,
      queue: row.queue,
      priority: row.priority,
      key: idempotencyKeyOf(row),
      submitHost: row.submit_host,
      submitAddress: row.submit_address,
      submittedAt: epochMsToIso(row.submitted_at),
      startedAt: epochMsToIso(row.started_at),
      finishedAt: epochMsToIso(row.finished_at),
      restarts: row.last_epoch - row.first_epoch,
      trackingUrl: `${this.#parts.endpoint.url}${API_ROOT}/jobs/${this.idOf(row)}`,
    };
  }
}

function parseAcls({ view_acl, modify_acl }: JobRow): ResolvedSubmitOptions["acls"] {
  return { view: JSON.parse(view_acl) as Acl, modify: JSON.parse(modify_acl) as Acl };
}
