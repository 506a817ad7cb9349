import type { Reason } from "../protocol/api.ts";
import { isTask, type JobId } from "../model/ids.ts";
import type { Demand } from "../model/pools.ts";
import type { Amounts } from "../model/resources.ts";
import { PRIORITIES, type Priority } from "../model/spec.ts";
import { demandOf, holdersFor, needsOf } from "./demand.ts";
import { explain, neverFits, type DiskTroubleOf } from "./explain.ts";
import { Fleet } from "./fleet.ts";
import type { Flight } from "./running-attempt.ts";
import { Placement, type Conditions } from "./placement.ts";
import { starvedJobOf, victimsFor } from "./preemption.ts";
import type { Effect, Event, Policy, Side, WorkerShape } from "./protocol.ts";
import { ScheduledJob, type Setting } from "./scheduled-job.ts";
import { Shares, type Applicant } from "./shares.ts";
import { Steps } from "./steps.ts";
import { isHeldUp, reduceInTheWay, wantedSides } from "./task-choice.ts";

/** A job's rank is its priority's place times this, plus its place in the order of submission. */
const RANKS_PER_PRIORITY = 2 ** 48;
const DEFAULT_POLICY: Policy = {
  queues: new Map(),
  localityDelayMs: 3000,
  setAside: { afterJobs: 4, forMs: 600_000 },
};

const rankOf = (priority: Priority, arrival: number) => PRIORITIES.indexOf(priority) * RANKS_PER_PRIORITY + arrival;

/** What pools ask of the scheduler. None of it changes anything. */
export type Outlook = Pick<Scheduler, "demand" | "needsOf" | "holders">;

/** Decides what runs where. It has no I/O, clock or randomness: the same events always give the same effects. */
export class Scheduler {
  readonly #fleet = new Fleet();
  readonly #shares = new Shares(this.#fleet.totals);
  readonly #steps = new Steps(this.#fleet);
  readonly #cluster: Conditions & Setting & { now: number; localityDelayMs: number } = {
    fleet: this.#fleet,
    shares: this.#shares,
    now: 0,
    localityDelayMs: DEFAULT_POLICY.localityDelayMs,
    emit: (effect) => this.#effects.push(effect),
    occupy: (flight, sign) => this.#occupy(flight, sign),
    launch: (applicant, side, index, worker) =>
      this.#change(applicant, (job) => job.launch(side, index, worker), false),
  };
  readonly #placement = new Placement(this.#cluster);
  readonly #jobs = new Map<JobId, Applicant>();

  /** The jobs that have had a task launched, which are all that time alone, or a worker's loss, can change. */
  readonly #started = new Set<Applicant>();
  /** Those whose reduces may be in the way of their maps. */
  readonly #heldUp: Applicant[] = [];
  readonly #toldHopeless = new WeakSet<Applicant>();
  #effects: Effect[] = [];
  #policy = DEFAULT_POLICY;
  #arrivals = 0;

  handle(event: Event, nowMs: number): Effect[] {
    this.#cluster.now = nowMs;
    this.#apply(event);
    for (let step; (step = this.#steps.next());) {
      const { applicant, worker } = step;
      this.#change(applicant, (job) => job.launch(job.waitingStep!, 0, worker));
    }
    this.#placement.run();
    // Only now is it known that their maps found no room.
    for (let applicant; (applicant = this.#heldUp.pop());) {
      const reduce = reduceInTheWay(applicant.job);
      if (reduce) applicant.job.doom(reduce);
    }
    const effects = this.#effects;
    this.#effects = [];
    return effects;
  }

  explain(job: JobId, diskTroubleOf: DiskTroubleOf = () => null): Reason[] {
    const applicant = this.#jobs.get(job);
    return applicant ? explain(applicant, this.#cluster, this.#placement, this.#steps, diskTroubleOf) : [];
  }

  demand(): Demand {
    return demandOf(this.#jobs.values(), this.#fleet);
  }

  needsOf(job: JobId): Amounts | null {
    const applicant = this.#jobs.get(job);
    return applicant ? needsOf(applicant, this.#fleet) : null;
  }

  holders(): Set<string> {
    return holdersFor(this.#started);
  }

  isSetAside(worker: string): boolean {
    return this.#fleet.workers.get(worker)?.isSetAside ?? false;
  }

  #apply(event: Event): void {
    switch (event.kind) {
      case "configured":
        this.#policy = event.policy;
        this.#cluster.localityDelayMs = event.policy.localityDelayMs;
        this.#shares.configure(event.policy.queues);
        return this.#reviewAll();
      case "tick":
        return this.#tick();
      case "workerChanged":
        return this.#changeWorker(event.worker);
      case "fileCached": {
        const worker = this.#fleet.workers.get(event.worker);
        return worker && this.#fleet.noteFile(worker, event.file, event.bytes);
      }
      case "jobSubmitted": {
        const applicant = this.#shares.enrol(
          new ScheduledJob(event.job, event.shape, this.#cluster),
          rankOf(event.priority, this.#arrivals++),
        );
        const past = event.past ?? { attempts: [], verdict: null };
        this.#jobs.set(event.job, applicant);
        if (past.attempts.some(({ attempt }) => isTask(attempt.kind))) this.#markStarted(applicant);
        return this.#change(applicant, (job) => job.resume(past, event.isHeld ?? false));
      }
      case "jobReleased": {
        const applicant = this.#jobs.get(event.job);
        return applicant && this.#change(applicant, (job) => job.release());
      }
      case "priorityChanged": {
        const applicant = this.#jobs.get(event.job);
        if (!applicant) return;
        this.#shares.setSides(applicant, []);
        this.#steps.setWaiting(applicant, false);
        applicant.rank = rankOf(event.priority, applicant.rank % RANKS_PER_PRIORITY);
        return this.#change(applicant, () => {});
      }
      case "stopRequested": {
        const applicant = this.#jobs.get(event.job);
        return applicant && this.#change(applicant, (job) => job.requestStop(event.state));
      }
      case "progressed": {
        const flight = this.#jobs.get(event.attempt.job)?.job.tasks[event.attempt.kind].flightOf(event.attempt);
        if (!flight || event.fraction <= flight.fraction) return;
        flight.fraction = Math.min(event.fraction, 1);
        flight.movedAt = this.#cluster.now;
        return;
      }
      case "attemptEnded": {
        const applicant = this.#jobs.get(event.attempt.job);
        const flight = applicant?.job.tasks[event.attempt.kind].flightOf(event.attempt); // A repeated report finds none.
        const isRoutine = event.ending.kind === "succeeded";
        return flight && this.#change(applicant!, (job) => job.attemptEnded(flight, event.ending), !isRoutine);
      }
      default:
        event satisfies never;
    }
  }

  #changeWorker(shape: WorkerShape): void {
    const wasThere = (this.#fleet.workers.get(shape.name)?.status ?? "lost") !== "lost";
    const { worker, kindsChanged } = this.#fleet.change(shape);
    this.#shares.invalidate();
    this.#placement.workerChanged(worker);
    if (shape.status === "lost" && wasThere)
      for (const applicant of this.#started) this.#change(applicant, (job) => job.workerLost(shape.name));
    if (kindsChanged) this.#reviewAll();
    // Tasks that were keeping away from other workers may have nowhere else now.
    if (shape.status !== "open") this.#placement.jobChanged();
  }

  #tick(): void {
    const { now } = this.#cluster;
    this.#fleet.reinstate(now);
    for (const applicant of this.#started) {
      const { job } = applicant;
      const side: Side = job.tasks.map.settled ? "reduce" : "map";
      if (
        job.phase === "tasks" &&
        job.shape.tasks[side].isSpeculative &&
        job.tasks[side].waiting === 0 &&
        job.speculation[side].isDue(now) &&
        this.#fleet.size > 1
      ) {
        this.#change(applicant, () => job.speculation[side].review(job.flightsOf(side), job.tasks[side], now));
      }
    }
    for (const queue of this.#shares.queues.values()) {
      const starved = starvedJobOf(queue);
      queue.starvedSince = starved ? (queue.starvedSince ?? now) : null;
      if (!starved || now - queue.starvedSince! < queue.policy.preemptAfterMs) continue;
      for (const { flight, applicant } of victimsFor(starved, this.#started))
        this.#change(applicant, (job) => job.doom(flight));
    }
    this.#placement.jobChanged(); // Delays run out.
  }

  #reviewAll(): void {
    for (const applicant of this.#jobs.values()) this.#change(applicant, () => {}, false);
    this.#placement.jobChanged();
  }

  /** Every change to a job goes through here, which keeps the lines true. `mayWantMore` has it look for workers anew. */
  #change(applicant: Applicant, change: (job: ScheduledJob) => void, mayWantMore = true): void {
    const { job, queue } = applicant;
    const sidesBefore = applicant.sides;
    const waitingBefore = job.tasks.reduce.waiting;
    change(job);
    const sides = this.#possible(applicant, wantedSides(job));
    this.#shares.setSides(applicant, sides);
    this.#steps.setWaiting(applicant, job.waitingStep !== null);
    this.#placement.review(applicant);
    const hasGained =
      mayWantMore || job.tasks.reduce.waiting > waitingBefore || sides.some((side) => !sidesBefore.includes(side));
    if (hasGained && sides.length > 0) this.#placement.jobChanged(applicant);
    if (isHeldUp(job)) this.#heldUp.push(applicant);
    if (job.phase !== "ended") return;

    this.#jobs.delete(job.id);
    this.#started.delete(applicant);
    this.#shares.dismiss(applicant);
    if (Math.min(queue.policy.runningJobs, queue.policy.runningJobsPerUser) < Infinity)
      this.#placement.jobChanged();
    for (const worker of job.verdict === "SUCCEEDED" ? job.grudges.culprits() : [])
      this.#fleet.strike(worker, this.#cluster.now, this.#policy.setAside);
  }

  /** A task that could never start is kept out of the lines, where it would only be in the way. */
  #possible(applicant: Applicant, sides: readonly Side[]): readonly Side[] {
    for (const side of sides) {
      const reason = neverFits(applicant, side, this.#cluster);
      if (!reason) continue;
      if (!this.#toldHopeless.has(applicant))
        this.#effects.push({ kind: "warning", job: applicant.job.id, text: reason.text });
      this.#toldHopeless.add(applicant);
      return this.#possible(
        applicant,
        sides.filter((other) => other !== side),
      );
    }
    return sides;
  }

  #occupy({ attempt: { job, kind }, worker }: Flight, sign: 1 | -1): void {
    const applicant = this.#jobs.get(job)!;
    const demand = isTask(kind) ? applicant.job.demands[kind] : null;
    this.#fleet.occupy(worker, demand, sign);
    if (!demand) return this.#steps.count(applicant.job.shape.user, sign);
    if (!applicant.hasStarted) this.#markStarted(applicant);
    this.#shares.use(applicant, demand, sign);
    if (sign === 1) return;
    this.#placement.workerChanged(worker);
    if (applicant.queue.maximum.length > 0) this.#placement.jobChanged();
  }

  #markStarted(applicant: Applicant): void {
    this.#shares.markStarted(applicant);
    this.#started.add(applicant);
  }
}
