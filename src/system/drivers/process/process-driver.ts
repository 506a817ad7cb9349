import type { ProgramEvent, ProgramLaunch } from "../../../protocol/messages.ts";
import type { ProcessExit } from "../../../model/attempts/process-exit.ts";
import { assert } from "../../../util/assert.ts";
import { listProcesses } from "../../processes/listing.ts";
import { killProcessGroup, killProcessTrees, terminateProcessTrees } from "../../processes/trees.ts";
import type {
  LeftoverWatcher,
  ProgramHandle,
  TaskDriver,
  TaskDriverOptions,
  TaskSelector,
} from "../task-driver.ts";
import { DelayedAdoption } from "./adoption.ts";
import { ProcfsLeftoverWatcher } from "./leftovers.ts";
import { MemoryMonitor } from "./memory-monitor.ts";
import { ProgramTable, runningPidsOf, type TrackedProgram } from "./program-table.ts";
import { spawnProgram } from "./spawn.ts";

const NOTHING_TO_RELEASE: ProgramHandle = { release() {} };

/**
 * Runs programs as plain child processes, which needs no privileges. The kernel does not group a task's processes for
 * this driver, so the driver finds them in the process table by their sessions, tags and marks.
 */
export class ProcessDriver implements TaskDriver {
  readonly #programs = new ProgramTable();
  readonly #memoryMonitor = new MemoryMonitor(this.#programs);
  readonly #adoption: DelayedAdoption | undefined;

  constructor({ guardian }: TaskDriverOptions) {
    this.#adoption = guardian && new DelayedAdoption(guardian);
  }

  start(launch: ProgramLaunch, onEvent: (event: ProgramEvent) => void): ProgramHandle {
    const { tag, memoryLimitBytes } = launch;
    const pid = spawnProgram(launch, {
      onFailure: (reason) => onEvent({ kind: "failedToStart", reason }),
      onExit: (exit) => reportExit(program, exit, onEvent),
    });
    if (pid === undefined) return NOTHING_TO_RELEASE;

    const program: TrackedProgram = { pid, tag, memoryLimitBytes, hasExited: false };
    this.#programs.add(program);
    if (memoryLimitBytes) this.#memoryMonitor.ensurePolling();
    const adopted = tag ? this.#adoption?.adopt(tag, pid) : undefined;
    onEvent({ kind: "started", pid });
    return {
      release: () => {
        this.#release(program);
        adopted?.release();
      },
    };
  }

  adopt(tag: string, pid: number): ProgramHandle {
    const program = { pid, tag, memoryLimitBytes: null, hasExited: false };
    this.#programs.add(program);
    return { release: () => this.#release(program) };
  }

  watchLeftovers(task: TaskSelector): LeftoverWatcher {
    return new ProcfsLeftoverWatcher(task);
  }

  measureCallerMemoryBytes(): number {
    return process.memoryUsage.rss();
  }

  terminate({ tag, marks }: TaskSelector, graceMs: number): void {
    const programs = this.#programs.withTagPrefix(tag);
    const selector = () => ({ tag, marks, roots: runningPidsOf(programs) });
    const termination = terminateProcessTrees(selector(), graceMs).then(() => killProcessTrees(selector()));
    for (const program of programs) program.termination = termination;
  }

  async kill({ tag, marks, mayPredateCaller }: TaskSelector): Promise<void> {
    assert(tag !== "", "a kill names the tasks that it is for");
    const programs = this.#programs.withTagPrefix(tag);
    // The trees are listed before any group is killed, while the links from child to parent still hold.
    const killing = killProcessTrees({ tag, marks, roots: runningPidsOf(programs) }, () =>
      listProcesses(mayPredateCaller),
    );
    for (const program of programs) this.#release(program);
    await killing;
  }

  #release(program: TrackedProgram): void {
    const wasTracked = this.#programs.delete(program);
    if (wasTracked) killProcessGroup(program.pid);
  }
}

function reportExit(program: TrackedProgram, exit: ProcessExit, onEvent: (event: ProgramEvent) => void): void {
  program.hasExited = true;
  const report = () => onEvent({ kind: "exited", exit: { ...exit, peakBytes: program.peakBytes } });
  if (program.termination) void program.termination.then(report);
  else report();
}
