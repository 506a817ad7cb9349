import { assertDefined } from "../util/assert.ts";
import type { AttemptId } from "../model/ids.ts";
import type { PhaseStatus } from "../model/job-status.ts";
import type { AttemptProgress } from "../model/attempts/task-work.ts";

/**
 * The progress of a job's maps, or of its reduces. A task weighs its input bytes plus one, so empty tasks count too.
 */
export class PhaseProgressTotals {
  readonly #running = new Map<AttemptId, { index: number; inputBytes: number; progress?: AttemptProgress }>();
  readonly #finished = { won: { tasks: 0, weight: 0 }, abandoned: { tasks: 0, weight: 0 } };
  readonly #ended = new Set<number>();
  /** Null until the plan has counted the tasks. */
  #tasks: number | null = null;
  #bytes = 0;

  get scratchBytes(): number {
    let bytes = 0;
    for (const { progress } of this.#running.values()) bytes += progress?.scratchBytes ?? 0;
    return bytes;
  }

  /** What one of the launched attempts is waiting for before it can start, such as a download. */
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

  /** The fraction of the total weight that has succeeded. */
  get wonShare(): number {
    return (
      this.#finished.won.weight / (this.#bytes + assertDefined(this.#tasks, "tasks are counted before one ends"))
    );
  }

  start(attempt: AttemptId, index: number, inputBytes: number): void {
    this.#running.set(attempt, { index, inputBytes });
  }

  update(attempt: AttemptId, progress: AttemptProgress): void {
    const running = assertDefined(this.#running.get(attempt), "only a running attempt reports progress");
    running.progress = progress;
  }

  progressOf(attempt: AttemptId): AttemptProgress | undefined {
    return this.#running.get(attempt)?.progress;
  }

  stop(attempt: AttemptId): void {
    this.#running.delete(attempt);
  }

  /** Counts a task as finished (1), or takes it back (-1). */
  finish(how: "won" | "abandoned", index: number, inputBytes: number, count: 1 | -1 = 1): void {
    if (count === 1) this.#ended.add(index);
    else this.#ended.delete(index);
    this.#finished[how].tasks += count;
    this.#finished[how].weight += count * (inputBytes + 1);
  }

  /** An abandoned task counts as progress while the job runs, and as missing once the job has ended. */
  status(hasEnded = false): PhaseStatus {
    const { won, abandoned } = this.#finished;
    let done = won.weight + (hasEnded ? 0 : abandoned.weight);
    // A task counts once however many running attempts it has, and not as running if one has already won.
    const running = new Map<number, number>();
    for (const { index, inputBytes, progress } of this.#running.values()) {
      if (!this.#ended.has(index))
        running.set(index, Math.max(running.get(index) ?? 0, (inputBytes + 1) * (progress?.fraction ?? 0)));
    }
    for (const weight of running.values()) done += weight;
    const tasks = this.#tasks ?? 0;
    const finished = won.tasks + abandoned.tasks;
    // A phase without tasks is complete, unless its tasks have yet to be planned.
    const fractionWithoutTasks = this.#tasks === null ? 0 : 1;
    return {
      tasks,
      waiting: hasEnded ? 0 : tasks - finished - running.size,
      running: running.size,
      finished,
      failed: abandoned.tasks,
      fraction: tasks > 0 ? Math.min(done / (this.#bytes + tasks), 1) : fractionWithoutTasks,
      bytes: this.#bytes,
    };
  }
}
