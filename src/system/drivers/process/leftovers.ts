import { setTimeout as sleep } from "node:timers/promises";
import { HAS_PROCFS, readProcess, type ProcessInfo } from "../../processes/listing.ts";
import { RecentProcesses } from "../../processes/recent.ts";
import { killProcessTrees, type ProcessSelector } from "../../processes/trees.ts";
import type { LeftoverWatcher, TaskSelector } from "../task-driver.ts";

/**
 * An orphan that is in the middle of `exec`, or that forks and exits, cannot be identified, so the search is
 * repeated.
 */
const RETRY_MS = 2;
const MAX_RETRIES = 100;

let ancestorPids: number[] | null | undefined;

/** Searches only the processes that are newer than the task, which is cheap enough to do after every program. */
export class ProcfsLeftoverWatcher implements LeftoverWatcher {
  readonly #recent = new RecentProcesses();
  readonly #task: TaskSelector;

  constructor(task: TaskSelector) {
    this.#task = task;
  }

  async killDescendants(rootPids: number[]): Promise<void> {
    await this.#kill({ roots: rootPids });
  }

  killAll(rootPids: number[]): Promise<boolean> {
    const { tag, marks } = this.#task;
    ancestorPids ??= findAncestors();
    return this.#kill({ tag, marks, roots: rootPids, parents: ancestorPids ?? undefined });
  }

  async #kill(selector: ProcessSelector): Promise<boolean> {
    if (!HAS_PROCFS) return false; // `ps` shows nothing that would prove an orphan to be the task's.
    let hasFoundAny = false;
    for (let retries = 0; ; retries++) {
      let isAnyUnidentified = false;
      const list = () => {
        const processes = this.#recent.list();
        isAnyUnidentified = processes.some((entry) => isUnidentifiedOrphan(entry, selector));
        return processes;
      };
      if (await killProcessTrees(selector, list)) hasFoundAny = true;
      if (!isAnyUnidentified || retries === MAX_RETRIES) return hasFoundAny;
      await sleep(RETRY_MS);
    }
  }
}

function isUnidentifiedOrphan(entry: ProcessInfo, { tag, marks = [], parents }: ProcessSelector): boolean {
  const mayBeOrphan = parents?.includes(entry.parent) ?? true;
  if (!tag || !mayBeOrphan) return false;
  return entry.tag === null || (marks.length > 0 && entry.mark === null);
}

/** This process and its ancestors, one of which inherits each orphan of its tasks. Null if /proc hides some of them. */
function findAncestors(): number[] | null {
  const pids = [1];
  let pid = process.pid;
  while (pid > 1) {
    const entry = readProcess(pid);
    if (!entry) return null;
    pids.push(pid);
    pid = entry.parent;
  }
  return pids;
}
