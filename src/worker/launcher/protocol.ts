import type { ProgramReport, ProgramRequest } from "../../protocol/messages.ts";

export type WorkerToLauncherMessage =
  | ProgramRequest
  /** Names a process group of the worker's, which the launcher kills if the worker dies. */
  | { kind: "guard" | "unguard"; pid: number }
  /**
   * Names a runner of the job with this tag. The launcher kills processes with the runner's marks if the worker
   * dies.
   */
  | { kind: "watchRunner"; tag: string; marks: string[] }
  /** Kills every process that has this tag prefix or one of the marks, and their descendants. */
  | { kind: "killTasks"; tag: string; marks: string[] };

export type LauncherToWorkerMessage = ProgramReport | { kind: "tasksKilled"; tag: string };
