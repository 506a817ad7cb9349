/** A program that the process driver has started or adopted, and that has not been released. */
export interface TrackedProgram {
  pid: number;
  tag: string;
  /** The limit for all the processes with this tag together. */
  memoryLimitBytes: number | null;
  hasExited: boolean;
  /** Set once the task has been killed for passing its memory limit. */
  peakBytes?: number;
  /** Set while the task is being terminated. The program's exit is reported only after this resolves. */
  termination?: Promise<unknown>;
}

export class ProgramTable extends Set<TrackedProgram> {
  withTagPrefix(prefix: string): TrackedProgram[] {
    return [...this].filter(({ tag }) => tag.startsWith(prefix));
  }
}

/** The pid of a program that has exited may have been reused, so it no longer identifies a task's process. */
export function runningPidsOf(programs: TrackedProgram[]): number[] {
  return programs.filter(({ hasExited }) => !hasExited).map(({ pid }) => pid);
}
