import type { LogStream } from "../../protocol/messages.ts";
import type { LogTotalsRow } from "../db/tables.ts";

type StreamSizes = Record<LogStream, number>;

/** How many bytes of logs each job has stored, and how many count against each user's quota. */
export class LogUsage {
  readonly #jobs = new Map<number, LogTotalsRow>();
  /** Each user's stored bytes, plus the bytes that are reserved for transfers under way. */
  readonly #users = new Map<string, StreamSizes>();

  constructor(rows: LogTotalsRow[]) {
    for (const row of rows) {
      this.#jobs.set(row.job, row);
      this.#chargeJob(row, 1);
    }
  }

  usageOfUser(user: string): StreamSizes {
    return this.#users.get(user) ?? { stdout: 0, stderr: 0 };
  }

  bytesOfJob(job: number): number {
    const totals = this.#jobs.get(job);
    return totals ? totals.stdout_bytes + totals.stderr_bytes : 0;
  }

  /** The user's job that has stored the most, other than `except`. */
  largestJobOf(user: string, except: number): { job: number; bytes: number } | undefined {
    let largest: { job: number; bytes: number } | undefined;
    for (const { job, user_name, stdout_bytes, stderr_bytes } of this.#jobs.values()) {
      const bytes = stdout_bytes + stderr_bytes;
      if (user_name === user && job !== except && bytes > (largest?.bytes ?? 0)) largest = { job, bytes };
    }
    return largest;
  }

  /** The bytes that all users have stored or reserved. */
  get totalBytes(): number {
    return [...this.#users.values()].reduce((sum, { stdout, stderr }) => sum + stdout + stderr, 0);
  }

  /** Whether more bytes fit in a user's quota. Stderr may take only half of it, so that it cannot crowd out stdout. */
  fits(user: string, more: Partial<StreamSizes>, quotaBytes: number): boolean {
    const used = this.usageOfUser(user);
    const { stdout = 0, stderr = 0 } = more;
    if (stderr > 0 && used.stderr + stderr > quotaBytes / 2) return false;
    return used.stdout + used.stderr + stdout + stderr <= quotaBytes;
  }

  /** Counts bytes against a user's quota. A negative number gives them back. */
  reserve(user: string, stream: LogStream, bytes: number): void {
    const used = this.usageOfUser(user);
    used[stream] += bytes;
    if (used.stdout + used.stderr === 0) this.#users.delete(user);
    else this.#users.set(user, used);
  }

  /** Charges stored bytes to a job and its user. Returns the job's totals, which later calls go on changing. */
  add(job: number, user: string, stream: LogStream, bytes: number): LogTotalsRow {
    const totals = this.#jobs.get(job) ?? { job, user_name: user, stdout_bytes: 0, stderr_bytes: 0 };
    totals[`${stream}_bytes`] += bytes;
    this.#jobs.set(job, totals);
    this.reserve(totals.user_name, stream, bytes);
    return totals;
  }

  /** Forgets a job, and returns how many bytes it had. */
  remove(job: number): number {
    const totals = this.#jobs.get(job);
    if (!totals) return 0;
    this.#jobs.delete(job);
    this.#chargeJob(totals, -1);
    return totals.stdout_bytes + totals.stderr_bytes;
  }

  /** Moves a user's totals to another name. The caller must make the same change in the table `log_totals`. */
  renameUser(from: string, to: string): void {
    for (const totals of this.#jobs.values()) {
      if (totals.user_name !== from) continue;
      this.#chargeJob(totals, -1);
      totals.user_name = to;
      this.#chargeJob(totals, 1);
    }
  }

  #chargeJob(totals: LogTotalsRow, sign: 1 | -1): void {
    this.reserve(totals.user_name, "stdout", sign * totals.stdout_bytes);
    this.reserve(totals.user_name, "stderr", sign * totals.stderr_bytes);
  }
}
