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

  /** Logs must leave twice the reserve free, so that one job's logs cannot make the tracker refuse all submissions. */
  hasRoomForLogs(wantedBytes: number): boolean {
    return this.#leavesReserve(2, wantedBytes);
  }

  checkRoom(wantedBytes = 0): void {
    if (!this.hasRoom(wantedBytes)) throw trackerDiskFullError();
  }

  #leavesReserve(reserves: number, wantedBytes: number): boolean {
    const { bavail, blocks, bsize } = statfsSync(this.#folder);
    const reserveBytes = Math.min(RESERVE_BYTES, (blocks * bsize) / 4); // A tiny disk reserves only a quarter.
    return bavail * bsize - wantedBytes >= reserves * reserveBytes;
  }
}
