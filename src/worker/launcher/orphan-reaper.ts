import { listProcesses, readProcess, type ProcessInfo } from "../../system/processes/listing.ts";
import { killProcessTrees } from "../../system/processes/trees.ts";

const SWEEP_INTERVAL_MS = 500;

/**
 * Kills processes that ended tasks have left behind, and that carry only the launcher's mark (see
 * system/processes/marks.ts), so that no task's tag finds them. Such a process must belong to a task that has ended if
 * it is older than every program that still runs.
 */
export class OrphanReaper {
  readonly #marks: string[];
  /** When each program that has not been released started. */
  readonly #startTimes = new Map<string, number>();
  #timer: NodeJS.Timeout | undefined;

  constructor(marks: string[]) {
    this.#marks = marks;
  }

  /**
   * Records a program's start time. If it has exited already, the time is 0, which spares every process until release.
   */
  programStarted(program: string, pid: number): void {
    if (this.#marks.length > 0) this.#startTimes.set(program, readProcess(pid)?.started ?? 0);
  }

  programReleased(program: string): void {
    const wasTracked = this.#startTimes.delete(program);
    if (wasTracked) this.#timer ??= setTimeout(() => void this.sweep(), SWEEP_INTERVAL_MS).unref();
  }

  /** A sweep does nothing unless a program was released since the last sweep. */
  async sweep(): Promise<void> {
    if (!this.#timer) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    await killProcessTrees({ marks: this.#marks }, () => this.olderThanPrograms(listProcesses()));
  }

  olderThanPrograms(processes: ProcessInfo[]): ProcessInfo[] {
    const oldest = Math.min(...this.#startTimes.values());
    return processes.filter(({ started }) => started < oldest);
  }
}
