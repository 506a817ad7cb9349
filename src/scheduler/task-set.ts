import { attemptIds, type JobId, type TaskKind } from "../model/ids.ts";
import type { RetryPolicy } from "../model/spec.ts";
import { Bits } from "./bits.ts";
import type { Flight } from "./running-attempt.ts";
import type { Attempt, AttemptName, Locality, Standing } from "./protocol.ts";

export interface Task {
  launches: number;
  failures: number;
  /** At most two, of which one is speculative. */
  out: readonly Flight[];
  winner: Attempt | null;
  isAbandoned: boolean;
  failedOn: readonly string[];
  failedAt: number;
}

const NONE: readonly never[] = [];
const newTask = (): Task => ({
  launches: 0,
  failures: 0,
  out: NONE,
  winner: null,
  isAbandoned: false,
  failedOn: NONE,
  failedAt: 0,
});

/** A job's tasks of one kind. A task is waiting, running, won or abandoned. They cost little until the first one runs. */
export class TaskSet {
  readonly size: number;
  /** Those that have run and wait to run again. They go first, so that a job which is bound to fail does so early. */
  readonly again = new Set<number>();
  waiting: number;
  /** Attempts that are out. */
  running = 0;
  won = 0;
  readonly #job: JobId;
  readonly #kind: TaskKind;
  readonly #policy: RetryPolicy;
  readonly #idOf: ReturnType<typeof attemptIds>;
  /** Most tasks win at their first attempt. Only its worker's name is then kept, until more is asked for. */
  #tasks: (Task | string | undefined)[] = [];
  readonly #haveRun: Bits;
  #firstFresh = 0;
  #abandoned = 0;

  constructor(job: JobId, kind: TaskKind, size: number, policy: RetryPolicy) {
    this.#job = job;
    this.#kind = kind;
    this.size = this.waiting = size;
    this.#policy = policy;
    this.#idOf = attemptIds(job, kind);
    this.#haveRun = new Bits(size);
  }

  get ended(): number {
    return this.won + this.#abandoned;
  }

  get settled(): boolean {
    return this.ended === this.size;
  }

  get overTolerance(): boolean {
    return this.#abandoned * 100 > this.#policy.toleratedFailurePercent * this.size;
  }

  /** It must have run. */
  at(index: number): Task {
    const task = this.#tasks[index]!;
    if (typeof task !== "string") return task;
    return (this.#tasks[index] = { ...newTask(), launches: 1, winner: this.#attempt(index, 0, task, null, false) });
  }

  hasRun(index: number): boolean {
    return this.#haveRun.has(index);
  }

  /** The first that has never run. */
  fresh(): number | undefined {
    while (this.hasRun(this.#firstFresh)) this.#firstFresh++;
    return this.#firstFresh < this.size ? this.#firstFresh : undefined;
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
  addWorkersTo(workers: Set<string>): void {
    for (const task of this.#tasks) {
      const worker =
        typeof task === "string" ? task : task?.isAbandoned ? task.failedOn.at(-1) : task?.winner?.worker;
      if (worker !== undefined) workers.add(worker);
    }
  }

  /** Undefined unless it is out. */
  flightOf({ id, index }: AttemptName): Flight | undefined {
    const task = this.#tasks[index];
    return typeof task === "object" ? task.out.find(({ attempt }) => attempt.id === id) : undefined;
  }

  /** It must then be sent out. */
  nextAttempt(index: number, worker: string, locality: Locality | null): Attempt {
    const task = this.hasRun(index) ? this.at(index) : undefined;
    return this.#attempt(index, task?.launches ?? 0, worker, locality, task !== undefined && task.out.length > 0);
  }

  sendOut(flight: Flight): void {
    const task = this.#countLaunch(flight.attempt.index);
    task.out = task.out.length === 0 ? [flight] : [...task.out, flight];
    this.running++;
  }

  /** Takes in an attempt that ended under an earlier scheduler. */
  recall(attempt: Attempt, standing: Standing, now: number): void {
    const task = this.#countLaunch(attempt.index);
    if (standing === "won") this.accept(attempt);
    else if (standing === "failed" || standing === "abandoned")
      this.#noteFailure(task, attempt, standing === "abandoned", now);
    this.review(attempt.index);
  }

  /** This and the three after it must be followed by `review`. */
  comeBack(flight: Flight): void {
    const task = this.at(flight.attempt.index);
    task.out = task.out.length === 1 ? NONE : task.out.filter((other) => other !== flight);
    this.running--;
  }

  accept(attempt: Attempt): void {
    this.at(attempt.index).winner = attempt;
    this.won++;
  }

  retract({ index }: Attempt): void {
    this.at(index).winner = null;
    this.won--;
  }

  fail(attempt: Attempt, retry: boolean, now: number): "failed" | "abandoned" {
    const task = this.at(attempt.index);
    this.#noteFailure(task, attempt, !retry || task.failures + 1 >= this.#policy.maxAttempts, now);
    return task.isAbandoned ? "abandoned" : "failed";
  }

  review(index: number): void {
    const { out, winner, isAbandoned, launches } = this.at(index);
    if (winner && launches === 1) this.#tasks[index] = winner.worker;
    if (out.length > 0 || winner || isAbandoned || this.again.has(index)) return;
    this.again.add(index);
    this.waiting++;
  }

  #attempt(
    index: number,
    serial: number,
    worker: string,
    locality: Locality | null,
    isSpeculative: boolean,
  ): Attempt {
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

  #countLaunch(index: number): Task {
    if (this.#tasks.length === 0) this.#tasks = Array.from({ length: this.size });
    const isFresh = !this.hasRun(index);
    const task = isFresh ? (this.#tasks[index] = newTask()) : this.at(index);
    if (isFresh || this.again.delete(index)) this.waiting--;
    this.#haveRun.add(index);
    task.launches++;
    return task;
  }

  #noteFailure(task: Task, { worker }: Attempt, isLast: boolean, now: number): void {
    task.failures++;
    task.failedOn = [...task.failedOn, worker];
    task.failedAt = now;
    task.isAbandoned ||= isLast;
    if (isLast) this.#abandoned++;
  }
}
