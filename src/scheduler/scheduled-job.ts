import { taskIndexOf, isMapOrReduce, type AttemptId, type JobId, type TaskKind } from "../model/ids.ts";
import { ResourceVector, ZERO_RESOURCES } from "../model/resources.ts";
import type { TaskRetryPolicy } from "../model/spec.ts";
import type { FinalJobState } from "../model/job-status.ts";
import type { Fleet, FleetWorker } from "./fleet.ts";
import type { RunningAttempt } from "./running-attempt.ts";
import { WorkerBlocklist } from "./blocklist.ts";
import { DelayScheduling } from "./delay-scheduling.ts";
import { SplitLocations } from "./split-locations.ts";
import type {
  ScheduledAttemptResult,
  ScheduledAttempt,
  SchedulerEffect,
  ScheduledAttemptOutcome,
  JobRequirements,
  RecoveredJob,
  PlannedMap,
  TaskSide,
  ScheduledAttemptState,
} from "./protocol.ts";
import { Speculator } from "./speculation.ts";
import { TaskSet } from "./task-set.ts";

const LIFECYCLE_RETRY_POLICY: TaskRetryPolicy = { maxAttempts: 3, toleratedFailurePercent: 0 };

/**
 *     held ──▶ plan ──▶ tasks ──▶ commit ──▶ ended
 *       └───────┴────────┴─────────┴──▶ stopping ──▶ abort ──▶ ended
 */
export type SchedulingPhase = "held" | "plan" | "tasks" | "commit" | "stopping" | "abort" | "ended";

/** What a job has of the scheduler. */
export interface ScheduledJobContext {
  readonly fleet: Fleet;
  readonly now: number;
  emit(effect: SchedulerEffect): void;
  /** With 1 as an attempt goes out, and with -1 as it comes back. */
  adjustUsage(runningAttempt: RunningAttempt, sign: 1 | -1): void;
}

/** One job's way from submission to its end. Which of its tasks goes where is `task-choice`'s business. */
export class ScheduledJob {
  readonly id: JobId;
  readonly shape: JobRequirements;
  readonly demands: Record<TaskSide, ResourceVector>;
  readonly tasks: Record<TaskKind, TaskSet>;
  /** In no order. */
  readonly runningAttempts: RunningAttempt[] = [];
  readonly blocklist: WorkerBlocklist;
  readonly speculation: Record<TaskSide, Speculator>;
  phase: SchedulingPhase = "held";
  finalState: FinalJobState = "SUCCEEDED";
  delayScheduling: DelayScheduling | null = null;
  /** Where the last plan ran that may have claimed the output. */
  claimWorker: string | null = null;
  readonly #context: ScheduledJobContext;
  /** By index. NaN for one that has had no output yet, and -1 for one that was given up. */
  #mapDigests = new Float64Array();
  #splitLocations: SplitLocations | undefined;

  constructor(id: JobId, shape: JobRequirements, context: ScheduledJobContext) {
    this.id = id;
    this.shape = shape;
    this.#context = context;

    this.demands = {
      map: ResourceVector.of(shape.tasks.map.resources),
      reduce: ResourceVector.of(shape.tasks.reduce.resources),
    };
    this.blocklist = new WorkerBlocklist(shape.maxFailuresPerWorker, context.fleet);
    this.speculation = {
      map: new Speculator((index) => 1 + (this.#splitLocations?.bytes[index] ?? 0)),
      reduce: new Speculator(() => 1),
    };
    this.tasks = {
      plan: new TaskSet(id, "plan", 1, LIFECYCLE_RETRY_POLICY),
      map: new TaskSet(id, "map", shape.maps ?? 0, shape.tasks.map),
      reduce: new TaskSet(id, "reduce", shape.reduces, shape.tasks.reduce),
      commit: new TaskSet(id, "commit", 1, LIFECYCLE_RETRY_POLICY),
      abort: new TaskSet(id, "abort", 1, LIFECYCLE_RETRY_POLICY),
    };
  }

  get waitingLifecycleTask(): "plan" | "commit" | "abort" | null {
    const { phase } = this;
    return (phase === "plan" || phase === "commit" || phase === "abort") && this.tasks[phase].waiting > 0
      ? phase
      : null;
  }

  runningAttemptsOf(kind: TaskKind): readonly RunningAttempt[] {
    const { runningAttempts } = this;
    return this.tasks[kind].running === runningAttempts.length
      ? runningAttempts
      : runningAttempts.filter(({ attempt }) => attempt.kind === kind);
  }

  /** Goes on from where an earlier scheduler was. */
  recover({ attempts, stoppingAs }: RecoveredJob, isHeld: boolean): void {
    const { fleet, now } = this.#context;
    for (const { attempt, standing, ranMs, plan, reduces, digest } of attempts) {
      const { kind, index, worker } = attempt;
      if (standing === "running" || standing === "doomed") {
        // A command may be on a worker that is lost, and still be waited for.
        this.#startAttempt(
          attempt,
          fleet.workers.get(worker) ?? fleet.addLostWorker(worker),
          now - ranMs,
        ).isKillRequested = standing === "doomed";
        continue;
      }
      this.tasks[kind].recoverAttempt(attempt, standing, now);
      if (standing === "unfit") this.blocklist.recordUnfit(worker);
      else if (kind === "plan") this.claimWorker = worker;
      if (kind === "plan" && standing === "won") this.#applyPlan(plan, reduces);
      if (isMapOrReduce(kind) && standing === "won") this.#recordSuccess(attempt, kind, ranMs);
      if (isMapOrReduce(kind) && (standing === "failed" || standing === "abandoned"))
        this.blocklist.recordFailure(worker);
      if (kind !== "map" || standing === "killed") continue;
      if (standing !== "won" && this.tasks.map.at(index).isAbandoned) this.#mapDigests[index] = -1;
      else if (digest !== undefined) this.#mapDigests[index] = digest;
    }
    if (this.tasks.map.isOverFailureLimit) this.finalState = "FAILED";
    if (stoppingAs !== null) {
      this.finalState = stoppingAs;
      this.phase = attempts.at(-1)?.attempt.kind === "abort" ? "abort" : "stopping";
    }
    if (!isHeld) this.release();
    this.#advance();
  }

  release(): void {
    if (this.phase === "held") this.phase = this.shape.hasLifecycleTasks ? "plan" : "tasks";
    this.#advance();
  }

  launch(kind: TaskKind, index: number, worker: FleetWorker): void {
    const { now } = this.#context;
    const isFirstAttempt = !this.tasks[kind].hasRun(index);
    const attempt = this.tasks[kind].nextAttempt(
      index,
      worker.name,
      kind === "map" ? (this.#splitLocations?.localityOf(index, worker) ?? null) : null,
    );
    if (kind === "map" && isFirstAttempt) this.delayScheduling?.recordLaunch(attempt.locality);
    if (isMapOrReduce(kind)) this.speculation[kind].removeCandidate(index);
    this.#startAttempt(attempt, worker, now);
    this.#emitAttemptState(attempt, "running");
  }

  attemptEnded(runningAttempt: RunningAttempt, outcome: ScheduledAttemptOutcome): void {
    const { attempt, isKillRequested, startedAt } = runningAttempt;
    this.#finishAttempt(runningAttempt);
    if (attempt.kind === "plan" && (isKillRequested || outcome.kind !== "unfit")) this.claimWorker = attempt.worker;
    // What a commit has published cannot be taken back, whatever was decided meanwhile.
    const isPublished =
      outcome.kind === "succeeded" && (attempt.kind === "commit" || outcome.wasPublished === true);
    if (isPublished) {
      this.#acceptResult(attempt, {}, 0);
      this.finalState = this.tasks.map.isOverFailureLimit ? "FAILED" : "SUCCEEDED";
      return this.#enterPhase("ended");
    }
    if (isKillRequested || outcome.kind === "killed") {
      this.#emitAttemptState(attempt, "killed");
    } else if (outcome.kind === "succeeded") {
      this.#acceptResult(attempt, outcome, this.#context.now - startedAt);
      if (isMapOrReduce(attempt.kind))
        for (const index of outcome.stale ?? []) this.#invalidateResult(attempt.kind, index);
    } else if (outcome.kind === "failed") {
      this.#fail(attempt, outcome);
    } else if (outcome.kind === "unfit") {
      this.#blockUnfitWorker(attempt);
    } else {
      this.#emitAttemptState(attempt, "killed");
      this.#failDamagedMap(outcome.map);
    }
    this.tasks[attempt.kind].updateTask(attempt.index);
    this.#advance();
  }

  /** Only reduces read what maps leave on a worker. */
  workerLost(worker: string): void {
    if (this.phase !== "tasks" || this.tasks.reduce.size === 0) return;
    for (const index of this.tasks.map.winners(worker)) this.#invalidateResult("map", index);
  }

  requestStop(state: FinalJobState): void {
    if (this.phase === "stopping" || this.phase === "abort" || this.phase === "ended") return;
    this.#stop(state);
    this.#advance();
  }

  /** It costs its task nothing. */
  requestKill(runningAttempt: RunningAttempt): void {
    const { attempt } = runningAttempt;
    if (runningAttempt.isKillRequested) return;
    runningAttempt.isKillRequested = true;
    if (isMapOrReduce(attempt.kind)) this.speculation[attempt.kind].removeCandidate(attempt.index);
    this.#emitAttemptState(attempt, "doomed");
  }

  #startAttempt(attempt: ScheduledAttempt, worker: FleetWorker, startedAt: number): RunningAttempt {
    const runningAttempt = {
      attempt,
      worker,
      position: this.runningAttempts.length,
      isKillRequested: false,
      startedAt,
      fraction: 0,
      progressedAt: this.#context.now,
    };
    this.runningAttempts.push(runningAttempt);
    this.tasks[attempt.kind].addRunning(runningAttempt);
    this.#context.adjustUsage(runningAttempt, 1);
    return runningAttempt;
  }

  #finishAttempt(runningAttempt: RunningAttempt): void {
    const [{ attempt, position }, last] = [runningAttempt, this.runningAttempts.pop()!];
    if (last !== runningAttempt) (this.runningAttempts[position] = last).position = position;
    this.tasks[attempt.kind].removeRunning(runningAttempt);
    if (isMapOrReduce(attempt.kind)) this.speculation[attempt.kind].removeCandidate(attempt.index);
    this.#context.adjustUsage(runningAttempt, -1);
  }

  #killOtherAttempts({ kind, index }: ScheduledAttempt): void {
    for (const sibling of this.tasks[kind].at(index).runningAttempts) this.requestKill(sibling);
  }

  #emitAttemptState(attempt: ScheduledAttempt, standing: ScheduledAttemptState): void {
    this.#context.emit({ kind: "attempt", attempt, standing });
  }

  #applyPlan(plan: readonly PlannedMap[] = [], reduces = this.shape.reduces): void {
    if (this.shape.maps !== null) return;
    this.tasks.reduce = new TaskSet(this.id, "reduce", reduces, this.shape.tasks.reduce);
    this.#splitLocations = new SplitLocations(plan, this.#context.fleet);
    this.#mapDigests = new Float64Array(reduces > 0 ? plan.length : 0).fill(NaN);
    this.tasks.map = new TaskSet(this.id, "map", plan.length, this.shape.tasks.map);
    this.delayScheduling = DelayScheduling.of(this.#splitLocations, this.tasks.map, this.#context.fleet);
  }

  #invalidateResult(side: TaskSide, index: number): void {
    const winner = this.tasks[side].at(index).winner!;
    this.tasks[side].retract(winner);
    this.tasks[side].updateTask(index);
    this.#emitAttemptState(winner, "obsolete");
  }

  #acceptResult(
    attempt: ScheduledAttempt,
    { plan, reduces, digest = 0 }: ScheduledAttemptResult,
    ranMs: number,
  ): void {
    const { kind } = attempt;
    this.tasks[kind].accept(attempt);
    this.#emitAttemptState(attempt, "won");
    this.#killOtherAttempts(attempt);
    if (isMapOrReduce(kind)) this.#recordSuccess(attempt, kind, ranMs);
    if (kind === "plan") this.#applyPlan(plan, reduces);
    else if (kind === "map") this.#recordMapOutput(attempt, digest);
    if (kind !== "map" || !this.tasks.map.isFinished) return;
    // A reduce was not slow for waiting until now.
    for (const runningAttempt of this.runningAttemptsOf("reduce"))
      if (runningAttempt.fraction === 0) runningAttempt.startedAt = runningAttempt.progressedAt = this.#context.now;
  }

  #recordSuccess({ worker, index }: ScheduledAttempt, side: TaskSide, ranMs: number): void {
    this.blocklist.recordSuccess(worker);
    this.speculation[side].recordFinished(index, ranMs);
  }

  #fail(attempt: ScheduledAttempt, { retry, fatal = false }: { retry: boolean; fatal?: boolean }): void {
    const tasks = this.tasks[attempt.kind];
    const standing = tasks.fail(attempt, retry && !fatal, this.#context.now);
    this.#emitAttemptState(attempt, standing);
    if (isMapOrReduce(attempt.kind)) this.blocklist.recordFailure(attempt.worker);
    if (standing === "failed" || attempt.kind === "abort") return;
    this.#killOtherAttempts(attempt);
    if (attempt.kind === "map") this.#recordMapOutput(attempt, -1);
    // The rest of an array may go on after a task that failed, but nothing can after a step.
    const shouldContinue = isMapOrReduce(attempt.kind) && this.shape.finishAfterFailure;
    if (fatal || (tasks.isOverFailureLimit && !shouldContinue)) this.#stop("FAILED");
    else if (tasks.isOverFailureLimit) this.finalState = "FAILED";
  }

  /** The last worker is never given up, so that the job fails with the reason instead of waiting for ever. */
  #blockUnfitWorker(attempt: ScheduledAttempt): void {
    const { kind, worker } = attempt;
    if (!this.blocklist.hasFitWorker(isMapOrReduce(kind) ? this.demands[kind] : ZERO_RESOURCES, worker))
      return this.#fail(attempt, { retry: false, fatal: true });
    this.blocklist.recordUnfit(worker);
    this.#emitAttemptState(attempt, "unfit");
  }

  #failDamagedMap(id: AttemptId): void {
    const map = this.tasks.map.hasRun(taskIndexOf(id)) ? this.tasks.map.at(taskIndexOf(id)).winner : null;
    if (map?.id !== id) return; // Another reduce said so first, or its worker was lost.
    this.tasks.map.retract(map);
    this.#fail(map, { retry: true });
    this.tasks.map.updateTask(map.index);
  }

  /** Reduces that read different outputs of one map could lose or double records between them. */
  #recordMapOutput(map: ScheduledAttempt, digest: number): void {
    if (this.tasks.reduce.size === 0) return;
    const earlier = this.#mapDigests[map.index]!;
    this.#mapDigests[map.index] = digest;
    if (Number.isNaN(earlier) || earlier === digest) return;
    for (const runningAttempt of this.runningAttemptsOf("reduce")) this.requestKill(runningAttempt);
    for (const index of this.tasks.reduce.winners()) this.#invalidateResult("reduce", index);
  }

  #stop(finalState: FinalJobState): void {
    this.phase = "stopping";
    this.finalState = finalState;
    this.#context.emit({ kind: "jobStopping", job: this.id, state: finalState });
    for (const runningAttempt of this.runningAttempts) this.requestKill(runningAttempt);
  }

  #advance(): void {
    for (let next = this.#nextPhase(); next !== null; next = this.#nextPhase()) this.#enterPhase(next);
  }

  #enterPhase(phase: SchedulingPhase): void {
    this.phase = phase;
    if (phase !== "ended") return;
    // The losers of races hold nothing up. Their workers stop them when the job is released.
    for (
      let runningAttempt;
      (runningAttempt = this.runningAttempts[0]);
      this.#emitAttemptState(runningAttempt.attempt, "killed")
    )
      this.#finishAttempt(runningAttempt);
    this.#context.emit({ kind: "jobEnded", job: this.id, state: this.finalState });
  }

  #nextPhase(): SchedulingPhase | null {
    const { plan, map, reduce, abort } = this.tasks;
    switch (this.phase) {
      case "plan":
        return plan.isFinished ? "tasks" : null;
      case "tasks":
        if (!map.isFinished || !reduce.isFinished) return null;
        if (this.claimWorker === null) return "ended";
        // An array that partly failed keeps what the rest wrote.
        return this.finalState === "FAILED" && map.won === 0 ? "abort" : "commit";
      case "stopping":
        if (this.runningAttempts.length > 0) return null;
        return this.claimWorker === null ? "ended" : "abort";
      case "abort":
        return abort.isFinished ? "ended" : null;
      case "held":
      case "commit":
      case "ended":
        return null;
    }
  }
}
