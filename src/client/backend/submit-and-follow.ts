// Takes a job from its submission to its end, on any backend.

import { countArrayTasks } from "../../model/array-indexes.ts";
import { toFailure } from "../../model/errors.ts";
import { jobIdOfAttempt } from "../../model/ids.ts";
import { hasFailedDependency, type JobStatus, type JobDetails } from "../../model/job-status.ts";
import { KiB } from "../../model/limits.ts";
import { listRunnableSpecs } from "../../model/pipeline-steps.ts";
import { arrayIndexesOf, stdoutTimingOf } from "../../model/spec-queries.ts";
import type { JobSpec } from "../../model/spec.ts";

import { whenAborted } from "../../util/when-aborted.ts";
import { readCompletionEvents, type AttemptSource } from "./attempt-source.ts";
import type { AcceptedJob, Backend } from "./backend.ts";
import type { JobWatcher, RunJobContext, RunJobResult } from "./context.ts";
import { markReplacedStdout, readJobLogs, readJobStdout, type LogChunk } from "./job-logs.ts";
import { mergeEarlierStdout } from "./rerun-stdout.ts";

/** How long a job may wait before the client asks why. */
const EXPLAIN_DELAY_AFTER_MS = 3000;
/** A user who interrupts wants to see what the command says as it ends, but not to sit through a long backlog. */
const MAX_BYTES_AFTER_INTERRUPT = 64 * KiB;

/** Resolves to null if there is no end to report, because the job was only checked or was detached. */
export async function submitAndFollow(backend: Backend, context: RunJobContext): Promise<RunJobResult | null> {
  const { spec, options, watcher, interrupted } = context;
  const warnings = new BackendWarnings(watcher);
  const submitOptions = {
    key: options.key,
    retryFailed: options.retryFailed,
    signal: interrupted,
    onWarning: (text: string) => warnings.add(text),
  };
  if (options.dryRun) {
    const duplicate = await backend.check(spec, submitOptions);
    watcher.info(duplicate ? `This job is ${duplicate.id} already.` : backend.dryRunMessage);
    warnings.startShowing();
    return null;
  }

  const accepted = await backend.submit(spec, {
    ...submitOptions,
    scratch: options.scratch,
    slots: options.slots,
    onStderr: (bytes) => watcher.stderr(bytes),
  });
  try {
    const { job, isDuplicate, description } = accepted;
    watcher.info(
      isDuplicate
        ? `This job is ${description} already, by its key. It is not run again.`
        : `Running ${description}.`,
    );
    if (accepted.runsIn !== "anotherProcess") watcher.submitted?.(job);
    warnings.startShowing();
    if (options.detach && !interrupted.aborted) {
      await watcher.stdout(Buffer.from(`${job.id}\n`));
      return null;
    }
    const end = await new JobFollower(backend, accepted, context, warnings).followToEnd();
    return { ...end, loadSnapshots: () => backend.snapshots(job.id) };
  } finally {
    await accepted.release();
  }
}

/** The warnings that a backend gives directly. They are held back until the line that says where the job runs. */
class BackendWarnings {
  readonly #watcher: JobWatcher;
  readonly #texts = new Set<string>();
  #isShowing = false;

  constructor(watcher: JobWatcher) {
    this.#watcher = watcher;
  }

  add(text: string): void {
    this.#texts.add(text);
    if (this.#isShowing) this.#watcher.warn(text);
  }

  has(text: string): boolean {
    return this.#texts.has(text);
  }

  startShowing(): void {
    this.#isShowing = true;
    for (const text of this.#texts) this.#watcher.warn(text);
  }
}

/** Passes a job's progress, warnings and output to a watcher, and kills the job if the user interrupts. */
class JobFollower {
  readonly #backend: Backend;
  readonly #accepted: AcceptedJob;
  readonly #spec: JobSpec;
  readonly #watcher: JobWatcher;
  readonly #interrupted: AbortSignal;
  readonly #backendWarnings: BackendWarnings;
  readonly #stopFollowing = new AbortController();
  #isStdoutIncomplete = false;

  constructor(backend: Backend, accepted: AcceptedJob, context: RunJobContext, backendWarnings: BackendWarnings) {
    this.#backend = backend;
    this.#accepted = accepted;
    this.#spec = context.spec;
    this.#watcher = context.watcher;
    this.#interrupted = context.interrupted;
    this.#backendWarnings = backendWarnings;
  }

  async followToEnd(): Promise<Omit<RunJobResult, "loadSnapshots">> {
    const { id } = this.#accepted.job;
    if (this.#accepted.runsIn === "anotherProcess") {
      const job = await this.#backend.wait(id, { signal: this.#interrupted });
      return { job, steps: [], isStdoutIncomplete: false };
    }
    whenAborted(this.#interrupted, () => void this.#kill());
    try {
      const steps = this.#spec.kind === "pipeline" ? await this.#followSteps() : [];
      const job = await this.#followJob(this.#spec, this.#accepted.job);
      if (job.killedBy !== null && !this.#interrupted.aborted)
        this.#watcher.info(`${id} was killed by ${job.killedBy}.`);
      return { job, steps, isStdoutIncomplete: this.#isStdoutIncomplete };
    } finally {
      this.#stopFollowing.abort();
    }
  }

  async #kill(): Promise<void> {
    const { id } = this.#accepted.job;
    try {
      await this.#backend.kill(id);
    } catch (error) {
      this.#watcher.warn(`${id} could not be killed, and may still be running.`);
      this.#stopFollowing.abort(error);
    }
  }

  /** Follows a pipeline's steps one after another, although they may run at once, so that their stdout never mixes. */
  async #followSteps(): Promise<JobDetails[]> {
    const pipeline = await this.#backend.get(this.#accepted.job.id);
    const runnableSteps = listRunnableSpecs(this.#spec);
    const endedSteps = [];
    for (const { name, job } of pipeline.steps) {
      const spec = runnableSteps.find((step) => step.name === name)?.spec;
      if (!spec) continue;
      const ended = await this.#followJob(spec, await this.#backend.get(job));
      this.#watcher.info(`Step ${name} (${ended.id}) ${describeStepOutcome(ended)}.`);
      endedSteps.push(ended);
    }
    return endedSteps;
  }

  async #followJob(spec: JobSpec, firstStatus: JobStatus): Promise<JobDetails> {
    const { id } = firstStatus;
    const { signal } = this.#stopFollowing;
    const attempts = this.#backend.attemptsOf(id);
    let status = firstStatus;
    let warningsSeen = 0;
    const onProgress = (details: JobDetails) => {
      status = details;
      for (const warning of details.warnings.slice(warningsSeen))
        if (!this.#backendWarnings.has(warning)) this.#watcher.warn(warning);
      warningsSeen = details.warnings.length;
    };
    const stopProgress = this.#watcher.showProgress(spec, () => status);
    const explainTimer = setTimeout(() => void this.#explainDelay(status), EXPLAIN_DELAY_AFTER_MS);
    let job: JobDetails;
    try {
      [job] = await Promise.all([
        this.#backend.wait(id, { signal, onProgress }),
        this.#forwardLogsWhileRunning(spec, firstStatus, attempts),
        this.#reportAttemptFailures(attempts),
      ]);
    } finally {
      clearTimeout(explainTimer);
      stopProgress();
    }
    if (stdoutTimingOf(spec) === "jobEnd" && job.state === "SUCCEEDED")
      await this.#forwardLogs(readJobStdout(attempts, signal));
    return job;
  }

  async #forwardLogsWhileRunning(spec: JobSpec, { id, maps }: JobStatus, attempts: AttemptSource): Promise<void> {
    const timing = stdoutTimingOf(spec);
    const wantsStdout = timing === "live" || timing === "taskEnd";
    const wantsStderr = spec.showStderr && this.#accepted.runsIn !== "thisProcess";
    if (!wantsStdout && !wantsStderr) return;
    const onlyStream = wantsStdout ? "stdout" : "stderr";
    const { signal } = this.#stopFollowing;
    const logs = readJobLogs(attempts, {
      follow: true,
      signal,
      stream: wantsStdout && wantsStderr ? undefined : onlyStream,
      lastAttemptsOnly: timing === "taskEnd",
      reportsIncompleteStdout: false, // The job's failure reports a lost worker, or else the task has run again.
    });
    // An idempotency key may lead to an array's rerun, which has only some of the indexes.
    const indexes = arrayIndexesOf(spec);
    const isPartialRerun = indexes && this.#accepted.runsIn === "cluster" && maps.tasks < countArrayTasks(indexes);
    await this.#forwardLogs(isPartialRerun ? mergeEarlierStdout(this.#backend, id, indexes, logs, signal) : logs);
  }

  async #forwardLogs(chunks: AsyncIterable<LogChunk>): Promise<void> {
    const watcher = this.#watcher;
    // The local history may keep only a part of a job's stdout, so none of it is left for `job logs` to show.
    const maxBytesAfterInterrupt = this.#accepted.runsIn === "cluster" ? MAX_BYTES_AFTER_INTERRUPT : Infinity;
    let bytesAfterInterrupt = 0;
    for await (const { attempt, stream, bytes, gap } of markReplacedStdout(chunks)) {
      if (this.#interrupted.aborted) bytesAfterInterrupt += bytes.length;
      if (bytesAfterInterrupt > maxBytesAfterInterrupt) {
        watcher.info(
          `The rest of the output is not shown. \`howdah job logs ${jobIdOfAttempt(attempt.id)}\` has it.`,
        );
        this.#isStdoutIncomplete = true;
        return;
      }
      if (gap) watcher.warn(gap);
      if (stream === "stderr") {
        if (bytes.length > 0) watcher.stderr(bytes);
        continue;
      }
      if (gap) this.#isStdoutIncomplete = true;
      await watcher.stdout(bytes);
    }
  }

  async #reportAttemptFailures(attempts: AttemptSource): Promise<void> {
    if (!this.#watcher.attemptFailed) return;
    const events = readCompletionEvents(attempts, { follow: true, signal: this.#stopFollowing.signal });
    for await (const { status, attempt } of events) {
      if (attempt.failure && (status === "FAILED" || status === "TIPFAILED"))
        this.#watcher.attemptFailed(attempt.id, attempt.failure);
    }
  }

  async #explainDelay({ id, maps, reduces }: JobStatus): Promise<void> {
    if (maps.running + maps.finished + reduces.running > 0) return;
    try {
      const reasons = (await this.#backend.why(id)).filter(({ code }) => code !== "NONE" && code !== "NEVER_FITS");
      if (reasons.length > 0) this.#watcher.info(`Waiting. ${reasons.map(({ text }) => text).join(" ")}`);
    } catch (error) {
      this.#watcher.warn(toFailure(error).message);
    }
  }
}

function describeStepOutcome(step: JobDetails): string {
  if (hasFailedDependency(step)) return "did not start";
  return step.state === "KILLED" ? "was killed" : step.state.toLowerCase();
}
