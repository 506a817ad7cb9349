// The work that an attempt is given, and the progress and results that it reports.

import type { CounterList } from "../counters.ts";
import type { SchemaField } from "../columns/data-type.ts";
import type { InternalFailure } from "../errors.ts";
import type { SourceVersions } from "../files/source-versions.ts";
import type { AttemptId, JobId } from "../ids.ts";
import type { SetupPhase } from "./phases.ts";
import type { SchemaInferenceState, SchemaInferenceResult, InputSchema } from "../columns/row-shape.ts";
import type { JobSpec } from "../spec.ts";

export interface SubmittedJob {
  id: JobId;
  /** A random id that distinguishes this job from any other on any cluster. It names the job's claim on its output. */
  nonce: string;
  user: string;
  spec: JobSpec;
}

/** The credentials and limits that a cluster's tracker gives a worker with a job. A local job has no grant. */
export interface JobGrant {
  /** The account that an administrator set for the job's user. */
  osUser: string | null;
  isFirstAdministrator: boolean;
  /** A token that gives access to this job's map output, and to nothing else. */
  shuffleToken: string;
  /**
   * How long to keep trying a worker that does not answer. After this time, the tracker has declared that worker
   * lost.
   */
  patienceMs: number;
  maxTasks: number;
  maxLogBytes: number;
  maxStdoutBytes: number;
  /** URLs that start like this are fetched once for all users, with nobody's credentials. */
  publicPrefixes: string[];
  /** The owner of the job's private cache entries. */
  cacheOwner: string;
}

/** Map outputs that another worker holds. */
export interface RemoteMapOutputs {
  worker: string;
  url: string;
  maps: AttemptId[];
}

export interface InputFile {
  path: string;
  size: number;
  /** A value that changes whenever the file does. */
  version: string;
}

/** A range of a file. Unless the range is `aligned`, the reader moves both ends forward to record boundaries. */
export interface InputSplit {
  file: InputFile;
  start: number;
  length: number;
  aligned: boolean;
  /** The hosts that have the range on their own disks, if the store reports them. */
  hosts?: string[];
  /** The position of the split's input among a TypeScript job's inputs. */
  input?: number;
  /** How many lines of the file come before the split, if the plan has counted them. */
  linesBefore?: number;
  /** Whether the tab-separated file has quoted cells, if the plan has worked that out. */
  quotes?: boolean;
}

/** The decisions of a TypeScript job's plan that apply to all of its tasks. */
export interface PlanLayout {
  reduces: number;
  /** For a total order: the least key of each partition but the first, encoded, in base64. */
  boundaries: string[] | null;
  /** The approximate size of all the input, once it is decompressed. */
  inputBytes: number;
  /** For each input, the columns that its `name=value` folders give. */
  folderColumns?: SchemaField[][];
}

export interface UncommittedFile {
  /** The file's path, relative to the output folder. */
  name: string;
  size: number;
  /** The CRC-32 of the file. Attempts that release 0.1 stored have no checksum. */
  checksum?: number;
  /** The id by which the store finds the file until it is published. */
  ticket?: string;
}

export interface WinningAttempt {
  attempt: AttemptId;
  files: UncommittedFile[];
}

/**
 * The work of one attempt. `isWhole` is false for an array in which some tasks failed. Such an array publishes what
 * its other tasks wrote, without a marker.
 */
export type TaskWork =
  | { kind: "plan" }
  | {
      kind: "map";
      index: number;
      maps: number;
      splits: InputSplit[];
      layout?: PlanLayout;
      inference?: SchemaInferenceState;
      debugPort?: number;
      /** Whether another attempt of the task was running at the launch. If not, all earlier ones have ended. */
      isSpeculative?: boolean;
    }
  | { kind: "reduce"; index: number; maps: number; inference?: SchemaInferenceState; isSpeculative?: boolean }
  | { kind: "command"; index: number }
  | {
      kind: "commit";
      winners: WinningAttempt[];
      isWhole: boolean;
      /** Whether an earlier attempt at this commit had a grant. */
      isRepeated?: boolean;
      /** The attempts that were granted a commit which no winner's commit has replaced. */
      staleCommits?: AttemptId[];
    }
  /** If `winners` is set, a commit had begun, and the abort may find that it was complete. */
  | { kind: "abort"; winners: WinningAttempt[] | null; isWhole: boolean; isKilled?: boolean };

export const MAX_HOT_KEY_CHARACTERS = 100;

/** A key that makes up a large part of an oversized partition. */
export interface HotKey {
  partition: number;
  /** The start of the key, as text. */
  key: string;
  records: number;
  bytes: number;
}

export interface TaskResult {
  /** From the plan: what each map reads. */
  plan?: InputSplit[][];
  layout?: PlanLayout;
  /** From the plan, and from each task that writes a part, if the output's columns are chosen from its rows. */
  inputSchema?: InputSchema;
  inferred?: SchemaInferenceResult;
  /** From a map that feeds reduces. Equal digests mean equal output. */
  mapOutput?: { bytes: number; digest: number; heaviest: [partition: number, bytes: number][] };
  hotKeys?: HotKey[];
  /** From an abort: the commit had already published the output. */
  wasPublished?: boolean;
  /**
   * From the lifecycle task that published the output: whether it recorded files. Missing in results of release 0.1.
   */
  isRecorded?: boolean;
  files?: UncommittedFile[];
  counters?: CounterList;
}

export type AttemptOutcome =
  { kind: "succeeded"; result: TaskResult } | { kind: "failed"; failure: InternalFailure } | { kind: "killed" };

export interface AttemptProgress {
  /** From 0 to 1. */
  fraction: number;
  scratchBytes: number;
  /** The program's last status line. */
  status: string;
  /** The end of stderr so far. It is used if the attempt is killed and cannot report its own failure. */
  stderrTail: string;
  /** What the attempt is waiting for. The worker sets this until the attempt starts. */
  waitsFor?: string;
  /** Missing once the attempt has begun its own work. */
  phase?: SetupPhase;
}

/** Something that happened in an attempt. A runner sends it, and its worker passes it on to the tracker. */
export type AttemptEvent =
  | { kind: "progress"; progress: AttemptProgress }
  | { kind: "warning"; text: string }
  /** From the worker: the versions of the job's URLs that it has fetched. The attempt waits for `pinSources`. */
  | { kind: "sources"; versions: SourceVersions }
  /** The attempt's own committer is ready to commit. The attempt waits for `grantCommit`, and repeats this event. */
  | { kind: "commitRequested" }
  /** `bytes` has one character for each byte. */
  | { kind: "stderr"; bytes: string }
  | { kind: "ended"; outcome: AttemptOutcome };

export const totalSplitBytes = (splits: InputSplit[]): number =>
  splits.reduce((sum, split) => sum + split.length, 0);
