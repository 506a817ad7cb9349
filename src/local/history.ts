// What a user's local runs leave behind, for `howdah job` and for --key. docs/internals/stored-data.md has the layout.

import * as fs from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { JobDetails, JobFilter, Recipe } from "../protocol/api.ts";
import { hasCode, refusal, systemCode } from "../model/errors.ts";
import { indexOf, isJobId, jobId, type JobId } from "../model/ids.ts";
import { MiB } from "../model/limits.ts";
import type { OwnedOutput } from "../model/spec.ts";
import { shownKeyOf } from "../model/secrets/redactor.ts";
import { isFinal, type JobState } from "../model/status.ts";
import { ownedOutputOf } from "../model/steps.ts";
import type { Job } from "../model/work.ts";
import { flushToDisk } from "../storage/local-files.ts";
import { advanceRetentionClock } from "../system/retention-file.ts";
import { userFolder } from "../system/user.ts";
import type { JobRecord } from "../tracker/job-record.ts";
import { recipeOf } from "../tracker/recipe.ts";
import type { WaitOptions } from "../client/cluster/jobs.ts";
import { linkExclusively, lookUpKey, type KeyState, type RunKey } from "./idempotency-keys.ts";
import { linkReruns, rerunOfLocalJob } from "./reruns.ts";
import { recordKeyLost } from "./record-key.ts";
import { detailsOf, readRun, submittedMsOf, upgradeRun, writeRun, type RunRecord } from "./run-record.ts";

const DAY_MS = 86_400_000;
const KEEP_MS = 30 * DAY_MS;
const POLL_MS = 100;
const RECORD_VERSION = "2";
/** For each job that had a failure. */
const KEPT_FILE_BYTES = 16 * MiB;

export interface RunFacts {
  lock: string;
  key: RunKey | null;
}

export class LocalHistory {
  readonly #folder = join(userFolder("state"), "jobs");

  constructor() {
    try {
      this.#upgradeRecords();
    } catch {
      // Records that cannot be rewritten, on a full or read-only disk, still open. The next command tries again.
    }
  }

  /** An id that no other run of this user's has. */
  newId(): JobId {
    for (let number = Date.now(); ; number++) {
      const id = jobId(number, 1);
      try {
        fs.mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
        fs.closeSync(fs.openSync(this.#pathOf(id), "wx", 0o600));
        return id;
      } catch (error) {
        if (systemCode(error) !== "EEXIST" || !fs.existsSync(this.#pathOf(id))) return id;
      }
    }
  }

  /** A job runs all the same if its record cannot be written, unless it has a key or is a rerun, which could then be run twice. */
  save(record: JobRecord, { lock, key }: RunFacts): JobDetails {
    const path = this.#pathOf(record.job.id);
    const job = detailsOf(record, key?.text ?? null);
    const failedMaps = job.failures.flatMap(({ kind, attempt }) =>
      kind === "map" && attempt ? indexOf(attempt) : [],
    );
    const run: RunRecord = {
      job,
      lock,
      pid: process.pid,
      essence: key?.essence ?? null,
      variables: key?.variables,
      output: ownedOutputOf(record.job),
      recipe: job.state === "SUCCEEDED" && failedMaps.length === 0 ? null : recipeOf(record, failedMaps),
    };
    try {
      if (failedMaps.length > 0) this.#keepFiles(record);
      writeRun(path, run, { flush: key !== null });
      if (key) flushToDisk(this.#folder);
      if (isFinal(record.state)) this.#sweep();
    } catch (error) {
      if ((key || job.rerunOf) && record.launches === 0 && !isFinal(record.state)) throw error;
    }
    return job;
  }

  /**
   * Lets jobs whose records are saved begin. The last takes the key through `keyLink`, and each rerun is linked to the job
   * that it runs again. Returns false if the key's job has changed since the key was looked up. Then, and if this throws,
   * their records are removed.
   */
  admit(jobs: Job[], keyLink: string | null): boolean {
    const { id, spec } = jobs.at(-1)!;
    let isAdmitted = false;
    try {
      // A replacement is linked first. If it took the key and then lost to a rerun, the key would lead to no job.
      if (spec.replaces) linkReruns(this.#folder, jobs.toReversed());
      if (keyLink && !linkExclusively(`${id}.json`, keyLink)) return false;
      if (!spec.replaces) linkReruns(this.#folder, jobs.toReversed());
      if (keyLink) flushToDisk(this.#folder);
      isAdmitted = true;
      return true;
    } catch (error) {
      if (spec.replaces && hasCode(error, "CONFLICT")) return false;
      throw error;
    } finally {
      if (!isAdmitted) for (const job of jobs) fs.rmSync(this.#pathOf(job.id), { force: true });
    }
  }

  lookUpKey(text: string): KeyState {
    return lookUpKey(this.#folder, text);
  }

  list({ user, queue, state, key, limit = 100 }: JobFilter): JobDetails[] {
    const ids = this.#names().flatMap((name) => /^(job_\d+_\d+)\.json$/.exec(name)?.[1] ?? []);
    const found = [];
    for (const id of ids.toSorted((a, b) => submittedMsOf(b) - submittedMsOf(a))) {
      if (found.length === limit) break;
      const run = readRun(this.#pathOf(id));
      const job = run && this.#detailsIn(run);
      const wanted = Object.entries({ user, queue, state, key: key && shownKeyOf(key) }).filter(
        ([, value]) => value !== undefined,
      );
      if (job && wanted.every(([name, value]) => job[name as keyof JobDetails] === value)) found.push(job);
    }
    return found;
  }

  get(id: string): JobDetails {
    return this.#detailsIn(this.runOf(id));
  }

  /** A job's output. Release 0.1 stored no nonces, so `jobs` is empty for its runs. */
  outputOf(id: string): OwnedOutput | null {
    const { job, output } = this.runOf(id);
    return output ?? (job.output === null ? null : { path: job.output, jobs: [], successMarker: false });
  }

  async recipe(id: string): Promise<Recipe> {
    const { job, recipe, isKeyLost } = this.runOf(id);
    if (recipe) return { ...recipe, state: job.state };
    if (isKeyLost) throw recordKeyLost(id);
    throw refusal("CONFLICT", `${id} succeeded, and had no failure.`, "There is nothing of it to run again.");
  }

  /** A copy of one of a failed job's files, as it was then. */
  keptFile(id: JobId, name: string): string | undefined {
    return [join(this.#folder, `${id}.files`, name)].find((path) => fs.existsSync(path));
  }

  async wait(id: string, { signal }: WaitOptions = {}): Promise<JobDetails> {
    while (!isFinal(this.get(id).state)) await sleep(POLL_MS, undefined, { signal });
    return this.get(id);
  }

  async kill(id: string, { waitMs }: { waitMs: number }): Promise<JobState> {
    const { job, pid } = this.runOf(id);
    if (isFinal(job.state)) return job.state;
    if (job.submitHost !== hostname())
      throw refusal("CONFLICT", `${id} runs on ${job.submitHost}.`, "Kill it there.");
    process.kill(pid, "SIGTERM");
    await this.wait(id, { signal: AbortSignal.timeout(waitMs) }).catch(() => {});
    return this.get(id).state;
  }

  #detailsIn({ job }: RunRecord): JobDetails {
    const { intermediate = null, rerunOf = null } = job as Partial<JobDetails>; // Release 0.1 stored neither.
    return { ...job, intermediate, rerunOf, rerunAs: rerunOfLocalJob(this.#folder, job.id) };
  }

  runOf(id: string): RunRecord {
    const run = isJobId(id) ? readRun(this.#pathOf(id)) : null;
    if (run) return run;
    throw refusal(
      "NOT_FOUND",
      `There is no local job ${id}.`,
      "`howdah job list` shows them. For a cluster's job, log in to that cluster first.",
    );
  }

  #keepFiles({ job }: JobRecord): void {
    const folder = join(this.#folder, `${job.id}.files`);
    let room = KEPT_FILE_BYTES;
    for (const { source, name } of job.spec.files) {
      const stats = fs.statSync(source, { throwIfNoEntry: false });
      if (!stats?.isFile() || stats.size > room) continue;
      room -= stats.size;
      fs.mkdirSync(folder, { recursive: true });
      fs.copyFileSync(source, join(folder, name));
    }
  }

  /** Release 0.1 wrote records in plain text. An empty marker means that some of them may be left. */
  #upgradeRecords(): void {
    const marker = join(this.#folder, "swept");
    const swept = fs.statSync(marker, { throwIfNoEntry: false });
    if (swept?.size) return;
    const records = this.#names().filter((name) => name.endsWith(".json"));
    const results = records.map((name) => upgradeRun(join(this.#folder, name)));
    if (!swept || results.includes(false)) return;
    fs.writeFileSync(marker, RECORD_VERSION);
    fs.utimesSync(marker, swept.atime, swept.mtime);
  }

  /** Once a day. A link counts as old when the record that it leads to is. */
  #sweep(): void {
    const marker = join(this.#folder, "swept");
    const dateOf = (path: string) => fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Math.abs(Date.now() - dateOf(marker)) < DAY_MS) return;
    const cutoffMs = advanceRetentionClock(`${this.#folder}.clock`, dateOf(marker) || Date.now()).cutoff(KEEP_MS);
    // Emptied, so that the next command looks for records that release 0.1 has written since.
    fs.writeFileSync(marker, "");
    for (const path of this.#names().map((name) => join(this.#folder, name))) {
      if (path !== marker && dateOf(path) < cutoffMs && isFinal(readRun(path)?.job.state ?? "KILLED"))
        fs.rmSync(path, { force: true, recursive: true });
    }
  }

  #names(): string[] {
    return fs.existsSync(this.#folder) ? fs.readdirSync(this.#folder) : [];
  }

  #pathOf(id: string): string {
    return join(this.#folder, `${id}.json`);
  }
}
