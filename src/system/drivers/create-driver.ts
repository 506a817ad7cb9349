import { ProcessDriver } from "./process/process-driver.ts";
import type { TaskDriver, TaskDriverOptions } from "./task-driver.ts";

/** Chooses this machine's driver. A worker, its launchers and its runners must all make the same choice. */
export function createTaskDriver(options: TaskDriverOptions = {}): TaskDriver {
  return new ProcessDriver(options);
}
