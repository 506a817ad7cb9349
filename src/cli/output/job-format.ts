// Formats jobs, attempts and completion events for the `howdah job` commands.

import { formatHadoopCounters } from "../../hadoop/streaming/job-outcome.ts";
import type { AttemptInfo, CompletionEvent } from "../../protocol/api.ts";
import type { PhaseStatus, JobDetails, JobSummary } from "../../model/job-status.ts";
import { traitsOf } from "../../model/job-kinds.ts";
import { formatCount, formatDuration, formatPlural } from "../../util/text.ts";
import { escapeControls } from "../../terminal/terminal.ts";
import { formatIsoAsLocalTime } from "./tables.ts";

const formatPhasePercent = ({ fraction }: PhaseStatus) => `${Math.floor(100 * fraction)}%`;

function formatElapsed({ startedAt, finishedAt }: Pick<JobSummary, "startedAt" | "finishedAt">): string | null {
  if (!startedAt) return null;
  const endMs = finishedAt ? Date.parse(finishedAt) : Date.now();
  return formatDuration(Math.max(endMs - Date.parse(startedAt), 0));
}

export const JOB_COLUMNS = {
  ID: (job: JobSummary) => job.id,
  STATE: (job: JobSummary) => job.state,
  USER: (job: JobSummary) => job.user,
  QUEUE: (job: JobSummary) => job.queue,
  PRIORITY: (job: JobSummary) => job.priority,
  MAPS: ({ maps }: JobSummary) => (maps.tasks > 0 ? formatPhasePercent(maps) : null),
  REDUCES: ({ reduces }: JobSummary) => (reduces.tasks > 0 ? formatPhasePercent(reduces) : null),
  SUBMITTED: (job: JobSummary) => formatIsoAsLocalTime(job.submittedAt),
  TOOK: formatElapsed,
  NAME: (job: JobSummary) => job.name,
};

export const ATTEMPT_COLUMNS = {
  ID: (attempt: AttemptInfo) => attempt.id,
  TASK: ({ task, isSpeculative }: AttemptInfo) => (isSpeculative ? `${task} (speculative)` : task),
  STATE: (attempt: AttemptInfo) => attempt.state,
  WORKER: (attempt: AttemptInfo) => attempt.worker,
  STARTED: (attempt: AttemptInfo) => formatIsoAsLocalTime(attempt.startedAt),
  TOOK: formatElapsed,
  STATUS: (attempt: AttemptInfo) => attempt.failure?.message ?? attempt.status,
};

export function formatCompletionEvent({ number, status, attempt }: CompletionEvent): string {
  return [String(number).padStart(6), status.padEnd(9), attempt.id, attempt.worker, formatElapsed(attempt)].join(
    "  ",
  );
}

export function formatJobDetails(job: JobDetails): string {
  const fields = {
    Job: job.id,
    Name: job.name,
    State: job.killedBy && job.state === "KILLED" ? `KILLED by ${job.killedBy}` : job.state,
    User: job.user,
    Queue: job.queue,
    Priority: job.priority,
    Key: job.key,
    From: job.submitAddress ? `${job.submitHost} (${job.submitAddress})` : job.submitHost,
    Submitted: formatIsoAsLocalTime(job.submittedAt),
    Started: formatIsoAsLocalTime(job.startedAt),
    Finished:
      job.finishedAt &&
      formatIsoAsLocalTime(job.finishedAt) + (job.startedAt ? `, after ${formatElapsed(job)}` : ""),
    Restarts: job.restarts > 0 ? String(job.restarts) : null,
    [traitsOf(job).mapTaskNoun === "task" ? "Tasks" : "Maps"]: formatPhase(job.maps),
    Reduces: formatPhase(job.reduces),
    Failed: job.failedIndexes,
    After: traitsOf(job).hasOwnTasks ? job.after.join(", ") : null,
    Steps: job.steps.map((step) => `${step.name} (${step.job})`).join(", "),
    "Rerun of": job.rerunOf,
    "Rerun as": job.rerunAs,
    Status: job.taskStatus,
    Output: job.output,
    "Step data": job.state === "SUCCEEDED" ? null : job.intermediate,
    Viewers: job.acls.view.join(", "),
    Modifiers: job.acls.modify.join(", "),
    Tracking: job.trackingUrl,
  };
  const lines = Object.entries(fields).flatMap(([label, text]) => (text ? formatField(label, text) : []));
  for (const warning of job.warnings) lines.push(formatField("Warning", warning));
  for (const { failure, where, attempts } of job.failures) {
    lines.push(
      formatField("Failure", `${failure.message} [${failure.code}]`),
      formatField("", `${formatPlural(attempts, "attempt")}${where && `, as in ${where}`}`),
    );
    for (const frame of failure.stack?.split("\n") ?? []) lines.push(formatField("", frame));
    for (const line of failure.stderr?.split("\n") ?? [])
      lines.push(formatField("", `| ${line.replaceAll("\t", "    ")}`));
  }
  return `${lines.join("\n")}\n${job.counters.length > 0 ? formatHadoopCounters(job.counters, escapeControls) : ""}`;
}

const formatField = (label: string, text: string) => (label && `${label}:`).padEnd(11) + escapeControls(text);

function formatPhase(phase: PhaseStatus): string | null {
  const { tasks, finished, failed, running, waiting } = phase;
  if (tasks === 0) return null;
  const counts = Object.entries({ succeeded: finished - failed, failed, running, waiting })
    .filter(([, count]) => count > 0)
    .map(([state, count]) => `${formatCount(count)} ${state}`);
  return [`${formatPhasePercent(phase)} of ${formatCount(tasks)}`, ...counts].join(", ");
}
