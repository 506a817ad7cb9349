import type { Reason } from "../protocol/api.ts";

import type { Failure } from "../model/errors.ts";
import { isMapOrReduce, type AttemptId, type JobId } from "../model/ids.ts";
import type { CacheHint } from "../protocol/worker-link.ts";
import type { WorkerInventory } from "../protocol/schemas/worker-link.ts";
import type { AttemptReport } from "../protocol/messages.ts";
import type { SourceVersions } from "../model/files/source-versions.ts";
import type { Priority } from "../model/spec.ts";
import type { FinalJobState, JobEvent } from "../model/job-status.ts";
import type { SubmittedJob, AttemptOutcome } from "../model/attempts/task-work.ts";
import { traitsOf } from "../model/job-kinds.ts";
import type {
  ScheduledAttempt,
  SchedulerEffect,
  SchedulerEvent,
  JobRequirements,
  SchedulerPolicy,
  ScheduledAttemptState,
} from "../scheduler/protocol.ts";
import { Scheduler, type DemandView } from "../scheduler/scheduler.ts";
import { assert, assertDefined } from "../util/assert.ts";
import { JobDependencies, type DependentAction } from "./dependencies.ts";
import type { JobRecord } from "./job-record.ts";
import { completionStatusOf, isAttemptWanted, type AttemptRecord } from "./attempt-record.ts";
import type { Journal } from "./journal.ts";
import {
  toScheduledResult,
  toScheduledOutcome,
  toJobRequirements,
  type ClusterDefaults,
} from "./scheduler-adapter.ts";
import { explainSlowness } from "./explain-slowness.ts";

import { mayFinishAfterRestore, restoredFailure } from "./restored-jobs.ts";
import { WorkerChannel, type SendCommand, type WorkerDescriptor } from "./worker-channel.ts";

interface JobEntry {
  record: JobRecord;
  requirements: JobRequirements;
  /** The workers that may be running one of the job's reduces. */
  reducers: Set<string>;
  /** The job comes from a restored database, so its running attempts are its last. */
  isRestored?: boolean;
}

const KILLED: AttemptOutcome = { kind: "killed" };

/**
 * Turns submissions and workers' reports into the scheduler's events, and carries out the effects that come back.
 * Every decision goes to the journal first, and workers and clients hear of it only once it is durable. No method
 * awaits anything, so two transitions can never interleave.
 */
export class Tracker {
  readonly #journal: Journal<JobRecord>;
  readonly #clock: () => number;
  readonly #wallClock: () => number;
  readonly #scheduler = new Scheduler();
  readonly #workers = new Map<string, WorkerChannel>();
  readonly #jobs = new Map<JobId, JobEntry>();
  readonly #running = new Map<AttemptId, AttemptRecord>();
  readonly #dependencies: JobDependencies;
  /** Work that an effect gives rise to. It is deferred until all effects of the same event have been carried out. */
  readonly #followUps: (() => void)[] = [];

  /** The scheduler uses `clock`, which only has to be monotonic. Stored times come from `wallClock`. */
  constructor(journal: Journal<JobRecord>, clock: () => number, wallClock = Date.now) {
    this.#journal = journal;
    this.#clock = clock;
    this.#wallClock = wallClock;
    this.#dependencies = new JobDependencies(journal, (action) => this.#resumeDependent(action));
  }

  get demandView(): DemandView {
    return this.#scheduler;
  }

  configure(policy: SchedulerPolicy): void {
    this.#dispatch({ kind: "configured", policy });
  }

  tick(): void {
    this.#dispatch({ kind: "tick" });
  }

  /**
   * Adds a new job, or recovers one with its stored attempts. Those attempts' workers must already be known through
   * `updateWorker`. If a job that this one depends on has already ended, call `jobEnded` for that job afterwards.
   */
  add(
    record: JobRecord,
    defaults: ClusterDefaults,
    onEvent: (event: JobEvent) => void,
    attempts: AttemptRecord[] = [],
  ): void {
    assert(!this.#jobs.has(record.job.id), "a job is added to the tracker once");
    const { priority, stoppingAs } = record.persisted;
    const requirements = toJobRequirements(record.job, defaults);
    record.recoverAttempts(attempts);
    record.emit = (event) => this.#journal.whenDurable(() => onEvent(event));
    this.#jobs.set(record.job.id, { record, requirements, reducers: new Set() });
    for (const attempt of record.attempts) this.#registerRunning(attempt);
    const recoveredAttempts = attempts.map((attempt) => {
      const ranMs = Math.max((attempt.finishedAt ?? this.#wallClock()) - attempt.startedAt, 0);
      return { attempt, state: attempt.state, ranMs, ...toScheduledResult(attempt.outcome) };
    });
    const isHeld = record.job.spec.after.length > 0 && attempts.length === 0 && stoppingAs === null;
    if (isHeld) this.#dependencies.hold(record);
    this.#dispatch({
      kind: "jobSubmitted",
      job: record.job.id,
      requirements,
      priority,
      recovered: { attempts: recoveredAttempts, stoppingAs },
      isHeld,
    });
  }

  has(job: JobId): boolean {
    return this.#jobs.has(job);
  }

  /** Starts or fails the jobs that were waiting for a job which has ended. */
  jobEnded(job: JobId, state: FinalJobState): void {
    this.#dependencies.jobEnded(job, state);
  }

  /**
   * Kills a job. A pipeline's steps are killed too, and the pipeline ends after them unless it awaits another user's
   * job.
   */
  kill(job: JobId, user: string): void {
    const stack = [job];
    const seen = new Set<JobId>();
    for (let id = stack.pop(); id !== undefined; id = stack.pop()) {
      const record = this.#jobs.get(id)?.record;
      if (!record || record.persisted.stoppingAs !== null || seen.has(id)) continue;
      seen.add(id);
      record.persisted.killedBy = user;
      const steps = traitsOf(record.job.spec).hasOwnTasks ? [] : this.#dependencies.awaitedBy(record);
      const ownSteps = steps.filter((step) => this.#jobs.get(step)?.record.job.user === record.job.user);
      const endsWithItsSteps = ownSteps.length > 0 && ownSteps.length === steps.length;
      if (endsWithItsSteps) this.#journal.jobChanged(record);
      else this.#dispatch({ kind: "stopRequested", job: id, state: "KILLED" });
      // The last step is killed first. Otherwise each step would fail because the one before it was killed.
      for (const step of ownSteps) stack.push(step);
    }
  }

  /** Fails a job that comes from a restored database, unless it can safely finish. */
  markRestored(job: JobId): void {
    const entry = this.#jobs.get(job);
    if (!entry || entry.record.persisted.stoppingAs !== null) return;
    const { record } = entry;
    if (mayFinishAfterRestore(record)) {
      entry.isRestored = true;
      return;
    }
    record.persisted.cause ??= restoredFailure(record.job);
    this.#dispatch({ kind: "stopRequested", job, state: "FAILED" });
  }

  /**
   * Kills the attempts that may safely run again, on a worker that is about to be stopped. Their tasks are not
   * charged.
   */
  interruptAttemptsOn(worker: string): void {
    for (const attempt of this.#workers.get(worker)?.attempts ?? [])
      if (!isMapOrReduce(attempt.kind) || this.#entryOf(attempt.job).requirements.isPreemptible)
        this.stopAttempt(attempt, KILLED);
  }

  setPriority(record: JobRecord, priority: Priority): void {
    record.persisted.priority = priority;
    this.#journal.jobChanged(record);
    this.#dispatch({ kind: "priorityChanged", job: record.job.id, priority });
  }

  warn(job: JobId, text: string): void {
    const record = this.#jobs.get(job)?.record;
    if (!record || record.persisted.warnings.includes(text)) return;
    record.warn(text);
    this.#journal.jobChanged(record);
  }

  /** Sends a job's current credentials to the workers that have the job open. */
  sendRenewedCredentials(job: SubmittedJob): void {
    for (const worker of this.#workers.values()) worker.sendCredentials(job);
  }

  /** Kills one attempt. Whatever the attempt then reports, it counts as `outcome`. */
  stopAttempt(attempt: AttemptRecord, outcome: AttemptOutcome): void {
    attempt.outcome ??= outcome;
    this.#journal.attemptChanged(attempt);
    this.#killAttempt(attempt);
    this.#runFollowUps();
  }

  explain(job: JobId, getDiskProblem?: (worker: string) => string | null): Reason[] {
    const record = this.#jobs.get(job)?.record;
    const awaited = record ? this.#dependencies.awaitedBy(record) : [];
    if (awaited.length > 0) return [{ code: "DEPENDENCY", text: `It waits for ${awaited.join(", ")}.` }];
    return record ? [...this.#scheduler.explain(job, getDiskProblem), ...explainSlowness(record)] : [];
  }

  /** Registers a worker, or changes its description. */
  updateWorker(descriptor: WorkerDescriptor): void {
    const worker = this.#workers.get(descriptor.name) ?? new WorkerChannel(descriptor, this.#journal);
    worker.descriptor = descriptor;
    this.#workers.set(descriptor.name, worker);
    this.#syncWorkerToScheduler(worker);
  }

  /**
   * Reconciles a worker's inventory with the tracker's state, and then gives it work. `send` must not call back
   * synchronously.
   */
  connect(name: string, send: SendCommand, inventory: WorkerInventory): void {
    this.disconnect(name);
    const worker = this.#workerOf(name);
    const held = new Set(inventory.attempts);
    // A launch that never reached the worker has not run, so even a command is safe to launch again.
    for (const attempt of worker.attempts) if (!held.has(attempt.id)) this.#attemptEnded(attempt, KILLED);
    worker.connection = send;
    for (const id of held) {
      const attempt = this.#running.get(id);
      if (attempt?.worker !== name || !isAttemptWanted(attempt)) worker.send({ kind: "kill", attempt: id });
    }
    worker.openJobs.clear();
    for (const job of inventory.jobs) {
      if (this.#jobs.has(job)) worker.openJobs.set(job, 0);
      else worker.send({ kind: "release", job });
    }
    // The worker may have missed renewed credentials and map events while it was disconnected.
    for (const job of worker.openJobs.keys()) worker.sendCredentials(this.#entryOf(job).record.job);
    for (const { kind, job } of worker.attempts)
      if (kind === "reduce") this.#sendMapOutputEvents(worker, this.#entryOf(job).record);
    this.#syncWorkerToScheduler(worker);
  }

  updateCacheHints(worker: string, hints: CacheHint[]): void {
    for (const [file, bytes] of hints) this.#dispatch({ kind: "fileCached", worker, file, bytes });
  }

  /** A disconnected worker gets no new work, and its attempts are assumed to be running still. */
  disconnect(name: string): void {
    const worker = this.#workerOf(name);
    worker.connection = null;
    this.#syncWorkerToScheduler(worker);
  }

  /**
   * Gives up a worker's map output and attempts. A running command must not run twice, so it ends with `failure`
   * instead of being retried for free. With a null `failure`, the tracker keeps waiting for such commands.
   */
  markWorkerLost(name: string, failure: Failure | null): void {
    const worker = this.#workers.get(name);
    if (!worker) return;
    worker.connection = null;
    this.updateWorker({ ...worker.descriptor, status: "lost" });
    for (const attempt of worker.attempts) {
      if (!this.#isLiveCommandAttempt(attempt)) this.#endUnreported(attempt, KILLED);
      else if (failure) this.#endUnreported(attempt, { kind: "failed", failure });
    }
    if (failure) this.#workers.delete(name);
  }

  /** The outcome of an attempt that its worker killed while shutting down, which is the same as for a lost worker. */
  outcomeAtShutdown(id: AttemptId, failure: Failure): AttemptOutcome {
    const attempt = this.#running.get(id);
    return attempt && this.#isLiveCommandAttempt(attempt) ? { kind: "failed", failure } : KILLED;
  }

  workerLoad(
    name: string,
  ): { attempts: ReadonlySet<AttemptRecord>; jobs: number; isSetAside: boolean } | undefined {
    const worker = this.#workers.get(name);
    return (
      worker && {
        attempts: worker.attempts,
        jobs: worker.openJobs.size,
        isSetAside: this.#scheduler.isSetAside(name),
      }
    );
  }

  /** Applies a worker's report on an attempt. Returns whether the attempt's logs have grown. */
  handleReport(name: string, { attempt: id, event, freeScratchBytes, logBytes, phases }: AttemptReport): boolean {
    const attempt = this.#running.get(id);
    if (attempt?.worker !== name) return false; // A repeated report, or one from a worker that was given up.
    const { record } = this.#entryOf(attempt.job);
    const warningsBefore = record.persisted.warnings.length;
    const sizesBefore = attempt.logBytes;
    attempt.logBytes = logBytes ?? sizesBefore;
    if (phases) attempt.phases = phases;
    this.#handleAttemptEvent(record, attempt, event);
    // The free space of one disk predicts little for a job that is spread over several workers.
    const isOnOneDisk = this.#workers.size === 1 && this.#jobs.has(attempt.job);
    const warning = isOnOneDisk && record.guards.checkScratchSpace(freeScratchBytes);
    if (warning) record.warn(warning);
    if (record.persisted.warnings.length > warningsBefore) this.#journal.jobChanged(record);
    return attempt.logBytes.stdout > sizesBefore.stdout || attempt.logBytes.stderr > sizesBefore.stderr;
  }

  #handleAttemptEvent(record: JobRecord, attempt: AttemptRecord, event: AttemptReport["event"]): void {
    switch (event.kind) {
      case "progress":
        record.attemptProgressed(attempt, event.progress);
        return this.#dispatch({ kind: "progressed", attempt, fraction: event.progress.fraction });
      case "warning":
        return record.warn(event.text);
      case "stderr":
        return record.emit(event);
      case "commitRequested":
        return this.#answerCommitRequest(record, attempt);
      case "sources":
        return this.#pinSources(record, attempt.worker, event.versions);
      default:
        return this.#attemptEnded(attempt, event.outcome);
    }
  }

  /**
   * Pins a job's shipped URLs to the first versions that any worker reports, so that all of its tasks see the same
   * files.
   */
  #pinSources(record: JobRecord, worker: string, versions: SourceVersions): void {
    if (!record.persisted.sourceVersions) {
      record.persisted.sourceVersions = versions;
      this.#journal.jobChanged(record);
    }
    this.#workerOf(worker).send({
      kind: "pinSources",
      job: record.job.id,
      versions: record.persisted.sourceVersions,
    });
  }

  #answerCommitRequest({ commitGrants }: JobRecord, attempt: AttemptRecord): void {
    const decision = commitGrants.decide(attempt);
    if (decision === "wait") return;
    if (decision === "restart") return this.stopAttempt(attempt, KILLED);
    if (!attempt.hasCommitGrant) {
      commitGrants.add(attempt);
      this.#journal.attemptChanged(attempt);
    }
    this.#workerOf(attempt.worker).send({ kind: "grantCommit", attempt: attempt.id });
  }

  #isCommandAttempt({ kind, job }: AttemptRecord): boolean {
    return kind === "map" && traitsOf(this.#entryOf(job).record.job.spec).tasksHaveSideEffects;
  }

  #isLiveCommandAttempt(attempt: AttemptRecord): boolean {
    return this.#isCommandAttempt(attempt) && isAttemptWanted(attempt);
  }

  /** Ends an attempt of a lost worker, which has not said how much the attempt printed. */
  #endUnreported(attempt: AttemptRecord, outcome: AttemptOutcome): void {
    if (!this.#running.has(attempt.id)) return;
    if (this.#isCommandAttempt(attempt) || attempt.logBytes.stdout > 0) attempt.mayLackStdout = true;
    this.#attemptEnded(attempt, outcome);
  }

  #attemptEnded(attempt: AttemptRecord, reported: AttemptOutcome): void {
    if (!this.#running.has(attempt.id)) return;
    const { record, isRestored = false } = this.#entryOf(attempt.job);
    const isLastAttempt = isRestored && isMapOrReduce(attempt.kind);
    let unreviewed = attempt.outcome ?? reported;
    if (isLastAttempt && unreviewed.kind === "killed" && attempt.state === "running")
      unreviewed = { kind: "failed", failure: restoredFailure(record.job) };
    const { outcome, staleTasks } = record.reviewOutcome(attempt, unreviewed);
    attempt.outcome = outcome;
    attempt.finishedAt = this.#wallClock();
    const isFinalFailure = isLastAttempt && outcome.kind === "failed";
    this.#dispatch({
      kind: "attemptEnded",
      attempt,
      outcome: isFinalFailure ? { kind: "failed", retry: false } : toScheduledOutcome(outcome, staleTasks),
    });
    if (attempt.kind === "map" && attempt.state === "won") this.#checkGuardsAfterMap(record, attempt);
  }

  /** Fails a job whose finished maps show that it cannot succeed. */
  #checkGuardsAfterMap(record: JobRecord, map: AttemptRecord): void {
    const { persisted, guards } = record;
    if (persisted.stoppingAs !== null) return;
    persisted.cause = guards.checkReduceInputLimit(record.reduces) ?? guards.checkMapOutputLosses(map);
    if (persisted.cause) this.#dispatch({ kind: "stopRequested", job: map.job, state: "FAILED" });
  }

  #resumeDependent({ job, stopAs }: DependentAction): void {
    this.#dispatch(stopAs ? { kind: "stopRequested", job, state: stopAs } : { kind: "jobReleased", job });
  }

  #syncWorkerToScheduler(worker: WorkerChannel): void {
    this.#dispatch({ kind: "workerChanged", worker: worker.schedulerInfo });
  }

  #dispatch(event: SchedulerEvent): void {
    for (const effect of this.#scheduler.handle(event, this.#clock())) this.#applyEffect(effect);
    this.#runFollowUps();
  }

  #runFollowUps(): void {
    for (const followUp of this.#followUps.splice(0)) followUp();
  }

  #applyEffect(effect: SchedulerEffect): void {
    const entry = this.#entryOf(effect.kind === "attempt" ? effect.attempt.job : effect.job);
    const { record } = entry;
    const { state, startedAt } = record;
    switch (effect.kind) {
      case "attempt":
        if (effect.state === "running") this.#launch(entry, effect.attempt);
        else this.#changeAttemptState(entry, effect.attempt, effect.state);
        break;
      case "warning":
        record.warn(effect.text);
        break;
      case "jobStopping":
        record.persisted.stoppingAs = effect.state;
        break;
      case "jobEnded":
        this.#endJob(record, effect.state);
        break;
    }
    const hasJobChanged = effect.kind !== "attempt" || record.state !== state || record.startedAt !== startedAt;
    if (hasJobChanged) this.#journal.jobChanged(record);
  }

  #endJob(record: JobRecord, state: FinalJobState): void {
    const { id } = record.job;
    assert(record.attempts.size === 0, "a job ends only after its attempts");
    record.end(state, this.#wallClock());
    this.#jobs.delete(id);
    for (const worker of this.#workers.values()) worker.releaseJob(id);
    this.#dependencies.remove(record);
    this.#followUps.push(() => this.jobEnded(id, state));
  }

  #changeAttemptState(
    { record, reducers }: JobEntry,
    scheduled: ScheduledAttempt,
    state: ScheduledAttemptState,
  ): void {
    // The only attempt that changes state after it has ended is a winner whose result is taken back.
    const running = this.#running.get(scheduled.id);
    const attempt = running ?? record.retract(scheduled, state);
    attempt.state = state;
    this.#journal.attemptChanged(attempt);
    const status = completionStatusOf(state);
    if (status === undefined) return this.#killAttempt(attempt);
    if (isMapOrReduce(attempt.kind)) {
      this.#journal.attemptCompleted(attempt, record.persisted.completionEvents, status);
      record.persisted.completionEvents++;
    }
    if (running) {
      attempt.finishedAt ??= this.#wallClock();
      this.#running.delete(attempt.id);
      this.#workerOf(attempt.worker).attempts.delete(attempt);
      record.attemptEnded(attempt);
    }
    if (attempt.kind !== "map") return;
    for (const name of reducers) {
      const worker = this.#workers.get(name);
      if (worker) this.#sendMapOutputEvents(worker, record);
    }
  }

  #killAttempt(attempt: AttemptRecord): void {
    const worker = this.#workerOf(attempt.worker);
    // A lost worker will never report the attempt's end.
    if (worker.descriptor.status === "lost") this.#followUps.push(() => this.#endUnreported(attempt, KILLED));
    else worker.send({ kind: "kill", attempt: attempt.id });
  }

  #launch({ record, requirements }: JobEntry, scheduled: ScheduledAttempt): void {
    const attempt: AttemptRecord = {
      ...scheduled,
      number: record.launches,
      state: "running",
      startedAt: this.#wallClock(),
      finishedAt: null,
      outcome: null,
      logBytes: { stdout: 0, stderr: 0 },
    };
    const { job } = record;
    const { id, kind } = attempt;
    const worker = this.#workerOf(attempt.worker);
    if (!worker.openJobs.has(job.id)) worker.send({ kind: "open", job });
    this.#registerRunning(attempt);
    record.attemptStarted(attempt);
    this.#journal.attemptChanged(attempt);
    if (kind === "reduce") this.#sendMapOutputEvents(worker, record);
    const resources = isMapOrReduce(kind) ? requirements.tasks[kind].resources : {};
    worker.send({ kind: "launch", job: job.id, attempt: id, work: record.buildWork(attempt), resources });
  }

  #sendMapOutputEvents(worker: WorkerChannel, record: JobRecord): void {
    worker.sendMapOutputEvents(record, (holder) => this.#workers.get(holder)?.descriptor.url ?? "");
  }

  #registerRunning(attempt: AttemptRecord): void {
    assert(!this.#running.has(attempt.id), "an attempt's id is never issued twice");
    const worker = this.#workerOf(attempt.worker);
    this.#running.set(attempt.id, attempt);
    worker.attempts.add(attempt);
    if (!worker.openJobs.has(attempt.job)) worker.openJobs.set(attempt.job, 0);
    if (attempt.kind === "reduce") this.#entryOf(attempt.job).reducers.add(attempt.worker);
  }

  #entryOf(job: JobId): JobEntry {
    return assertDefined(this.#jobs.get(job), "a job is tracked until its attempts have ended");
  }

  #workerOf(name: string): WorkerChannel {
    return assertDefined(this.#workers.get(name), "a worker is registered while it is connected or has attempts");
  }
}
