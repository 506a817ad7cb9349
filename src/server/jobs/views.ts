import { setImmediate as nextTurn } from "node:timers/promises";
import type {
  AttemptInfo,
  EventPage,
  EventQuery,
  JobDetails,
  JobFilter,
  JobSummary,
  Reason,
  UserInfo,
} from "../../protocol/api.ts";
import { API_ROOT } from "../../protocol/api.ts";
import { refusal } from "../../model/errors.ts";
import { isReplaceable } from "../../model/fingerprint.ts";
import { isTask, jobOf, serialOf, type AttemptId, type JobId } from "../../model/ids.ts";
import type { Acl, JobSpec, Terms } from "../../model/spec.ts";
import { isFinal, type JobStatus } from "../../model/status.ts";
import { plural } from "../../util/text.ts";
import { administers, denied, may } from "../auth/acls.ts";
import type { AttemptRecord } from "../../tracker/journal.ts";
import type { Parts } from "../parts.ts";
import { findAttempt, listAttempts, listEvents } from "../db/attempt-queries.ts";
import { findJob, findRerun, firstSerial, keyIn, listJobs, sealedSpecOf } from "../db/queries.ts";
import { attemptInfoOf, isoTime, progressRowOf, type StoredFindings } from "../db/rows.ts";
import type { JobRow } from "../db/tables.ts";

type Needs = Pick<Parts, "store" | "settings" | "endpoint" | "core" | "workers" | "pools" | "board" | "vault">;
type Right = keyof Terms["acls"];

const JOBS_AT_ONCE = 10_000;

/** Jobs as users see them. Every way in checks the job's access lists. */
export class JobViews {
  readonly #parts: Needs;

  constructor(parts: Needs) {
    this.#parts = parts;
  }

  idOf(row: JobRow): JobId {
    return this.#parts.store.jobIdOf(row);
  }

  async find(user: UserInfo, right: Right, id: JobId): Promise<JobRow> {
    const { board, store } = this.#parts;
    const live = board.get(id);
    const row = live && !isFinal(live.record.state) ? live.row : await findJob(store.db, serialOf(id));
    if (!row || this.idOf(row) !== id) {
      throw refusal(
        "NOT_FOUND",
        `There is no job ${id}.`,
        "`howdah job list` shows the jobs that are still in history.",
      );
    }
    if (this.may(user, right, row)) return row;
    throw denied(
      user,
      `${right} ${id}`,
      "That is for its owner, its queue's administrators, and those on its own list.",
    );
  }

  async list(user: UserInfo, filter: JobFilter & { limit: number }): Promise<JobSummary[]> {
    const { store, settings } = this.#parts;
    const queues = [...settings.current.queues.keys()].filter((queue) =>
      administers(user, queue, settings.current),
    );
    const found: JobRow[] = [];
    const reader = user.isAdministrator ? null : { name: user.name, queues };
    const limit = Math.max(filter.limit, reader ? 200 : 0);
    let below = Math.min(filter.before ? serialOf(filter.before) : Infinity, store.cluster.last_job + 1);
    const first = await firstSerial(store.db);
    for (; found.length < filter.limit && below > first; await nextTurn()) {
      // An index finds those that are active. Any other search reads the history in stretches, with other work between.
      const from =
        filter.active || filter.state === "RUNNING" || filter.state === "PREP" ? first : below - JOBS_AT_ONCE;
      const rows = await listJobs(store.db, { ...filter, from, below, limit }, reader);
      found.push(...rows.filter((row) => this.may(user, "view", row)));
      below = rows.length < limit ? from : rows.at(-1)!.serial;
    }
    return found.slice(0, filter.limit).map((row) => this.summaryOf(row));
  }

  async show(user: UserInfo, id: JobId, waitMs: number, signal: AbortSignal): Promise<JobDetails> {
    await this.find(user, "view", id);
    await this.#parts.board.watch(id, waitMs, signal);
    return this.details(user, id);
  }

  async details(user: UserInfo, id: JobId): Promise<JobDetails> {
    const row = this.#latest(await this.find(user, "view", id));
    const rerun = isReplaceable(row.state) ? await findRerun(this.#parts.store.db, row.serial) : undefined;
    const { sourceVersions: _internal, ...findings } = JSON.parse(row.findings) as StoredFindings;
    const { intermediate = null, rerunOf = null } = findings as Partial<StoredFindings>; // Release 0.1 stored neither.
    return {
      ...this.#summary(row),
      output: JSON.parse(row.output) as string | null,
      acls: aclsIn(row),
      ...findings,
      intermediate,
      rerunOf,
      rerunAs: rerun ? this.idOf(rerun) : null,
    };
  }

  async why(user: UserInfo, id: JobId): Promise<Reason[]> {
    const { state, maps, reduces } = this.summaryOf(await this.find(user, "view", id));
    const { core, pools, workers } = this.#parts;
    const reasons = [...core.why(id, (worker) => workers.diskTroubleOf(worker)), ...pools.why(id, user)];
    const text = isFinal(state)
      ? `It has ended: ${state}.`
      : `Nothing holds it up. It has ${plural(maps.running + reduces.running, "task")} running.`;
    return reasons.length > 0 ? reasons : [{ code: "NONE", text }];
  }

  /** It holds the job's environment, so the caller must show it only to the owner, or hide that. */
  async specOf(row: JobRow): Promise<JobSpec> {
    const { store, vault } = this.#parts;
    return JSON.parse(vault.open(await sealedSpecOf(store.db, row.serial), this.idOf(row))) as JobSpec;
  }

  summaryOf(row: JobRow): JobSummary {
    return this.#summary(this.#latest(row));
  }

  async events(
    user: UserInfo,
    id: JobId,
    { from, limit, waitMs, revision }: EventQuery,
    signal: AbortSignal,
  ): Promise<EventPage> {
    const { board, store } = this.#parts;
    const { serial } = await this.find(user, "view", id);
    const isNew = () => revision !== undefined && revision !== board.revisionOf(id);
    await board.watch(id, waitMs, signal, ({ record }) => record.facts.completionEvents > from || isNew());
    // Looked at before the events are read: once a job has left the board, all of its events are stored.
    const [live, latest] = [board.get(id), board.revisionOf(id)];
    const running = [...(live?.record.attempts ?? [])]
      .filter(({ kind }) => isTask(kind))
      .map((attempt) => ({ ...attemptInfoOf(attempt), status: live!.record.statusOf(attempt) }));
    if (live) await store.settled();
    const events = await listEvents(store.db, serial, from, limit);
    return { events, running, revision: latest, done: !live && events.length < limit };
  }

  async attempts(user: UserInfo, id: JobId, from: number, limit: number): Promise<AttemptInfo[]> {
    const { serial } = await this.find(user, "view", id);
    const attempts = await listAttempts(this.#parts.store.db, serial, from, limit);
    return attempts.map((attempt) => this.#asItIsNow(attempt));
  }

  async attempt(user: UserInfo, right: Right, id: AttemptId): Promise<AttemptInfo> {
    await this.find(user, right, jobOf(id));
    const attempt = await findAttempt(this.#parts.store.db, id);
    if (attempt) return this.#asItIsNow(attempt);
    throw refusal("NOT_FOUND", `There is no attempt ${id}.`, `\`howdah job attempts ${jobOf(id)}\` shows them.`);
  }

  runningAttempt(id: AttemptId): AttemptRecord | undefined {
    return [...(this.#parts.board.get(jobOf(id))?.record.attempts ?? [])].find((attempt) => attempt.id === id);
  }

  #asItIsNow(attempt: AttemptInfo): AttemptInfo {
    const running = attempt.state === "RUNNING" && this.runningAttempt(attempt.id);
    if (!running) return attempt;
    const status = this.#parts.board.get(running.job)!.record.statusOf(running);
    return { ...attempt, stdoutBytes: running.logBytes.stdout, stderrBytes: running.logBytes.stderr, status };
  }

  may(user: UserInfo, right: Right, row: JobRow): boolean {
    return may(
      user,
      right,
      { user: row.user_name, queue: row.queue, acls: aclsIn(row) },
      this.#parts.settings.current,
    );
  }

  /** Progress is shown as it is now, but an end only once it is stored. */
  #latest(row: JobRow): JobRow {
    const record = this.#parts.board.get(this.idOf(row))?.record;
    return record && !isFinal(record.state)
      ? { ...row, ...progressRowOf(record, this.#parts.store.cluster.epoch) }
      : row;
  }

  #summary(row: JobRow): JobSummary {
    return {
      ...(JSON.parse(row.status) as JobStatus),
      name: row.name,
      kind: row.kind,
      user: row.user_name,
      queue: row.queue,
      priority: row.priority,
      key: keyIn(row),
      submitHost: row.submit_host,
      submitAddress: row.submit_address,
      submittedAt: isoTime(row.submitted_at),
      startedAt: isoTime(row.started_at),
      finishedAt: isoTime(row.finished_at),
      restarts: row.last_epoch - row.first_epoch,
      trackingUrl: `${this.#parts.endpoint.url}${API_ROOT}/jobs/${this.idOf(row)}`,
    };
  }
}

function aclsIn({ view_acl, modify_acl }: JobRow): Terms["acls"] {
  return { view: JSON.parse(view_acl) as Acl, modify: JSON.parse(modify_acl) as Acl };
}
