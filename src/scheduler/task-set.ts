import { createAttemptIdFormatter, type JobId, type TaskKind } from "../model/ids.ts";
import type { TaskRetryPolicy } from "../model/spec.ts";
import { assert, assertDefined } from "../util/assert.ts";
import { BitSet } from "./bit-set.ts";
import type { RunningAttempt } from "./running-attempt.ts";
import type { ScheduledAttempt, AttemptRef, Locality, ScheduledAttemptState } from "./protocol.ts";

export interface TaskState {
  launches: number;
  failures: number;
  /** The task has at most two running attempts, and then one of them is speculative. */
  runningAttempts: readonly RunningAttempt[];
  /** The successful attempt whose result is the task's. */
  winner: ScheduledAttempt | null;
  /** The task has failed and may not be tried again. */
  isAbandoned: boolean;
  /** The workers on which the task has failed. */
  failedOn: readonly string[];
  failedAt: number;
}

const NONE: readonly never[] = [];
const newTask = (): TaskState => ({
  launches: 0,
  failures: 0,
  runningAttempts: NONE,
  winner: null,
  isAbandoned: false,
  failedOn: NONE,
  failedAt: 0,
});

const finalWorkerOf = (task: TaskState) => (task.isAbandoned ? task.failedOn.at(-1) : task.winner?.worker);

/**
 * A job's tasks of one kind. Each task is waiting, running, won (it has a winner) or abandoned. A set takes one bit
 * for each task until the first launch, so that many large jobs can wait at once.
 */
export class TaskSet {
  readonly size: number;
  /** The tasks that wait to run again. Retries go first, so that a job which is bound to fail does so early. */
  readonly toRetry = new Set<number>();
  waiting: number;
  /** The number of attempts that have been launched and have not ended. */
  running = 0;
  won = 0;
  readonly #job: JobId;
  readonly #kind: TaskKind;
  readonly #policy: TaskRetryPolicy;
  readonly #idOf: ReturnType<typeof createAttemptIdFormatter>;
  /** By index. To save memory, a task whose first attempt won is stored as just the name of that attempt's worker. */
  #tasks: (TaskState | string | undefined)[] = [];
  readonly #launched: BitSet;
  #firstUnlaunched = 0;
  #abandoned = 0;

  constructor(job: JobId, kind: TaskKind, size: number, policy: TaskRetryPolicy) {
    this.#job = job;
    this.#kind = kind;
    this.size = size;
    this.waiting = size;
    this.#policy = policy;
    this.#idOf = createAttemptIdFormatter(job, kind);
    this.#launched = new BitSet(size);
  }

  get ended(): number {
    return this.won + this.#abandoned;
  }

  get isFinished(): boolean {
    return this.ended === this.size;
  }

  get isOverFailureLimit(): boolean {
    return this.#abandoned * 100 > this.#policy.toleratedFailurePercent * this.size;
  }

  /** The state of a task that has been launched at least once. */
  at(index: number): TaskState {
    const stored = assertDefined(this.#tasks[index], "a task has state once it has been launched");
    if (typeof stored !== "string") return stored;
    const task = { ...newTask(), launches: 1, winner: this.#createAttempt(index, 0, stored, null, false) };
    this.#tasks[index] = task;
    return task;
  }

  hasRun(index: number): boolean {
    return this.#launched.has(index);
  }

  /** The index of the first task that has never been launched. */
  firstUnlaunched(): number | undefined {
    while (this.hasRun(this.#firstUnlaunched)) this.#firstUnlaunched++;
    return this.#firstUnlaunched < this.size ? this.#firstUnlaunched : undefined;
  }

  /** The indexes of the tasks that have a winner, on the given worker or on any. */
  winners(worker?: string): number[] {
    const found: number[] = [];
    this.#tasks.forEach((task, index) => {
      const wonOn = typeof task === "string" ? task : task?.winner?.worker;
      if (wonOn !== undefined && wonOn === (worker ?? wonOn)) found.push(index);
    });
    return found;
  }

  /** Adds the workers on which a task won or was abandoned. */
  collectOutputWorkers(workers: Set<string>): void {
    for (const task of this.#tasks) {
      const worker = typeof task === "object" ? finalWorkerOf(task) : task;
      if (worker !== undefined) workers.add(worker);
    }
  }

  /** Returns undefined for an attempt that has already ended. */
  findRunningAttempt({ id, index }: AttemptRef): RunningAttempt | undefined {
    const task = this.#tasks[index];
    return typeof task === "object" ? task.runningAttempts.find(({ attempt }) => attempt.id === id) : undefined;
  }

  /** Describes a task's next attempt. The caller must pass that attempt to `addRunning`. */
  nextAttempt(index: number, worker: string, locality: Locality | null): ScheduledAttempt {
    assert(index < this.size, "a launched task exists");
    if (!this.hasRun(index)) return this.#createAttempt(index, 0, worker, locality, false);
    const { launches, runningAttempts, winner, isAbandoned } = this.at(index);
    assert(!winner && !isAbandoned, "a task that has ended is not launched");
    assert(runningAttempts.length < 2, "a task has at most two running attempts");
    return this.#createAttempt(index, launches, worker, locality, runningAttempts.length > 0);
  }

  addRunning(runningAttempt: RunningAttempt): void {
    const task = this.#countLaunch(runningAttempt.attempt.index);
    task.runningAttempts =
      task.runningAttempts.length === 0 ? [runningAttempt] : [...task.runningAttempts, runningAttempt];
    this.running++;
  }

  /** Records an attempt that ended under an earlier scheduler. */
  recoverAttempt(attempt: ScheduledAttempt, state: ScheduledAttemptState, now: number): void {
    const task = this.#countLaunch(attempt.index);
    if (state === "won") this.accept(attempt);
    else if (state === "failed" || state === "abandoned")
      this.#recordFailure(task, attempt, state === "abandoned", now);
    this.updateTask(attempt.index);
  }

  /** Call `updateTask` afterwards, once the attempt's outcome has been applied. */
  removeRunning(runningAttempt: RunningAttempt): void {
    const task = this.at(runningAttempt.attempt.index);
    task.runningAttempts =
      task.runningAttempts.length === 1 ? NONE : task.runningAttempts.filter((other) => other !== runningAttempt);
    this.running--;
  }

  accept(attempt: ScheduledAttempt): void {
    const task = this.at(attempt.index);
    assert(task.winner === null, "a task cannot have two winners");
    task.winner = attempt;
    this.won++;
  }

  /** Takes a task's winner away. Call `updateTask` afterwards. */
  retract({ id, index }: ScheduledAttempt): void {
    const task = this.at(index);
    assert(task.winner?.id === id, "only a task's winner is retracted");
    task.winner = null;
    this.won--;
  }

  /** Charges a task with a failure, and returns the attempt's new state. Call `updateTask` afterwards. */
  fail(attempt: ScheduledAttempt, retry: boolean, now: number): "failed" | "abandoned" {
    const task = this.at(attempt.index);
    const isLast = !retry || task.failures + 1 >= this.#policy.maxAttempts;
    this.#recordFailure(task, attempt, isLast, now);
    return task.isAbandoned ? "abandoned" : "failed";
  }

  /** Queues a task for a retry if it has neither ended nor an attempt running. */
  updateTask(index: number): void {
    const { runningAttempts, winner, isAbandoned, launches } = this.at(index);
    if (winner && launches === 1) this.#tasks[index] = winner.worker;
    if (runningAttempts.length > 0 || winner || isAbandoned || this.toRetry.has(index)) return;
    this.toRetry.add(index);
    this.waiting++;
  }

  #createAttempt(
    index: number,
    serial: number,
    worker: string,
    locality: Locality | null,
    isSpeculative: boolean,
  ): ScheduledAttempt {
    return {
      id: this.#idOf(index, serial),
      job: this.#job,
      kind: this.#kind,
      index,
      worker,
      locality,
      isSpeculative,
    };
  }

  #countLaunch(index: number): TaskState {
    if (this.#tasks.length === 0) this.#tasks = Array.from({ length: this.size });
    const isFirstAttempt = !this.hasRun(index);
    if (isFirstAttempt) this.#tasks[index] = newTask();
    const task = this.at(index);
    const wasWaiting = isFirstAttempt || this.toRetry.has(index);
    if (wasWaiting) this.waiting--;
    this.toRetry.delete(index);
    this.#launched.add(index);
    task.launches++;
    return task;
  }

  #recordFailure(task: TaskState, { worker }: ScheduledAttempt, isLast: boolean, now: number): void {
    task.failures++;
    task.failedOn = [...task.failedOn, worker];
    task.failedAt = now;
    task.isAbandoned ||= isLast;
    if (isLast) this.#abandoned++;
  }
}
