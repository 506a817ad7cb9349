import { toPublicFailure, type InternalFailure } from "../model/errors.ts";

import type { FailureGroup } from "../model/job-status.ts";
import type { ScheduledAttempt } from "../scheduler/protocol.ts";

const MAX_GROUPS = 100;

/** Groups a job's failed attempts by message. Stderr is not compared, since it often contains times or pids. */
export class FailureGroups {
  readonly #groups = new Map<string, FailureGroup>();
  #last: ({ group: FailureGroup } & Pick<FailureGroup, "failure" | "where" | "attempt">) | null = null;
  attempts = 0;

  add(reported: InternalFailure, { id: attempt, kind }: ScheduledAttempt, where: string): void {
    const failure = toPublicFailure(reported);
    // A message about a full disk or memory names a file or a peak that differs for each attempt, so only its code
    // counts.
    const isGroupedByCode = failure.code === "DISK_FULL" || failure.code === "OUT_OF_MEMORY";
    const groupKey = `${kind} ${isGroupedByCode ? failure.code : failure.message}`;
    const group = this.#groups.get(groupKey) ?? { failure, kind, where, attempt, attempts: 0, abandonedTasks: 0 };
    if (this.#groups.size < MAX_GROUPS) this.#groups.set(groupKey, group);
    group.attempts++;
    this.attempts++;
    this.#last = { group, failure, where, attempt };
  }

  /** Records that the latest failure was its task's last. The first such failure becomes its group's example. */
  markLastAbandoned(): void {
    if (!this.#last) return; // During recovery, a damaged map is replayed before the reduce that reported it.
    const { group, ...representative } = this.#last;
    if (group.abandonedTasks === 0) Object.assign(group, representative);
    group.abandonedTasks++;
  }

  /**
   * Groups that failed a task come first. The latest group is included even past the limit, as it may have ended the
   * job.
   */
  groups(): FailureGroup[] {
    const groups = new Set([...this.#groups.values(), ...(this.#last ? [this.#last.group] : [])]);
    return [...groups].toSorted((a, b) => Math.sign(b.abandonedTasks) - Math.sign(a.abandonedTasks));
  }
}
