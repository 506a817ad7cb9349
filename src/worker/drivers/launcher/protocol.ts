import type { ProgramEvent, ProgramRequest } from "../../../protocol/messages.ts";

export type WorkerToLauncherMessage =
  | ProgramRequest
  /** A process group of the worker's, to be killed if the worker dies. */
  | { kind: "guard" | "unguard"; pid: number }
  /** A runner of the job with this tag. All that has its marks is to be killed if the worker dies. */
  | { kind: "watchRunner"; tag: string; marks: string[] }
  /** Kills every process whose tag starts like this or that has one of the marks, and their descendants. */
  | { kind: "endTagged"; tag: string; marks: string[] };

export type LauncherToWorkerMessage = ProgramEvent | { kind: "taggedEnded"; tag: string };
