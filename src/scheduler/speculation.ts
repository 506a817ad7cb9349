import type { RunningAttempt } from "./running-attempt.ts";
import type { ScheduledAttempt } from "./protocol.ts";
import type { TaskSet } from "./task-set.ts";

/** Starting an attempt takes a while too, and early estimates are poor. */
const MIN_AGE_MS = 5000;
const MIN_GAIN_MS = 2000;
const MAX_REVIEW_INTERVAL_MS = 10_000;
const MIN_FINISHED_SHARE = 0.05;

export interface Straggler {
  attempt: ScheduledAttempt;
  leftMs: number;
  /** What another attempt would take. */
  usualMs: number;
}

/** Finds the tasks of one kind that a second attempt would finish sooner. */
export class Speculator {
  /** Those that are to get one, the slowest first. */
  candidates: number[] = [];
  /** Where attempts were slow. No second attempt goes there. */
  readonly slowWorkers = new Set<string>();
  readonly #finished = { count: 0, ms: 0, weight: 0 };
  readonly #weightOf: (index: number) => number;
  #reviewedAt = 0;

  constructor(weightOf: (index: number) => number) {
    this.#weightOf = weightOf;
  }

  recordFinished(index: number, ranMs: number): void {
    this.#finished.count++;
    this.#finished.ms += ranMs;
    this.#finished.weight += this.#weightOf(index);
  }

  stragglers(runningAttempts: readonly RunningAttempt[], now: number): Straggler[] {
    const { count, ms, weight } = this.#finished;
    if (count === 0) return [];
    const found = [];
    for (const { attempt, isKillRequested, startedAt, fraction, progressedAt } of runningAttempts) {
      const ageMs = now - startedAt;
      // A program that has read all of its input may still hang, so standing still counts too.
      const leftMs = Math.max(fraction > 0 ? (ageMs * (1 - fraction)) / fraction : 0, now - progressedAt);
      if (isKillRequested || ageMs < MIN_AGE_MS || leftMs <= ms / count + MIN_GAIN_MS) continue;
      // A large task is not slow for taking long. A small one still has its fixed costs.
      const usualMs = Math.max(ms / count, (ms / weight) * this.#weightOf(attempt.index));
      if (leftMs > usualMs + MIN_GAIN_MS) found.push({ attempt, leftMs, usualMs });
    }
    return found.sort((a, b) => b.leftMs - b.usualMs - (a.leftMs - a.usualMs));
  }

  /** Long tasks need not be looked at often, and a large job has many to look at. */
  isReviewDue(now: number): boolean {
    const { count, ms } = this.#finished;
    return count > 0 && now >= this.#reviewedAt + Math.min(ms / count / 20, MAX_REVIEW_INTERVAL_MS);
  }

  /** At most a tenth of the running attempts, a hundredth of the tasks, or four, are ever speculative. */
  selectCandidates(runningAttempts: readonly RunningAttempt[], tasks: TaskSet, now: number): void {
    this.#reviewedAt = now;
    this.candidates = [];
    if (tasks.waiting > 0 || tasks.won < MIN_FINISHED_SHARE * tasks.size) return;
    const stragglers = this.stragglers(runningAttempts, now);
    this.slowWorkers.clear();
    if (stragglers.length === 0) return;
    for (const { attempt } of stragglers) this.slowWorkers.add(attempt.worker);
    const maxSpeculative = Math.floor(Math.max(4, tasks.size / 100, runningAttempts.length / 10));
    const freeSpeculativeSlots =
      maxSpeculative - runningAttempts.filter(({ attempt }) => attempt.isSpeculative).length;
    const withOneAttempt = stragglers
      .map(({ attempt }) => attempt.index)
      .filter((index) => tasks.at(index).runningAttempts.length === 1);
    this.candidates = withOneAttempt.slice(0, Math.max(freeSpeculativeSlots, 0));
  }

  /** It has had its second attempt, or no longer needs one. */
  removeCandidate(index: number): void {
    if (this.candidates.length > 0) this.candidates = this.candidates.filter((other) => other !== index);
  }
}
