import { listProcesses } from "../../processes/listing.ts";
import { measureMemoryBytes } from "../../processes/memory.ts";
import { killProcessTrees, selectProcessTree } from "../../processes/trees.ts";
import { runningPidsOf, type ProgramTable } from "./program-table.ts";

const POLL_INTERVAL_MS = 200;

/**
 * Kills tasks that pass their memory limits. The monitor polls, so a task can be over its limit until the next
 * poll.
 */
export class MemoryMonitor {
  readonly #programs: ProgramTable;
  #pollTimer: NodeJS.Timeout | undefined;

  constructor(programs: ProgramTable) {
    this.#programs = programs;
  }

  /** Polling stops by itself once no program has a limit. */
  ensurePolling(): void {
    this.#pollTimer ??= setInterval(() => this.#poll(), POLL_INTERVAL_MS);
  }

  #poll(): void {
    const limitBytesByTag = new Map<string, number>();
    for (const { tag, memoryLimitBytes } of this.#programs) {
      if (memoryLimitBytes) limitBytesByTag.set(tag, memoryLimitBytes);
    }
    if (limitBytesByTag.size === 0) {
      clearInterval(this.#pollTimer);
      this.#pollTimer = undefined;
      return;
    }
    const processes = listProcesses();
    for (const [tag, limitBytes] of limitBytesByTag) {
      const programs = this.#programs.withTagPrefix(tag);
      const selector = { tag, roots: runningPidsOf(programs) };
      const usedBytes = measureMemoryBytes(selectProcessTree(processes, selector), limitBytes);
      if (usedBytes <= limitBytes) continue;
      for (const program of programs) program.peakBytes ??= usedBytes;
      void killProcessTrees(selector);
    }
  }
}
