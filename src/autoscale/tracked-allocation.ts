import type { PoolWorkerStage } from "../model/pools.ts";
import type { PoolAllocation } from "./provider.ts";

/** One allocation, and what the tracker has seen of the worker in it. */
export class TrackedAllocation {
  readonly worker: string;
  allocation: PoolAllocation;
  /** When the allocation was last listed, which its time left is counted from. */
  listedAt: number;
  stage: PoolWorkerStage = "queued";
  stageSince: number;
  /** When there was last work for it, or a job needed what it holds. */
  neededAt: number;
  /** An earlier tracker launched it, or this one did, or the settings have since changed what is asked for. */
  origin: "found" | "launched" | "outdated" = "found";
  hasJoined = false;
  wasEvicted = false;
  /** It takes no more work, and once released it is not even kept for the results that it holds. */
  expiry: "near" | "released" | null = null;
  /** Why the tracker is ending it, once it has decided to. */
  stopReason: string | null = null;
  /** Whether the cluster manager has taken the order to. */
  isStopped = false;

  constructor(worker: string, allocation: PoolAllocation, now: number) {
    this.worker = worker;
    this.allocation = allocation;
    this.listedAt = this.stageSince = this.neededAt = now;
  }

  get isPending(): boolean {
    return this.stage === "queued" || this.stage === "starting";
  }

  /** Returns whether that is a change. */
  enterStage(stage: PoolWorkerStage, now: number): boolean {
    if (stage === this.stage) return false;
    [this.stage, this.stageSince] = [stage, now];
    return true;
  }
}
