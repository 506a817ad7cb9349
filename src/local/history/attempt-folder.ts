import * as fs from "node:fs";
import { join } from "node:path";
import { isJobId, type JobId } from "../../model/ids.ts";
import { MAX_LOCAL_HISTORY_LOG_BYTES } from "../../model/limits.ts";
import type { AttemptFilePaths } from "./attempt-files.ts";
import { listFileNames } from "./retention.ts";

/** The folder that holds the attempt files and log files of all of a user's local jobs. */
export class AttemptFolder {
  readonly #path: string;

  constructor(path: string) {
    this.#path = path;
  }

  pathsOf(job: JobId): AttemptFilePaths {
    return { attempts: join(this.#path, `${job}.attempts`), logs: join(this.#path, `${job}.logs`) };
  }

  removeLogs(job: JobId): void {
    fs.rmSync(this.pathsOf(job).logs, { force: true });
  }

  /** Removes the files of the jobs that have left the history. */
  removeOrphanedFiles(isInHistory: (job: JobId) => boolean): void {
    for (const { job, path } of this.#listFiles()) if (!isInHistory(job)) fs.rmSync(path, { force: true });
  }

  /** Removes the logs of jobs that have ended, oldest first, until all logs together are within their limit. */
  enforceTotalLogLimit(hasEnded: (job: JobId) => boolean): void {
    const logs = this.#listFiles()
      .filter(({ job, path }) => path === this.pathsOf(job).logs)
      .flatMap(({ job, path }) => {
        const stats = fs.statSync(path, { throwIfNoEntry: false });
        return stats ? { job, bytes: stats.size, modifiedMs: stats.mtimeMs } : [];
      });
    let excessBytes = logs.reduce((sum, { bytes }) => sum + bytes, 0) - MAX_LOCAL_HISTORY_LOG_BYTES;
    for (const { job, bytes } of logs.toSorted((a, b) => a.modifiedMs - b.modifiedMs)) {
      if (excessBytes <= 0) return;
      if (!hasEnded(job)) continue;
      this.removeLogs(job);
      excessBytes -= bytes;
    }
  }

  #listFiles(): { job: JobId; path: string }[] {
    return listFileNames(this.#path).flatMap((name) => {
      const [job = ""] = name.split(".");
      return isJobId(job) ? { job, path: join(this.#path, name) } : [];
    });
  }
}
