import type { Failure } from "../model/errors.ts";

import type { FailureGroup } from "../model/job-status.ts";
import type { ScheduledAttempt } from "../scheduler/protocol.ts";

const MAX_GROUPS = 100;

/** Folds attempts that failed alike into one entry. Their stderr may differ, as it does when it has times or pids. */
export class FailureGroups {
  readonly #groups = new Map<string, FailureGroup>();
  #last: ({ group: FailureGroup } & Pick<FailureGroup, "failure" | "where" | "attempt">) | null = null;
  attempts = 0;

  add(failure: Failure, { id: attempt, kind }: ScheduledAttempt, where: string): void {
    // Each attempt meets a full disk at a file of its own, and has a peak of its own.
    const groupKey = `${kind} ${failure.code === "DISK_FULL" || failure.code === "OUT_OF_MEMORY" ? failure.code : failure.message}`;
    const group = this.#groups.get(groupKey) ?? { failure, kind, where, attempt, attempts: 0, abandonedTasks: 0 };
    if (this.#groups.size < MAX_GROUPS) this.#groups.set(groupKey, group);
    group.attempts++;
    this.attempts++;
    this.#last = { group, failure, where, attempt };
  }

  /** The latest failure ended its task. The first to do so speaks for its group. */
  markLastAbandoned(): void {
    if (!this.#last) return; // In a job that is being recalled, a map may come before the reduce that blamed it.
    const { group, ...representative } = this.#last;
    if (group.abandonedTasks++ === 0) Object.assign(group, representative);
  }

  /** Those that ended a task come first. The latest is always among them, since it may be what ended the job. */
  groups(): FailureGroup[] {
    const groups = new Set([...this.#groups.values(), ...(this.#last ? [this.#last.group] : [])]);
    return [...groups].toSorted((a, b) => Math.sign(b.abandonedTasks) - Math.sign(a.abandonedTasks));
  }
}
