// Howdah's jobs and attempts, in the shapes that Reports.java turns into Hadoop's classes.

import type { Failure } from "../../../model/errors.ts";
import { createAttemptIdFormatter, taskIdOfAttempt } from "../../../model/ids.ts";
import type { JobDetails, JobSummary } from "../../../model/job-status.ts";
import type { AttemptInfo, CompletionEvent } from "../../../protocol/api.ts";
import { diagnosticsOf, isoToUnixMs } from "../../../protocol/yarn.ts";

const toUnixMs = (time: string | null | undefined) => (time ? isoToUnixMs(time) : 0);

export function describeJob(job: JobSummary | JobDetails, jobFile: string) {
  const progressOf = (phase: "maps" | "reduces") => {
    if (job.state === "SUCCEEDED" && (phase === "maps" || job.reduces.tasks > 0)) return 1;
    return job[phase].tasks > 0 ? job[phase].fraction : 0;
  };
  const { id, state, priority, user, name, queue, trackingUrl } = job;
  return {
    id,
    state,
    priority,
    user,
    name,
    queue,
    trackingUrl,
    jobFile,
    mapProgress: progressOf("maps"),
    reduceProgress: progressOf("reduces"),
    submittedAtMs: toUnixMs(job.submittedAt),
    finishedAtMs: toUnixMs(job.finishedAt),
    failureInfo: "failures" in job ? describeJobFailure(job) : "",
  };
}

function describeJobFailure(job: JobDetails): string {
  const cause = job.state === "FAILED" ? job.failures[0] : undefined;
  if (!cause) return diagnosticsOf(job);
  return `${cause.where ? `In ${cause.where}: ` : ""}${describeFailure(cause.failure)}`;
}

/** A stack trace comes first, after "Error: ", where the tools that read Hadoop's diagnostics look for it. */
export function describeFailure({ code, message, remedy, stack, stderr }: Failure): string {
  const lines = stack ? [`Error: ${stack}`] : [`Error: ${message} [${code}]`, stderr];
  return [...lines, remedy].filter(Boolean).join("\n");
}

export function describeCompletionEvent({ number, status, attempt }: CompletionEvent, trackingUrl: string) {
  const ranMs = toUnixMs(attempt.finishedAt ?? attempt.startedAt) - toUnixMs(attempt.startedAt);
  return { number, status, attempt: attempt.id, trackingUrl, ranMs };
}

/** Describes every map or every reduce of a job, including those that have not started. */
export function describeTasks(job: JobDetails, kind: "map" | "reduce", attempts: AttemptInfo[]) {
  const attemptsByTask = Array.from({ length: job[`${kind}s`].tasks }, (): AttemptInfo[] => []);
  for (const attempt of attempts) if (attempt.task === kind) attemptsByTask[attempt.index]?.push(attempt);
  const formatAttemptId = createAttemptIdFormatter(job.id, kind);
  return attemptsByTask.map((own, index) => {
    const winner = own.findLast(({ state }) => state === "SUCCEEDED");
    const running = own.filter(({ state }) => state === "RUNNING");
    return {
      id: taskIdOfAttempt(formatAttemptId(index, 0)),
      status: winner ? "COMPLETE" : statusOfUnfinishedTask(job, own),
      state: running[0]?.status ?? "",
      diagnostics: own.flatMap(({ failure }) => (failure ? [describeFailure(failure)] : [])),
      startedAtMs: toUnixMs(own[0]?.startedAt),
      finishedAtMs: running.length > 0 ? 0 : toUnixMs((winner ?? own.at(-1))?.finishedAt),
      winner: winner?.id ?? null,
      runningAttempts: running.map(({ id }) => id),
    };
  });
}

function statusOfUnfinishedTask(job: JobDetails, attempts: AttemptInfo[]): string {
  if (job.finishedAt === null) return attempts.length > 0 ? "RUNNING" : "PENDING";
  return attempts.at(-1)?.state === "FAILED" ? "FAILED" : "KILLED";
}
