import { setImmediate as nextTurn } from "node:timers/promises";
import { howdahError } from "../../model/errors.ts";
import { isMapOrReduce, jobIdOfAttempt, jobSerialOf, type AttemptId, type JobId } from "../../model/ids.ts";
import { isFinalState, type JobStatus, type JobDetails, type JobSummary } from "../../model/job-status.ts";
import { isFailedOrKilled } from "../../model/resubmission/fingerprint.ts";
import type { Acl, JobSpec, ResolvedSubmitOptions } from "../../model/spec.ts";
import { parseStoredSpec } from "../../model/stored-spec.ts";
import {
  API_ROOT,
  type AttemptInfo,
  type CompletionEventQuery,
  type JobFilter,
  type UserInfo,
} from "../../protocol/api.ts";
import type { CompletionEventPage } from "../../protocol/schemas/api.ts";
import type { Vault } from "../../system/vault.ts";
import type { AttemptRecord } from "../../tracker/attempt-record.ts";
import { toAttemptInfo } from "../../tracker/insight/attempt-info.ts";
import type { JobRecord } from "../../tracker/job-record.ts";
import { assertDefined } from "../../util/assert.ts";
import { isQueueAdministrator, accessDeniedError, hasJobRight } from "../auth/acls.ts";
import type { SettingsFile } from "../config/settings-file.ts";
import { findAttempt, listAttempts, listEvents } from "../db/attempt-queries.ts";
import {
  findJob,
  findRerun,
  findOldestSerial,
  idempotencyKeyOf,
  listJobs,
  readEncryptedSpec,
} from "../db/job-queries.ts";
import { epochMsToIso, toJobProgressRow, type StoredJobDiagnostics } from "../db/row-mapping.ts";
import type { JobRow } from "../db/tables.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import type { TrackerEndpoint } from "../endpoint.ts";
import type { LiveJobRegistry } from "./live-jobs.ts";

interface JobQueryServiceDependencies {
  database: TrackerDatabase;
  settings: SettingsFile;
  endpoint: TrackerEndpoint;
  liveJobs: LiveJobRegistry;
  vault: Vault;
}
type JobRight = keyof ResolvedSubmitOptions["acls"];

const SERIALS_PER_SCAN = 10_000;
/** A query for a user who may not see every job fetches spare rows, because the ACLs may rule some of them out. */
const MIN_ROWS_PER_FILTERED_QUERY = 200;

/** Reads jobs and attempts as users see them. Each method that takes a user checks the job's ACLs. */
export class JobQueryService {
  readonly #deps: JobQueryServiceDependencies;

  constructor(deps: JobQueryServiceDependencies) {
    this.#deps = deps;
  }

  idOf(row: JobRow): JobId {
    return this.#deps.database.jobIdOf(row);
  }

  /** Finds a job's row, and throws unless the user has the right. */
  async findAuthorized(user: UserInfo, right: JobRight, id: JobId): Promise<JobRow> {
    const { liveJobs, database } = this.#deps;
    const live = liveJobs.get(id);
    const row = live && !isFinalState(live.record.state) ? live.row : await findJob(database.db, jobSerialOf(id));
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
    const { database, settings } = this.#deps;
    const queues = [...settings.current.queues.keys()].filter((queue) =>
      isQueueAdministrator(user, queue, settings.current),
    );
    const found: JobRow[] = [];
    const viewer = user.isAdministrator ? null : { name: user.name, queues };
    const limit = Math.max(filter.limit, viewer ? MIN_ROWS_PER_FILTERED_QUERY : 0);
    let below = Math.min(filter.before ? jobSerialOf(filter.before) : Infinity, database.cluster.last_job + 1);
    const first = await findOldestSerial(database.db);
    const isOnlyActive = filter.active || filter.state === "RUNNING" || filter.state === "PREP";
    while (found.length < filter.limit && below > first) {
      // An index finds the active jobs. Any other search scans one range of serials at a time, and yields in between.
      const from = isOnlyActive ? first : below - SERIALS_PER_SCAN;
      const rows = await listJobs(database.db, { ...filter, from, below, limit }, viewer);
      found.push(...rows.filter((row) => this.hasRight(user, "view", row)));
      below = rows.length < limit ? from : rows.at(-1)!.serial;
      await nextTurn();
    }
    return found.slice(0, filter.limit).map((row) => this.summaryOf(row));
  }

  async waitForDetails(user: UserInfo, id: JobId, waitMs: number, signal: AbortSignal): Promise<JobDetails> {
    await this.findAuthorized(user, "view", id);
    await this.#deps.liveJobs.watch(id, waitMs, signal);
    return this.details(user, id);
  }

  async details(user: UserInfo, id: JobId): Promise<JobDetails> {
    const row = this.#withLiveProgress(await this.findAuthorized(user, "view", id));
    const rerun = isFailedOrKilled(row.state) ? await findRerun(this.#deps.database.db, row.serial) : undefined;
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

  /** Decrypts a job's spec, and checks no ACL. The caller must show the spec's environment only to the job's owner. */
  async readSpec(row: JobRow): Promise<JobSpec> {
    const { database, vault } = this.#deps;
    return parseStoredSpec(vault.decrypt(await readEncryptedSpec(database.db, row.serial), this.idOf(row)));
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
    const { liveJobs, database } = this.#deps;
    const { serial } = await this.findAuthorized(user, "view", id);
    const isNew = () => revision !== undefined && revision !== liveJobs.revisionOf(id);
    await liveJobs.watch(id, waitMs, signal, ({ record }) => record.persisted.completionEvents > from || isNew());
    // The job is looked up before its events are read, because all events are durable once a job is no longer live.
    const live = liveJobs.get(id);
    const latest = liveJobs.revisionOf(id);
    const running = live ? runningMapsAndReducesOf(live.record) : [];
    if (live) await database.flushIgnoringErrors();
    const events = await listEvents(database.db, serial, from, limit);
    return { events, running, revision: latest, done: !live && events.length < limit };
  }

  async attempts(user: UserInfo, id: JobId, from: number, limit: number): Promise<AttemptInfo[]> {
    const { serial } = await this.findAuthorized(user, "view", id);
    const attempts = await listAttempts(this.#deps.database.db, serial, from, limit);
    return attempts.map((attempt) => this.#withLiveStatus(attempt));
  }

  async attempt(user: UserInfo, right: JobRight, id: AttemptId): Promise<AttemptInfo> {
    await this.findAuthorized(user, right, jobIdOfAttempt(id));
    const attempt = await findAttempt(this.#deps.database.db, id);
    if (attempt) return this.#withLiveStatus(attempt);
    throw howdahError(
      "NOT_FOUND",
      `There is no attempt ${id}.`,
      `\`howdah job attempts ${jobIdOfAttempt(id)}\` shows them.`,
    );
  }

  findRunningAttempt(id: AttemptId): AttemptRecord | undefined {
    return [...(this.#deps.liveJobs.get(jobIdOfAttempt(id))?.record.attempts ?? [])].find(
      (attempt) => attempt.id === id,
    );
  }

  #withLiveStatus(attempt: AttemptInfo): AttemptInfo {
    const running = attempt.state === "RUNNING" && this.findRunningAttempt(attempt.id);
    if (!running) return attempt;
    const { record } = assertDefined(this.#deps.liveJobs.get(running.job), "a running attempt's job is live");
    const status = record.statusOf(running);
    return { ...attempt, stdoutBytes: running.logBytes.stdout, stderrBytes: running.logBytes.stderr, status };
  }

  hasRight(user: UserInfo, right: JobRight, row: JobRow): boolean {
    return hasJobRight(
      user,
      right,
      { user: row.user_name, queue: row.queue, acls: parseAcls(row) },
      this.#deps.settings.current,
    );
  }

  /** Overlays a job's progress from memory. A job's end is shown only once it is durable. */
  #withLiveProgress(row: JobRow): JobRow {
    const record = this.#deps.liveJobs.get(this.idOf(row))?.record;
    return record && !isFinalState(record.state)
      ? { ...row, ...toJobProgressRow(record, this.#deps.database.cluster.epoch) }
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
      trackingUrl: `${this.#deps.endpoint.url}${API_ROOT}/jobs/${this.idOf(row)}`,
    };
  }
}

function runningMapsAndReducesOf(record: JobRecord): AttemptInfo[] {
  return [...record.attempts]
    .filter(({ kind }) => isMapOrReduce(kind))
    .map((attempt) => ({ ...toAttemptInfo(attempt), status: record.statusOf(attempt) }));
}

function parseAcls({ view_acl, modify_acl }: JobRow): ResolvedSubmitOptions["acls"] {
  return { view: JSON.parse(view_acl) as Acl, modify: JSON.parse(modify_acl) as Acl };
}
