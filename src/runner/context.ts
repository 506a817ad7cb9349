import type { AttemptId } from "../model/ids.ts";
import type { MapBoard } from "../model/map-locations.ts";
import type { Allowance, ClusterFacts, LocalFile, RunnerFolders } from "../protocol/messages.ts";
import type { JobSpec } from "../model/spec.ts";
import type { Job } from "../model/work.ts";
import type { LauncherClient } from "./programs/launcher-client.ts";
import type { PipeSupply } from "./programs/pipe-supply.ts";
import type { ScriptRepairs } from "./programs/scripts.ts";
import type { Reporter } from "./reporter.ts";

/** What a runner keeps from one attempt to the next. */
export interface RunnerContext {
  job: Job;
  tag: string;
  folders: RunnerFolders;
  /** What tasks get of their worker's environment. */
  environment: Record<string, string>;
  /** Null in a local job. */
  cluster: ClusterFacts | null;
  launcher: LauncherClient;
  pipes: PipeSupply;
  repairs: ScriptRepairs;
  board: MapBoard;
  /** Has the worker end this runner after the current attempt. */
  retire: () => void;
}

export interface AttemptContext<Spec extends JobSpec = JobSpec> extends RunnerContext {
  spec: Spec;
  attempt: AttemptId;
  files: LocalFile[];
  allowance: Allowance;
  reporter: Reporter;
}
