import { taskIndexOf, isMapOrReduce, type AttemptId, type JobId, type TaskKind } from "../model/ids.ts";
import { ResourceVector, ZERO_RESOURCES } from "../model/resources.ts";
import type { TaskRetryPolicy } from "../model/spec.ts";
import type { FinalJobState } from "../model/job-status.ts";
import { assert, assertDefined } from "../util/assert.ts";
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
  RecoveredAttempt,
  RecoveredJob,
  PlannedMap,
  TaskSide,
  ScheduledAttemptState,
} from "./protocol.ts";
import { Speculator } from "./speculation.ts";
import { TaskSet } from "./task-set.ts";

const LIFECYCLE_RETRY_POLICY: TaskRetryPolicy = { maxAttempts: 3, toleratedFailurePercent: 0 };
/** The digest of a map that was abandoned. Reduces go on without its output. */
const ABANDONED_DIGEST = -1;

/**
 * The phases of a job. A job without lifecycle tasks skips plan, commit and abort.
 *
 *     held ──▶ plan ──▶ tasks ──▶ commit ──▶ ended
 *       └───────┴────────┴─────────┴──▶ stopping ──▶ abort ──▶ ended
 */
export type SchedulingPhase = "held" | "plan" | "tasks" | "commit" | "stopping" | "abort" | "ended";

/** The parts of the scheduler that a job uses. */
export interface ScheduledJobContext {
  readonly fleet: Fleet;
  readonly now: number;
  emit(effect: SchedulerEffect): void;
  /** Charges an attempt's resources to its worker and queue (1), or releases them (-1). */
  adjustUsage(runningAttempt: RunningAttempt, sign: 1 | -1): void;
}

/** The state machine of one job, from submission to its end. `task-selection.ts` picks which task starts next. */
export class ScheduledJob {
  readonly id: JobId;
  readonly requirements: JobRequirements;
  readonly demands: Record<TaskSide, ResourceVector>;
  readonly tasks: Record<TaskKind, TaskSet>;
  /** The attempts that have been launched and have not ended, in no order. */
  readonly runningAttempts: RunningAttempt[] = [];
  readonly blocklist: WorkerBlocklist;
  readonly speculation: Record<TaskSide, Speculator>;
  phase: SchedulingPhase = "held";
  /** The state in which the job will end, unless something else happens. */
  finalState: FinalJobState = "SUCCEEDED";
  delayScheduling: DelayScheduling | null = null;
  /**
   * The worker of the last plan attempt that may have claimed the output folder. Null if there is no claim to release.
   */
  claimWorker: string | null = null;
  readonly #context: ScheduledJobContext;
  /** The checksum of each map's output, by index. It is NaN until the map has had an output. */
  #mapDigests = new Float64Array();
  #splitLocations: SplitLocations | undefined;

  constructor(id: JobId, requirements: JobRequirements, context: ScheduledJobContext) {
    this.id = id;
    this.requirements = requirements;
    this.#context = context;

    this.demands = {
      map: ResourceVector.of(requirements.tasks.map.resources),
      reduce: ResourceVector.of(requirements.tasks.reduce.resources),
    };
    this.blocklist = new WorkerBlocklist(requirements.maxFailuresPerWorker, context.fleet);
    this.speculation = {
      map: new Speculator((index) => 1 + (this.#splitLocations?.bytes[index] ?? 0)),
      reduce: new Speculator(() => 1),
    };
    this.tasks = {
      plan: new TaskSet(id, "plan", 1, LIFECYCLE_RETRY_POLICY),
      map: new TaskSet(id, "map", requirements.maps ?? 0, requirements.tasks.map),
      reduce: new TaskSet(id, "reduce", requirements.reduces, requirements.tasks.reduce),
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

  /** Rebuilds the job's state from the attempts of an earlier scheduler. A new job has none. */
  recover({ attempts, stoppingAs }: RecoveredJob, isHeld: boolean): void {
    for (const recovered of attempts) {
      if (recovered.state === "running" || recovered.state === "killing") this.#recoverRunning(recovered);
      else this.#recoverEnded(recovered);
    }
    if (this.tasks.map.isOverFailureLimit) this.finalState = "FAILED";
    if (stoppingAs !== null) {
      this.finalState = stoppingAs;
      this.phase = attempts.at(-1)?.attempt.kind === "abort" ? "abort" : "stopping";
    }
    if (!isHeld) this.release();
    this.#advance();
  }

  /** Lets a held job start. */
  release(): void {
    if (this.phase === "held") this.phase = this.requirements.hasLifecycleTasks ? "plan" : "tasks";
    this.#advance();
  }

  launch(kind: TaskKind, index: number, worker: FleetWorker): void {
    assert(this.phase === (isMapOrReduce(kind) ? "tasks" : kind), "a task is launched only in its own phase");
    const { now } = this.#context;
    const isFirstAttempt = !this.tasks[kind].hasRun(index);
    const locality = kind === "map" ? (this.#splitLocations?.localityOf(index, worker) ?? null) : null;
    const attempt = this.tasks[kind].nextAttempt(index, worker.name, locality);
    if (kind === "map" && isFirstAttempt) this.delayScheduling?.recordLaunch(attempt.locality);
    if (isMapOrReduce(kind)) this.speculation[kind].removeCandidate(index);
    this.#startAttempt(attempt, worker, now);
    this.#emitAttemptState(attempt, "running");
  }

  attemptEnded(runningAttempt: RunningAttempt, outcome: ScheduledAttemptOutcome): void {
    const { attempt, isKillRequested, startedAt } = runningAttempt;
    this.#finishAttempt(runningAttempt);
    if (attempt.kind === "plan" && (isKillRequested || outcome.kind !== "unfit")) this.claimWorker = attempt.worker;
    // Published output cannot be taken back, so it counts even if the job was being stopped.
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

  /** Reruns the maps whose output was on the worker. A job without reduces keeps no output there. */
  workerLost(worker: string): void {
    if (this.phase !== "tasks" || this.tasks.reduce.size === 0) return;
    for (const index of this.tasks.map.winners(worker)) this.#invalidateResult("map", index);
  }

  requestStop(state: FinalJobState): void {
    if (this.phase === "stopping" || this.phase === "abort" || this.phase === "ended") return;
    this.#stop(state);
    this.#advance();
  }

  /** Asks for an attempt to be killed. Its task is not charged with a failure. */
  requestKill(runningAttempt: RunningAttempt): void {
    const { attempt } = runningAttempt;
    if (runningAttempt.isKillRequested) return;
    runningAttempt.isKillRequested = true;
    if (isMapOrReduce(attempt.kind)) this.speculation[attempt.kind].removeCandidate(attempt.index);
    this.#emitAttemptState(attempt, "killing");
  }

  #recoverRunning({ attempt, state, ranMs }: RecoveredAttempt): void {
    const { fleet, now } = this.#context;
    // A command job's attempt still counts as running after its worker is lost, so the fleet may not have the worker.
    const worker = fleet.workers.get(attempt.worker) ?? fleet.addLostWorker(attempt.worker);
    const runningAttempt = this.#startAttempt(attempt, worker, now - ranMs);
    runningAttempt.isKillRequested = state === "killing";
  }

  #recoverEnded({ attempt, state, ranMs, plan, reduces, digest }: RecoveredAttempt): void {
    const { kind, index, worker } = attempt;
    this.tasks[kind].recoverAttempt(attempt, state, this.#context.now);
    if (state === "unfit") this.blocklist.recordUnfit(worker);
    else if (kind === "plan") this.claimWorker = worker;
    if (kind === "plan" && state === "won") this.#applyPlan(plan, reduces);
    if (!isMapOrReduce(kind)) return;

    if (state === "won") this.#recordSuccess(attempt, kind, ranMs);
    if (state === "failed" || state === "abandoned") this.blocklist.recordFailure(worker);
    if (kind !== "map" || state === "killed") return;

    if (state !== "won" && this.tasks.map.at(index).isAbandoned) this.#mapDigests[index] = ABANDONED_DIGEST;
    else if (digest !== undefined) this.#mapDigests[index] = digest;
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
    const { attempt, position } = runningAttempt;
    assert(this.runningAttempts[position] === runningAttempt, "a running attempt knows its position");
    // The last attempt moves into the gap.
    const last = this.runningAttempts.pop()!;
    if (last !== runningAttempt) {
      this.runningAttempts[position] = last;
      last.position = position;
    }
    this.tasks[attempt.kind].removeRunning(runningAttempt);
    if (isMapOrReduce(attempt.kind)) this.speculation[attempt.kind].removeCandidate(attempt.index);
    this.#context.adjustUsage(runningAttempt, -1);
  }

  #killOtherAttempts({ kind, index }: ScheduledAttempt): void {
    for (const sibling of this.tasks[kind].at(index).runningAttempts) this.requestKill(sibling);
  }

  #emitAttemptState(attempt: ScheduledAttempt, state: ScheduledAttemptState): void {
    this.#context.emit({ kind: "attempt", attempt, state });
  }

  #applyPlan(plan: readonly PlannedMap[] = [], reduces = this.requirements.reduces): void {
    if (this.requirements.maps !== null) return;
    this.tasks.reduce = new TaskSet(this.id, "reduce", reduces, this.requirements.tasks.reduce);
    this.#splitLocations = new SplitLocations(plan, this.#context.fleet);
    this.#mapDigests = new Float64Array(reduces > 0 ? plan.length : 0).fill(NaN);
    this.tasks.map = new TaskSet(this.id, "map", plan.length, this.requirements.tasks.map);
    this.delayScheduling = DelayScheduling.of(this.#splitLocations, this.tasks.map, this.#context.fleet);
  }

  /** Makes a task that had succeeded run again, without charging it. */
  #invalidateResult(side: TaskSide, index: number): void {
    const winner = assertDefined(this.tasks[side].at(index).winner, "only a task that succeeded is invalidated");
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
    // The time that a reduce spent waiting for the last map must not make it look like a straggler.
    for (const reduce of this.runningAttemptsOf("reduce")) {
      if (reduce.fraction !== 0) continue;
      reduce.startedAt = this.#context.now;
      reduce.progressedAt = this.#context.now;
    }
  }

  #recordSuccess({ worker, index }: ScheduledAttempt, side: TaskSide, ranMs: number): void {
    this.blocklist.recordSuccess(worker);
    this.speculation[side].recordFinished(index, ranMs);
  }

  #fail(attempt: ScheduledAttempt, { retry, fatal = false }: { retry: boolean; fatal?: boolean }): void {
    const tasks = this.tasks[attempt.kind];
    const state = tasks.fail(attempt, retry && !fatal, this.#context.now);
    this.#emitAttemptState(attempt, state);
    if (isMapOrReduce(attempt.kind)) this.blocklist.recordFailure(attempt.worker);
    if (state === "failed" || attempt.kind === "abort") return;
    this.#killOtherAttempts(attempt);
    if (attempt.kind === "map") this.#recordMapOutput(attempt, ABANDONED_DIGEST);
    // The rest of an array may go on after one of its tasks has failed, but not after a lifecycle task has.
    const shouldContinue = isMapOrReduce(attempt.kind) && this.requirements.finishAfterFailure;
    if (fatal || (tasks.isOverFailureLimit && !shouldContinue)) this.#stop("FAILED");
    else if (tasks.isOverFailureLimit) this.finalState = "FAILED";
  }

  /** Blocks a worker that cannot run the job. If no other worker can, the job fails instead of waiting for ever. */
  #blockUnfitWorker(attempt: ScheduledAttempt): void {
    const { kind, worker } = attempt;
    if (!this.blocklist.hasFitWorker(isMapOrReduce(kind) ? this.demands[kind] : ZERO_RESOURCES, worker))
      return this.#fail(attempt, { retry: false, fatal: true });
    this.blocklist.recordUnfit(worker);
    this.#emitAttemptState(attempt, "unfit");
  }

  #failDamagedMap(id: AttemptId): void {
    const index = taskIndexOf(id);
    const map = this.tasks.map.hasRun(index) ? this.tasks.map.at(index).winner : null;
    if (map?.id !== id) return; // Another reduce reported the damage first, or the map's worker was lost.
    this.tasks.map.retract(map);
    this.#fail(map, { retry: true });
    this.tasks.map.updateTask(map.index);
  }

  /**
   * Reruns every reduce if a map that ran again wrote different output. Reduces that read different outputs of one
   * map could lose or duplicate records between them.
   */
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
    // The job does not wait for attempts that speculation made redundant. Their workers kill them when they are told to
    // release the job.
    while (this.runningAttempts.length > 0) {
      const runningAttempt = this.runningAttempts[0]!;
      this.#finishAttempt(runningAttempt);
      this.#emitAttemptState(runningAttempt.attempt, "killed");
    }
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
        // An array in which only some tasks failed still commits what the others wrote.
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
