import { statfs } from "node:fs/promises";
import { MiB } from "../../model/limits.ts";
import { formatSize } from "../../util/units.ts";

const POLL_INTERVAL_MS = 500;
const DEFAULT_MIN_FREE_BYTES = 256 * MiB;
/** A worker needs this many free inodes, or a tenth of those of a small disk. */
const MIN_FREE_INODES = 1000;
/** A worker resumes only with this multiple of its minimum free, so that it does not flap. */
const RESUME_MARGIN = 1.1;

export interface DiskMonitorListener {
  /** Should start to free about this many bytes of cached data. */
  reclaimSpace(bytes: number): void;
  onProblemChanged(problem: string | null): void;
}

/** Notices when a worker is short of disk, and when it no longer is. */
export class DiskMonitor {
  /** Why the worker can take no work, or null if it can. */
  problem: string | null = null;
  /** The minimum that applied at the last poll. */
  minFreeBytes = 0;
  readonly #folder: string;
  readonly #configuredMinFreeBytes: number | null;
  readonly #listener: DiskMonitorListener;
  #timer: NodeJS.Timeout | undefined;
  #isStopped = false;

  /** The default minimum is 256 MiB, or a tenth of a small disk. */
  constructor(folder: string, configuredMinFreeBytes: number | null, listener: DiskMonitorListener) {
    this.#folder = folder;
    this.#configuredMinFreeBytes = configuredMinFreeBytes;
    this.#listener = listener;
  }

  /** Polls until `stop` is called. Resolves after the first poll. */
  async poll(): Promise<void> {
    const problem = await this.#checkDisk().catch((error: Error) => `its folder cannot be used: ${error.message}`);
    if (this.#isStopped) return;
    const hasChanged = (problem === null) !== (this.problem === null);
    this.problem = problem;
    if (hasChanged) this.#listener.onProblemChanged(problem);
    this.#timer = setTimeout(() => void this.poll(), POLL_INTERVAL_MS);
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }

  async #checkDisk(): Promise<string | null> {
    const { bavail, blocks, bsize, files, ffree } = await statfs(this.#folder);
    const minFreeBytes = this.#configuredMinFreeBytes ?? Math.min(DEFAULT_MIN_FREE_BYTES, (blocks * bsize) / 10);
    this.minFreeBytes = minFreeBytes;
    const freeBytes = bavail * bsize;
    const wantedBytes = this.problem === null ? minFreeBytes : minFreeBytes * RESUME_MARGIN;
    const lacksInodes = files > 0 && ffree < Math.min(MIN_FREE_INODES, files / 10);
    if (freeBytes >= wantedBytes && !lacksInodes) return null;
    this.#listener.reclaimSpace(lacksInodes ? minFreeBytes : minFreeBytes * RESUME_MARGIN - freeBytes);
    return lacksInodes
      ? "its disk has no room for more files"
      : `its disk has ${formatSize(freeBytes)} free, and it needs ${formatSize(minFreeBytes)}`;
  }
}
