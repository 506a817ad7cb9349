// What a job is, whoever wrote it. A spec is plain JSON, and every location in it is absolute.

import type { StoreAccessMap } from "./store-access.ts";
import type { JobId } from "./ids.ts";
import type {
  Codec,
  RecordFraming,
  InputFormat,
  LibraryMapper,
  LibraryReducer,
  OutputFormat,
  WritableTypes,
} from "./record-formats.ts";

export type JobSpec = MapReduceSpec | TypeScriptSpec | CommandSpec | PipelineSpec;

/** Those with maps that read input, and reduces. */
export type DataJobSpec = MapReduceSpec | TypeScriptSpec;

export const isDataJob = (spec: JobSpec): spec is DataJobSpec =>
  spec.kind === "mapreduce" || spec.kind === "typescript";

/** Where people find a job's result. */
export const outputPathOf = (spec: JobSpec): string | null =>
  spec.kind === "pipeline" ? spec.result : (spec.output?.path ?? null);

/** The name under which a TypeScript job's bundle is shipped: a file, or a folder with that file and `node_modules`. */
export const JOB_BUNDLE_NAME = "howdah-job.mjs";

/** In a job's output. Its name keeps later jobs from reading it. */
export const BAD_RECORDS_FOLDER = "_bad-records";

/** In the order of service. */
export const PRIORITIES = ["VERY_HIGH", "HIGH", "NORMAL", "LOW", "VERY_LOW"] as const;
export type Priority = (typeof PRIORITIES)[number];

/** Users' names, groups as `group:NAME`, or `*` for everyone. */
export type Acl = string[];

/** By name: `cpus`, `memory` in bytes, `gpus`, and any that workers declare. */
export type Resources = Record<string, number>;

/** What a job asks of the cluster that runs it. */
export interface ResolvedSubmitOptions {
  /** Whom the job says it is from. Null for whoever submits it. */
  user: string | null;
  queue: string;
  priority: Priority;
  /** What each task needs. One that names no memory is not held to any. */
  resources: Record<"map" | "reduce", Resources>;
  /** Who else may see the job, and who else may kill or change it. */
  acls: Record<"view" | "modify", Acl>;
  /** It starts once these have succeeded, and fails if one does not. */
  after: JobId[];
}

/** A path that the submitter could see. A worker that cannot is looking at other disks. */
export interface SharedPathProbe {
  path: string;
  /** Where a folder of the same name would not do. Text, because it has 64 bits. */
  inode: string | null;
  /** Set if the submitter sees it on a disk of its own, which no other machine's own disk can be. */
  disk?: string;
}

interface CommonSpec extends ResolvedSubmitOptions {
  name: string;
  /** Where the job was submitted from. */
  submitDirectory: string;
  files: ShippedFile[];
  landmarks: SharedPathProbe[];
  /** For the S3 buckets and HDFS clusters that it names. What is missing is looked for when it is submitted. */
  stores?: StoreAccessMap;
  /** The submitter's, for its tasks and its output. Without one, they get their worker's. */
  umask?: number;
  environment: Record<string, string>;
  /** Variables whose values differ between tasks. `environment` wins over them. */
  taskVariables: Record<string, TaskVariableSource>;
  /** An attempt fails after this long without reading, writing or reporting. */
  silenceTimeoutMs: number | null;
  /** Whether the programs' stderr is passed on as they run. */
  showStderr: boolean;
  /** The job that this one runs again. */
  rerunOf?: JobId;
  /** The failed job that this one replaces under `--retry-failed`. Unlike a rerun, it does all of the work anew. */
  replaces?: JobId;
  /** For an array that replaces an equal one: the earlier run whose files may still be in the output. */
  partialOutputOf?: JobId;
  /** `after` as it was submitted, if the tracker has put reruns in the place of some of its jobs. */
  namedAfter?: JobId[];
  /** What earlier steps of its pipeline wrote. Its plan checks that these are still theirs. */
  neededOutputs?: OwnedOutput[];
  /** For the step that replaces a pipeline's output: the patterns that the other steps read. */
  pipelineInputs?: string[];
}

/** An output folder, and who wrote it. */
export interface OwnedOutput {
  path: string;
  /** The nonces of a job and of the jobs that it completed. Empty if they are not known. */
  jobs: string[];
  successMarker: boolean;
}

/** One command, run once for each index. */
export interface CommandSpec extends CommonSpec {
  kind: "command";
  command: CommandArgv;
  /** Null for a single run, which has no index. */
  indexes: IndexRange[] | null;
  /** Run in a scratch folder instead of `submitDirectory`. */
  sandbox: boolean;
  /** How often a task that fails is run again. */
  retries: number;
  /** Between SIGTERM and SIGKILL. Null for the default of the place where it runs. */
  graceMs: number | null;
  /** Index i is for item i, counting from 1. It takes the place of `{}` in the command. */
  items: string[] | null;
  maxRunning: number | null;
  /** For each attempt. */
  timeLimitMs: number | null;
  output: OutputDestination | null;
}

/** It waits for its steps, which are jobs of their own, and then removes what only they needed. */
export interface PipelineSpec extends CommonSpec {
  kind: "pipeline";
  /** Each comes after those that it needs. */
  steps: PipelineStep[];
  /** The folder of the steps' outputs, if there are any but the result. */
  intermediate: string | null;
  /** The last name in `intermediate`, which no other run has. Release 0.1 gave all runs one folder, and has none. */
  intermediateId?: string;
  result: string | null;
}

export type StepSpec = Exclude<JobSpec, PipelineSpec>;

/** It has a spec until it is submitted, and a job from then on. */
export interface PipelineStep {
  name: string;
  needs: string[];
  spec?: StepSpec;
  job?: JobId;
  /** That of its job. */
  output?: OwnedOutput | null;
}

interface MapReduceSettings {
  sortBufferBytes: number;
  /** The most runs that one merge reads at a time. */
  mergeFactor: number;
  retries: Record<"map" | "reduce", TaskRetryPolicy>;
  tactics: SchedulingOptions;
  maxUserCounters: number;
}

/** Its formats and functions are in its bundle. */
export interface TypeScriptSpec extends CommonSpec, MapReduceSettings {
  kind: "typescript";
  /** The file that was bundled, and the job's step if that is a pipeline. */
  script: { source: string; step: string | null; parameters: Record<string, string> };
  /** Files, folders and globs, by the name of the input. */
  inputs: Record<string, string[]>;
  /** Only this many records of each input are read. */
  limit: number | null;
  /** For these two, null leaves it to the plan. */
  splitBytes: number | null;
  reduces: number | null;
  maxBadRecords: number;
  /** Null for stdout. */
  output: OutputDestination | null;
  /** Only another step reads its output. */
  isIntermediate: boolean;
}

export interface MapReduceSpec extends CommonSpec, MapReduceSettings {
  kind: "mapreduce";
  /** Gives its programs the `hadoop` command and its kin, with this cluster and these properties. */
  hadoopHome?: { tracker: string | null; properties: Record<string, string> };
  input: StreamingInputSpec;
  mapper: IdentityStage | ProgramStage | LibraryMapper;
  combiner: AggregateStage | ProgramStage | LibraryReducer | null;
  reducer: IdentityStage | AggregateStage | ProgramStage | LibraryReducer;
  /** With 0, each map writes a part file and nothing is sorted. */
  reduces: number;
  /** Of what the maps give the reduces, if that is not text. */
  shuffleTypes?: WritableTypes;
  /** For what the maps give the reduces, and for spills. */
  runCodec?: RunCodec;
  partitioning: PartitionerSpec;
  /** Null for plain byte order. */
  ordering: KeyFieldSelection | null;
  output: StreamingOutputSpec;
  /** What starts a line of stderr that reports a counter or a status. */
  reporterPrefix: string;
}

export type RunCodec = "deflate" | "lz4";

export type CommandArgv = [program: string, ...args: string[]];

export interface IndexRange {
  first: number;
  last: number;
  step: number;
}

export interface ShippedFile {
  /** A path on the submitter's machine, or a URL that workers read. */
  source: string;
  /** Its name in each task's folder. */
  name: string;
  /** How to unpack it, if it is an archive. */
  archive: "zip" | "tar" | null;
  /** For a path, on a cluster: workers get this copy from the tracker. */
  staged?: StagedFile;
  /** What its user says that its bytes hash to. */
  sha256?: string;
  /** The header with which to ask for a URL. */
  authorization?: string;
  /** No other job gets this job's copy, which goes when the job ends. */
  visibility?: "job";
}

export interface StagedFile {
  sha256: string;
  bytes: number;
  /** A folder travels as a tar archive. */
  isFolder: boolean;
}

export const TASK_VARIABLE_SOURCES = [
  "jobId",
  "user",
  "taskId",
  "attemptId",
  "index",
  "item",
  "isMap",
  "maps",
  "inputUrl",
  "inputStart",
  "inputLength",
  "outputDirectory",
] as const;
export type TaskVariableSource = (typeof TASK_VARIABLE_SOURCES)[number];

export interface TaskRetryPolicy {
  maxAttempts: number;
  /** The job survives while no more than this share of these tasks has failed for good. */
  toleratedFailurePercent: number;
}

/** How a job is scheduled. None of it changes its output. */
export interface SchedulingOptions {
  /** The share of the maps that must have ended before a reduce starts. */
  slowStart: number;
  speculative: Record<"map" | "reduce", boolean>;
  maxRunning: Record<"map" | "reduce", number | null>;
  /** After this many failures on one worker, the job avoids it. */
  maxFailuresPerWorker: number;
  /** The job fails as soon as one reduce is on course to get more than this. */
  maxReduceInputBytes: number | null;
}

export const DEFAULT_SCHEDULING_OPTIONS: SchedulingOptions = {
  slowStart: 0.05,
  speculative: { map: true, reduce: true },
  maxRunning: { map: null, reduce: null },
  maxFailuresPerWorker: 3,
  maxReduceInputBytes: null,
};

export interface StreamingInputSpec {
  /** Files, folders and globs. */
  patterns: string[];
  recursive: boolean;
  /** Set for a pipeline's step, whose patterns mean what they do in `howdah run`. Without it, the rules are Hadoop's. */
  listingRules?: "howdah";
  splitting: SplitStrategy;
  /** What ends a record. Null for LF, CR or CRLF. */
  delimiter: string | null;
  key: LineKeyRule;
  /** Lines of this many bytes or more are left out. */
  skipLinesFromBytes: number | null;
  /** Without one, records are lines. */
  format?: InputFormat;
}

export type SplitStrategy =
  | { kind: "bytes"; wantedMaps: number | null; minBytes: number; maxBytes: number | null }
  | { kind: "lines"; linesPerMap: number }
  | { kind: "combined"; maxBytes: number | null };

/** How a line becomes a key and a value. */
export type LineKeyRule =
  { kind: "none" } | { kind: "offset" } | { kind: "line" } | { kind: "fields"; separator: string; count: number };

/** How a key and a value become a line. */
export interface LineLayout {
  parts: "key" | "value" | "both";
  separator: string;
}

export type StageSpec = IdentityStage | AggregateStage | ProgramStage | LibraryMapper | LibraryReducer;

export interface IdentityStage {
  kind: "identity";
}

export interface AggregateStage {
  kind: "aggregate";
}

export interface ProgramStage {
  kind: "program";
  command: CommandArgv;
  /** Added to the job's. */
  environment: Record<string, string>;
  stdin: LineLayout;
  stdout: LineKeyRule;
  /** Each takes the place of lines. */
  stdinFraming?: RecordFraming;
  stdoutFraming?: RecordFraming;
  mustExitZero: boolean;
  /** Once it was given this many records, the program may leave the rest unread. */
  mayStopAfterRecords: number | null;
}

export type PartitionerSpec =
  | { kind: "bytes" | "javaString" | "integer" | "float" }
  /** Both ends are hashed. Negative ones count from the end of the key. */
  | { kind: "slice"; firstByte: number; lastByte: number }
  | ({ kind: "ranges" } & KeyFieldSelection);

export interface KeyFieldSelection {
  separator: string;
  ranges: KeyFieldRange[];
}

/** Fields and bytes count from 1. An `endField` of 0 is the end of the key, an `endByte` of 0 that of the field. */
export interface KeyFieldRange {
  startField: number;
  startByte: number;
  endField: number;
  endByte: number;
  numeric: boolean;
  reverse: boolean;
}

export interface OutputDestination {
  path: string;
  /** Replace an earlier job's output, at commit. */
  overwrite: boolean;
  /** Add to what an array that partly failed has left. */
  completes?: boolean;
  /**
   * With `completes`: the nonces of the jobs that this one reruns and that recorded files, oldest first. It is empty if
   * the first release wrote the earlier files, and missing if no earlier file is expected.
   */
  earlierJobs?: string[];
  /** For a rerun: when the first run was submitted. The output of a job that was submitted later is not replaced. */
  firstSubmittedMs?: number;
  successMarker: boolean;
}

export interface StreamingOutputSpec extends OutputDestination {
  layout: LineLayout;
  /** Without one, records are lines. */
  format?: OutputFormat;
  compression: Codec | null;
  compressionLevel?: number;
  /** Leave out the part files that would be empty. */
  lazy: boolean;
}

export const WHOLE_KEY_RANGE: KeyFieldRange = {
  startField: 1,
  startByte: 1,
  endField: 0,
  endByte: 0,
  numeric: false,
  reverse: false,
};
