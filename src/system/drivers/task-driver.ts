// The interface through which Howdah starts, limits, measures and ends the processes of tasks.

import type { ProgramEvent, ProgramLaunch } from "../../protocol/messages.ts";

/**
 * Runners, launchers and workers each have a driver of their own, because each must be able to end a task when the
 * others have died. A task is therefore named by its tag, and not by an object that only one process holds.
 */
export interface TaskDriver {
  /**
   * Starts a program, and holds all the processes with its tag to its memory limit. `onEvent` gets either
   * `failedToStart`, or `started` and then `exited`. The first event may come before this method returns.
   */
  start(launch: ProgramLaunch, onEvent: (event: ProgramEvent) => void): ProgramHandle;

  /** Counts a program that another process started as part of a task, so that `kill` finds the program. */
  adopt(tag: string, pid: number): ProgramHandle;

  /** Begins to watch for the processes that a task leaves behind. Call this before the task starts any. */
  watchLeftovers(task: TaskSelector): LeftoverWatcher;

  /** The memory in use by a task whose code runs inside the calling process. */
  measureCallerMemoryBytes(): number;

  /**
   * Sends SIGTERM to a task's processes, and SIGKILL after `graceMs`. Exits are reported once all of them have
   * gone.
   */
  terminate(task: TaskSelector, graceMs: number): void;

  /** Kills the processes of the selected tasks, whichever process started them, and resolves once they have gone. */
  kill(tasks: TaskSelector): Promise<void>;
}

export interface TaskSelector {
  /** An attempt's process tag, or a prefix that selects all the attempts of a job or a worker. Never empty. */
  tag: string;
  /** Processes with one of these marks are selected too. See processes/marks.ts. */
  marks: string[];
  /** Set if the tasks may be older than the calling process. Searching for such tasks is slower. */
  mayPredateCaller?: boolean;
}

export interface ProgramHandle {
  /** Kills what is left of the program's process group, and forgets the program. Required, and idempotent. */
  release(): void;
}

/** `rootPids` are the pids of programs, or the caller's own pid if the task's code ran inside the caller. */
export interface LeftoverWatcher {
  /** Kills only what descends from the roots. The task's other programs keep running. */
  killDescendants(rootPids: number[]): Promise<void>;
  /** Kills all of the task's processes, and resolves to whether there were any. */
  killAll(rootPids: number[]): Promise<boolean>;
}

export interface TaskDriverOptions {
  /** The driver of a process that outlives this one. The guardian adopts programs, in case this process is killed. */
  guardian?: Pick<TaskDriver, "adopt">;
}
