// The log lines in which Hadoop's job client reports a job's progress and its end.

import type { JobWatcher } from "../../client/backend/context.ts";
import type { Failure } from "../../model/errors.ts";
import type { JobStatus, JobDetails } from "../../model/job-status.ts";
import { applicationIdOf } from "../../protocol/yarn.ts";
import { escapeControls } from "../../terminal/terminal.ts";
import { formatHadoopCounters, PROPERTY_HINTS } from "../streaming/job-outcome.ts";
import { toContinuationLines, formatFailureLines, logAsHadoop } from "./hadoop-log.ts";

const PROGRESS_INTERVAL_MS = 250;
const JOB_LOGGER = "mapreduce.Job";

export const HADOOP_LOG_WATCHER: Partial<JobWatcher> = {
  info: (line) => logAsHadoop("INFO", "howdah.Client", line),
  warn: (text) => logAsHadoop("WARN", JOB_LOGGER, text),
  submitted({ id, trackingUrl }) {
    logAsHadoop("INFO", "impl.YarnClientImpl", `Submitted application ${applicationIdOf(id)}`);
    if (trackingUrl) logAsHadoop("INFO", JOB_LOGGER, `The url to track the job: ${trackingUrl}`);
    logAsHadoop("INFO", JOB_LOGGER, `Running job: ${id}`);
  },
  attemptFailed: (attempt, failure) =>
    logAsHadoop("INFO", JOB_LOGGER, `Task Id : ${attempt}, Status : FAILED`, formatFailureLines(failure)),
  showProgress(_spec, status) {
    let lastLine = " map 0% reduce 0%";
    logAsHadoop("INFO", JOB_LOGGER, lastLine);
    const logIfChanged = () => {
      const line = ` map ${percentOf(status(), "maps")}% reduce ${percentOf(status(), "reduces")}%`;
      if (line !== lastLine) logAsHadoop("INFO", JOB_LOGGER, line);
      lastLine = line;
    };
    const timer = setInterval(logIfChanged, PROGRESS_INTERVAL_MS);
    return () => {
      clearInterval(timer);
      logIfChanged();
    };
  },
};

function percentOf(status: JobStatus, phase: "maps" | "reduces"): number {
  const { tasks, fraction } = status[phase];
  if (status.state === "SUCCEEDED" && (phase === "maps" || tasks > 0)) return 100;
  return tasks > 0 ? Math.floor(100 * fraction) : 0;
}

/** Logs how the job ended, and then its counters. */
export function logJobEnd({ id, state, failures, counters, killedBy }: JobDetails): void {
  const cause = state === "FAILED" ? failures[0] : undefined;
  const failedPrefix = `Job ${id} failed with state ${state} due to:`;
  if (state === "SUCCEEDED") {
    logAsHadoop("INFO", JOB_LOGGER, `Job ${id} completed successfully`);
  } else if (cause) {
    const place = cause.where ? `In ${cause.where}: ` : "";
    logAsHadoop(
      "INFO",
      JOB_LOGGER,
      `${failedPrefix} ${place}${cause.failure.message}`,
      formatRemedyLines(cause.failure),
    );
  } else {
    const sender = killedBy ? ` from ${killedBy}` : "";
    logAsHadoop("INFO", JOB_LOGGER, `${failedPrefix} Kill job ${id} received${sender}`);
  }
  const [heading = "", ...lines] = formatHadoopCounters(counters, escapeControls).trimEnd().split("\n");
  logAsHadoop("INFO", JOB_LOGGER, heading, lines);
}

export const formatRemedyLines = ({ remedy, code }: Failure): string[] =>
  toContinuationLines([remedy, PROPERTY_HINTS[code] ?? ""].filter(Boolean));
