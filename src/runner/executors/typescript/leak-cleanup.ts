import { readdirSync } from "node:fs";
import type { ProgramHost } from "../../programs/run-program.ts";

/** Counts the timers that would keep the process alive. */
const countTimers = () => process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;

/**
 * Runs a job's code, and then kills the processes that it left behind. If the code left processes, temporary files or
 * timers, the runner is retired: the job's module may still refer to them, and a timer would fire during the next task.
 */
export async function withLeakCleanup<T>(
  { processes, temporaryDirectory }: ProgramHost,
  retire: () => void,
  work: () => Promise<T>,
): Promise<T> {
  const timersBefore = countTimers();
  try {
    return await work();
  } finally {
    const hasLeakedState = countTimers() > timersBefore || hasFiles(temporaryDirectory);
    // The task's result is settled, so a callback that throws at its child's death must not end the runner.
    const ignore = () => {};
    process.on("uncaughtException", ignore);
    const hasLeakedProcesses = await processes.killRunnerLeftovers();
    if (hasLeakedState || hasLeakedProcesses) retire();
    else process.off("uncaughtException", ignore);
  }
}

function hasFiles(folder: string | null): boolean {
  try {
    return folder !== null && readdirSync(folder).length > 0;
  } catch {
    return false; // The task has removed it.
  }
}
