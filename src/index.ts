// The package's public API. Whatever is exported here keeps working in every later release.

export { connect } from "./client/cluster/cluster.ts";
export { commandJob } from "./client/specs/command-job.ts";
export { runJob } from "./run-job/run-job.ts";
export * from "./sdk/api.ts";
export { testJob } from "./sdk/testing/test-job.ts";
export { streamingJob } from "./hadoop/streaming/streaming-job.ts";
export { HowdahError } from "./model/errors.ts";
export { typescriptJob } from "./job-loader/typescript-job.ts";

export type { Cluster, ConnectOptions } from "./client/cluster/cluster.ts";
export type { LogChunk } from "./client/backend/job-logs.ts";
export type { SubmitOptions } from "./client/backend/backend.ts";
export type { CommandJobOptions } from "./client/specs/command-job.ts";
export type { RunJobOptions } from "./run-job/run-job.ts";
export type { Columns, ColumnType } from "./formats/descriptor/columns.ts";
export type { Format, RowOf, WholeFile } from "./formats/descriptor/format.ts";
export type { Context, Emit, Job, JobDefinition, Write } from "./sdk/job.ts";
export type { Key } from "./values/key.ts";
export type { Pipeline, PipelineBuilder, Step } from "./sdk/pipeline.ts";
export type {
  AttemptInfo,
  AuditRecord,
  CompletionEvent,
  QueueInfo,
  Reason,
  TokenInfo,
  UserInfo,
  WorkerInfo,
} from "./protocol/api.ts";
export type { CacheEntry, CacheReport } from "./model/files/cache-stats.ts";
export type { ErrorCode } from "./model/errors.ts";
export type { JobSpec, Priority } from "./model/spec.ts";
export type { JobState, JobDetails, JobSummary } from "./model/job-status.ts";
export type { TypeScriptJobOptions } from "./client/specs/typescript-options.ts";
