// What an attempt is asked to do, and what it answers.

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
  /** Random, so that it tells this job from any other on any cluster. It names the job's claim on its output. */
  nonce: string;
  user: string;
  spec: JobSpec;
}

/** What a tracker on a network gives a worker with a job. */
export interface JobGrant {
  /** The account that an administrator set for the job's user. */
  osUser: string | null;
  isFirstAdministrator: boolean;
  /** Opens this job's map output, and nothing else. */
  shuffleToken: string;
  /** How long to keep trying a worker that does not answer. By then the tracker has given it up. */
  patienceMs: number;
  maxTasks: number;
  maxLogBytes: number;
  maxStdoutBytes: number;
  /** URLs that start like this are fetched once for all users, with nobody's credentials. */
  publicPrefixes: string[];
  /** Whose the job's private cache entries are. */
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
  /** Differs once the file has changed. */
  version: string;
}

/** A range of a file. Unless it is `aligned` with them already, its ends are moved to the next record boundaries. */
export interface InputSplit {
  file: InputFile;
  start: number;
  length: number;
  aligned: boolean;
  /** Those that have it on their own disks, where its store knows. */
  hosts?: string[];
  /** Which of a TypeScript job's inputs it belongs to, by their order. */
  input?: number;
  /** How many lines of the file come before it, if the plan has counted them. */
  linesBefore?: number;
  /** Whether its tab-separated file has quoted cells, if the plan has worked that out. */
  quotes?: boolean;
}

/** What the plan of a TypeScript job settles for all of its tasks. */
export interface PlanLayout {
  reduces: number;
  /** For a total order: the least key of each partition but the first, encoded, in base64. */
  boundaries: string[] | null;
  /** Of all the input, roughly, once it is decompressed. */
  inputBytes: number;
  /** For each input, the columns that its `name=value` folders give. */
  folderColumns?: SchemaField[][];
}

export interface UncommittedFile {
  /** Relative to the output folder. */
  name: string;
  size: number;
  /** The CRC-32 of its bytes. Attempts that the first release stored have none. */
  checksum?: number;
  /** By which its store finds it until it is published. */
  ticket?: string;
}

export interface WinningAttempt {
  attempt: AttemptId;
  files: UncommittedFile[];
}

/** An array of which some tasks failed is not whole. It publishes what the others wrote, with no marker. */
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
    }
  | { kind: "reduce"; index: number; maps: number; inference?: SchemaInferenceState }
  | { kind: "command"; index: number }
  | { kind: "commit"; winners: WinningAttempt[]; isWhole: boolean }
  /** With winners, a commit was begun, and may turn out to be complete. */
  | { kind: "abort"; winners: WinningAttempt[] | null; isWhole: boolean };

export const MAX_HOT_KEY_CHARACTERS = 100;

/** A key that has a large part of a partition which is itself too large. */
export interface HotKey {
  partition: number;
  /** Its start, as text. */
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
  /** From an abort that came too late. */
  wasPublished?: boolean;
  /** From the step that published the output: whether it recorded files. The first release did not say. */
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
  /** For when the attempt is stopped from outside, and cannot say its last words itself. */
  stderrTail: string;
  /** From the worker, while the attempt has yet to start. */
  waitsFor?: string;
  /** Missing once it is at its own work. */
  phase?: SetupPhase;
}

/** Something that happened in an attempt. A runner sends it, and its worker passes it on to the tracker. */
export type AttemptEvent =
  | { kind: "progress"; progress: AttemptProgress }
  | { kind: "warning"; text: string }
  /** From the worker: the versions of the job's URLs that it has fetched. The attempt waits for `pinSources`. */
  | { kind: "sources"; versions: SourceVersions }
  /** `bytes` has one character for each byte. */
  | { kind: "stderr"; bytes: string }
  | { kind: "ended"; outcome: AttemptOutcome };

export const totalSplitBytes = (splits: InputSplit[]): number =>
  splits.reduce((sum, split) => sum + split.length, 0);
