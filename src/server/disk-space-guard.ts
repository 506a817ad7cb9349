import { statfsSync } from "node:fs";
import { MiB } from "../model/limits.ts";
import { trackerDiskFullError } from "./db/errors.ts";

const RESERVE_BYTES = 64 * MiB;

/** Reserves the last of the tracker's disk for the jobs that it has accepted, so that they can run to their end. */
export class DiskSpaceGuard {
  readonly #folder: string;

  constructor(folder: string) {
    this.#folder = folder;
  }

  hasRoom(wantedBytes = 0): boolean {
    return this.#leavesReserve(1, wantedBytes);
  }

  /** Logs stop well before submissions do, so that one job's printing cannot close the tracker to everyone. */
  hasRoomForLogs(wantedBytes: number): boolean {
    return this.#leavesReserve(2, wantedBytes);
  }

  checkRoom(wantedBytes = 0): void {
    if (!this.hasRoom(wantedBytes)) throw trackerDiskFullError();
  }

  #leavesReserve(reserves: number, wantedBytes: number): boolean {
    const { bavail, blocks, bsize } = statfsSync(this.#folder);
    return bavail * bsize - wantedBytes >= reserves * Math.min(RESERVE_BYTES, (blocks * bsize) / 4);
  }
}
