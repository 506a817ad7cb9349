// The history of a user's local jobs, which `howdah job` and --key read. Several processes use it at once, without
// locks. docs/internals/stored-data.md has the layout.

import * as fs from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { JobFilter } from "../../protocol/api.ts";
import type { RerunSpec } from "../../model/resubmission/rerun.ts";
import { errorMessage, hasErrorCode, howdahError, systemErrorCode } from "../../model/errors.ts";
import { taskIndexOf, isJobId, formatJobId, type JobId } from "../../model/ids.ts";
import { MiB } from "../../model/limits.ts";
import type { OwnedOutput } from "../../model/spec.ts";
import { redactIdempotencyKey } from "../../model/secrets/redactor.ts";
import { isFinalState, type JobDetails } from "../../model/job-status.ts";
import { ownedOutputOf } from "../../model/pipeline-steps.ts";
import type { SubmittedJob } from "../../model/attempts/task-work.ts";
import { assertDefined } from "../../util/assert.ts";
import { flushToDisk } from "../../storage/local-fs/file-operations.ts";
import { xdgFolder } from "../../system/user.ts";
import type { JobRecord } from "../../tracker/job-record.ts";
import { buildRerunSpec } from "../../tracker/rerun-spec.ts";
import { stdoutTimingOf } from "../../model/spec-queries.ts";
import { AttemptFileWriter } from "./attempt-file-writer.ts";
import { AttemptFolder } from "./attempt-folder.ts";
import { listFileNames, sweepRecordsIfDue, upgradeRecords } from "./retention.ts";
import { StoredAttempts } from "./stored-attempts.ts";
import {
  tryCreateSymlink,
  lookUpKey,
  type IdempotencyKeyLookup,
  type LocalIdempotencyKey,
} from "./idempotency-keys.ts";
import { linkReruns, findLocalRerun } from "./rerun-links.ts";
import { recordKeyLostError } from "./record-encryption.ts";
import {
  toLocalJobDetails,
  readLocalRecord,
  submittedMsOf,
  isRecordOfRunningJob,
  writeLocalRecord,
  type LocalJobRecord,
} from "./local-job-record.ts";

const POLL_MS = 100;
/** Adding up all logs takes a listing, so a job with less than this leaves that to the daily sweep. */
const LARGE_LOG_BYTES = MiB;
/** How much of its shipped files a job keeps for replays, if it is killed or one of its maps fails. */
const MAX_RETAINED_FILE_BYTES = 16 * MiB;

export interface SaveRecordOptions {
  /** The path of the pipe lock that shows that the job's process is alive. */
  lock: string;
  key: LocalIdempotencyKey | null;
  /** Whether the job's process runs other jobs too, as it does for a pipeline's step. */
  sharesProcess: boolean;
}

export class LocalHistory {
  readonly #folder = join(xdgFolder("state"), "jobs");
  readonly #attemptFolder = new AttemptFolder(join(xdgFolder("state"), "job-logs"));
  readonly #storedAttempts = new Map<string, StoredAttempts>();
  readonly #onWarning: (text: string) => void;
  #lastReservedNumber = 0;

  /** `onWarning` hears of jobs whose attempts and logs were not all recorded. */
  constructor(onWarning: (text: string) => void) {
    this.#onWarning = onWarning;
    try {
      upgradeRecords(this.#folder);
    } catch {
      // Records that cannot be rewritten, on a full or read-only disk, still open. The next command tries again.
    }
  }

  /**
   * Reserves an id that no other job of this user has, by creating its record file. Where no file can be created, the
   * id still differs from this process's earlier ones, which the steps of a pipeline need.
   */
  reserveJobId(): JobId {
    for (let number = Math.max(Date.now(), this.#lastReservedNumber + 1); ; number++) {
      this.#lastReservedNumber = number;
      const id = formatJobId(number, 1);
      try {
        fs.mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
        fs.closeSync(fs.openSync(this.#pathOf(id), "wx", 0o600));
        return id;
      } catch (error) {
        if (systemErrorCode(error) !== "EEXIST" || !fs.existsSync(this.#pathOf(id))) return id;
      }
    }
  }

  /** Removes the empty record that holds a reserved id, unless a job has taken that id. */
  releaseJobId(id: JobId): void {
    const path = this.#pathOf(id);
    if (fs.statSync(path, { throwIfNoEntry: false })?.size === 0) fs.rmSync(path, { force: true });
  }

  /**
   * Writes a job's record. A job runs even if its record cannot be written, unless it has an idempotency key or is a
   * rerun, because such a job could then run twice.
   */
  save(record: JobRecord, { lock, key, sharesProcess }: SaveRecordOptions): JobDetails {
    const path = this.#pathOf(record.job.id);
    const job = toLocalJobDetails(record, key?.text ?? null);
    const failedMaps = job.failures.flatMap(({ kind, attempt }) =>
      kind === "map" && attempt ? taskIndexOf(attempt) : [],
    );
    const localRecord: LocalJobRecord = {
      job,
      lock,
      pid: process.pid,
      sharesProcess,
      essence: key?.fingerprint ?? null,
      variables: key?.variables,
      output: ownedOutputOf(record.job),
      recipe: buildRerunSpec(record, failedMaps),
    };
    try {
      if (failedMaps.length > 0 || job.state === "KILLED") this.#retainFiles(record);
      writeLocalRecord(path, localRecord, { flush: key !== null });
      if (key) flushToDisk(this.#folder);
      if (isFinalState(record.state)) this.#sweepIfDue();
    } catch (error) {
      const isAboutToStart = record.launches === 0 && !isFinalState(record.state);
      if ((key || job.rerunOf) && isAboutToStart) throw error;
      if (isAboutToStart)
        this.#onWarning(`${job.id} cannot be recorded, so \`howdah job\` will not find it: ${errorMessage(error)}`);
    }
    return job;
  }

  /**
   * Admits a submission's jobs, whose records must be saved. The last job takes the idempotency key through
   * `keyLink`, and each rerun is linked to its predecessor. Returns false if the key's job has changed since the
   * key was looked up. The records of jobs that are not admitted are removed.
   */
  admit(jobs: SubmittedJob[], keyLink: string | null): boolean {
    const { id, spec } = assertDefined(jobs.at(-1), "a submission has a job");
    let isAdmitted = false;
    try {
      // A replacement is linked first. If it took the key and then lost to a rerun, the key would lead to no job.
      if (spec.replaces) linkReruns(this.#folder, jobs.toReversed());
      if (keyLink && !tryCreateSymlink(`${id}.json`, keyLink)) return false;
      if (!spec.replaces) linkReruns(this.#folder, jobs.toReversed());
      if (keyLink) flushToDisk(this.#folder);
      isAdmitted = true;
      return true;
    } catch (error) {
      if (spec.replaces && hasErrorCode(error, "CONFLICT")) return false;
      throw error;
    } finally {
      if (!isAdmitted) for (const job of jobs) fs.rmSync(this.#pathOf(job.id), { force: true });
    }
  }

  lookUpKey(text: string): IdempotencyKeyLookup {
    return lookUpKey(this.#folder, text);
  }

  list({ user, queue, state, key, limit = 100 }: JobFilter): JobDetails[] {
    const ids = listFileNames(this.#folder).flatMap((name) => /^(job_\d+_\d+)\.json$/.exec(name)?.[1] ?? []);
    const wanted = Object.entries({ user, queue, state, key: key && redactIdempotencyKey(key) }).filter(
      ([, value]) => value !== undefined,
    );
    const found = [];
    for (const id of ids.toSorted((a, b) => submittedMsOf(b) - submittedMsOf(a))) {
      if (found.length === limit) break;
      const localRecord = readLocalRecord(this.#pathOf(id));
      const job = localRecord && this.#toJobDetails(localRecord);
      if (job && wanted.every(([name, value]) => job[name as keyof JobDetails] === value)) found.push(job);
    }
    return found;
  }

  get(id: string): JobDetails {
    return this.#toJobDetails(this.getRecord(id));
  }

  /** Returns a job's output. Release 0.1 stored no nonces, so `jobs` is empty for its jobs. */
  outputOf(id: string): OwnedOutput | null {
    const { job, output } = this.getRecord(id);
    return output ?? (job.output === null ? null : { path: job.output, jobs: [], successMarker: false });
  }

  async rerunSpec(id: string): Promise<RerunSpec> {
    const { job, recipe, isKeyLost } = this.getRecord(id);
    if (recipe) return { ...recipe, state: job.state };
    if (isKeyLost) throw recordKeyLostError(id);
    throw howdahError("CONFLICT", `${id} succeeded, and had no failure.`, "There is nothing of it to run again.");
  }

  /** Returns the path of the copy that was kept of one of a job's shipped files, if there is a copy. */
  findRetainedFile(id: string, name: string): string | undefined {
    const path = join(this.#folder, `${id}.files`, name);
    return fs.existsSync(path) ? path : undefined;
  }

  async wait(id: string, signal?: AbortSignal): Promise<JobDetails> {
    while (!isFinalState(this.get(id).state)) await sleep(POLL_MS, undefined, { signal });
    return this.get(id);
  }

  /** Asks the process that runs the job to kill it. */
  requestKill(id: string): void {
    const { job, pid, sharesProcess } = this.getRecord(id);
    if (isFinalState(job.state)) return;
    if (job.submitHost !== hostname())
      throw howdahError("CONFLICT", `${id} runs on ${job.submitHost}.`, "Kill it there.");
    if (sharesProcess) fs.writeFileSync(this.#killRequestPathOf(id), "");
    else process.kill(pid, "SIGTERM");
  }

  /** A job that shares its process polls this. */
  isKillRequested(id: string): boolean {
    return fs.existsSync(this.#killRequestPathOf(id));
  }

  createAttemptWriter({ id, spec }: SubmittedJob): AttemptFileWriter {
    return new AttemptFileWriter(id, this.#attemptFolder.pathsOf(id), { hasStdout: stdoutTimingOf(spec) !== null });
  }

  /** Returns one reader for each job, so that a job's attempt file is parsed once. */
  attemptsOf(id: string): StoredAttempts {
    const known = this.#storedAttempts.get(id);
    if (known) return known;
    const job = this.get(id).id;
    const paths = this.#attemptFolder.pathsOf(job);
    const attempts = new StoredAttempts({ job, paths, readJob: () => this.get(job), onWarning: this.#onWarning });
    this.#storedAttempts.set(id, attempts);
    return attempts;
  }

  /** Deletes the logs of a job that has ended, and returns their size. Its attempts stay. */
  deleteLogs(id: string): number {
    const job = this.get(id);
    if (!isFinalState(job.state))
      throw howdahError("CONFLICT", `${id} has not ended.`, "Wait for it, or kill it, and then delete its logs.");
    const attempts = this.attemptsOf(id);
    attempts.refresh();
    const bytes = attempts.countLogBytes();
    this.#attemptFolder.removeLogs(job.id);
    return bytes;
  }

  /** Removes the oldest logs if a job that has just written this much may have taken the history over its limit. */
  makeRoomAfterLogs(writtenBytes: number): void {
    try {
      if (writtenBytes >= LARGE_LOG_BYTES) this.#enforceTotalLogLimit();
    } catch {
      // The job has ended all the same, and a later job tries again.
    }
  }

  #toJobDetails({ job }: LocalJobRecord): JobDetails {
    const { intermediate = null, rerunOf = null } = job as Partial<JobDetails>; // Release 0.1 stored neither.
    return { ...job, intermediate, rerunOf, rerunAs: findLocalRerun(this.#folder, job.id) };
  }

  getRecord(id: string): LocalJobRecord {
    const localRecord = isJobId(id) ? readLocalRecord(this.#pathOf(id)) : null;
    if (localRecord) return localRecord;
    throw howdahError(
      "NOT_FOUND",
      `There is no local job ${id}.`,
      "`howdah job list` shows them. For a cluster's job, log in to that cluster first.",
    );
  }

  #retainFiles({ job }: JobRecord): void {
    const folder = join(this.#folder, `${job.id}.files`);
    let remainingBytes = MAX_RETAINED_FILE_BYTES;
    for (const { source, name } of job.spec.files) {
      const stats = fs.statSync(source, { throwIfNoEntry: false });
      if (!stats?.isFile() || stats.size > remainingBytes) continue;
      remainingBytes -= stats.size;
      fs.mkdirSync(folder, { recursive: true });
      fs.copyFileSync(source, join(folder, name));
    }
  }

  #sweepIfDue(): void {
    if (!sweepRecordsIfDue(this.#folder)) return;
    this.#attemptFolder.removeOrphanedFiles((job) => fs.existsSync(this.#pathOf(job)));
    this.#enforceTotalLogLimit();
  }

  #enforceTotalLogLimit(): void {
    this.#attemptFolder.enforceTotalLogLimit((job) => !isRecordOfRunningJob(this.#pathOf(job)));
  }

  #killRequestPathOf(id: string): string {
    return join(this.#folder, `${id}.kill`);
  }

  #pathOf(id: string): string {
    return join(this.#folder, `${id}.json`);
  }
}
