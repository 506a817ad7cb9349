import type { AttemptId } from "../../model/ids.ts";
import type { MapOutputRegistry } from "../../model/attempts/map-output-registry.ts";
import type {
  AttemptAllocation,
  RunnerClusterInfo,
  LocalizedFile,
  RunnerFolders,
} from "../../protocol/messages.ts";
import type { JobSpec } from "../../model/spec.ts";
import type { SubmittedJob, TaskWork } from "../../model/attempts/task-work.ts";
import type { NamedPipePool } from "../programs/named-pipe-pool.ts";
import type { ProgramSupervisor } from "../programs/program-supervisor.ts";
import type { RepairedScriptCache } from "../programs/script-repair.ts";
import type { AttemptReporter } from "../attempt-reporter.ts";

/** What a runner keeps from one attempt to the next. */
export interface RunnerContext {
  job: SubmittedJob;
  /** The job's process tag, from which each attempt's tag is made. */
  tag: string;
  folders: RunnerFolders;
  /** The part of the worker's environment that tasks inherit. */
  environment: Record<string, string>;
  /** Null in a local job. */
  cluster: RunnerClusterInfo | null;
  supervisor: ProgramSupervisor;
  pipes: NamedPipePool;
  repairedScripts: RepairedScriptCache;
  /** Where the outputs of the job's finished maps are. The worker keeps this up to date. */
  mapLocations: MapOutputRegistry;
  /** Asks the worker to end this runner after the current attempt. */
  retire: () => void;
}

/** The work of one kind of task. */
export type WorkOf<Kind extends TaskWork["kind"]> = Extract<TaskWork, { kind: Kind }>;

/** What an executor is given for one attempt. */
export interface AttemptContext<Spec extends JobSpec = JobSpec> extends RunnerContext {
  spec: Spec;
  attempt: AttemptId;
  files: LocalizedFile[];
  allocation: AttemptAllocation;
  reporter: AttemptReporter;
}
