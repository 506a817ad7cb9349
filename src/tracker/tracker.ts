import type { Reason } from "../protocol/api.ts";

import { howdahError, type Failure } from "../model/errors.ts";
import { isMapOrReduce, type AttemptId, type JobId } from "../model/ids.ts";
import type { CacheHint, WorkerInventory } from "../protocol/worker-link.ts";
import type { WorkerCommand, AttemptReport } from "../protocol/messages.ts";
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
  SchedulerWorkerInfo,
} from "../scheduler/protocol.ts";
import { Scheduler, type DemandView } from "../scheduler/scheduler.ts";
import { JobDependencies, type DependentAction } from "./dependencies.ts";
import type { JobRecord } from "./job-record.ts";
import { completionStatusOf, type AttemptRecord, type Journal } from "./journal.ts";
import {
  toScheduledResult,
  toScheduledOutcome,
  toJobRequirements,
  shortHostName,
  type ClusterDefaults,
} from "./scheduler-adapter.ts";
import { explainSlowness } from "./explain-slowness.ts";

export interface WorkerDescriptor extends SchedulerWorkerInfo {
  url: string;
  /** It is also away for as long as it is not connected. */
  status: "open" | "draining" | "lowDisk" | "lost";
}

type SendCommand = (command: WorkerCommand) => void;

interface WorkerEntry {
  descriptor: WorkerDescriptor;
  /** Null while it is not connected. */
  send: SendCommand | null;
  readonly attempts: Set<AttemptRecord>;
  /** The jobs that it was told of, and must be told to release, with how much it has heard of their maps. */
  jobs: Map<JobId, number>;
}

interface JobEntry {
  record: JobRecord;
  shape: JobRequirements;
  /** The workers that may be running one of its reduces. */
  reducers: Set<string>;
  /** The job comes from a restored database, so its running attempts are its last. */
  isRestored?: boolean;
}

const KILLED: AttemptOutcome = { kind: "killed" };
/** How many jobs one step may end or take up. Other requests are answered between two steps. */
export const JOBS_PER_BATCH = 250;

/**
 * Takes jobs and workers' reports, asks the scheduler what follows, and carries that out. Every decision goes to the
 * journal first, and workers and followers hear of it only afterwards. Nothing here waits, so nothing can interleave.
 */
export class Tracker {
  readonly #journal: Journal<JobRecord>;
  readonly #clock: () => number;
  readonly #wallClock: () => number;
  readonly #scheduler = new Scheduler();
  readonly #workers = new Map<string, WorkerEntry>();
  readonly #jobs = new Map<JobId, JobEntry>();
  readonly #running = new Map<AttemptId, AttemptRecord>();
  readonly #dependencies = new JobDependencies();
  /** What effects give rise to. It waits until all the effects of their event have been carried out. */
  readonly #followUps: (() => void)[] = [];
  /** For each job that has ended, the dependent jobs that have yet to hear of it. */
  readonly #pendingDependents = new Set<Iterator<DependentAction | null>>();
  #isReleasing = false;

  /** The scheduler goes by `clock`, which need not tell the time of day. Records go by `date`. */
  constructor(journal: Journal<JobRecord>, clock: () => number, wallClock = Date.now) {
    this.#wallClock = wallClock;
    this.#journal = journal;
    this.#clock = clock;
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
   * A job that an earlier tracker began comes with its attempts, whose workers must have been described. Of the jobs
   * that it waits for, any that have ended already must be told of with `jobEnded`.
   */
  add(
    record: JobRecord,
    defaults: ClusterDefaults,
    onEvent: (event: JobEvent) => void,
    attempts: AttemptRecord[] = [],
  ): void {
    const { priority, stoppingAs } = record.persisted;
    const shape = toJobRequirements(record.job, defaults);
    record.recoverAttempts(attempts);
    record.emit = (event) => this.#journal.whenDurable(() => onEvent(event));
    this.#jobs.set(record.job.id, { record, shape, reducers: new Set() });
    for (const attempt of record.attempts) this.#registerRunning(attempt);
    const recoveredAttempts = attempts.map((attempt) => {
      const ranMs = Math.max((attempt.finishedAt ?? this.#wallClock()) - attempt.startedAt, 0);
      return { attempt, standing: attempt.standing, ranMs, ...toScheduledResult(attempt.outcome) };
    });
    const isHeld = record.job.spec.after.length > 0 && attempts.length === 0 && stoppingAs === null;
    if (isHeld) this.#dependencies.hold(record);
    this.#dispatch({
      kind: "jobSubmitted",
      job: record.job.id,
      requirements: shape,
      priority,
      recovered: { attempts: recoveredAttempts, stoppingAs },
      isHeld,
    });
  }

  has(job: JobId): boolean {
    return this.#jobs.has(job);
  }

  jobEnded(job: JobId, state: FinalJobState): void {
    this.#pendingDependents.add(
      this.#dependencies.resolveDependents(job, state, (record) => this.#journal.jobChanged(record)),
    );
    if (this.#isReleasing) return;
    this.#isReleasing = true;
    this.#releaseDependents();
  }

  /** A pipeline's steps are killed with it. It ends when they have, unless it also waits for another user's job. */
  kill(job: JobId, user: string): void {
    const stack = [job];
    const seen = new Set<JobId>();
    for (let id = stack.pop(); id !== undefined; id = stack.pop()) {
      const record = this.#jobs.get(id)?.record;
      if (!record || record.persisted.stoppingAs !== null || seen.has(id)) continue;
      seen.add(id);
      record.persisted.killedBy = user;
      const steps = traitsOf(record.job.spec).hasOwnTasks ? [] : this.#dependencies.awaitedBy(record);
      const own = steps.filter((step) => this.#jobs.get(step)?.record.job.user === record.job.user);
      if (own.length === 0 || own.length < steps.length)
        this.#dispatch({ kind: "stopRequested", job: id, state: "KILLED" });
      else this.#journal.jobChanged(record);
      // The last step is killed first, or each would fail for the one before it.
      for (const step of own) stack.push(step);
    }
  }

  /**
   * For a job from a restored database, which may have gone on after the copy was made. It fails, unless it is a
   * command whose remaining tasks are all running. If their workers still have them, they have not run before.
   */
  markRestored(job: JobId): void {
    const entry = this.#jobs.get(job);
    if (!entry || entry.record.persisted.stoppingAs !== null) return;
    const { record } = entry;
    const attempts = [...record.attempts];
    const mayFinish =
      traitsOf(record.job.spec).tasksHaveSideEffects &&
      record.status().maps.waiting === 0 &&
      attempts.length > 0 &&
      attempts.every(({ kind, standing, outcome }) => kind === "map" && standing === "running" && outcome === null);
    if (mayFinish) {
      entry.isRestored = true;
      return;
    }
    record.persisted.cause ??= restoredFailure(job);
    this.#dispatch({ kind: "stopRequested", job, state: "FAILED" });
  }

  /** For a worker that its own tracker is about to stop. The attempts that may run again cost their tasks nothing. */
  interruptAttemptsOn(worker: string): void {
    for (const attempt of this.#workers.get(worker)?.attempts ?? [])
      if (!isMapOrReduce(attempt.kind) || this.#jobs.get(attempt.job)!.shape.isPreemptible)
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

  /** Hands a job's credentials, as they are now, to the workers that have it. */
  sendRenewedCredentials(
    { id, spec: { stores } }: SubmittedJob,
    workers: Iterable<WorkerEntry> = this.#workers.values(),
  ): void {
    for (const { descriptor, jobs } of workers)
      if (stores && jobs.has(id)) this.#send(descriptor.name, { kind: "renewCredentials", job: id, stores });
  }

  /** Ends one attempt from outside. Whatever it then reports, it counts as `outcome`. */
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

  /** Makes a worker known, or changes what is known of it. */
  updateWorker(descriptor: WorkerDescriptor): void {
    const known = this.#workers.get(descriptor.name) ?? {
      descriptor,
      send: null,
      attempts: new Set(),
      jobs: new Map(),
    };
    this.#workers.set(descriptor.name, Object.assign(known, { descriptor }));
    this.#syncWorkerToScheduler(known);
  }

  /** Squares what the worker holds with what it should, then gives it work. `send` must not call back at once. */
  connect(name: string, send: SendCommand, holdings: WorkerInventory): void {
    this.disconnect(name);
    const worker = this.#workers.get(name)!;
    const held = new Set(holdings.attempts);
    // These launches never reached it. Their tasks have not run, so even a command is safe to launch again.
    for (const attempt of worker.attempts) if (!held.has(attempt.id)) this.#attemptEnded(attempt, KILLED);
    worker.send = send;
    for (const id of held) {
      const attempt = this.#running.get(id);
      const isWanted = attempt?.worker === name && attempt.standing === "running" && attempt.outcome === null;
      if (!isWanted) this.#send(name, { kind: "kill", attempt: id });
    }
    worker.jobs = new Map(holdings.jobs.filter((job) => this.#jobs.has(job)).map((job) => [job, 0]));
    for (const job of holdings.jobs) if (!worker.jobs.has(job)) this.#send(name, { kind: "release", job });
    for (const job of worker.jobs.keys()) this.sendRenewedCredentials(this.#jobs.get(job)!.record.job, [worker]);
    for (const { kind, job } of worker.attempts)
      if (kind === "reduce") this.#sendMapOutputEvents(worker, this.#jobs.get(job)!.record);
    this.#syncWorkerToScheduler(worker);
  }

  updateCacheHints(worker: string, hints: CacheHint[]): void {
    for (const [file, bytes] of hints) this.#dispatch({ kind: "fileCached", worker, file, bytes });
  }

  /** Its attempts are taken to be running still. */
  disconnect(name: string): void {
    const worker = this.#workers.get(name)!;
    worker.send = null;
    this.#syncWorkerToScheduler(worker);
  }

  /** Gives up a worker's map output and its attempts. With no failure to give them, its commands are still waited for. */
  markWorkerLost(name: string, failure: Failure | null): void {
    const worker = this.#workers.get(name);
    if (!worker) return;
    worker.send = null;
    this.updateWorker({ ...worker.descriptor, status: "lost" });
    for (const attempt of worker.attempts) {
      if (!this.#isLiveCommandAttempt(attempt)) this.#endUnreported(attempt, KILLED);
      else if (failure) this.#endUnreported(attempt, { kind: "failed", failure });
    }
    if (failure) this.#workers.delete(name);
  }

  /** How an attempt counts that its worker ended in order to shut down: as if the worker had been lost. */
  outcomeAtShutdown(id: AttemptId, failure: Failure): AttemptOutcome {
    const attempt = this.#running.get(id);
    return attempt && this.#isLiveCommandAttempt(attempt) ? { kind: "failed", failure } : KILLED;
  }

  #isCommandAttempt(attempt: AttemptRecord): boolean {
    return attempt.kind === "map" && traitsOf(this.#recordOf(attempt).job.spec).tasksHaveSideEffects;
  }

  #isLiveCommandAttempt(attempt: AttemptRecord): boolean {
    return this.#isCommandAttempt(attempt) && attempt.standing === "running" && attempt.outcome === null;
  }

  /** Ends an attempt of a lost worker, which has not said how much the attempt printed. */
  #endUnreported(attempt: AttemptRecord, outcome: AttemptOutcome): void {
    if (!this.#running.has(attempt.id)) return;
    if (this.#isCommandAttempt(attempt) || attempt.logBytes.stdout > 0) attempt.mayLackStdout = true;
    this.#attemptEnded(attempt, outcome);
  }

  workerLoad(
    name: string,
  ): { attempts: ReadonlySet<AttemptRecord>; jobs: number; isSetAside: boolean } | undefined {
    const worker = this.#workers.get(name);
    return (
      worker && { attempts: worker.attempts, jobs: worker.jobs.size, isSetAside: this.#scheduler.isSetAside(name) }
    );
  }

  /** Returns whether the attempt's logs have grown. */
  handleReport(name: string, { attempt: id, event, freeScratchBytes, logBytes, phases }: AttemptReport): boolean {
    const attempt = this.#running.get(id);
    if (attempt?.worker !== name) return false; // A repeated report, or one from a worker that was given up.
    const record = this.#recordOf(attempt);
    const warningsBefore = record.persisted.warnings.length;
    const sizesBefore = attempt.logBytes;
    attempt.logBytes = logBytes ?? sizesBefore;
    if (phases) attempt.phases = phases;
    if (event.kind === "progress") {
      record.attemptProgressed(attempt, event.progress);
      this.#dispatch({ kind: "progressed", attempt, fraction: event.progress.fraction });
    } else if (event.kind === "warning") record.warn(event.text);
    else if (event.kind === "stderr") record.emit(event);
    else if (event.kind === "sources") this.#pinSources(record, name, event.versions);
    else this.#attemptEnded(attempt, event.outcome);
    // One disk's room says little of a job that has several to spread over.
    const isOnOneDisk = this.#workers.size === 1 && this.#jobs.has(attempt.job);
    const warning = isOnOneDisk && record.guards.checkScratchSpace(freeScratchBytes);
    if (warning) record.warn(warning);
    if (record.persisted.warnings.length > warningsBefore) this.#journal.jobChanged(record);
    return attempt.logBytes.stdout > sizesBefore.stdout || attempt.logBytes.stderr > sizesBefore.stderr;
  }

  /** The first versions that a worker reports become the job's. No task starts with them before they are stored. */
  #pinSources(record: JobRecord, worker: string, versions: SourceVersions): void {
    if (!record.persisted.sourceVersions) {
      record.persisted.sourceVersions = versions;
      this.#journal.jobChanged(record);
    }
    this.#send(worker, { kind: "pinSources", job: record.job.id, versions: record.persisted.sourceVersions });
  }

  #attemptEnded(attempt: AttemptRecord, reported: AttemptOutcome): void {
    if (!this.#running.has(attempt.id)) return;
    const record = this.#recordOf(attempt);
    const { id } = record.job;
    let outcome = attempt.outcome ?? reported;
    const isLastAttempt = this.#jobs.get(id)!.isRestored === true && isMapOrReduce(attempt.kind);
    if (isLastAttempt && outcome.kind === "killed" && attempt.standing === "running")
      outcome = { kind: "failed", failure: restoredFailure(id) };
    let stale: number[] = [];
    if (outcome.kind === "succeeded" && attempt.standing === "running") {
      const review =
        record.guards.checkCounterLimits(outcome.result) ?? record.findStaleTasks(attempt, outcome.result);
      if (Array.isArray(review)) stale = review;
      else outcome = { kind: "failed", failure: review };
    }
    if (outcome.kind === "failed") {
      const stderr = outcome.failure.stderr || record.progressOf(attempt)?.stderrTail || undefined;
      outcome = { kind: "failed", failure: { ...outcome.failure, stderr } };
    }
    Object.assign(attempt, { outcome, finishedAt: this.#wallClock() });
    const scheduledOutcome = toScheduledOutcome(outcome, stale);
    const isFinalFailure = isLastAttempt && outcome.kind === "failed";
    this.#dispatch({
      kind: "attemptEnded",
      attempt,
      outcome: isFinalFailure ? { kind: "failed", retry: false } : scheduledOutcome,
    });
    if (attempt.kind !== "map" || attempt.standing !== "won" || record.persisted.stoppingAs !== null) return;
    record.persisted.cause =
      record.guards.checkReduceInputLimit(record.reduces) ?? record.guards.checkMapOutputLosses(attempt);
    if (record.persisted.cause) this.#dispatch({ kind: "stopRequested", job: id, state: "FAILED" });
  }

  #syncWorkerToScheduler({ descriptor, send }: WorkerEntry): void {
    this.#dispatch({
      kind: "workerChanged",
      worker: {
        ...descriptor,
        host: shortHostName(descriptor.host),
        status: send || descriptor.status === "lost" ? descriptor.status : "away",
      },
    });
  }

  #dispatch(event: SchedulerEvent): void {
    for (const effect of this.#scheduler.handle(event, this.#clock())) this.#applyEffect(effect);
    this.#runFollowUps();
  }

  /** A loop and not a recursion, since a chain of dependent jobs may be as long as a user likes. */
  #releaseDependents(): void {
    let budget = JOBS_PER_BATCH;
    for (const releases of this.#pendingDependents) {
      for (let next = releases.next(); !next.done; next = releases.next()) {
        if (next.value) {
          const { job, stopAs } = next.value;
          this.#dispatch(stopAs ? { kind: "stopRequested", job, state: stopAs } : { kind: "jobReleased", job });
        }
        if (--budget === 0) return this.#journal.whenDurable(() => this.#releaseDependents());
      }
      this.#pendingDependents.delete(releases);
    }
    this.#isReleasing = false;
  }

  #runFollowUps(): void {
    for (const followUp of this.#followUps.splice(0)) followUp();
  }

  #applyEffect(effect: SchedulerEffect): void {
    const entry = this.#jobs.get(effect.kind === "attempt" ? effect.attempt.job : effect.job)!;
    const { record } = entry;
    const { state, startedAt } = record;
    if (effect.kind === "jobStopping") record.persisted.stoppingAs = effect.state;
    else if (effect.kind === "attempt") this.#changeAttemptState(entry, effect.attempt, effect.standing);
    else if (effect.kind === "warning") record.warn(effect.text);
    else {
      record.end(effect.state, this.#wallClock());
      this.#releaseJob(effect.job);
      this.#dependencies.remove(record);
      this.#followUps.push(() => this.jobEnded(effect.job, effect.state));
    }
    const hasJobChanged = effect.kind !== "attempt" || record.state !== state || record.startedAt !== startedAt;
    if (hasJobChanged) this.#journal.jobChanged(record);
  }

  #changeAttemptState(entry: JobEntry, scheduled: ScheduledAttempt, standing: ScheduledAttemptState): void {
    if (standing === "running") return this.#launch(entry, scheduled);
    const { record, reducers } = entry;
    const running = this.#running.get(scheduled.id);
    const attempt = running ? Object.assign(running, { standing }) : record.retract(scheduled, standing);
    this.#journal.attemptChanged(attempt);
    const status = completionStatusOf(standing);
    if (status === undefined) return this.#killAttempt(attempt);
    if (isMapOrReduce(attempt.kind))
      this.#journal.attemptCompleted(attempt, record.persisted.completionEvents++, status);
    if (running) {
      attempt.finishedAt ??= this.#wallClock();
      this.#running.delete(attempt.id);
      this.#workers.get(attempt.worker)!.attempts.delete(attempt);
      record.attemptEnded(attempt);
    }
    if (attempt.kind !== "map") return;
    for (const worker of [...reducers].flatMap((name) => this.#workers.get(name) ?? []))
      this.#sendMapOutputEvents(worker, record);
  }

  #killAttempt(attempt: AttemptRecord): void {
    if (this.#workers.get(attempt.worker)!.descriptor.status === "lost")
      this.#followUps.push(() => this.#endUnreported(attempt, KILLED)); // No report will come.
    else this.#send(attempt.worker, { kind: "kill", attempt: attempt.id });
  }

  #launch({ record, shape }: JobEntry, scheduled: ScheduledAttempt): void {
    const attempt: AttemptRecord = {
      ...scheduled,
      number: record.launches,
      standing: "running",
      startedAt: this.#wallClock(),
      finishedAt: null,
      outcome: null,
      logBytes: { stdout: 0, stderr: 0 },
    };
    const [{ job }, { kind }] = [record, attempt];
    const worker = this.#workers.get(attempt.worker)!;
    if (!worker.jobs.has(job.id)) this.#send(attempt.worker, { kind: "open", job });
    this.#registerRunning(attempt);
    record.attemptStarted(attempt);
    this.#journal.attemptChanged(attempt);
    if (kind === "reduce") this.#sendMapOutputEvents(worker, record);
    const resources = isMapOrReduce(kind) ? shape.tasks[kind].resources : {};
    this.#send(attempt.worker, {
      kind: "launch",
      job: job.id,
      attempt: attempt.id,
      work: record.buildWork(attempt),
      resources,
    });
  }

  /** Each worker hears of each map once, however many reduces it runs. */
  #sendMapOutputEvents({ descriptor, jobs, send }: WorkerEntry, { job, mapOutputEvents }: JobRecord): void {
    const sentCount = jobs.get(job.id);
    if (!send || sentCount === undefined || (sentCount > 0 && sentCount === mapOutputEvents.length)) return;
    const events = mapOutputEvents.slice(sentCount);
    const holders = new Set(events.flatMap((item) => (item.state === "done" ? item.worker : [])));
    const urls = [...holders].map((name): [string, string] => [
      name,
      this.#workers.get(name)?.descriptor.url ?? "",
    ]);
    jobs.set(job.id, mapOutputEvents.length);
    this.#send(descriptor.name, {
      kind: "updateMapOutputs",
      job: job.id,
      update: { isSnapshot: sentCount === 0, events, urls },
    });
  }

  #registerRunning(attempt: AttemptRecord): void {
    const worker = this.#workers.get(attempt.worker)!;
    this.#running.set(attempt.id, attempt);
    worker.attempts.add(attempt);
    if (!worker.jobs.has(attempt.job)) worker.jobs.set(attempt.job, 0);
    if (attempt.kind === "reduce") this.#jobs.get(attempt.job)!.reducers.add(attempt.worker);
  }

  #releaseJob(job: JobId): void {
    this.#jobs.delete(job);
    for (const [name, { jobs }] of this.#workers) if (jobs.delete(job)) this.#send(name, { kind: "release", job });
  }

  /** An order is for the connection that it was decided on. If that breaks, the next `connect` makes up for it. */
  #send(name: string, command: WorkerCommand): void {
    const { send } = this.#workers.get(name)!;
    if (send) this.#journal.whenDurable(() => send(command));
  }

  #recordOf(attempt: ScheduledAttempt): JobRecord {
    return this.#jobs.get(attempt.job)!.record;
  }
}

function restoredFailure(job: JobId): Failure {
  return howdahError(
    "TRACKER_RESTORED",
    "The tracker was restored from a copy in which this job had not ended, so the job may have run since.",
    `Check whether it did its work. If not, run \`howdah job rerun ${job}\`.`,
  ).failure;
}
