import { HowdahError } from "../../model/errors.ts";
import type { ProgramLaunch } from "../../protocol/messages.ts";
import type { LeftoverWatcher, TaskSelector } from "../../system/drivers/task-driver.ts";
import { formatSize } from "../../util/units.ts";
import type { LaunchedProgram, ProgramSupervisor } from "./program-supervisor.ts";

const RUNNER_MEMORY_CHECK_INTERVAL_MS = 100;
export const OUT_OF_MEMORY_REMEDY = "Ask for more memory, or have it use less.";

export interface TaskProgram extends Pick<LaunchedProgram, "startError" | "exit"> {
  /** Kills the program and what it has left running. Every program must be ended, and this is idempotent. */
  end(): Promise<void>;
}

/** The processes of one attempt. Create this before the attempt's programs or functions start. */
export class TaskProcesses {
  readonly memoryLimitBytes: number | null;
  readonly #supervisor: ProgramSupervisor;
  readonly #tag: string;
  readonly #leftovers: LeftoverWatcher;
  #runningPrograms = 0;
  #memoryCheckedAtMs = 0;

  /** `task.marks` are the runner's own, if the task's processes descend from the runner. */
  constructor(supervisor: ProgramSupervisor, task: TaskSelector, memoryLimitBytes: number | null) {
    this.memoryLimitBytes = memoryLimitBytes;
    this.#supervisor = supervisor;
    this.#tag = task.tag;
    this.#leftovers = supervisor.driver.watchLeftovers(task);
  }

  launch(launch: Omit<ProgramLaunch, "tag" | "memoryLimitBytes">): TaskProgram {
    const program = this.#supervisor.launch({ ...launch, tag: this.#tag, memoryLimitBytes: this.memoryLimitBytes });
    this.#runningPrograms++;
    let ending: Promise<void> | undefined;
    const end = () => {
      ending ??= this.#end(program);
      return ending;
    };
    return { startError: program.startError, exit: program.exit, end };
  }

  /** Kills the processes that code running inside the runner has left, and resolves to whether there were any. */
  killRunnerLeftovers(): Promise<boolean> {
    return this.#leftovers.killAll([process.pid]);
  }

  /** Throws if the runner has passed the task's limit. Code that runs inside the runner calls this between records. */
  checkRunnerMemory(): void {
    const limitBytes = this.memoryLimitBytes;
    if (limitBytes === null || performance.now() - this.#memoryCheckedAtMs <= RUNNER_MEMORY_CHECK_INTERVAL_MS)
      return;
    this.#memoryCheckedAtMs = performance.now();
    const usedBytes = this.#supervisor.driver.measureCallerMemoryBytes();
    if (usedBytes <= limitBytes) return;
    const message = `The task reached ${formatSize(usedBytes)} of memory, and its limit is ${formatSize(limitBytes)}.`;
    throw new HowdahError("OUT_OF_MEMORY", message, { remedy: OUT_OF_MEMORY_REMEDY });
  }

  async #end(program: LaunchedProgram): Promise<void> {
    this.#runningPrograms--;
    try {
      // A mapper and its combiner share a tag, so processes that only the tag identifies wait for the last program.
      if (this.#runningPrograms > 0) await this.#leftovers.killDescendants(program.rootPids());
      else await this.#leftovers.killAll(program.rootPids());
    } finally {
      program.release(); // Releasing kills the process group, which would orphan descendants that the search has yet to find.
    }
  }
}
