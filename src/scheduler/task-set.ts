import { createAttemptIdFormatter, type JobId, type TaskKind } from "../model/ids.ts";
import type { TaskRetryPolicy } from "../model/spec.ts";
import { BitSet } from "./bit-set.ts";
import type { RunningAttempt } from "./running-attempt.ts";
import type { ScheduledAttempt, AttemptRef, Locality, ScheduledAttemptState } from "./protocol.ts";

export interface TaskState {
  launches: number;
  failures: number;
  /** At most two, of which one is speculative. */
  runningAttempts: readonly RunningAttempt[];
  winner: ScheduledAttempt | null;
  isAbandoned: boolean;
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

/** A job's tasks of one kind. A task is waiting, running, won or abandoned. They cost little until the first one runs. */
export class TaskSet {
  readonly size: number;
  /** Those that have run and wait to run again. They go first, so that a job which is bound to fail does so early. */
  readonly toRetry = new Set<number>();
  waiting: number;
  /** Attempts that are out. */
  running = 0;
  won = 0;
  readonly #job: JobId;
  readonly #kind: TaskKind;
  readonly #policy: TaskRetryPolicy;
  readonly #idOf: ReturnType<typeof createAttemptIdFormatter>;
  /** Most tasks win at their first attempt. Only its worker's name is then kept, until more is asked for. */
  #tasks: (TaskState | string | undefined)[] = [];
  readonly #launched: BitSet;
  #firstUnlaunched = 0;
  #abandoned = 0;

  constructor(job: JobId, kind: TaskKind, size: number, policy: TaskRetryPolicy) {
    this.#job = job;
    this.#kind = kind;
    this.size = this.waiting = size;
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

  /** It must have run. */
  at(index: number): TaskState {
    const task = this.#tasks[index]!;
    if (typeof task !== "string") return task;
    return (this.#tasks[index] = {
      ...newTask(),
      launches: 1,
      winner: this.#createAttempt(index, 0, task, null, false),
    });
  }

  hasRun(index: number): boolean {
    return this.#launched.has(index);
  }

  /** The first that has never run. */
  firstUnlaunched(): number | undefined {
    while (this.hasRun(this.#firstUnlaunched)) this.#firstUnlaunched++;
    return this.#firstUnlaunched < this.size ? this.#firstUnlaunched : undefined;
  }

  /** The indexes of those that have won, on one worker or on any. */
  winners(worker?: string): number[] {
    const found: number[] = [];
    this.#tasks.forEach((task, index) => {
      const wonOn = typeof task === "string" ? task : task?.winner?.worker;
      if (wonOn !== undefined && wonOn === (worker ?? wonOn)) found.push(index);
    });
    return found;
  }

  /** Those on which a task has won, or has failed for good. */
  collectOutputWorkers(workers: Set<string>): void {
    for (const task of this.#tasks) {
      const worker =
        typeof task === "string" ? task : task?.isAbandoned ? task.failedOn.at(-1) : task?.winner?.worker;
      if (worker !== undefined) workers.add(worker);
    }
  }

  /** Undefined unless it is out. */
  findRunningAttempt({ id, index }: AttemptRef): RunningAttempt | undefined {
    const task = this.#tasks[index];
    return typeof task === "object" ? task.runningAttempts.find(({ attempt }) => attempt.id === id) : undefined;
  }

  /** It must then be sent out. */
  nextAttempt(index: number, worker: string, locality: Locality | null): ScheduledAttempt {
    const task = this.hasRun(index) ? this.at(index) : undefined;
    return this.#createAttempt(
      index,
      task?.launches ?? 0,
      worker,
      locality,
      task !== undefined && task.runningAttempts.length > 0,
    );
  }

  addRunning(runningAttempt: RunningAttempt): void {
    const task = this.#countLaunch(runningAttempt.attempt.index);
    task.runningAttempts =
      task.runningAttempts.length === 0 ? [runningAttempt] : [...task.runningAttempts, runningAttempt];
    this.running++;
  }

  /** Takes in an attempt that ended under an earlier scheduler. */
  recoverAttempt(attempt: ScheduledAttempt, standing: ScheduledAttemptState, now: number): void {
    const task = this.#countLaunch(attempt.index);
    if (standing === "won") this.accept(attempt);
    else if (standing === "failed" || standing === "abandoned")
      this.#recordFailure(task, attempt, standing === "abandoned", now);
    this.updateTask(attempt.index);
  }

  /** This and the three after it must be followed by `review`. */
  removeRunning(runningAttempt: RunningAttempt): void {
    const task = this.at(runningAttempt.attempt.index);
    task.runningAttempts =
      task.runningAttempts.length === 1 ? NONE : task.runningAttempts.filter((other) => other !== runningAttempt);
    this.running--;
  }

  accept(attempt: ScheduledAttempt): void {
    this.at(attempt.index).winner = attempt;
    this.won++;
  }

  retract({ index }: ScheduledAttempt): void {
    this.at(index).winner = null;
    this.won--;
  }

  fail(attempt: ScheduledAttempt, retry: boolean, now: number): "failed" | "abandoned" {
    const task = this.at(attempt.index);
    this.#recordFailure(task, attempt, !retry || task.failures + 1 >= this.#policy.maxAttempts, now);
    return task.isAbandoned ? "abandoned" : "failed";
  }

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
    const task = isFirstAttempt ? (this.#tasks[index] = newTask()) : this.at(index);
    if (isFirstAttempt || this.toRetry.delete(index)) this.waiting--;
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
