// A job's own committer may commit a task's output in a way that Howdah cannot take back. An attempt therefore needs a
// grant first, which only one running attempt of a task has. The job's commit needs one too.

import { isMapOrReduce, type AttemptId } from "../model/ids.ts";
import { isAttemptWanted, type AttemptRecord } from "./attempt-record.ts";

/** An attempt that is told to `wait` asks again. One that must `restart` is killed, without a charge to its task. */
export type CommitDecision = "grant" | "wait" | "restart";

const taskKeyOf = ({ kind, index }: Pick<AttemptRecord, "kind" | "index">) => `${kind} ${index}`;

/** The attempts of one job that have been given a grant. */
export class CommitGrants {
  readonly #holdersByTask = new Map<string, AttemptRecord[]>();

  /** Whether an attempt at the job's commit may have called the committer. */
  get hasGrantedJobCommit(): boolean {
    return this.#holdersByTask.has(taskKeyOf({ kind: "commit", index: 0 }));
  }

  add(attempt: AttemptRecord): void {
    attempt.hasCommitGrant = true;
    this.#holdersByTask.set(taskKeyOf(attempt), [...this.#holdersOf(attempt), attempt]);
  }

  decide(attempt: AttemptRecord): CommitDecision {
    if (!isAttemptWanted(attempt)) return "wait";
    const others = this.#holdersOf(attempt).filter((holder) => holder !== attempt);
    if (others.some(({ finishedAt }) => finishedAt === null)) return "wait";
    // An earlier holder may live on, on a lost worker. Only an attempt that has aborted it may commit in its place.
    const hasAbortedAll = others.every(({ number }) => !attempt.isSpeculative && number < attempt.number);
    return hasAbortedAll ? "grant" : "restart";
  }

  /** Lists the holders whose commits no winner has replaced, because their task failed or its winner wrote nothing. */
  listStaleCommits(): AttemptId[] {
    return [...this.#holdersByTask.values()]
      .filter((holders) => !holders.some(({ state }) => state === "won"))
      .flat()
      .filter(({ kind }) => isMapOrReduce(kind))
      .map(({ id }) => id);
  }

  #holdersOf(attempt: AttemptRecord): AttemptRecord[] {
    return this.#holdersByTask.get(taskKeyOf(attempt)) ?? [];
  }
}
