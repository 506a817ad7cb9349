import type { Flight } from "./running-attempt.ts";
import type { Attempt } from "./protocol.ts";
import type { TaskSet } from "./task-set.ts";

/** Starting an attempt takes a while too, and early estimates are poor. */
const LEAST_AGE_MS = 5000;
const LEAST_GAIN_MS = 2000;
const LONGEST_REVIEW_GAP_MS = 10_000;
const LEAST_FINISHED_SHARE = 0.05;

export interface Straggler {
  attempt: Attempt;
  leftMs: number;
  /** What another attempt would take. */
  usualMs: number;
}

/** Finds the tasks of one kind that a second attempt would finish sooner. */
export class Speculation {
  /** Those that are to get one, the slowest first. */
  wanted: number[] = [];
  /** Where attempts were slow. No second attempt goes there. */
  readonly slowWorkers = new Set<string>();
  readonly #finished = { count: 0, ms: 0, weight: 0 };
  readonly #weightOf: (index: number) => number;
  #reviewedAt = 0;

  constructor(weightOf: (index: number) => number) {
    this.#weightOf = weightOf;
  }

  noteFinished(index: number, ranMs: number): void {
    this.#finished.count++;
    this.#finished.ms += ranMs;
    this.#finished.weight += this.#weightOf(index);
  }

  stragglers(flights: readonly Flight[], now: number): Straggler[] {
    const { count, ms, weight } = this.#finished;
    if (count === 0) return [];
    const found = [];
    for (const { attempt, isDoomed, startedAt, fraction, movedAt } of flights) {
      const ageMs = now - startedAt;
      // A program that has read all of its input may still hang, so standing still counts too.
      const leftMs = Math.max(fraction > 0 ? (ageMs * (1 - fraction)) / fraction : 0, now - movedAt);
      if (isDoomed || ageMs < LEAST_AGE_MS || leftMs <= ms / count + LEAST_GAIN_MS) continue;
      // A large task is not slow for taking long. A small one still has its fixed costs.
      const usualMs = Math.max(ms / count, (ms / weight) * this.#weightOf(attempt.index));
      if (leftMs > usualMs + LEAST_GAIN_MS) found.push({ attempt, leftMs, usualMs });
    }
    return found.sort((a, b) => b.leftMs - b.usualMs - (a.leftMs - a.usualMs));
  }

  /** Long tasks need not be looked at often, and a large job has many to look at. */
  isDue(now: number): boolean {
    const { count, ms } = this.#finished;
    return count > 0 && now >= this.#reviewedAt + Math.min(ms / count / 20, LONGEST_REVIEW_GAP_MS);
  }

  /** At most a tenth of the running attempts, a hundredth of the tasks, or four, are ever speculative. */
  review(flights: readonly Flight[], tasks: TaskSet, now: number): void {
    this.#reviewedAt = now;
    this.wanted = [];
    if (tasks.waiting > 0 || tasks.won < LEAST_FINISHED_SHARE * tasks.size) return;
    const stragglers = this.stragglers(flights, now);
    this.slowWorkers.clear();
    if (stragglers.length === 0) return;
    for (const { attempt } of stragglers) this.slowWorkers.add(attempt.worker);
    const most = Math.floor(Math.max(4, tasks.size / 100, flights.length / 10));
    const room = most - flights.filter(({ attempt }) => attempt.isSpeculative).length;
    const alone = stragglers
      .map(({ attempt }) => attempt.index)
      .filter((index) => tasks.at(index).out.length === 1);
    this.wanted = alone.slice(0, Math.max(room, 0));
  }

  /** It has had its second attempt, or no longer needs one. */
  drop(index: number): void {
    if (this.wanted.length > 0) this.wanted = this.wanted.filter((other) => other !== index);
  }
}
