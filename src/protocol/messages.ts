// The messages between the tracker and a worker, and between a worker and its runners. All of them are plain JSON.

import type { StoreAccessMap } from "../model/store-access.ts";
import type { AttemptId, JobId } from "../model/ids.ts";
import type { MapOutputUpdate } from "../model/attempts/map-output-registry.ts";
import type { PhaseTimes } from "../model/attempts/phases.ts";
import type { SourceVersions } from "../model/files/source-versions.ts";
import type { Resources } from "../model/spec.ts";
import type { ProcessExit } from "../model/attempts/process-exit.ts";
import type { AttemptEvent, JobGrant, SubmittedJob, TaskWork } from "../model/attempts/task-work.ts";

/** A command from the tracker to a worker. */
export type WorkerCommand =
  /** `open` comes before a job's first launch. */
  | { kind: "open"; job: SubmittedJob; grant?: JobGrant }
  | { kind: "launch"; job: JobId; attempt: AttemptId; work: TaskWork; resources: Resources }
  /** `updateMapOutputs` comes before the launch of a reduce, and again as maps end. */
  | { kind: "updateMapOutputs"; job: JobId; update: MapOutputUpdate }
  | { kind: "renewCredentials"; job: JobId; stores: StoreAccessMap }
  /**
   * The versions of the job's URLs that all of its attempts must use. This command answers a worker's `sources`
   * event.
   */
  | { kind: "pinSources"; job: JobId; versions: SourceVersions }
  /** The answer to a `commitRequested` event, for the one running attempt of a task that may commit. */
  | { kind: "grantCommit"; attempt: AttemptId }
  | { kind: "kill"; attempt: AttemptId }
  | { kind: "release"; job: JobId };

/** An attempt's event, as a worker sends it to the tracker. */
export interface AttemptReport {
  attempt: AttemptId;
  event: AttemptEvent;
  freeScratchBytes: number;
  /** How much the attempt has written to its logs. Missing if the worker keeps no logs. */
  logBytes?: Record<LogStream, number>;
  phases?: PhaseTimes;
}

export type LogStream = "stdout" | "stderr";

/** An account of the operating system. */
export interface OsAccount {
  name: string;
  uid: number;
  gid: number;
  home: string;
  shell: string;
}

/** The facts that a runner needs about the cluster that its worker belongs to. */
export interface RunnerClusterInfo {
  worker: string;
  grant: JobGrant;
  /** The certificate authority against which other workers' certificates are checked. Null without TLS. */
  authority: string | null;
  /** With less free disk than this, the worker takes no work. */
  minFreeBytes: number;
}

/** A runner's folders on its worker's disk. */
export interface RunnerFolders {
  /** A folder for this runner alone, which is removed with the runner. */
  scratch: string;
  mapOutputs: string;
  commandOutputs: string;
}

/** Where the cache put one of the job's files. */
export interface LocalizedFile {
  name: string;
  path: string;
}

/** The resources that an attempt's programs may use. */
export interface AttemptAllocation {
  memoryBytes: number | null;
  /** Environment variables that override the job's own. */
  variables: Record<string, string>;
}

export type WorkerToRunnerMessage =
  /** The attempt's command gets SIGTERM, and has `graceMs` to end by itself. */
  | { kind: "terminate"; attempt: AttemptId; graceMs: number }
  | {
      kind: "job";
      job: SubmittedJob;
      /** The tag by which the job's processes on this worker are found. */
      tag: string;
      folders: RunnerFolders;
      environment: Record<string, string>;
      /** The account that the runner switches to. Null to stay in the worker's own account. */
      account: OsAccount | null;
      cluster: RunnerClusterInfo | null;
    }
  | { kind: "run"; attempt: AttemptId; work: TaskWork; files: LocalizedFile[]; allocation: AttemptAllocation }
  | { kind: "updateMapOutputs"; update: MapOutputUpdate }
  | { kind: "renewCredentials"; stores: StoreAccessMap }
  | { kind: "grantCommit"; attempt: AttemptId }
  | ProgramReport;

export type RunnerToWorkerMessage =
  | AttemptEvent
  | ProgramRequest
  /** The runner must serve no attempt after this one. */
  | { kind: "retire" };

export interface ProgramLaunch {
  file: string;
  /** The first entry is the name by which the program sees itself. */
  argv: string[];
  directory: string;
  environment: Record<string, string>;
  /** The named pipes for stdin, stdout and stderr. */
  pipes: [string | null, string | null, string | null];
  /** The attempt's process tag, which `environment` must hold too. Empty for a helper that belongs to no attempt. */
  tag: string;
  /** The limit for all the processes with this tag together. */
  memoryLimitBytes: number | null;
  /** By default, the worker's umask. */
  umask?: number;
}

/** A request from a runner, through its worker, to the launcher. Every program that starts must be released. */
export type ProgramRequest =
  | { kind: "startProgram"; program: string; launch: ProgramLaunch }
  /** The runner has started the program, and the launcher is to end it if the runner cannot. */
  | { kind: "adoptProgram"; program: string; pid: number; tag: string }
  | { kind: "releaseProgram"; program: string }
  | { kind: "terminateTask"; tag: string; marks: string[]; graceMs: number };

export type ProgramEvent =
  | { kind: "started"; pid: number }
  | { kind: "failedToStart"; reason: string }
  | { kind: "exited"; exit: ProcessExit };

/** An event from the launcher, through the worker, to the runner that asked for the program. */
export interface ProgramReport {
  kind: "programEvent";
  program: string;
  event: ProgramEvent;
}
