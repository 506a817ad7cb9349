// A job on a cluster, from its submission to its end.

import type { CompletionEvent, JobDetails, JobSummary } from "../../protocol/api.ts";
import { toFailure } from "../../model/errors.ts";
import { jobOf } from "../../model/ids.ts";
import { countTasks } from "../../model/indexes.ts";
import { KiB } from "../../model/limits.ts";
import type { JobSpec } from "../../model/spec.ts";
import type { JobStatus } from "../../model/status.ts";
import { partsOf } from "../../model/steps.ts";
import type { TrackerAccess } from "../../system/env-file.ts";
import { connect } from "../cluster/cluster.ts";
import type { LogChunk } from "../cluster/job-logs.ts";
import type { Jobs } from "../cluster/jobs.ts";
import { sayStepEnded, stdoutTimeOf, whenAborted, type Run, type RunEnd } from "./context.ts";
import { withEarlierStdout } from "./rerun-stdout.ts";

/** How long a job may wait before it is worth asking why. */
const PATIENCE_MS = 3000;
/** Whoever interrupts wants to see what the command says as it ends, but not to sit through a long backlog. */
const MAX_BYTES_AFTER_INTERRUPT = 64 * KiB;

export async function runOnCluster(run: Run, tracker: TrackerAccess): Promise<RunEnd | null> {
  const { spec, options, watcher, interrupted } = run;
  const cluster = connect({ ...tracker, onDelay: (reason) => watcher.warn(`${reason} Trying again.`) });
  const warnings = new Set<string>();
  const terms = {
    key: options.key,
    retryFailed: options.retryFailed,
    signal: interrupted,
    onWarning: (text: string) => warnings.add(text),
  };
  if (options.dryRun) {
    const earlier = await cluster.jobs.check(spec, terms);
    watcher.say(
      earlier
        ? `This job is ${earlier.id} already.`
        : `The tracker at ${cluster.url} would accept this job. Nothing was submitted.`,
    );
    for (const text of warnings) watcher.warn(text);
    return null;
  }

  const job = await cluster.jobs.submit(spec, terms);
  const place = `(${job.name}) on ${cluster.url}, in the queue ${job.queue}`;
  watcher.say(
    job.isDuplicate
      ? `This job is ${job.id} ${place} already, by its key. It is not run again.`
      : `Running ${job.id} ${place}.`,
  );
  watcher.submitted?.(job);
  for (const text of warnings) watcher.warn(text);
  if (options.slots !== undefined || options.scratch !== undefined)
    watcher.warn("--slots and --scratch have no effect on a cluster.");
  if (!options.detach || interrupted.aborted)
    return follow(
      { ...run, watcher: { ...watcher, warn: (text) => warnings.has(text) || watcher.warn(text) } },
      cluster.jobs,
      job,
    );
  await watcher.stdout(Buffer.from(`${job.id}\n`));
  return null;
}

/** A pipeline's steps are shown one after another, though they may run at once. */
async function follow(run: Run, jobs: Jobs, submitted: JobSummary): Promise<RunEnd> {
  const { spec, watcher } = run;
  const leaving = new AbortController();
  whenAborted(run.interrupted, () => {
    jobs.kill(submitted.id).catch((error: unknown) => {
      watcher.warn(`${submitted.id} could not be killed, and may still be running.`);
      leaving.abort(error);
    });
  });
  try {
    const steps = [];
    let lacksOutput = false;
    for (const { name, job } of spec.kind === "pipeline" ? (await jobs.get(submitted.id)).steps : []) {
      const own = partsOf(spec).find((part) => part.name === name);
      if (!own) continue;
      const end = await followOne(run, jobs, own.spec, await jobs.get(job), leaving.signal);
      sayStepEnded(watcher, name, end.job);
      steps.push(end.job);
      lacksOutput ||= end.lacksOutput;
    }
    const end = await followOne(run, jobs, spec, submitted, leaving.signal);
    if (end.job.killedBy !== null && !run.interrupted.aborted)
      watcher.say(`${submitted.id} was killed by ${end.job.killedBy}.`);
    return { job: end.job, steps, lacksOutput: lacksOutput || end.lacksOutput };
  } finally {
    leaving.abort();
  }
}

async function followOne(
  run: Run,
  jobs: Jobs,
  spec: JobSpec,
  first: JobStatus,
  signal: AbortSignal,
): Promise<{ job: JobDetails; lacksOutput: boolean }> {
  const [{ watcher }, { id }, time] = [run, first, stdoutTimeOf(spec)];
  let [status, warningsShown] = [first, 0];
  const onProgress = (details: JobDetails) => {
    status = details;
    for (const warning of details.warnings.slice(warningsShown)) watcher.warn(warning);
    warningsShown = details.warnings.length;
  };
  const stopProgress = watcher.showProgress(spec, () => status);
  const doubt = setTimeout(() => void explainDelay(run, jobs, status), PATIENCE_MS);
  let logs = jobs.logs(id, {
    follow: true,
    signal,
    stream: time === "jobEnd" ? "stderr" : undefined,
    lastAttemptsOnly: time === "taskEnd",
    reportsLostWorkers: false, // The job's failure says so, or else the task has run again.
  });
  const indexes = spec.kind === "command" ? spec.indexes : null;
  if (indexes && first.maps.tasks < countTasks(indexes)) logs = withEarlierStdout(jobs, id, indexes, logs, signal);
  const [job, lacksOutput] = await Promise.all([
    jobs.wait(id, { signal, onProgress }),
    spec.showStderr && passOn(run, logs),
    watcher.attemptFailed && tellOfFailures(run, jobs.events(id, { follow: true, signal })),
  ]).finally(() => {
    clearTimeout(doubt);
    stopProgress();
  });
  return {
    job,
    lacksOutput:
      time === "jobEnd" && job.state === "SUCCEEDED" ? await passOn(run, jobs.stdout(id, { signal })) : lacksOutput,
  };
}

async function tellOfFailures({ watcher }: Run, events: AsyncIterable<CompletionEvent>): Promise<void> {
  for await (const { status, attempt } of events) {
    if (attempt.failure && (status === "FAILED" || status === "TIPFAILED"))
      watcher.attemptFailed?.(attempt.id, attempt.failure);
  }
}

/** Returns whether any stdout was lost, or doubled. */
async function passOn({ watcher, interrupted }: Run, chunks: AsyncIterable<LogChunk>): Promise<boolean> {
  let isSpoilt = false;
  let last: LogChunk["attempt"] | undefined;
  let bytesAfterInterrupt = 0;
  for await (const { attempt, stream, bytes, gap } of chunks) {
    if (interrupted.aborted) bytesAfterInterrupt += bytes.length;
    if (bytesAfterInterrupt > MAX_BYTES_AFTER_INTERRUPT) {
      watcher.say(`The rest of the output is not shown. \`howdah job logs ${jobOf(attempt.id)}\` has it.`);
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
    [last, isSpoilt] = [attempt, isSpoilt || isRepeat || gap !== null];
    await watcher.stdout(bytes);
  }
  return isSpoilt;
}

async function explainDelay({ watcher }: Run, jobs: Jobs, { id, maps, reduces }: JobStatus): Promise<void> {
  if (maps.running + maps.finished + reduces.running > 0) return;
  try {
    const reasons = (await jobs.why(id)).filter(({ code }) => code !== "NONE" && code !== "NEVER_FITS");
    if (reasons.length > 0) watcher.say(`Waiting. ${reasons.map(({ text }) => text).join(" ")}`);
  } catch (error) {
    watcher.warn(toFailure(error).message);
  }
}
