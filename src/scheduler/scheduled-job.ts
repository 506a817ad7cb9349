import { indexOf, isTask, type AttemptId, type JobId, type TaskKind } from "../model/ids.ts";
import { Amounts, NOTHING } from "../model/resources.ts";
import type { RetryPolicy } from "../model/spec.ts";
import type { FinalState } from "../model/status.ts";
import type { Fleet, Worker } from "./fleet.ts";
import type { Flight } from "./running-attempt.ts";
import { Grudges } from "./blocklist.ts";
import { InputPlaces } from "./input-places.ts";
import { InputPlan } from "./input-plan.ts";
import type {
  Achievement,
  Attempt,
  Effect,
  Ending,
  JobShape,
  Past,
  PlannedMap,
  Side,
  Standing,
} from "./protocol.ts";
import { Speculation } from "./speculation.ts";
import { TaskSet } from "./task-set.ts";

const STEP_POLICY: RetryPolicy = { maxAttempts: 3, toleratedFailurePercent: 0 };

/**
 *     held ──▶ plan ──▶ tasks ──▶ commit ──▶ ended
 *       └───────┴────────┴─────────┴──▶ stopping ──▶ abort ──▶ ended
 */
export type Phase = "held" | "plan" | "tasks" | "commit" | "stopping" | "abort" | "ended";

/** What a job has of the scheduler. */
export interface Setting {
  readonly fleet: Fleet;
  readonly now: number;
  emit(effect: Effect): void;
  /** With 1 as an attempt goes out, and with -1 as it comes back. */
  occupy(flight: Flight, sign: 1 | -1): void;
}

/** One job's way from submission to its end. Which of its tasks goes where is `task-choice`'s business. */
export class ScheduledJob {
  readonly id: JobId;
  readonly shape: JobShape;
  readonly demands: Record<Side, Amounts>;
  readonly tasks: Record<TaskKind, TaskSet>;
  /** In no order. */
  readonly flights: Flight[] = [];
  readonly grudges: Grudges;
  readonly speculation: Record<Side, Speculation>;
  phase: Phase = "held";
  verdict: FinalState = "SUCCEEDED";
  places: InputPlaces | null = null;
  /** Where the last plan ran that may have claimed the output. */
  claimant: string | null = null;
  readonly #setting: Setting;
  /** By index. NaN for one that has had no output yet, and -1 for one that was given up. */
  #mapDigests = new Float64Array();
  #plan: InputPlan | undefined;

  constructor(id: JobId, shape: JobShape, setting: Setting) {
    this.id = id;
    this.shape = shape;
    this.#setting = setting;

    this.demands = { map: Amounts.of(shape.tasks.map.resources), reduce: Amounts.of(shape.tasks.reduce.resources) };
    this.grudges = new Grudges(shape.maxFailuresPerWorker, setting.fleet);
    this.speculation = {
      map: new Speculation((index) => 1 + (this.#plan?.bytes[index] ?? 0)),
      reduce: new Speculation(() => 1),
    };
    this.tasks = {
      plan: new TaskSet(id, "plan", 1, STEP_POLICY),
      map: new TaskSet(id, "map", shape.maps ?? 0, shape.tasks.map),
      reduce: new TaskSet(id, "reduce", shape.reduces, shape.tasks.reduce),
      commit: new TaskSet(id, "commit", 1, STEP_POLICY),
      abort: new TaskSet(id, "abort", 1, STEP_POLICY),
    };
  }

  get waitingStep(): "plan" | "commit" | "abort" | null {
    const { phase } = this;
    return (phase === "plan" || phase === "commit" || phase === "abort") && this.tasks[phase].waiting > 0
      ? phase
      : null;
  }

  flightsOf(kind: TaskKind): readonly Flight[] {
    const { flights } = this;
    return this.tasks[kind].running === flights.length
      ? flights
      : flights.filter(({ attempt }) => attempt.kind === kind);
  }

  /** Goes on from where an earlier scheduler was. */
  resume({ attempts, verdict }: Past, isHeld: boolean): void {
    const { fleet, now } = this.#setting;
    for (const { attempt, standing, ranMs, plan, reduces, digest } of attempts) {
      const { kind, index, worker } = attempt;
      if (standing === "running" || standing === "doomed") {
        // A command may be on a worker that is lost, and still be waited for.
        this.#takeOff(attempt, fleet.workers.get(worker) ?? fleet.remember(worker), now - ranMs).isDoomed =
          standing === "doomed";
        continue;
      }
      this.tasks[kind].recall(attempt, standing, now);
      if (standing === "unfit") this.grudges.noteUnfit(worker);
      else if (kind === "plan") this.claimant = worker;
      if (kind === "plan" && standing === "won") this.#expect(plan, reduces);
      if (isTask(kind) && standing === "won") this.#noteSuccess(attempt, kind, ranMs);
      if (isTask(kind) && (standing === "failed" || standing === "abandoned")) this.grudges.noteFailure(worker);
      if (kind !== "map" || standing === "killed") continue;
      if (standing !== "won" && this.tasks.map.at(index).isAbandoned) this.#mapDigests[index] = -1;
      else if (digest !== undefined) this.#mapDigests[index] = digest;
    }
    if (this.tasks.map.overTolerance) this.verdict = "FAILED";
    if (verdict !== null) {
      this.verdict = verdict;
      this.phase = attempts.at(-1)?.attempt.kind === "abort" ? "abort" : "stopping";
    }
    if (!isHeld) this.release();
    this.#advance();
  }

  release(): void {
    if (this.phase === "held") this.phase = this.shape.hasSteps ? "plan" : "tasks";
    this.#advance();
  }

  launch(kind: TaskKind, index: number, worker: Worker): void {
    const { now } = this.#setting;
    const isFresh = !this.tasks[kind].hasRun(index);
    const attempt = this.tasks[kind].nextAttempt(
      index,
      worker.name,
      kind === "map" ? (this.#plan?.localityOf(index, worker) ?? null) : null,
    );
    if (kind === "map" && isFresh) this.places?.launched(attempt.locality);
    if (isTask(kind)) this.speculation[kind].drop(index);
    this.#takeOff(attempt, worker, now);
    this.#mark(attempt, "running");
  }

  attemptEnded(flight: Flight, ending: Ending): void {
    const { attempt, isDoomed, startedAt } = flight;
    this.#land(flight);
    if (attempt.kind === "plan" && (isDoomed || ending.kind !== "unfit")) this.claimant = attempt.worker;
    // What a commit has published cannot be taken back, whatever was decided meanwhile.
    const isPublished = ending.kind === "succeeded" && (attempt.kind === "commit" || ending.wasPublished === true);
    if (isPublished) {
      this.#accept(attempt, {}, 0);
      this.verdict = this.tasks.map.overTolerance ? "FAILED" : "SUCCEEDED";
      return this.#enter("ended");
    }
    if (isDoomed || ending.kind === "killed") {
      this.#mark(attempt, "killed");
    } else if (ending.kind === "succeeded") {
      this.#accept(attempt, ending, this.#setting.now - startedAt);
      if (isTask(attempt.kind)) for (const index of ending.stale ?? []) this.#outdate(attempt.kind, index);
    } else if (ending.kind === "failed") {
      this.#fail(attempt, ending);
    } else if (ending.kind === "unfit") {
      this.#avoidWorkerOf(attempt);
    } else {
      this.#mark(attempt, "killed");
      this.#blameMap(ending.map);
    }
    this.tasks[attempt.kind].review(attempt.index);
    this.#advance();
  }

  /** Only reduces read what maps leave on a worker. */
  workerLost(worker: string): void {
    if (this.phase !== "tasks" || this.tasks.reduce.size === 0) return;
    for (const index of this.tasks.map.winners(worker)) this.#outdate("map", index);
  }

  requestStop(state: FinalState): void {
    if (this.phase === "stopping" || this.phase === "abort" || this.phase === "ended") return;
    this.#stop(state);
    this.#advance();
  }

  /** It costs its task nothing. */
  doom(flight: Flight): void {
    const { attempt } = flight;
    if (flight.isDoomed) return;
    flight.isDoomed = true;
    if (isTask(attempt.kind)) this.speculation[attempt.kind].drop(attempt.index);
    this.#mark(attempt, "doomed");
  }

  #takeOff(attempt: Attempt, worker: Worker, startedAt: number): Flight {
    const flight = {
      attempt,
      worker,
      position: this.flights.length,
      isDoomed: false,
      startedAt,
      fraction: 0,
      movedAt: this.#setting.now,
    };
    this.flights.push(flight);
    this.tasks[attempt.kind].sendOut(flight);
    this.#setting.occupy(flight, 1);
    return flight;
  }

  #land(flight: Flight): void {
    const [{ attempt, position }, last] = [flight, this.flights.pop()!];
    if (last !== flight) (this.flights[position] = last).position = position;
    this.tasks[attempt.kind].comeBack(flight);
    if (isTask(attempt.kind)) this.speculation[attempt.kind].drop(attempt.index);
    this.#setting.occupy(flight, -1);
  }

  #doomTwinsOf({ kind, index }: Attempt): void {
    for (const twin of this.tasks[kind].at(index).out) this.doom(twin);
  }

  #mark(attempt: Attempt, standing: Standing): void {
    this.#setting.emit({ kind: "attempt", attempt, standing });
  }

  #expect(plan: readonly PlannedMap[] = [], reduces = this.shape.reduces): void {
    if (this.shape.maps !== null) return;
    this.tasks.reduce = new TaskSet(this.id, "reduce", reduces, this.shape.tasks.reduce);
    this.#plan = new InputPlan(plan, this.#setting.fleet);
    this.#mapDigests = new Float64Array(reduces > 0 ? plan.length : 0).fill(NaN);
    this.tasks.map = new TaskSet(this.id, "map", plan.length, this.shape.tasks.map);
    this.places = InputPlaces.of(this.#plan, this.tasks.map, this.#setting.fleet);
  }

  #outdate(side: Side, index: number): void {
    const winner = this.tasks[side].at(index).winner!;
    this.tasks[side].retract(winner);
    this.tasks[side].review(index);
    this.#mark(winner, "obsolete");
  }

  #accept(attempt: Attempt, { plan, reduces, digest = 0 }: Achievement, ranMs: number): void {
    const { kind } = attempt;
    this.tasks[kind].accept(attempt);
    this.#mark(attempt, "won");
    this.#doomTwinsOf(attempt);
    if (isTask(kind)) this.#noteSuccess(attempt, kind, ranMs);
    if (kind === "plan") this.#expect(plan, reduces);
    else if (kind === "map") this.#recordMapOutput(attempt, digest);
    if (kind !== "map" || !this.tasks.map.settled) return;
    // A reduce was not slow for waiting until now.
    for (const flight of this.flightsOf("reduce"))
      if (flight.fraction === 0) flight.startedAt = flight.movedAt = this.#setting.now;
  }

  #noteSuccess({ worker, index }: Attempt, side: Side, ranMs: number): void {
    this.grudges.noteSuccess(worker);
    this.speculation[side].noteFinished(index, ranMs);
  }

  #fail(attempt: Attempt, { retry, fatal = false }: { retry: boolean; fatal?: boolean }): void {
    const tasks = this.tasks[attempt.kind];
    const standing = tasks.fail(attempt, retry && !fatal, this.#setting.now);
    this.#mark(attempt, standing);
    if (isTask(attempt.kind)) this.grudges.noteFailure(attempt.worker);
    if (standing === "failed" || attempt.kind === "abort") return;
    this.#doomTwinsOf(attempt);
    if (attempt.kind === "map") this.#recordMapOutput(attempt, -1);
    // The rest of an array may go on after a task that failed, but nothing can after a step.
    const goesOn = isTask(attempt.kind) && this.shape.finishAfterFailure;
    if (fatal || (tasks.overTolerance && !goesOn)) this.#stop("FAILED");
    else if (tasks.overTolerance) this.verdict = "FAILED";
  }

  /** The last worker is never given up, so that the job fails with the reason instead of waiting for ever. */
  #avoidWorkerOf(attempt: Attempt): void {
    const { kind, worker } = attempt;
    if (!this.grudges.hasFitWorker(isTask(kind) ? this.demands[kind] : NOTHING, worker))
      return this.#fail(attempt, { retry: false, fatal: true });
    this.grudges.noteUnfit(worker);
    this.#mark(attempt, "unfit");
  }

  #blameMap(id: AttemptId): void {
    const map = this.tasks.map.hasRun(indexOf(id)) ? this.tasks.map.at(indexOf(id)).winner : null;
    if (map?.id !== id) return; // Another reduce said so first, or its worker was lost.
    this.tasks.map.retract(map);
    this.#fail(map, { retry: true });
    this.tasks.map.review(map.index);
  }

  /** Reduces that read different outputs of one map could lose or double records between them. */
  #recordMapOutput(map: Attempt, digest: number): void {
    if (this.tasks.reduce.size === 0) return;
    const earlier = this.#mapDigests[map.index]!;
    this.#mapDigests[map.index] = digest;
    if (Number.isNaN(earlier) || earlier === digest) return;
    for (const flight of this.flightsOf("reduce")) this.doom(flight);
    for (const index of this.tasks.reduce.winners()) this.#outdate("reduce", index);
  }

  #stop(verdict: FinalState): void {
    this.phase = "stopping";
    this.verdict = verdict;
    this.#setting.emit({ kind: "jobStopping", job: this.id, state: verdict });
    for (const flight of this.flights) this.doom(flight);
  }

  #advance(): void {
    for (let next = this.#nextPhase(); next !== null; next = this.#nextPhase()) this.#enter(next);
  }

  #enter(phase: Phase): void {
    this.phase = phase;
    if (phase !== "ended") return;
    // The losers of races hold nothing up. Their workers stop them when the job is released.
    for (let flight; (flight = this.flights[0]); this.#mark(flight.attempt, "killed")) this.#land(flight);
    this.#setting.emit({ kind: "jobEnded", job: this.id, state: this.verdict });
  }

  #nextPhase(): Phase | null {
    const { plan, map, reduce, abort } = this.tasks;
    switch (this.phase) {
      case "plan":
        return plan.settled ? "tasks" : null;
      case "tasks":
        if (!map.settled || !reduce.settled) return null;
        if (this.claimant === null) return "ended";
        // An array that partly failed keeps what the rest wrote.
        return this.verdict === "FAILED" && map.won === 0 ? "abort" : "commit";
      case "stopping":
        if (this.flights.length > 0) return null;
        return this.claimant === null ? "ended" : "abort";
      case "abort":
        return abort.settled ? "ended" : null;
      case "held":
      case "commit":
      case "ended":
        return null;
    }
  }
}
