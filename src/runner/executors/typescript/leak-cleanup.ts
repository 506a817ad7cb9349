import { readdirSync } from "node:fs";
import type { ProgramHost } from "../../programs/run-program.ts";

/** Only those that would keep a process alive are counted. */
const countTimers = () => process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;

/**
 * Runs a job's code, and ends the processes that it leaves. The job's module may still refer to those, or to its
 * temporary files, and a timer of its would fire during the next task. So a runner with any of them is retired.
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
