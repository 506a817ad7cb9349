import type { Reason } from "../protocol/api.ts";

import { refusal, type Failure } from "../model/errors.ts";
import { isTask, type AttemptId, type JobId } from "../model/ids.ts";
import type { CacheHint, Holdings } from "../protocol/link.ts";
import type { Order, Report } from "../protocol/messages.ts";
import type { SourceVersions } from "../model/source-versions.ts";
import type { Priority } from "../model/spec.ts";
import type { FinalState, JobEvent } from "../model/status.ts";
import type { Job, Outcome } from "../model/work.ts";
import type { Attempt, Effect, Event, JobShape, Policy, Standing, WorkerShape } from "../scheduler/protocol.ts";
import { Scheduler, type Outlook } from "../scheduler/scheduler.ts";
import { Dependencies, type Release } from "./dependencies.ts";
import type { JobRecord } from "./job-record.ts";
import { completionOf, type AttemptRecord, type Journal } from "./journal.ts";
import { achievementOf, endingOf, shapeOf, shortHost, type Venue } from "./scheduling-terms.ts";
import { whySlow } from "./slowness.ts";

export interface WorkerFacts extends WorkerShape {
  url: string;
  /** It is also away for as long as it is not connected. */
  status: "open" | "draining" | "lowDisk" | "lost";
}

type Send = (order: Order) => void;

interface WorkerEntry {
  facts: WorkerFacts;
  /** Null while it is not connected. */
  send: Send | null;
  readonly attempts: Set<AttemptRecord>;
  /** The jobs that it was told of, and must be told to release, with how much it has heard of their maps. */
  jobs: Map<JobId, number>;
}

interface JobEntry {
  record: JobRecord;
  shape: JobShape;
  /** The workers that may be running one of its reduces. */
  reducers: Set<string>;
  /** The job comes from a restored database, so its running attempts are its last. */
  isRestored?: boolean;
}

const KILLED: Outcome = { kind: "killed" };
/** How many jobs one step may end or take up. Other requests are answered between two steps. */
export const JOBS_PER_STEP = 250;

/**
 * Takes jobs and workers' reports, asks the scheduler what follows, and carries that out. Every decision goes to the
 * journal first, and workers and followers hear of it only afterwards. Nothing here waits, so nothing can interleave.
 */
export class Tracker {
  readonly #journal: Journal<JobRecord>;
  readonly #clock: () => number;
  readonly #date: () => number;
  readonly #scheduler = new Scheduler();
  readonly #workers = new Map<string, WorkerEntry>();
  readonly #jobs = new Map<JobId, JobEntry>();
  readonly #running = new Map<AttemptId, AttemptRecord>();
  readonly #dependencies = new Dependencies();
  /** What effects give rise to. It waits until all the effects of their event have been carried out. */
  readonly #sequels: (() => void)[] = [];
  /** For each job that has ended, the dependent jobs that have yet to hear of it. */
  readonly #releases = new Set<Iterator<Release | null>>();
  #isReleasing = false;

  /** The scheduler goes by `clock`, which need not tell the time of day. Records go by `date`. */
  constructor(journal: Journal<JobRecord>, clock: () => number, date = Date.now) {
    this.#date = date;
    this.#journal = journal;
    this.#clock = clock;
  }

  get outlook(): Outlook {
    return this.#scheduler;
  }

  configure(policy: Policy): void {
    this.#handle({ kind: "configured", policy });
  }

  tick(): void {
    this.#handle({ kind: "tick" });
  }

  /**
   * A job that an earlier tracker began comes with its attempts, whose workers must have been described. Of the jobs
   * that it waits for, any that have ended already must be told of with `jobEnded`.
   */
  add(record: JobRecord, venue: Venue, follower: (event: JobEvent) => void, attempts: AttemptRecord[] = []): void {
    const { priority, verdict } = record.facts;
    const shape = shapeOf(record.job, venue);
    record.recall(attempts);
    record.tell = (event) => this.#journal.afterwards(() => follower(event));
    this.#jobs.set(record.job.id, { record, shape, reducers: new Set() });
    for (const attempt of record.attempts) this.#track(attempt);
    const past = attempts.map((attempt) => {
      const ranMs = Math.max((attempt.finishedAt ?? this.#date()) - attempt.startedAt, 0);
      return { attempt, standing: attempt.standing, ranMs, ...achievementOf(attempt.outcome) };
    });
    const isHeld = record.job.spec.after.length > 0 && attempts.length === 0 && verdict === null;
    if (isHeld) this.#dependencies.hold(record);
    this.#handle({
      kind: "jobSubmitted",
      job: record.job.id,
      shape,
      priority,
      past: { attempts: past, verdict },
      isHeld,
    });
  }

  has(job: JobId): boolean {
    return this.#jobs.has(job);
  }

  jobEnded(job: JobId, state: FinalState): void {
    this.#releases.add(this.#dependencies.ended(job, state, (record) => this.#journal.jobChanged(record)));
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
      if (!record || record.facts.verdict !== null || seen.has(id)) continue;
      seen.add(id);
      record.facts.killedBy = user;
      const steps = record.job.spec.kind === "pipeline" ? this.#dependencies.awaitedBy(record) : [];
      const own = steps.filter((step) => this.#jobs.get(step)?.record.job.user === record.job.user);
      if (own.length === 0 || own.length < steps.length)
        this.#handle({ kind: "stopRequested", job: id, state: "KILLED" });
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
    if (!entry || entry.record.facts.verdict !== null) return;
    const { record } = entry;
    const attempts = [...record.attempts];
    const mayFinish =
      record.job.spec.kind === "command" &&
      record.status().maps.waiting === 0 &&
      attempts.length > 0 &&
      attempts.every(({ kind, standing, outcome }) => kind === "map" && standing === "running" && outcome === null);
    if (mayFinish) {
      entry.isRestored = true;
      return;
    }
    record.facts.cause ??= restoredFailure(job);
    this.#handle({ kind: "stopRequested", job, state: "FAILED" });
  }

  /** For a worker that its own tracker is about to stop. The attempts that may run again cost their tasks nothing. */
  interruptAttemptsOn(worker: string): void {
    for (const attempt of this.#workers.get(worker)?.attempts ?? [])
      if (!isTask(attempt.kind) || this.#jobs.get(attempt.job)!.shape.isPreemptible)
        this.stopAttempt(attempt, KILLED);
  }

  setPriority(record: JobRecord, priority: Priority): void {
    record.facts.priority = priority;
    this.#journal.jobChanged(record);
    this.#handle({ kind: "priorityChanged", job: record.job.id, priority });
  }

  warn(job: JobId, text: string): void {
    const record = this.#jobs.get(job)?.record;
    if (!record || record.facts.warnings.includes(text)) return;
    record.warn(text);
    this.#journal.jobChanged(record);
  }

  /** Hands a job's credentials, as they are now, to the workers that have it. */
  tellOfRenewal({ id, spec: { stores } }: Job, workers: Iterable<WorkerEntry> = this.#workers.values()): void {
    for (const { facts, jobs } of workers)
      if (stores && jobs.has(id)) this.#send(facts.name, { kind: "renewed", job: id, stores });
  }

  /** Ends one attempt from outside. Whatever it then reports, it counts as `outcome`. */
  stopAttempt(attempt: AttemptRecord, outcome: Outcome): void {
    attempt.outcome ??= outcome;
    this.#journal.attemptChanged(attempt);
    this.#stop(attempt);
    this.#runSequels();
  }

  why(job: JobId, diskTroubleOf?: (worker: string) => string | null): Reason[] {
    const record = this.#jobs.get(job)?.record;
    const awaited = record ? this.#dependencies.awaitedBy(record) : [];
    if (awaited.length > 0) return [{ code: "DEPENDENCY", text: `It waits for ${awaited.join(", ")}.` }];
    return record ? [...this.#scheduler.explain(job, diskTroubleOf), ...whySlow(record)] : [];
  }

  /** Makes a worker known, or changes what is known of it. */
  describe(facts: WorkerFacts): void {
    const known = this.#workers.get(facts.name) ?? { facts, send: null, attempts: new Set(), jobs: new Map() };
    this.#workers.set(facts.name, Object.assign(known, { facts }));
    this.#announce(known);
  }

  /** Squares what the worker holds with what it should, then gives it work. `send` must not call back at once. */
  connect(name: string, send: Send, holdings: Holdings): void {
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
    for (const job of worker.jobs.keys()) this.tellOfRenewal(this.#jobs.get(job)!.record.job, [worker]);
    for (const { kind, job } of worker.attempts)
      if (kind === "reduce") this.#tellOfMaps(worker, this.#jobs.get(job)!.record);
    this.#announce(worker);
  }

  noteCached(worker: string, hints: CacheHint[]): void {
    for (const [file, bytes] of hints) this.#handle({ kind: "fileCached", worker, file, bytes });
  }

  /** Its attempts are taken to be running still. */
  disconnect(name: string): void {
    const worker = this.#workers.get(name)!;
    worker.send = null;
    this.#announce(worker);
  }

  /** Gives up a worker's map output and its attempts. With no failure to give them, its commands are still waited for. */
  lose(name: string, failure: Failure | null): void {
    const worker = this.#workers.get(name);
    if (!worker) return;
    worker.send = null;
    this.describe({ ...worker.facts, status: "lost" });
    for (const attempt of worker.attempts) {
      if (!this.#isWantedCommand(attempt)) this.#endUnreported(attempt, KILLED);
      else if (failure) this.#endUnreported(attempt, { kind: "failed", failure });
    }
    if (failure) this.#workers.delete(name);
  }

  /** How an attempt counts that its worker ended in order to shut down: as if the worker had been lost. */
  outcomeAtShutdown(id: AttemptId, failure: Failure): Outcome {
    const attempt = this.#running.get(id);
    return attempt && this.#isWantedCommand(attempt) ? { kind: "failed", failure } : KILLED;
  }

  #isCommand(attempt: AttemptRecord): boolean {
    return attempt.kind === "map" && this.#recordOf(attempt).job.spec.kind === "command";
  }

  #isWantedCommand(attempt: AttemptRecord): boolean {
    return this.#isCommand(attempt) && attempt.standing === "running" && attempt.outcome === null;
  }

  /** Ends an attempt of a lost worker, which has not said how much the attempt printed. */
  #endUnreported(attempt: AttemptRecord, outcome: Outcome): void {
    if (!this.#running.has(attempt.id)) return;
    if (this.#isCommand(attempt) || attempt.logBytes.stdout > 0) attempt.mayLackStdout = true;
    this.#attemptEnded(attempt, outcome);
  }

  loadOf(name: string): { attempts: ReadonlySet<AttemptRecord>; jobs: number; isSetAside: boolean } | undefined {
    const worker = this.#workers.get(name);
    return (
      worker && { attempts: worker.attempts, jobs: worker.jobs.size, isSetAside: this.#scheduler.isSetAside(name) }
    );
  }

  /** Returns whether the attempt's logs have grown. */
  report(name: string, { attempt: id, news, freeScratchBytes, logBytes, phases }: Report): boolean {
    const attempt = this.#running.get(id);
    if (attempt?.worker !== name) return false; // A repeated report, or one from a worker that was given up.
    const record = this.#recordOf(attempt);
    const warningsBefore = record.facts.warnings.length;
    const sizesBefore = attempt.logBytes;
    attempt.logBytes = logBytes ?? sizesBefore;
    if (phases) attempt.phases = phases;
    if (news.kind === "progress") {
      record.attemptProgressed(attempt, news.progress);
      this.#handle({ kind: "progressed", attempt, fraction: news.progress.fraction });
    } else if (news.kind === "warning") record.warn(news.text);
    else if (news.kind === "stderr") record.tell(news);
    else if (news.kind === "sources") this.#pinSources(record, name, news.versions);
    else this.#attemptEnded(attempt, news.outcome);
    // One disk's room says little of a job that has several to spread over.
    const isOnOneDisk = this.#workers.size === 1 && this.#jobs.has(attempt.job);
    const warning = isOnOneDisk && record.guards.scratchWarning(freeScratchBytes);
    if (warning) record.warn(warning);
    if (record.facts.warnings.length > warningsBefore) this.#journal.jobChanged(record);
    return attempt.logBytes.stdout > sizesBefore.stdout || attempt.logBytes.stderr > sizesBefore.stderr;
  }

  /** The first versions that a worker reports become the job's. No task starts with them before they are stored. */
  #pinSources(record: JobRecord, worker: string, versions: SourceVersions): void {
    if (!record.facts.sourceVersions) {
      record.facts.sourceVersions = versions;
      this.#journal.jobChanged(record);
    }
    this.#send(worker, { kind: "pinned", job: record.job.id, versions: record.facts.sourceVersions });
  }

  #attemptEnded(attempt: AttemptRecord, reported: Outcome): void {
    if (!this.#running.has(attempt.id)) return;
    const record = this.#recordOf(attempt);
    const { id } = record.job;
    let outcome = attempt.outcome ?? reported;
    const isLastTry = this.#jobs.get(id)!.isRestored === true && isTask(attempt.kind);
    if (isLastTry && outcome.kind === "killed" && attempt.standing === "running")
      outcome = { kind: "failed", failure: restoredFailure(id) };
    let stale: number[] = [];
    if (outcome.kind === "succeeded" && attempt.standing === "running") {
      const review = record.guards.excessWith(outcome.result) ?? record.staleTasksAfter(attempt, outcome.result);
      if (Array.isArray(review)) stale = review;
      else outcome = { kind: "failed", failure: review };
    }
    if (outcome.kind === "failed") {
      const stderr = outcome.failure.stderr || record.progressOf(attempt)?.stderrTail || undefined;
      outcome = { kind: "failed", failure: { ...outcome.failure, stderr } };
    }
    Object.assign(attempt, { outcome, finishedAt: this.#date() });
    const ending = endingOf(outcome, stale);
    const isFinalFailure = isLastTry && outcome.kind === "failed";
    this.#handle({
      kind: "attemptEnded",
      attempt,
      ending: isFinalFailure ? { kind: "failed", retry: false } : ending,
    });
    if (attempt.kind !== "map" || attempt.standing !== "won" || record.facts.verdict !== null) return;
    record.facts.cause = record.guards.reduceInputExcess(record.reduces) ?? record.guards.endlessLossOf(attempt);
    if (record.facts.cause) this.#handle({ kind: "stopRequested", job: id, state: "FAILED" });
  }

  #announce({ facts, send }: WorkerEntry): void {
    this.#handle({
      kind: "workerChanged",
      worker: {
        ...facts,
        host: shortHost(facts.host),
        status: send || facts.status === "lost" ? facts.status : "away",
      },
    });
  }

  #handle(event: Event): void {
    for (const effect of this.#scheduler.handle(event, this.#clock())) this.#carryOut(effect);
    this.#runSequels();
  }

  /** A loop and not a recursion, since a chain of dependent jobs may be as long as a user likes. */
  #releaseDependents(): void {
    let budget = JOBS_PER_STEP;
    for (const releases of this.#releases) {
      for (let next = releases.next(); !next.done; next = releases.next()) {
        if (next.value) {
          const { job, stopAs } = next.value;
          this.#handle(stopAs ? { kind: "stopRequested", job, state: stopAs } : { kind: "jobReleased", job });
        }
        if (--budget === 0) return this.#journal.afterwards(() => this.#releaseDependents());
      }
      this.#releases.delete(releases);
    }
    this.#isReleasing = false;
  }

  #runSequels(): void {
    for (const sequel of this.#sequels.splice(0)) sequel();
  }

  #carryOut(effect: Effect): void {
    const entry = this.#jobs.get(effect.kind === "attempt" ? effect.attempt.job : effect.job)!;
    const { record } = entry;
    const { state, startedAt } = record;
    if (effect.kind === "jobStopping") record.facts.verdict = effect.state;
    else if (effect.kind === "attempt") this.#changeStanding(entry, effect.attempt, effect.standing);
    else if (effect.kind === "warning") record.warn(effect.text);
    else {
      record.end(effect.state, this.#date());
      this.#release(effect.job);
      this.#dependencies.forget(record);
      this.#sequels.push(() => this.jobEnded(effect.job, effect.state));
    }
    const isNews = effect.kind !== "attempt" || record.state !== state || record.startedAt !== startedAt;
    if (isNews) this.#journal.jobChanged(record);
  }

  #changeStanding(entry: JobEntry, subject: Attempt, standing: Standing): void {
    if (standing === "running") return this.#launch(entry, subject);
    const { record, reducers } = entry;
    const out = this.#running.get(subject.id);
    const attempt = out ? Object.assign(out, { standing }) : record.retract(subject, standing);
    this.#journal.attemptChanged(attempt);
    const status = completionOf(standing);
    if (status === undefined) return this.#stop(attempt);
    if (isTask(attempt.kind)) this.#journal.attemptCompleted(attempt, record.facts.completionEvents++, status);
    if (out) {
      attempt.finishedAt ??= this.#date();
      this.#running.delete(attempt.id);
      this.#workers.get(attempt.worker)!.attempts.delete(attempt);
      record.attemptEnded(attempt);
    }
    if (attempt.kind !== "map") return;
    for (const worker of [...reducers].flatMap((name) => this.#workers.get(name) ?? []))
      this.#tellOfMaps(worker, record);
  }

  #stop(attempt: AttemptRecord): void {
    if (this.#workers.get(attempt.worker)!.facts.status === "lost")
      this.#sequels.push(() => this.#endUnreported(attempt, KILLED)); // No report will come.
    else this.#send(attempt.worker, { kind: "kill", attempt: attempt.id });
  }

  #launch({ record, shape }: JobEntry, subject: Attempt): void {
    const attempt: AttemptRecord = {
      ...subject,
      number: record.launches,
      standing: "running",
      startedAt: this.#date(),
      finishedAt: null,
      outcome: null,
      logBytes: { stdout: 0, stderr: 0 },
    };
    const [{ job }, { kind }] = [record, attempt];
    const worker = this.#workers.get(attempt.worker)!;
    if (!worker.jobs.has(job.id)) this.#send(attempt.worker, { kind: "open", job });
    this.#track(attempt);
    record.attemptStarted(attempt);
    this.#journal.attemptChanged(attempt);
    if (kind === "reduce") this.#tellOfMaps(worker, record);
    const resources = isTask(kind) ? shape.tasks[kind].resources : {};
    this.#send(attempt.worker, {
      kind: "launch",
      job: job.id,
      attempt: attempt.id,
      work: record.workFor(attempt),
      resources,
    });
  }

  /** Each worker hears of each map once, however many reduces it runs. */
  #tellOfMaps({ facts, jobs, send }: WorkerEntry, { job, mapNews }: JobRecord): void {
    const heard = jobs.get(job.id);
    if (!send || heard === undefined || (heard > 0 && heard === mapNews.length)) return;
    const news = mapNews.slice(heard);
    const holders = new Set(news.flatMap((item) => (item.state === "done" ? item.worker : [])));
    const urls = [...holders].map((name): [string, string] => [name, this.#workers.get(name)?.facts.url ?? ""]);
    jobs.set(job.id, mapNews.length);
    this.#send(facts.name, { kind: "maps", job: job.id, update: { isWhole: heard === 0, news, urls } });
  }

  #track(attempt: AttemptRecord): void {
    const worker = this.#workers.get(attempt.worker)!;
    this.#running.set(attempt.id, attempt);
    worker.attempts.add(attempt);
    if (!worker.jobs.has(attempt.job)) worker.jobs.set(attempt.job, 0);
    if (attempt.kind === "reduce") this.#jobs.get(attempt.job)!.reducers.add(attempt.worker);
  }

  #release(job: JobId): void {
    this.#jobs.delete(job);
    for (const [name, { jobs }] of this.#workers) if (jobs.delete(job)) this.#send(name, { kind: "release", job });
  }

  /** An order is for the connection that it was decided on. If that breaks, the next `connect` makes up for it. */
  #send(name: string, order: Order): void {
    const { send } = this.#workers.get(name)!;
    if (send) this.#journal.afterwards(() => send(order));
  }

  #recordOf(attempt: Attempt): JobRecord {
    return this.#jobs.get(attempt.job)!.record;
  }
}

function restoredFailure(job: JobId): Failure {
  return refusal(
    "TRACKER_RESTORED",
    "The tracker was restored from a copy in which this job had not ended, so the job may have run since.",
    `Check whether it did its work. If not, run \`howdah job rerun ${job}\`.`,
  ).failure;
}
