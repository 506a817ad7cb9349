import { waitForSpawnTurn } from "../../system/processes/spawn-queue.ts";
import type { JobRunner, WorkerJobContext } from "./job-context.ts";
import type { LauncherProcess } from "../launcher/launcher-process.ts";
import { RunnerProcess } from "../runners/runner-process.ts";

export interface RunnerPoolLimits {
  /** Runners to keep started ahead, so that a job's first attempt does not wait for Node. */
  spares: number;
  /** Runners to keep for their job's next attempt. Many jobs may be waiting their turn, and each costs a process. */
  idle: number;
}

/** The runners that are not running an attempt. */
export class RunnerPool {
  readonly #workerLauncher: LauncherProcess;
  readonly #limits: RunnerPoolLimits;
  readonly #spares: RunnerProcess[] = [];
  /** The runners that wait for their job's next attempt, longest idle first. */
  readonly #idle = new Set<JobRunner>();
  #isClosed = false;

  /** Starts one spare runner at once, whatever the limits, so that the first job need not wait for one. */
  constructor(workerLauncher: LauncherProcess, limits: RunnerPoolLimits) {
    this.#workerLauncher = workerLauncher;
    this.#limits = limits;
    this.#spares.push(new RunnerProcess(workerLauncher));
    this.replenish();
  }

  hasRunnerFor(jobContext: WorkerJobContext): boolean {
    return this.#spares.length > 0 || [...this.#idle].some((runner) => runner.jobContext === jobContext);
  }

  acquire(jobContext: WorkerJobContext): JobRunner {
    for (const runner of this.#idle) {
      if (runner.jobContext !== jobContext) continue;
      this.#idle.delete(runner);
      if (runner.process.isAlive) return runner;
    }
    let spare = this.#spares.shift();
    while (spare && !spare.isAlive) spare = this.#spares.shift();
    return jobContext.assignRunner(spare ?? new RunnerProcess(this.#workerLauncher));
  }

  release(runner: JobRunner): void {
    if (!runner.process.isReusable) return this.#dispose(runner);
    this.#idle.add(runner);
    const [oldest] = this.#idle;
    if (oldest && this.#idle.size > this.#limits.idle) this.#dispose(oldest);
  }

  /** Takes a job's idle runners out of the pool. The caller must end them. */
  removeIdleRunners(jobContext: WorkerJobContext): JobRunner[] {
    const runners = [...this.#idle].filter((runner) => runner.jobContext === jobContext);
    for (const runner of runners) this.#idle.delete(runner);
    return runners;
  }

  /** Starts spare runners up to the limit. Each start keeps a core busy, so callers avoid delaying a short attempt. */
  replenish(): void {
    const needsSpare = () => !this.#isClosed && this.#spares.length < this.#limits.spares;
    if (!needsSpare()) return;
    waitForSpawnTurn()
      .then(() => {
        if (needsSpare()) this.#spares.push(new RunnerProcess(this.#workerLauncher));
        this.replenish();
      })
      .catch(() => {}); // The machine has no room for a process now. The attempt that needs one will say so.
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all(this.#spares.splice(0).map((spare) => spare.kill()));
  }

  #dispose(runner: JobRunner): void {
    this.#idle.delete(runner);
    void runner.jobContext.disposeRunner(runner);
  }
}
