import type { PoolWorkerStage } from "../model/pools.ts";
import type { PoolAllocation } from "./provider.ts";

/** One allocation, and what the tracker has seen of the worker in it. */
export class TrackedAllocation {
  readonly worker: string;
  allocation: PoolAllocation;
  /** When the allocation was last listed. `allocation.time.leftMs` is as of this moment. */
  listedAt: number;
  stage: PoolWorkerStage = "queued";
  stageSince: number;
  /** When the worker last had work, or map output that a job needed. */
  neededAt: number;
  /** "found" is an earlier tracker's allocation. "outdated" was requested under settings that have since changed. */
  origin: "found" | "launched" | "outdated" = "found";
  hasJoined = false;
  wasEvicted = false;
  /**
   * How close the allocation is to its time limit. At "near", the worker takes no more work. At "released", the
   * worker is no longer kept alive for its map output.
   */
  expiry: "near" | "released" | null = null;
  /** Why the tracker is stopping the allocation, once it has decided to. */
  stopReason: string | null = null;
  /** Whether the cluster manager has accepted the request to stop the allocation. */
  isStopped = false;

  constructor(worker: string, allocation: PoolAllocation, now: number) {
    this.worker = worker;
    this.allocation = allocation;
    this.listedAt = now;
    this.stageSince = now;
    this.neededAt = now;
  }

  get isPending(): boolean {
    return this.stage === "queued" || this.stage === "starting";
  }

  /** Returns whether the stage changed. */
  enterStage(stage: PoolWorkerStage, now: number): boolean {
    if (stage === this.stage) return false;
    this.stage = stage;
    this.stageSince = now;
    return true;
  }
}
