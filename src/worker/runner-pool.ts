import { turnToSpawn } from "../system/processes/turns.ts";
import type { JobRunner, JobSite } from "./job-site.ts";
import type { LauncherLink } from "./drivers/launcher-link.ts";
import { RunnerProcess } from "./runner-process.ts";

export interface PoolLimits {
  /** Runners to keep started ahead, so that a job's first attempt does not wait for Node. */
  spares: number;
  /** Runners to keep for their job's next attempt. Many jobs may be waiting their turn, and each costs a process. */
  idle: number;
}

/** The runners that are not running an attempt. */
export class RunnerPool {
  readonly #guardian: LauncherLink;
  readonly #limits: PoolLimits;
  readonly #spares: RunnerProcess[] = [];
  /** The longest idle first. */
  readonly #idle = new Set<JobRunner>();
  #isClosed = false;

  /** One spare is started in any case, for the first job. */
  constructor(guardian: LauncherLink, limits: PoolLimits) {
    this.#guardian = guardian;
    this.#limits = limits;
    this.#spares.push(new RunnerProcess(guardian));
    this.replenish();
  }

  hasOneFor(site: JobSite): boolean {
    return this.#spares.length > 0 || [...this.#idle].some((runner) => runner.site === site);
  }

  take(site: JobSite): JobRunner {
    for (const runner of this.#idle) {
      if (runner.site === site && this.#idle.delete(runner) && runner.process.isAlive) return runner;
    }
    let spare;
    while ((spare = this.#spares.shift()) && !spare.isAlive);
    return site.adopt(spare ?? new RunnerProcess(this.#guardian));
  }

  giveBack(runner: JobRunner): void {
    if (!runner.process.isReusable) return void runner.site.scrap(runner);
    const [oldest] = this.#idle.add(runner);
    if (this.#idle.size > this.#limits.idle && this.#idle.delete(oldest!)) void oldest!.site.scrap(oldest!);
  }

  takeAllOf(site: JobSite): JobRunner[] {
    return [...this.#idle].filter((runner) => runner.site === site && this.#idle.delete(runner));
  }

  /** Starting a runner takes a core for a while, so the caller chooses a moment when no short attempt would feel it. */
  replenish(): void {
    const lacksSpare = () => !this.#isClosed && this.#spares.length < this.#limits.spares;
    if (!lacksSpare()) return;
    turnToSpawn()
      .then(() => {
        if (lacksSpare()) this.#spares.push(new RunnerProcess(this.#guardian));
        this.replenish();
      })
      .catch(() => {}); // The machine has no room for a process now. The attempt that needs one will say so.
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all(this.#spares.splice(0).map((spare) => spare.kill()));
  }
}
