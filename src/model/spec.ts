// The spec: the full description of a job. A spec is plain JSON, and every location in it is absolute.
//
// Specs are stored, so fields keep their names, and a new field is optional or comes with an upgrade in
// stored-spec.ts. Fields that are tagged as internal are Howdah's own bookkeeping, and are left out of the package's
// declared types.

import type { StoreAccessMap } from "./store-access.ts";
import type { JobId } from "./ids.ts";
import type {
  RecordFraming,
  InputFormat,
  LibraryMapper,
  LibraryReducer,
  OutputFormat,
  WritableTypes,
} from "./record-formats.ts";
import type { Codec } from "./codecs.ts";

/** The description of a job. Get one from `commandJob`, `streamingJob` or `typescriptJob`. */
export type JobSpec = MapReduceSpec | TypeScriptSpec | JavaSpec | CommandSpec | PipelineSpec;

/** The folder that holds the job's result. Null if the job writes none. */
export const outputPathOf = (spec: JobSpec): string | null =>
  spec.kind === "pipeline" ? spec.result : (spec.output?.path ?? null);

/** The name under which a TypeScript job's bundle is shipped: a file, or a folder with that file and `node_modules`. */
export const JOB_BUNDLE_NAME = "howdah-job.mjs";

/** The sub-folder of a job's output for bad records. The underscore keeps later jobs from reading it. */
export const BAD_RECORDS_FOLDER = "_bad-records";

/** Priorities, from the first to be served to the last. */
export const PRIORITIES = ["VERY_HIGH", "HIGH", "NORMAL", "LOW", "VERY_LOW"] as const;
export type Priority = (typeof PRIORITIES)[number];

/** An access control list: users' names, groups as `group:NAME`, or `*` for everyone. */
export type Acl = string[];

/** Amounts of resources by name: `cpus`, `memory` in bytes, `gpus`, and any others that workers declare. */
export type Resources = Record<string, number>;

/** The options that say how a cluster is to queue and run a job, with every default filled in. */
export interface ResolvedSubmitOptions {
  /** The user whom the job claims to be from. Null for whoever submits it. */
  user: string | null;
  queue: string;
  priority: Priority;
  /** The resources of each task. A task that asks for no memory has no memory limit. */
  resources: Record<"map" | "reduce", Resources>;
  /** Who else may see the job, and who else may kill or change it. */
  acls: Record<"view" | "modify", Acl>;
  /** The jobs that must succeed before this job starts. This job fails if one of them does not. */
  after: JobId[];
}

/**
 * A path that the submitter could see. A worker that cannot see it does not share the submitter's file system.
 * @internal
 */
export interface SharedPathProbe {
  path: string;
  /** Set if another folder of the same name would not do. The number is text because it has 64 bits. */
  inode: string | null;
  /** Identifies the submitter's local disk, if the path is on one. No other machine's local disk can match it. */
  disk?: string;
}

interface CommonSpec extends ResolvedSubmitOptions {
  name: string;
  /** The folder from which the job was submitted. */
  submitDirectory: string;
  files: ShippedFile[];
  /**
   * Paths that each worker checks, to prove that it sees the same files as the submitter.
   * @internal
   */
  landmarks: SharedPathProbe[];
  /** How to reach the job's S3 buckets and HDFS clusters. The client looks up missing entries when it submits. */
  stores?: StoreAccessMap;
  /** The submitter's umask, for the job's tasks and output. The default is the worker's. */
  umask?: number;
  environment: Record<string, string>;
  /** Environment variables whose values differ between tasks. `environment` overrides them. */
  taskVariables: Record<string, TaskVariableSource>;
  /** An attempt fails after this long without reading, writing or reporting. */
  silenceTimeoutMs: number | null;
  /** Whether the programs' stderr is passed on as they run. */
  showStderr: boolean;
  /**
   * The job that this one runs again.
   * @internal
   */
  rerunOf?: JobId;
  /**
   * The failed job that this one replaces under `--retry-failed`. Unlike a rerun, a replacement redoes all the work.
   * @internal
   */
  replaces?: JobId;
  /**
   * For an array that replaces an identical one: the earlier job whose files may still be in the output.
   * @internal
   */
  partialOutputOf?: JobId;
  /**
   * `after` as it was submitted, if the tracker has replaced some of its jobs by their reruns.
   * @internal
   */
  namedAfter?: JobId[];
  /**
   * The outputs of the pipeline steps that this job needs. The plan checks that no other job has replaced them.
   * @internal
   */
  neededOutputs?: OwnedOutput[];
  /**
   * For the step that replaces a pipeline's output: the patterns that the other steps read.
   * @internal
   */
  pipelineInputs?: string[];
}

/** An output folder, and the jobs that wrote it. */
export interface OwnedOutput {
  path: string;
  /** The nonces of the job and of the earlier jobs whose output it completed. Empty if they are not known. */
  jobs: string[];
  successMarker: boolean;
}

/** One command, run once for each index. */
export interface CommandSpec extends CommonSpec {
  kind: "command";
  command: CommandArgv;
  /** Null for a single run, which has no index. */
  indexes: IndexRange[] | null;
  /** Whether the command runs in a scratch folder instead of `submitDirectory`. */
  sandbox: boolean;
  /** How many times a task that fails is run again. */
  retries: number;
  /** The time between SIGTERM and SIGKILL. Null for the default, which differs between local jobs and clusters. */
  graceMs: number | null;
  /** The values that replace `{}` in the command. Index N gets item N, counting from 1. */
  items: string[] | null;
  maxRunning: number | null;
  /** The longest that one attempt may run. */
  timeLimitMs: number | null;
  output: OutputDestination | null;
}

/** A job that waits for its steps, which are jobs of their own, and then removes their intermediate outputs. */
export interface PipelineSpec extends CommonSpec {
  kind: "pipeline";
  /** Each step comes after the steps that it needs. */
  steps: PipelineStep[];
  /** The folder for the steps' outputs. Null if the result is the only output. */
  intermediate: string | null;
  /**
   * The last name in `intermediate`, which is unique to this submission. Release 0.1 used one folder for all
   * submissions, and its specs have no id.
   * @internal
   */
  intermediateId?: string;
  result: string | null;
}

export type StepSpec = Exclude<JobSpec, PipelineSpec>;

/** A step has a `spec` until it is submitted, and a `job` from then on. */
export interface PipelineStep {
  name: string;
  needs: string[];
  spec?: StepSpec;
  job?: JobId;
  /**
   * The output of the step's job.
   * @internal
   */
  output?: OwnedOutput | null;
}

interface MapReduceSettings {
  sortBufferBytes: number;
  /** The most run files that one merge reads at a time. */
  mergeFactor: number;
  retries: Record<"map" | "reduce", TaskRetryPolicy>;
  tactics: SchedulingOptions;
  maxUserCounters: number;
}

/** A TypeScript job. Its formats and functions are in its bundle, and not in the spec. */
export interface TypeScriptSpec extends CommonSpec, MapReduceSettings {
  kind: "typescript";
  /** The file that was bundled and, if that file defines a pipeline, the name of this job's step. */
  script: { source: string; step: string | null; parameters: Record<string, string> };
  /** Files, folders and globs, by the name of the input. */
  inputs: Record<string, string[]>;
  /** Only this many records of each input are read. */
  limit: number | null;
  /** Null lets the plan choose. */
  splitBytes: number | null;
  /** Null lets the plan choose. */
  reduces: number | null;
  maxBadRecords: number;
  /** Null if the result goes to stdout. */
  output: OutputDestination | null;
  /** Whether only other steps of a pipeline read the job's output. */
  isIntermediate: boolean;
}

/** A job that Hadoop's Java client has submitted. Its classes and splits are in its shipped files (java-job.ts). */
export interface JavaSpec extends CommonSpec, MapReduceSettings {
  kind: "java";
  /** The patterns that the job's properties name as its input. Only the job's own input format reads them. */
  inputs: string[];
  maps: number;
  reduces: number;
  /** The folder that the job's properties name as its output. The job's own committer writes it. */
  output: OutputDestination | null;
  /** Whether the output folder did not exist at submission. Some output formats accept one that does. */
  isOutputNew: boolean;
  jvms: Record<"map" | "reduce", JvmSettings>;
  /** Whether one JVM may run several attempts. */
  reusesJvms: boolean;
  /** The names of the shipped files that are on the tasks' class path, after the job's jar. */
  classPath: string[];
  isUserClassPathFirst: boolean;
  /** The names of the shipped files that come from Hadoop's distributed cache, in the job's order. */
  distributedCache: { files: string[]; archives: string[] };
  credentials: {
    /** Hadoop's `Credentials` of the job, in base64. */
    token: string;
    /** The job's properties that may be secrets, and so are not in its job.xml. */
    properties?: Record<string, string>;
  };
}

export interface JvmSettings {
  options: string[];
  /** Variables that are added to the job's environment. */
  environment: Record<string, string>;
}

/** A streaming job. */
export interface MapReduceSpec extends CommonSpec, MapReduceSettings {
  kind: "mapreduce";
  /**
   * Gives the job's programs `hadoop` and the related commands, set up with this cluster and these properties.
   * @internal
   */
  hadoopHome?: { tracker: string | null; properties: Record<string, string> };
  input: StreamingInputSpec;
  mapper: IdentityStage | ProgramStage | LibraryMapper;
  combiner: AggregateStage | ProgramStage | LibraryReducer | null;
  reducer: IdentityStage | AggregateStage | ProgramStage | LibraryReducer;
  /** With 0, each map writes a part file and nothing is sorted. */
  reduces: number;
  /** The types of the map output, if it is not text. */
  shuffleTypes?: WritableTypes;
  /** The codec for map output and spills. */
  runCodec?: RunCodec;
  partitioning: PartitionerSpec;
  /** Null for plain byte order. */
  ordering: KeyFieldSelection | null;
  output: StreamingOutputSpec;
  /** The prefix of a line of stderr that reports a counter or a status. */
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
  /** The file's name in each task's working folder. */
  name: string;
  /** How to unpack the file, if it is an archive. */
  archive: "zip" | "tar" | null;
  /** For a path on a cluster: the uploaded copy, which workers download from the tracker. */
  staged?: StagedFile;
  /** The hash that the user expects the file to have. */
  sha256?: string;
  /** The `Authorization` header with which to download a URL. */
  authorization?: string;
  /** If set, the cached copy is shared with no other job, and is removed when this job ends. */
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

/** How a job is scheduled. No option here changes the job's output. */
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
  /**
   * Set for a pipeline's step, whose patterns follow the rules of `howdah run`. The default is Hadoop's rules.
   * @internal
   */
  listingRules?: "howdah";
  splitting: SplitStrategy;
  /** The text that ends a record. Null for LF, CR or CRLF. */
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
  /** Variables that are added to the job's environment. */
  environment: Record<string, string>;
  stdin: LineLayout;
  stdout: LineKeyRule;
  /** A framing replaces lines of text on its stream. */
  stdinFraming?: RecordFraming;
  stdoutFraming?: RecordFraming;
  mustExitZero: boolean;
  /** Once the program has been given this many records, it may leave the rest unread. */
  mayStopAfterRecords: number | null;
}

export type PartitionerSpec =
  | { kind: "bytes" | "javaString" | "integer" | "float" }
  /** Hashes the bytes from `firstByte` to `lastByte` inclusive. Negative positions count from the end of the key. */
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
  /** Whether the commit replaces an earlier job's output. */
  overwrite: boolean;
  /**
   * Whether the job adds to the files that a partly failed array has left.
   * @internal
   */
  completes?: boolean;
  /**
   * With `completes`: the nonces of the earlier runs that recorded files, oldest first. The list is empty if release
   * 0.1 wrote the earlier files, and missing if no earlier file is expected.
   * @internal
   */
  earlierJobs?: string[];
  /**
   * For a rerun: when the original job was submitted. The output of a job that was submitted later is not replaced.
   * @internal
   */
  firstSubmittedMs?: number;
  successMarker: boolean;
}

export interface StreamingOutputSpec extends OutputDestination {
  layout: LineLayout;
  /** Without one, records are lines. */
  format?: OutputFormat;
  compression: Codec | null;
  compressionLevel?: number;
  /** Whether to leave out the part files that would be empty. */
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
