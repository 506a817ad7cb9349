// What a user's local runs leave behind, for `howdah job` and for --key. docs/internals/stored-data.md has the layout.

import * as fs from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { JobFilter } from "../protocol/api.ts";
import type { RerunSpec } from "../model/resubmission/rerun.ts";
import { hasErrorCode, howdahError, systemErrorCode } from "../model/errors.ts";
import { taskIndexOf, isJobId, formatJobId, type JobId } from "../model/ids.ts";
import { MiB } from "../model/limits.ts";
import type { OwnedOutput } from "../model/spec.ts";
import { redactIdempotencyKey } from "../model/secrets/redactor.ts";
import { isFinalState, type JobState, type JobDetails } from "../model/job-status.ts";
import { ownedOutputOf } from "../model/pipeline-steps.ts";
import type { SubmittedJob } from "../model/attempts/task-work.ts";
import { flushToDisk } from "../storage/local-fs/file-operations.ts";
import { advanceRetentionClock } from "../system/retention-clock-file.ts";
import { xdgFolder } from "../system/user.ts";
import type { JobRecord } from "../tracker/job-record.ts";
import { buildRerunSpec } from "../tracker/rerun-spec.ts";
import type { WaitOptions } from "../client/cluster/jobs.ts";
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
  upgradeLocalRecord,
  writeLocalRecord,
  type LocalJobRecord,
} from "./local-job-record.ts";

const DAY_MS = 86_400_000;
const RETENTION_MS = 30 * DAY_MS;
const POLL_MS = 100;
const RECORD_VERSION = "2";
/** For each job that had a failure. */
const MAX_RETAINED_FILE_BYTES = 16 * MiB;

export interface SaveRecordOptions {
  lock: string;
  key: LocalIdempotencyKey | null;
}

export class LocalHistory {
  readonly #folder = join(xdgFolder("state"), "jobs");

  constructor() {
    try {
      this.#upgradeRecords();
    } catch {
      // Records that cannot be rewritten, on a full or read-only disk, still open. The next command tries again.
    }
  }

  /** An id that no other run of this user's has. */
  reserveJobId(): JobId {
    for (let number = Date.now(); ; number++) {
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

  /** A job runs all the same if its record cannot be written, unless it has a key or is a rerun, which could then be run twice. */
  save(record: JobRecord, { lock, key }: SaveRecordOptions): JobDetails {
    const path = this.#pathOf(record.job.id);
    const job = toLocalJobDetails(record, key?.text ?? null);
    const failedMaps = job.failures.flatMap(({ kind, attempt }) =>
      kind === "map" && attempt ? taskIndexOf(attempt) : [],
    );
    const localRecord: LocalJobRecord = {
      job,
      lock,
      pid: process.pid,
      essence: key?.fingerprint ?? null,
      variables: key?.variables,
      output: ownedOutputOf(record.job),
      recipe: job.state === "SUCCEEDED" && failedMaps.length === 0 ? null : buildRerunSpec(record, failedMaps),
    };
    try {
      if (failedMaps.length > 0) this.#retainFiles(record);
      writeLocalRecord(path, localRecord, { flush: key !== null });
      if (key) flushToDisk(this.#folder);
      if (isFinalState(record.state)) this.#removeExpiredRecords();
    } catch (error) {
      if ((key || job.rerunOf) && record.launches === 0 && !isFinalState(record.state)) throw error;
    }
    return job;
  }

  /**
   * Lets jobs whose records are saved begin. The last takes the key through `keyLink`, and each rerun is linked to the job
   * that it runs again. Returns false if the key's job has changed since the key was looked up. Then, and if this throws,
   * their records are removed.
   */
  admit(jobs: SubmittedJob[], keyLink: string | null): boolean {
    const { id, spec } = jobs.at(-1)!;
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
    const ids = this.#listFileNames().flatMap((name) => /^(job_\d+_\d+)\.json$/.exec(name)?.[1] ?? []);
    const found = [];
    for (const id of ids.toSorted((a, b) => submittedMsOf(b) - submittedMsOf(a))) {
      if (found.length === limit) break;
      const localRecord = readLocalRecord(this.#pathOf(id));
      const job = localRecord && this.#toJobDetails(localRecord);
      const wanted = Object.entries({ user, queue, state, key: key && redactIdempotencyKey(key) }).filter(
        ([, value]) => value !== undefined,
      );
      if (job && wanted.every(([name, value]) => job[name as keyof JobDetails] === value)) found.push(job);
    }
    return found;
  }

  get(id: string): JobDetails {
    return this.#toJobDetails(this.getRecord(id));
  }

  /** A job's output. Release 0.1 stored no nonces, so `jobs` is empty for its runs. */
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

  /** A copy of one of a failed job's files, as it was then. */
  findRetainedFile(id: JobId, name: string): string | undefined {
    return [join(this.#folder, `${id}.files`, name)].find((path) => fs.existsSync(path));
  }

  async wait(id: string, { signal }: WaitOptions = {}): Promise<JobDetails> {
    while (!isFinalState(this.get(id).state)) await sleep(POLL_MS, undefined, { signal });
    return this.get(id);
  }

  async kill(id: string, { waitMs }: { waitMs: number }): Promise<JobState> {
    const { job, pid } = this.getRecord(id);
    if (isFinalState(job.state)) return job.state;
    if (job.submitHost !== hostname())
      throw howdahError("CONFLICT", `${id} runs on ${job.submitHost}.`, "Kill it there.");
    process.kill(pid, "SIGTERM");
    await this.wait(id, { signal: AbortSignal.timeout(waitMs) }).catch(() => {});
    return this.get(id).state;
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

  /** Release 0.1 wrote records in plain text. An empty marker means that some of them may be left. */
  #upgradeRecords(): void {
    const marker = join(this.#folder, "swept");
    const swept = fs.statSync(marker, { throwIfNoEntry: false });
    if (swept?.size) return;
    const records = this.#listFileNames().filter((name) => name.endsWith(".json"));
    const results = records.map((name) => upgradeLocalRecord(join(this.#folder, name)));
    if (!swept || results.includes(false)) return;
    fs.writeFileSync(marker, RECORD_VERSION);
    fs.utimesSync(marker, swept.atime, swept.mtime);
  }

  /** Once a day. A link counts as old when the record that it leads to is. */
  #removeExpiredRecords(): void {
    const marker = join(this.#folder, "swept");
    const modifiedMsOf = (path: string) => fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Math.abs(Date.now() - modifiedMsOf(marker)) < DAY_MS) return;
    const cutoffMs = advanceRetentionClock(`${this.#folder}.clock`, modifiedMsOf(marker) || Date.now()).cutoffMs(
      RETENTION_MS,
    );
    // Emptied, so that the next command looks for records that release 0.1 has written since.
    fs.writeFileSync(marker, "");
    for (const path of this.#listFileNames().map((name) => join(this.#folder, name))) {
      if (
        path !== marker &&
        modifiedMsOf(path) < cutoffMs &&
        isFinalState(readLocalRecord(path)?.job.state ?? "KILLED")
      )
        fs.rmSync(path, { force: true, recursive: true });
    }
  }

  #listFileNames(): string[] {
    return fs.existsSync(this.#folder) ? fs.readdirSync(this.#folder) : [];
  }

  #pathOf(id: string): string {
    return join(this.#folder, `${id}.json`);
  }
}
