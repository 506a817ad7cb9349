import { ZERO_RESOURCES } from "../model/resources.ts";
import { LIFECYCLE_SLOTS, type Fleet, type FleetWorker } from "./fleet.ts";
import { RankedJobList } from "./ranked-job-list.ts";
import type { ScheduledJob } from "./scheduled-job.ts";
import type { SchedulableJob } from "./fair-share.ts";

/**
 * The fraction of all lifecycle slots that one user may take, so that plans stuck on a dead mount block nobody else.
 */
const MAX_USER_SHARE = 2 / 3;

/**
 * Places lifecycle tasks (plan, commit and abort) in order of priority. Queues' shares and limits do not count them.
 */
export class LifecyclePlacement {
  readonly #fleet: Fleet;
  readonly #waitingByUser = new Map<string, RankedJobList<SchedulableJob>>();
  readonly #runningByUser = new Map<string, number>();

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
  }

  setWaiting(schedulable: SchedulableJob, isWaiting: boolean): void {
    const { user } = schedulable.job.requirements;
    if (!isWaiting && (this.#waitingByUser.size === 0 || !this.#waitingByUser.has(user))) return;
    const waiting = this.#waitingByUser.get(user) ?? new RankedJobList();
    waiting.setMembership(schedulable, isWaiting);
    if (waiting.at(0)) this.#waitingByUser.set(user, waiting);
    else this.#waitingByUser.delete(user);
  }

  adjustRunning(user: string, change: 1 | -1): void {
    const running = (this.#runningByUser.get(user) ?? 0) + change;
    if (running > 0) this.#runningByUser.set(user, running);
    else this.#runningByUser.delete(user);
  }

  isUserAtLimit(user: string): boolean {
    return (this.#runningByUser.get(user) ?? 0) >= MAX_USER_SHARE * LIFECYCLE_SLOTS * this.#fleet.size;
  }

  /** The next job whose lifecycle task can be launched, and the worker for that task. */
  next(): { schedulable: SchedulableJob; worker: FleetWorker } | undefined {
    if (this.#waitingByUser.size === 0 || this.#fleet.availableForLifecycle.size === 0) return undefined;
    let best: ReturnType<LifecyclePlacement["next"]>;
    for (const [user, waiting] of this.#waitingByUser) {
      if (this.isUserAtLimit(user)) continue;
      for (let position = 0; ; position++) {
        const schedulable = waiting.at(position);
        if (!schedulable || (best && best.schedulable.rank < schedulable.rank)) break;
        const worker = this.#findWorker(schedulable.job);
        if (worker) best = { schedulable, worker };
      }
    }
    return best;
  }

  /**
   * Finds a worker for a job's lifecycle task. An abort prefers the worker that claimed the output folder, because a
   * worker that cannot see that folder would remove nothing.
   */
  #findWorker({ phase, claimWorker, blocklist }: ScheduledJob): FleetWorker | undefined {
    const { workers, availableForLifecycle } = this.#fleet;
    const preferred = phase === "abort" && claimWorker !== null ? workers.get(claimWorker) : undefined;
    if (preferred?.status === "open" && !preferred.isSetAside && !blocklist.isUnfit(preferred.name))
      return availableForLifecycle.has(preferred) ? preferred : undefined;
    for (const worker of availableForLifecycle) {
      const isUnfit = blocklist.isUnfit(worker.name) && blocklist.hasFitWorker(ZERO_RESOURCES);
      if (!isUnfit && (worker.status === "open" || phase !== "plan")) return worker;
    }
    return undefined;
  }
}
