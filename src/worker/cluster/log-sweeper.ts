import { lstat, readdir, statfs } from "node:fs/promises";
import { join } from "node:path";
import { removeTaskTree } from "../../system/task-files.ts";
import { stdoutFolderIn } from "./log-files.ts";

/** The logs of ended jobs may take a tenth of the disk. */
const MAX_SHARE_OF_DISK = 0.1;
const STAT_BLOCK_BYTES = 512;

interface EndedJobLogs {
  job: string;
  endedAtMs: number;
  bytes: number;
}

/** Expires the logs that the tracker did not take, such as those that came late and exceeded a quota. */
export class LogSweeper {
  readonly #directory: string;
  readonly #bytesByEndedJob = new Map<string, number>();
  #isSweeping = false;

  constructor(directory: string) {
    this.#directory = directory;
  }

  /**
   * Removes the logs of jobs that ended before a time, and then the oldest until the rest fit their share of the
   * disk.
   */
  async sweep(beforeMs: number, isJobOpen: (job: string) => boolean): Promise<void> {
    if (this.#isSweeping) return; // Two sweeps at once would remove files from under each other.
    this.#isSweeping = true;
    try {
      await this.#removeExpired(await this.#listEndedJobs(isJobOpen), beforeMs);
    } finally {
      this.#isSweeping = false;
    }
  }

  async #listEndedJobs(isJobOpen: (job: string) => boolean): Promise<EndedJobLogs[]> {
    const ended = [];
    for (const job of await readdir(this.#directory)) {
      if (isJobOpen(job)) continue;
      const stats = await lstat(join(this.#directory, job)).catch(() => null);
      if (!stats) continue;
      const bytes = this.#bytesByEndedJob.get(job) ?? (await measureJobBytes(join(this.#directory, job)));
      this.#bytesByEndedJob.set(job, bytes);
      ended.push({ job, endedAtMs: stats.mtimeMs, bytes });
    }
    return ended;
  }

  /** A failure to remove one job's logs is thrown only after the other jobs have been tried. */
  async #removeExpired(ended: EndedJobLogs[], beforeMs: number): Promise<void> {
    const { blocks, bsize } = await statfs(this.#directory);
    let excessBytes = ended.reduce((sum, { bytes }) => sum + bytes, 0) - blocks * bsize * MAX_SHARE_OF_DISK;
    let failure: unknown;
    for (const { job, endedAtMs, bytes } of ended.toSorted((a, b) => a.endedAtMs - b.endedAtMs)) {
      if (endedAtMs >= beforeMs && excessBytes <= 0) break;
      excessBytes -= bytes;
      this.#bytesByEndedJob.delete(job);
      try {
        await removeTaskTree(join(this.#directory, job));
      } catch (error) {
        failure = error;
      }
    }
    if (failure) throw failure;
  }
}

async function measureJobBytes(jobFolder: string): Promise<number> {
  let bytes = 0;
  for (const folder of [jobFolder, stdoutFolderIn(jobFolder)]) {
    for (const name of await readdir(folder).catch(() => [])) {
      const stats = await lstat(join(folder, name)).catch(() => null);
      bytes += STAT_BLOCK_BYTES * (stats?.blocks ?? 0);
    }
  }
  return bytes;
}
