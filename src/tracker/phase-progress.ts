import type { AttemptId } from "../model/ids.ts";
import type { PhaseStatus } from "../model/job-status.ts";
import type { AttemptProgress } from "../model/attempts/task-work.ts";

/** How far a job's maps, or its reduces, have come. A task weighs its input bytes plus one, so empty ones count. */
export class PhaseProgressTotals {
  readonly #running = new Map<AttemptId, { index: number; inputBytes: number; progress?: AttemptProgress }>();
  readonly #finished = { won: { tasks: 0, weight: 0 }, abandoned: { tasks: 0, weight: 0 } };
  readonly #ended = new Set<number>();
  #tasks: number | null = null;
  #bytes = 0;

  get scratchBytes(): number {
    let bytes = 0;
    for (const { progress } of this.#running.values()) bytes += progress?.scratchBytes ?? 0;
    return bytes;
  }

  /** What one of the attempts that have yet to start waits for, if any does. */
  get waitsFor(): string | undefined {
    for (const { progress } of this.#running.values()) if (progress?.waitsFor) return progress.waitsFor;
    return undefined;
  }

  setTotals(tasks: number, inputBytes: number): void {
    this.#tasks = tasks;
    this.#bytes = inputBytes;
  }

  get tasksToWin(): number {
    return (this.#tasks ?? 0) - this.#finished.won.tasks;
  }

  get wonShare(): number {
    return this.#finished.won.weight / (this.#bytes + this.#tasks!);
  }

  start(attempt: AttemptId, index: number, inputBytes: number): void {
    this.#running.set(attempt, { index, inputBytes });
  }

  update(attempt: AttemptId, progress: AttemptProgress): void {
    this.#running.get(attempt)!.progress = progress;
  }

  progressOf(attempt: AttemptId): AttemptProgress | undefined {
    return this.#running.get(attempt)?.progress;
  }

  stop(attempt: AttemptId): void {
    this.#running.delete(attempt);
  }

  /** With -1, takes a finished task back. */
  finish(how: "won" | "abandoned", index: number, inputBytes: number, count: 1 | -1 = 1): void {
    this.#ended[count === 1 ? "add" : "delete"](index);
    this.#finished[how].tasks += count;
    this.#finished[how].weight += count * (inputBytes + 1);
  }

  /** While the job runs, a task that was given up is behind it. Once it has ended, that task is what it lacks. */
  status(hasEnded = false): PhaseStatus {
    const { won, abandoned } = this.#finished;
    let done = won.weight + (hasEnded ? 0 : abandoned.weight);
    // A task counts once however many attempts it has out, and not at all if one of them has won.
    const running = new Map<number, number>();
    for (const { index, inputBytes, progress } of this.#running.values()) {
      if (!this.#ended.has(index))
        running.set(index, Math.max(running.get(index) ?? 0, (inputBytes + 1) * (progress?.fraction ?? 0)));
    }
    for (const weight of running.values()) done += weight;
    const tasks = this.#tasks ?? 0;
    const finished = won.tasks + abandoned.tasks;
    return {
      tasks,
      waiting: hasEnded ? 0 : tasks - finished - running.size,
      running: running.size,
      finished,
      failed: abandoned.tasks,
      fraction: tasks > 0 ? Math.min(done / (this.#bytes + tasks), 1) : Number(this.#tasks !== null),
      bytes: this.#bytes,
    };
  }
}
