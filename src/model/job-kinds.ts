// How the kinds of job differ. Code elsewhere asks for a trait instead of testing `spec.kind`, so a new member of
// `JobSpec` fails to compile until it has a row here. Answers that depend on a spec's fields are in spec-queries.ts.

import type { TaskKind } from "./ids.ts";
import type { JobSpec } from "./spec.ts";

export type JobKind = JobSpec["kind"];

export interface JobKindTraits {
  /** The kind's name on the web page. */
  label: string;
  /** The `applicationType` that the YARN REST API reports. */
  yarnApplicationType: string;
  /** What messages call a task that the scheduler treats as a map. */
  mapTaskNoun: "map" | "task";
  /** Whether a plan cuts the job's input into splits for maps, whose output is then shuffled to reduces. */
  hasMapReducePhases: boolean;
  /** Whether the job has tasks of its own. A job without any only waits for other jobs. */
  hasOwnTasks: boolean;
  /** Whether a task may change things outside the job's output, so that stopping or repeating it is not harmless. */
  tasksHaveSideEffects: boolean;
  /** Whether the files of the tasks that succeeded are published, without a marker, when other tasks have failed. */
  publishesPartialOutput: boolean;
  /** The lifecycle tasks that run the user's code, and so need the shipped files and a task's folders. */
  lifecycleTasksWithUserCode: readonly string[];
  /** Whether a split is a range of a file. Otherwise only the job's own input format understands it. */
  splitsAreFileRanges: boolean;
  /** Whether the runner starts the job's programs itself, instead of asking the launcher to. */
  runnerStartsPrograms: boolean;
  /** Whether `environment` is a copy of the submitter's whole environment, and not only what the user named. */
  inheritsEnvironment: boolean;
  /** Whether the job is configured by Hadoop's properties, so that hints name them and exit codes are Hadoop's. */
  followsHadoopConventions: boolean;
  /** Whether an attached client acts as the program would: it prints no summary, and exits with the program's code. */
  clientMirrorsProgram: boolean;
  /** Whether an attached client shows stderr as it is written, so that a report of a failure need not repeat it. */
  clientShowsStderr: boolean;
  /** Whether Howdah can run the job, or one of its tasks, again. Otherwise only the program that submitted it can. */
  supportsRerun: boolean;
  /** Whether a replayed map can wait for Node's inspector. */
  supportsInspector: boolean;
}

const TRAITS = {
  mapreduce: {
    label: "Streaming",
    yarnApplicationType: "MAPREDUCE",
    mapTaskNoun: "map",
    hasMapReducePhases: true,
    hasOwnTasks: true,
    tasksHaveSideEffects: false,
    publishesPartialOutput: false,
    lifecycleTasksWithUserCode: [],
    splitsAreFileRanges: true,
    runnerStartsPrograms: false,
    inheritsEnvironment: false,
    followsHadoopConventions: true,
    clientMirrorsProgram: false,
    clientShowsStderr: false,
    supportsRerun: true,
    supportsInspector: false,
  },
  typescript: {
    label: "TypeScript",
    yarnApplicationType: "MAPREDUCE",
    mapTaskNoun: "map",
    hasMapReducePhases: true,
    hasOwnTasks: true,
    tasksHaveSideEffects: false,
    publishesPartialOutput: false,
    lifecycleTasksWithUserCode: ["plan"],
    splitsAreFileRanges: true,
    runnerStartsPrograms: false,
    inheritsEnvironment: false,
    followsHadoopConventions: false,
    clientMirrorsProgram: false,
    clientShowsStderr: true,
    supportsRerun: true,
    supportsInspector: true,
  },
  java: {
    label: "Java",
    yarnApplicationType: "MAPREDUCE",
    mapTaskNoun: "map",
    hasMapReducePhases: true,
    hasOwnTasks: true,
    tasksHaveSideEffects: false,
    publishesPartialOutput: false,
    lifecycleTasksWithUserCode: ["plan", "commit", "abort"],
    splitsAreFileRanges: false,
    runnerStartsPrograms: true,
    inheritsEnvironment: false,
    followsHadoopConventions: true,
    clientMirrorsProgram: false,
    clientShowsStderr: false,
    supportsRerun: false,
    supportsInspector: false,
  },
  command: {
    label: "Command",
    yarnApplicationType: "COMMAND",
    mapTaskNoun: "task",
    hasMapReducePhases: false,
    hasOwnTasks: true,
    tasksHaveSideEffects: true,
    publishesPartialOutput: true,
    lifecycleTasksWithUserCode: [],
    splitsAreFileRanges: true,
    runnerStartsPrograms: true,
    inheritsEnvironment: true,
    followsHadoopConventions: false,
    clientMirrorsProgram: true,
    clientShowsStderr: true,
    supportsRerun: true,
    supportsInspector: false,
  },
  pipeline: {
    label: "Pipeline",
    yarnApplicationType: "PIPELINE",
    mapTaskNoun: "map",
    hasMapReducePhases: false,
    hasOwnTasks: false,
    tasksHaveSideEffects: false,
    publishesPartialOutput: false,
    lifecycleTasksWithUserCode: [],
    splitsAreFileRanges: true,
    runnerStartsPrograms: false,
    inheritsEnvironment: false,
    followsHadoopConventions: false,
    clientMirrorsProgram: false,
    clientShowsStderr: true,
    supportsRerun: true,
    supportsInspector: false,
  },
} as const satisfies Record<JobKind, JobKindTraits>;

export const JOB_KINDS = Object.keys(TRAITS) as JobKind[];

/** Looks up the traits of a spec, a job summary or a stored row. */
export const traitsOf = ({ kind }: { kind: JobKind }): JobKindTraits => TRAITS[kind];

/** What messages call a task of the job. The tasks of a command job are maps only to the scheduler. */
export const taskNounOf = (job: { kind: JobKind }, task: TaskKind): string =>
  task === "map" ? traitsOf(job).mapTaskNoun : task;

type DataJobKind = {
  [Kind in JobKind]: (typeof TRAITS)[Kind]["hasMapReducePhases"] extends true ? Kind : never;
}[JobKind];

/** The spec of a job that has a map phase and a reduce phase. */
export type DataJobSpec = Extract<JobSpec, { kind: DataJobKind }>;

export const isDataJob = (spec: JobSpec): spec is DataJobSpec => traitsOf(spec).hasMapReducePhases;
