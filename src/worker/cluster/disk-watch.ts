import { statfs } from "node:fs/promises";
import { MiB } from "../../model/limits.ts";
import { formatSize } from "../../util/units.ts";

const LOOK_MS = 500;
const DEFAULT_LEAST_BYTES = 256 * MiB;
/** It resumes only with this much more than its minimum, so that it does not flap. */
const MARGIN = 1.1;

export interface DiskOwner {
  /** Should start to free about this much, of what is only kept in case it is wanted again. */
  makeRoom(bytes: number): void;
  troubleChanged(trouble: string | null): void;
}

/** Notices when a worker's disk is short, and when it no longer is. */
export class DiskWatch {
  trouble: string | null = null;
  /** As of the last look. */
  minFreeBytes = 0;
  readonly #folder: string;
  readonly #leastBytes: number | null;
  readonly #owner: DiskOwner;
  #timer: NodeJS.Timeout | undefined;
  #isStopped = false;

  /** With no `leastBytes`, it is 256 MiB, or a tenth of a small disk. */
  constructor(folder: string, leastBytes: number | null, owner: DiskOwner) {
    this.#folder = folder;
    this.#leastBytes = leastBytes;
    this.#owner = owner;
  }

  /** Resolves after the first look. */
  async watch(): Promise<void> {
    const trouble = await this.#look().catch((error: Error) => `its folder cannot be used: ${error.message}`);
    if (this.#isStopped) return;
    const hasChanged = (trouble === null) !== (this.trouble === null);
    this.trouble = trouble;
    if (hasChanged) this.#owner.troubleChanged(trouble);
    this.#timer = setTimeout(() => void this.watch(), LOOK_MS);
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }

  async #look(): Promise<string | null> {
    const { bavail, blocks, bsize, files, ffree } = await statfs(this.#folder);
    const least = this.#leastBytes ?? Math.min(DEFAULT_LEAST_BYTES, (blocks * bsize) / 10);
    this.minFreeBytes = least;
    const [free, wanted] = [bavail * bsize, this.trouble === null ? least : least * MARGIN];
    const lacksInodes = files > 0 && ffree < Math.min(1000, files / 10);
    if (free >= wanted && !lacksInodes) return null;
    this.#owner.makeRoom(lacksInodes ? least : least * MARGIN - free);
    return lacksInodes
      ? "its disk has no room for more files"
      : `its disk has ${formatSize(free)} free, and it needs ${formatSize(least)}`;
  }
}
