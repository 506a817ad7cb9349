// A job on a cluster, from its submission to its end.

import type { CompletionEvent } from "../../protocol/api.ts";
import { toFailure } from "../../model/errors.ts";
import { jobIdOfAttempt } from "../../model/ids.ts";
import { countArrayTasks } from "../../model/array-indexes.ts";
import { KiB } from "../../model/limits.ts";
import type { JobSpec } from "../../model/spec.ts";
import type { JobStatus, JobDetails, JobSummary } from "../../model/job-status.ts";
import { listRunnableSpecs } from "../../model/pipeline-steps.ts";
import { stdoutTimingOf, arrayIndexesOf } from "../../model/spec-queries.ts";
import type { TrackerAccess } from "../../system/env-file.ts";
import { connect } from "../cluster/cluster.ts";
import type { LogChunk } from "../cluster/job-logs.ts";
import type { Jobs } from "../cluster/jobs.ts";
import { reportStepEnded, whenAborted, type RunJobContext, type RunJobResult } from "./context.ts";
import { mergeEarlierStdout } from "./rerun-stdout.ts";

/** How long a job may wait before it is worth asking why. */
const EXPLAIN_DELAY_AFTER_MS = 3000;
/** Whoever interrupts wants to see what the command says as it ends, but not to sit through a long backlog. */
const MAX_BYTES_AFTER_INTERRUPT = 64 * KiB;

export async function runOnCluster(context: RunJobContext, tracker: TrackerAccess): Promise<RunJobResult | null> {
  const { spec, options, watcher, interrupted } = context;
  const cluster = connect({ ...tracker, onDelay: (reason) => watcher.warn(`${reason} Trying again.`) });
  const warnings = new Set<string>();
  const submitOptions = {
    key: options.key,
    retryFailed: options.retryFailed,
    signal: interrupted,
    onWarning: (text: string) => warnings.add(text),
  };
  if (options.dryRun) {
    const duplicate = await cluster.jobs.check(spec, submitOptions);
    watcher.info(
      duplicate
        ? `This job is ${duplicate.id} already.`
        : `The tracker at ${cluster.url} would accept this job. Nothing was submitted.`,
    );
    for (const text of warnings) watcher.warn(text);
    return null;
  }

  const job = await cluster.jobs.submit(spec, submitOptions);
  const description = `(${job.name}) on ${cluster.url}, in the queue ${job.queue}`;
  watcher.info(
    job.isDuplicate
      ? `This job is ${job.id} ${description} already, by its key. It is not run again.`
      : `Running ${job.id} ${description}.`,
  );
  watcher.submitted?.(job);
  for (const text of warnings) watcher.warn(text);
  if (options.slots !== undefined || options.scratch !== undefined)
    watcher.warn("--slots and --scratch have no effect on a cluster.");
  if (!options.detach || interrupted.aborted)
    return followSubmission(
      { ...context, watcher: { ...watcher, warn: (text) => warnings.has(text) || watcher.warn(text) } },
      cluster.jobs,
      job,
    );
  await watcher.stdout(Buffer.from(`${job.id}\n`));
  return null;
}

/** A pipeline's steps are shown one after another, though they may run at once. */
async function followSubmission(context: RunJobContext, jobs: Jobs, submitted: JobSummary): Promise<RunJobResult> {
  const { spec, watcher } = context;
  const stopFollowing = new AbortController();
  whenAborted(context.interrupted, () => {
    jobs.kill(submitted.id).catch((error: unknown) => {
      watcher.warn(`${submitted.id} could not be killed, and may still be running.`);
      stopFollowing.abort(error);
    });
  });
  try {
    const steps = [];
    let isStdoutIncomplete = false;
    for (const { name, job } of spec.kind === "pipeline" ? (await jobs.get(submitted.id)).steps : []) {
      const stepPart = listRunnableSpecs(spec).find((part) => part.name === name);
      if (!stepPart) continue;
      const end = await followJob(context, jobs, stepPart.spec, await jobs.get(job), stopFollowing.signal);
      reportStepEnded(watcher, name, end.job);
      steps.push(end.job);
      isStdoutIncomplete ||= end.isStdoutIncomplete;
    }
    const end = await followJob(context, jobs, spec, submitted, stopFollowing.signal);
    if (end.job.killedBy !== null && !context.interrupted.aborted)
      watcher.info(`${submitted.id} was killed by ${end.job.killedBy}.`);
    return { job: end.job, steps, isStdoutIncomplete: isStdoutIncomplete || end.isStdoutIncomplete };
  } finally {
    stopFollowing.abort();
  }
}

async function followJob(
  context: RunJobContext,
  jobs: Jobs,
  spec: JobSpec,
  first: JobStatus,
  signal: AbortSignal,
): Promise<{ job: JobDetails; isStdoutIncomplete: boolean }> {
  const [{ watcher }, { id }, timing] = [context, first, stdoutTimingOf(spec)];
  let [status, warningsShown] = [first, 0];
  const onProgress = (details: JobDetails) => {
    status = details;
    for (const warning of details.warnings.slice(warningsShown)) watcher.warn(warning);
    warningsShown = details.warnings.length;
  };
  const stopProgress = watcher.showProgress(spec, () => status);
  const explainTimer = setTimeout(() => void explainDelay(context, jobs, status), EXPLAIN_DELAY_AFTER_MS);
  let logs = jobs.logs(id, {
    follow: true,
    signal,
    stream: timing === "jobEnd" ? "stderr" : undefined,
    lastAttemptsOnly: timing === "taskEnd",
    reportsLostWorkers: false, // The job's failure says so, or else the task has run again.
  });
  const indexes = arrayIndexesOf(spec);
  if (indexes && first.maps.tasks < countArrayTasks(indexes))
    logs = mergeEarlierStdout(jobs, id, indexes, logs, signal);
  const [job, isStdoutIncomplete] = await Promise.all([
    jobs.wait(id, { signal, onProgress }),
    spec.showStderr && forwardLogs(context, logs),
    watcher.attemptFailed && reportAttemptFailures(context, jobs.events(id, { follow: true, signal })),
  ]).finally(() => {
    clearTimeout(explainTimer);
    stopProgress();
  });
  return {
    job,
    isStdoutIncomplete:
      timing === "jobEnd" && job.state === "SUCCEEDED"
        ? await forwardLogs(context, jobs.stdout(id, { signal }))
        : isStdoutIncomplete,
  };
}

async function reportAttemptFailures(
  { watcher }: RunJobContext,
  events: AsyncIterable<CompletionEvent>,
): Promise<void> {
  for await (const { status, attempt } of events) {
    if (attempt.failure && (status === "FAILED" || status === "TIPFAILED"))
      watcher.attemptFailed?.(attempt.id, attempt.failure);
  }
}

/** Returns whether any stdout was lost, or doubled. */
async function forwardLogs(
  { watcher, interrupted }: RunJobContext,
  chunks: AsyncIterable<LogChunk>,
): Promise<boolean> {
  let isStdoutDamaged = false;
  let last: LogChunk["attempt"] | undefined;
  let bytesAfterInterrupt = 0;
  for await (const { attempt, stream, bytes, gap } of chunks) {
    if (interrupted.aborted) bytesAfterInterrupt += bytes.length;
    if (bytesAfterInterrupt > MAX_BYTES_AFTER_INTERRUPT) {
      watcher.info(
        `The rest of the output is not shown. \`howdah job logs ${jobIdOfAttempt(attempt.id)}\` has it.`,
      );
      return true;
    }
    if (gap) watcher.warn(gap);
    if (stream === "stderr") {
      if (bytes.length > 0) watcher.stderr(bytes);
      continue;
    }
    const isRepeat = last?.index === attempt.index && last.id !== attempt.id;
    if (isRepeat)
      watcher.warn(
        `${last!.id} was killed after some of its stdout was passed on. That of ${attempt.id} follows it.`,
      );
    [last, isStdoutDamaged] = [attempt, isStdoutDamaged || isRepeat || gap !== null];
    await watcher.stdout(bytes);
  }
  return isStdoutDamaged;
}

async function explainDelay(
  { watcher }: RunJobContext,
  jobs: Jobs,
  { id, maps, reduces }: JobStatus,
): Promise<void> {
  if (maps.running + maps.finished + reduces.running > 0) return;
  try {
    const reasons = (await jobs.why(id)).filter(({ code }) => code !== "NONE" && code !== "NEVER_FITS");
    if (reasons.length > 0) watcher.info(`Waiting. ${reasons.map(({ text }) => text).join(" ")}`);
  } catch (error) {
    watcher.warn(toFailure(error).message);
  }
}
