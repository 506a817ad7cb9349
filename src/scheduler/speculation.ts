import type { RunningAttempt } from "./running-attempt.ts";
import type { ScheduledAttempt } from "./protocol.ts";
import type { TaskSet } from "./task-set.ts";

/** An attempt that is younger than this is never a straggler, because early estimates are poor. */
const MIN_AGE_MS = 5000;
/** A speculative attempt must be expected to save this much, since starting one takes time too. */
const MIN_GAIN_MS = 2000;
const MAX_REVIEW_INTERVAL_MS = 10_000;
/** The fraction of the tasks that must have succeeded before their times are trusted. */
const MIN_FINISHED_SHARE = 0.05;

export interface Straggler {
  attempt: ScheduledAttempt;
  /** The estimated time until this attempt ends. */
  leftMs: number;
  /** The estimated time that a new attempt would take. */
  usualMs: number;
}

/** Speculative execution for one kind of task: finds the tasks that a second attempt would finish sooner. */
export class Speculator {
  /** The indexes of the tasks that are to get a speculative attempt, the slowest first. */
  candidates: number[] = [];
  /** The workers that run stragglers. No speculative attempt goes there. */
  readonly slowWorkers = new Set<string>();
  readonly #finished = { count: 0, ms: 0, weight: 0 };
  readonly #weightOf: (index: number) => number;
  #reviewedAt = 0;

  /** `weightOf` gives a task's relative size, by which its expected time is scaled. */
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
      // A program that has read all of its input may still hang, so time without progress counts too.
      const leftMs = Math.max(fraction > 0 ? (ageMs * (1 - fraction)) / fraction : 0, now - progressedAt);
      if (isKillRequested || ageMs < MIN_AGE_MS || leftMs <= ms / count + MIN_GAIN_MS) continue;
      // The expected time grows with the task's size. It is never below the mean, since part of a task's cost is fixed.
      const usualMs = Math.max(ms / count, (ms / weight) * this.#weightOf(attempt.index));
      if (leftMs > usualMs + MIN_GAIN_MS) found.push({ attempt, leftMs, usualMs });
    }
    return found.sort((a, b) => b.leftMs - b.usualMs - (a.leftMs - a.usualMs));
  }

  /**
   * Whether to look for stragglers again. A review scans all running attempts, so it comes only once in each twentieth
   * of the mean task time, or in each MAX_REVIEW_INTERVAL_MS if that is shorter.
   */
  isReviewDue(now: number): boolean {
    const { count, ms } = this.#finished;
    return count > 0 && now >= this.#reviewedAt + Math.min(ms / count / 20, MAX_REVIEW_INTERVAL_MS);
  }

  /**
   * Chooses the stragglers that are to get a speculative attempt. Those attempts are limited to the largest of: 4, 1%
   * of the tasks, and 10% of the running attempts.
   */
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

  /** Call when a task gets its speculative attempt, or no longer needs one. */
  removeCandidate(index: number): void {
    if (this.candidates.length > 0) this.candidates = this.candidates.filter((other) => other !== index);
  }
}
